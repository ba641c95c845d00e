"""The likelihood's loop with its gradient. Lanes are participants.

It goes forward through a run of learning, keeping the state that each trial met on a tape, and
then back. `ahead[slot, field]` is the slope of the later trials' log-likelihood in that state. So
the cost does not grow with the number of parameters, and they may change on any trial.

Each lane has its own options in its seats, so state is fetched by comparing with every slot that a
seat can hold. Seat j after the first holds one from j - 1 to j + slots - seats, which keeps the
work in proportion to the number of options where all are on offer.
"""

# ruff: noqa: E501

from choicegym.agents.compiler.graph import Node
from choicegym.agents.compiler.steps import ABSENT, Columns, Layout, advantage, choice_terms
from choicegym.agents.compiler.tracing import OUTCOME, Rule
from choicegym.agents.compiler.writer import (
    FLUSH_AFTER,
    LANES_HEADER,
    Writer,
    each,
    finished,
    into,
)

MOST_ON_STACK = 64


class Tape:
    """Where each thing is in a trial's row of the tape."""

    def __init__(self, rule: Rule, layout: Layout) -> None:
        fields, shared = len(rule.start), len(rule.shared)
        self.advantages = layout.seats * fields
        self.shared = self.advantages + layout.seats - 1
        self.idle = self.shared + shared
        self.new_chosen = self.idle + layout.slots * fields
        self.new_shared = self.new_chosen + fields
        self.width = self.new_shared + shared if rule.idle else self.idle
        self._state = layout.slots * fields

    def room(self, longest_run: int) -> int:
        """The lanes of scratch space that the kernel needs."""
        return 2 * self._state + longest_run * self.width


class _Trial:
    """A trial's arithmetic in terms of chosen and other alone, and the slopes through it."""

    def __init__(self, rule: Rule) -> None:
        self.rule, self.graph = rule, rule.graph
        graph = self.graph
        other_first = graph.apply("<", graph.input("other_slot"), graph.input("chosen_slot"))

        def by_order(role: str, number: int) -> Node | None:
            if role == "sign":
                return graph.apply("select", other_first, graph.one, graph.constant(-1))
            order, _, data = role.partition("_")
            if order not in ("first", "second"):
                return None
            pair = [graph.input(f"{seated}{_}{data}", number) for seated in ("other", "chosen")]
            return graph.apply("select", other_first, *(pair if order == "first" else pair[::-1]))

        def or_fresh(role: str, number: int) -> Node | None:
            if role != "other":
                return None
            offered = graph.apply("<=", graph.zero, graph.input("other_slot"))
            return graph.apply("select", offered, graph.input(role, number), rule.start[number])

        (self.advantage,) = graph.substitute([advantage(rule)], by_order)
        self.chosen = graph.substitute(rule.chosen, or_fresh)
        self.shared = graph.substitute(rule.shared, or_fresh)

    def moves(self, role: str, new: list[Node]) -> list[int]:
        """The fields that `new` changes."""
        return [n for n, node in enumerate(new) if node != self.graph.input(role, n)]

    def seeds(self, role: str, new: list[Node]) -> list[tuple[Node, Node]]:
        """Each field's change, with the slope ahead of it. What stays as it was needs no work."""
        graph = self.graph
        return [
            (graph.difference(new[n], graph.input(role, n)), graph.input(f"ahead_{role}", n))
            for n in self.moves(role, new)
        ]

    def back(self, seeds: list[tuple[Node, Node]], **targets: str) -> list[tuple[str, Node]]:
        """The slopes of `seeds` in the inputs of each role, with their targets."""
        graph, rule = self.graph, self.rule
        counts = {"p": rule.parameters, "shared": len(rule.shared)}
        inputs = [
            pair
            for role, target in targets.items()
            for pair in into(target, graph.inputs(role, counts.get(role, len(rule.start))))
        ]
        # An outcome that was not shown is NaN, and state may keep it.
        undefined = [graph.input("other_data", OUTCOME), *(node for _, node in inputs)]
        slopes = graph.pullback(
            seeds, [node for _, node in inputs], undefined if rule.needs_outcomes else ()
        )
        return [(target, slope) for (target, _), slope in zip(inputs, slopes, strict=True)]


def gradient_source(rule: Rule, layout: Layout) -> str:
    """For each of `count` pieces, the gradient in its `values` and then its log-likelihood.

    A piece is its first step and whether learning restarts; one more row ends the last. A step
    holds each seat's slot or -1, whether the trial is scored, and its data.
    """
    graph, seats, slots = rule.graph, layout.seats, layout.slots
    fields, shared, count = len(rule.start), len(rule.shared), rule.parameters
    columns, tape, t = Columns(rule, seats, first=seats + 1), Tape(rule, layout), _Trial(rule)
    w = Writer(
        graph,
        lanes=True,
        chosen_slot="chosen",
        other_slot="other",
        chosen_data=lambda number: f"steps[step, {columns.option(0, number)}]",
        other_data=lambda number: f"steps[step, {columns.option('seat', number)}]",
        trial=lambda number: f"steps[step, {columns.trial(number)}]",
        outcome="outcome",
        learns="learns",
        advantage=lambda number: f"tape[turn, {tape.advantages + number}]",
    )
    chosen_moves, other_moves = t.moves("chosen", t.chosen), t.moves("other", rule.other)

    def where(mask: str, node: Node, otherwise: Node = graph.zero) -> Node:
        return graph.apply("select", graph.input(mask), node, otherwise)

    terms = choice_terms(rule, layout, with_slopes=True)
    scored = graph.apply("<", graph.zero, graph.input("scored"))
    scoring = [("divisor", terms.divisor)]
    for target, node in [("score +", terms.added), *into("gradient$ +", terms.parameter_slopes)]:
        masked = graph.apply("select", scored, node, graph.zero)
        scoring.append((target, node if rule.response is None else masked))
    for number, slope in enumerate(terms.slopes):
        empty = graph.apply("==", graph.input("advantage", number), graph.constant(ABSENT))
        scoring.append(
            (
                f"tape[turn, {tape.advantages + number}]",
                graph.apply("select", empty, graph.zero, slope),
            )
        )

    own = t.seeds("chosen", t.chosen) + t.seeds("shared", t.shared)
    seated = [(t.advantage, graph.input("slope")), *t.seeds("other", rule.other)]
    sums = {"chosen": "to_chosen$ +", "shared": "behind_shared$ +", "p": "gradient$ +"}
    starting = [*zip(rule.start, graph.inputs("to_start", fields), strict=True)]
    starting += zip(rule.shared_start, graph.inputs("behind_shared", shared), strict=True)
    new_shared = [where("learns", n, graph.input("shared", i)) for i, n in enumerate(t.shared)]
    rested = [where("rests", n, graph.input("idle", i)) for i, n in enumerate(rule.idle)]
    small = slots * fields <= MOST_ON_STACK
    room = [
        f"on_stack({slots * fields})"
        if small
        else f"at(room_at + {k * slots * fields} * 8 * WIDTH)"
        for k in range(2)
    ]

    trial = f"""turn = step - base; chosen, outcome = steps[step, 0], steps[step, {columns.outcome}]; learns = outcome == outcome; learning, outcome = select(learns, chosen, -1.0), select(learns, outcome, 0.0)"""
    window = f"range(np.uint64(seat - 1), np.uint64(seat + {slots - seats + 1}))"
    holders = f"range(max(1, slot - {slots - seats}), min({seats}, slot + 2))"
    return finished(f"""{LANES_HEADER}
@kernel_of_integers
def kernel(count, pieces_at, steps_at, values_at, room_at, results_at):
    pieces = carray(at(pieces_at), (count + 1, 2), np.int64)
    steps = as_lanes(carray(at(steps_at), (pieces[count, 0], {columns.end}, WIDTH), np.float64))
    values = as_lanes(carray(at(values_at), (count, {count}, WIDTH), np.float64))
    results = as_lanes(carray(at(results_at), (count, {count + 1}, WIDTH), np.float64))
    state = as_lanes(carray({room[0]}, ({slots}, {fields}, WIDTH), np.float64))
    ahead = as_lanes(carray({room[1]}, ({slots}, {fields}, WIDTH), np.float64))
    tape = as_lanes(carray(at(room_at + {tape.room(0)} * 8 * WIDTH), (pieces[count, 0], {tape.width}, WIDTH), np.float64))
    end = 0
    while end < count:
        first, end, base = end, end + 1, np.uint64(pieces[end, 0])
        while end < count and not pieces[end, 1]:
            end += 1
        {w.assign(into("start$", rule.start) + into("shared$", rule.shared_start), p="values[first, $]")}
        for slot in range({slots}):
            {each("state[slot, $] = start$; ahead[slot, $] = lanes(0.0)", fields)}

        for piece in range(first, end):
            {each("p$ = values[piece, $]; gradient$ = lanes(0.0)", count)}
            score, product = lanes(0.0), lanes(1.0)
            low, high = np.uint64(pieces[piece, 0]), np.uint64(pieces[piece + 1, 0])
            for step in range(low, high):
                {trial}
                {each("chosen$ = state[0, $]", fields)}
                for slot in range(np.uint64(1), np.uint64({slots})):
                    {each("chosen$ = select(chosen == slot, state[slot, $], chosen$)", fields)}
                {each("tape[turn, $] = chosen$", fields)}
                {each(f"tape[turn, {tape.shared} + $] = shared$", shared)}
                for seat in range(1, {seats}):
                    other = steps[step, seat]
                    watching = select(learns, other, -1.0)
                    {each("other$ = state[seat - 1, $]", fields)}
                    for slot in {window}:
                        {each("other$ = select(other == slot, state[slot, $], other$)", fields)}
                    {each(f"tape[turn, seat * {fields} + $] = other$", fields)}
                    {w.assign([("lead", t.advantage), *into("new_other$", rule.other)])}
                    lead = select(other >= 0.0, lead, {ABSENT}) if {seats > 2} else lead
                    tape[turn, {tape.advantages - 1} + seat] = select(steps[step, {seats}] > 0.0, lead, {ABSENT})
                    for slot in {window}:
                        {each("state[slot, $] = select(watching == slot, new_other$, state[slot, $])", other_moves)}
                    {w.assign([("score +", where("watches", rule.learn_check))], watches="watching >= 0.0")}
                {w.assign(into("chosen$", t.chosen) + into("shared$", new_shared), other="other$", other_data=lambda n: f"steps[step, {columns.option(1, n)}]")}
                for slot in range(np.uint64({slots})):
                    {each("state[slot, $] = select(learning == slot, chosen$, state[slot, $])", chosen_moves)}
                if {bool(rule.idle)}:
                    {each(f"tape[turn, {tape.new_chosen} + $] = chosen$", fields)}
                    {each(f"tape[turn, {tape.new_shared} + $] = shared$", shared)}
                    for slot in range({slots}):
                        away = select(chosen == slot, -1.0, learning)
                        for seat in {holders}:
                            away = select(steps[step, seat] == slot, -1.0, away)
                        {each(f"tape[turn, {tape.idle} + slot * {fields} + $] = state[slot, $]", fields)}
                        {w.assign([*into("state[slot, $]", rested), ("score +", where("rests", rule.idle_check))], idle="state[slot, $]", rests="away >= 0.0")}
            for run in range(low, high, np.uint64({FLUSH_AFTER})):
                for step in range(run, min(high, run + np.uint64({FLUSH_AFTER}))):
                    turn = step - base
                    {w.assign(scoring, scored=f"steps[step, {seats}]")}
                    product *= divisor
                score, product = score - log(product), lanes(1.0)
            results[piece, {count}] = score
            {each("results[piece, $] = gradient$", count)}

        {each("behind_shared$ = lanes(0.0)", shared)}
        for piece in range(end - 1, first - 1, -1):
            {each("p$ = values[piece, $]; gradient$ = results[piece, $]", count)}
            for backwards in range(pieces[piece + 1, 0] - 1, pieces[piece, 0] - 1, -1):
                step = np.uint64(backwards)
                {trial}
                {each("to_chosen$ = lanes(0.0)", fields)}
                if {bool(rule.idle)}:
                    for slot in range({slots}):
                        away = select(chosen == slot, -1.0, learning)
                        for seat in {holders}:
                            away = select(steps[step, seat] == slot, -1.0, away)
                        {w.assign(t.back(t.seeds("idle", rule.idle), idle="ahead[slot, $] +", **sums), ahead_idle="select(away >= 0.0, ahead[slot, $], 0.0)", idle=f"tape[turn, {tape.idle} + slot * {fields} + $]", chosen=f"tape[turn, {tape.new_chosen} + $]", shared=f"tape[turn, {tape.new_shared} + $]")}
                {each("ahead_chosen$ = lanes(0.0)", chosen_moves)}
                for slot in range(np.uint64({slots})):
                    {each("ahead_chosen$ = select(learning == slot, ahead[slot, $], ahead_chosen$)", chosen_moves)}
                if {bool(rule.idle)}:
                    {each("ahead_chosen$ += to_chosen$", chosen_moves)}
                {each("ahead_shared$ = select(learns, behind_shared$, 0.0)", shared)}
                {each("chosen$ = tape[turn, $]", fields)}
                {each(f"shared$ = tape[turn, {tape.shared} + $]", shared)}
                if {seats > 2}:
                    {w.assign(t.back(own, **sums))}
                for seat in range(1, {seats}):
                    other = steps[step, seat]
                    watching = select(learns, other, -1.0)
                    {each("ahead_other$ = lanes(0.0)", other_moves)}
                    for slot in {window}:
                        {each("ahead_other$ = select(watching == slot, ahead[slot, $], ahead_other$)", other_moves)}
                    {w.assign(t.back(seated + own * (seats == 2), other="to_other$", **sums), other=f"tape[turn, seat * {fields} + $]", slope=f"tape[turn, {tape.advantages - 1} + seat]")}
                    for slot in {window}:
                        {each("ahead[slot, $] = select(other == slot, ahead[slot, $] + to_other$, ahead[slot, $])", fields)}
                for slot in range(np.uint64({slots})):
                    {each("ahead[slot, $] = select(chosen == slot, ahead[slot, $] + to_chosen$, ahead[slot, $])", fields)}
            if piece == first:
                {each("to_start$ = lanes(0.0)", fields)}
                for slot in range({slots}):
                    {each("to_start$ += ahead[slot, $]", fields)}
                {w.assign(t.back(starting, p="gradient$ +"))}
            {each("results[piece, $] = gradient$", count)}
""")
