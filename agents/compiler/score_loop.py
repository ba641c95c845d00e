"""The likelihood's loop over one participant's trials. Lanes are parameter sets."""

# ruff: noqa: E501

from choicegym.agents.compiler.graph import Graph, Node
from choicegym.agents.compiler.steps import (
    ABSENT,
    Columns,
    Layout,
    advantage,
    choice_terms,
    seated_sources,
    updates,
)
from choicegym.agents.compiler.tracing import Rule
from choicegym.agents.compiler.writer import (
    FLUSH_AFTER,
    LANES_HEADER,
    Source,
    Writer,
    each,
    finished,
    into,
)

# Learning and scoring take turns on this many trials. Two small loops stay in registers.
LONGEST_PIECE = 32
MOST_SLOTS = 1000
LEAST_FLOOR = 10 ** (-300 / LONGEST_PIECE)


def _mixture(graph: Graph, added: Node) -> Node | None:
    """The x of a score that is log(x), if x is a sum with a constant such as the outliers' density.

    A piece's product of those cannot underflow, so one logarithm serves it.
    """
    operation, inner, *_ = graph.nodes[added]
    if operation != "log" or graph.nodes[inner][0] != "+":
        return None
    floor = graph.nodes[graph.nodes[inner][2]]
    floors = [graph.nodes[node] for node in floor[2:]] if floor[0] == "select" else [floor]
    return inner if all(f[0] == "constant" and f[1] > LEAST_FLOOR for f in floors) else None


def score_source(rule: Rule, layout: Layout) -> str:
    """Adds the log-likelihood of `count` pieces to `total`.

    A piece is its first trial, its end, its row of `values`, and whether learning restarts. A row
    of `seats` holds each seat's slot or -1, and last whether the trial is scored. The options'
    state, and after it the shared state, are left in memory, so that a later call can carry on.
    """
    graph, width, fields = rule.graph, layout.seats, len(rule.start)
    columns, terms = Columns(rule, width), choice_terms(rule, layout)
    kept = f"as_lanes(carray(at(state_at), ((slots + 1) * {fields} + {len(rule.shared)}, WIDTH), np.float64))[(slots + 1) * {fields} + $]"
    keep = each(f"{kept} = shared$", len(rule.shared)) + "; " if rule.shared else ""

    def data(seat: object) -> Source:
        return lambda number: f"lanes(data[trial, {columns.option(seat, number)}])"

    w = Writer(
        graph,
        lanes=True,
        **seated_sources(data(0), data("seat"), lambda order: data(f"({order})")),
        sign="lanes(2.0 * (other < chosen) - 1.0)",
        outcome="lanes(data[trial, 0])",
        trial=lambda number: f"lanes(data[trial, {columns.trial(number)}])",
        advantage="waiting[turn, $]",
    )
    own, others, idle = updates(rule, checks="score +")
    mixture = _mixture(graph, terms.added)
    scoring = [("score +", terms.added) if mixture is None else ("mixture", mixture)]
    return finished(f"""{LANES_HEADER}
@kernel_of_integers
def kernel(count, pieces_at, seats_at, data_at, slots, values_at, state_at, total_at):
    pieces = carray(at(pieces_at), (count, 4), np.int64)
    seats = carray(at(seats_at), (pieces[count - 1, 1], {width + 1}), np.int16)
    data = carray(at(data_at), (pieces[count - 1, 1], {columns.end}), np.float64)
    values = as_lanes(carray(at(values_at), (count, {rule.parameters}, WIDTH), np.float64))
    state = as_lanes(carray(at(state_at), (slots + 1, {fields}, WIDTH), np.float64))
    total = as_lanes(carray(at(total_at), (1, WIDTH), np.float64))
    waiting = as_lanes(carray(on_stack({LONGEST_PIECE * (width - 1)}), ({LONGEST_PIECE}, {width - 1}, WIDTH), np.float64))
    if {rule.response is not None}:
        waiting_trial = carray(on_stack({LONGEST_PIECE // 8}), ({LONGEST_PIECE},), np.uint64)
    if {bool(rule.idle)}:
        last_offered = carray(on_stack({MOST_SLOTS // 8}), (slots + 1,), np.uint64)
        for slot in range(slots):
            last_offered[slot] = pieces[count - 1, 1]
    {each(f"shared$ = {kept}", len(rule.shared))}
    score, product, unflushed = lanes(0.0), lanes(1.0), np.uint64(0)
    for piece in range(np.uint64(count)):
        {each("p$ = values[np.uint64(pieces[piece, 2]), $]", rule.parameters)}
        {w.assign(into("start$", rule.start))}
        if pieces[piece, 3]:
            {w.assign(into("shared$", rule.shared_start))}
            for slot in range(np.uint64(slots + 1)):
                {each("state[slot, $] = start$", fields)}
        scored = np.uint64(0)
        for trial in range(np.uint64(pieces[piece, 0]), np.uint64(pieces[piece, 1])):
            if seats[trial, 0] < 0:
                continue
            chosen = np.uint64(seats[trial, 0])
            if seats[trial, {width}]:
                for seat in range(1, {width}):
                    if {width > 2} and seats[trial, seat] < 0:
                        waiting[scored, seat - 1] = lanes({ABSENT})
                        continue
                    other = np.uint64(seats[trial, seat])
                    {w.assign([("waiting[scored, seat - 1]", advantage(rule))])}
                if {rule.response is not None}:
                    waiting_trial[scored] = trial
                scored += np.uint64(1)
            if data[trial, 0] != data[trial, 0]:
                continue
            if {width > 2}:
                for seat in range(2, {width}):
                    if seats[trial, seat] >= 0:
                        other = np.uint64(seats[trial, seat])
                        {w.assign(others)}
            other = np.uint64(seats[trial, 1])
            if seats[trial, 1] < 0:
                other = np.uint64(slots)
                {each("state[other, $] = start$", fields)}
            {w.assign(own + others, other_data=data(1))}
            if {bool(rule.idle)}:
                for seat in range({width}):
                    last_offered[seats[trial, seat]] = trial
                for slot in range(np.uint64(slots)):
                    if last_offered[slot] != trial:
                        {w.assign(idle)}
        mixtures = lanes(1.0)
        for turn in range(scored):
            {w.assign([*scoring, ("divisor", terms.divisor)], trial=lambda n: f"lanes(data[waiting_trial[turn], {columns.trial(n)}])")}
            product *= divisor
            if {mixture is not None}:
                mixtures *= mixture
        if {mixture is not None}:
            score += log(mixtures)
        unflushed += scored
        if unflushed > {FLUSH_AFTER}:
            score, product, unflushed = score - log(product), lanes(1.0), np.uint64(0)
    {keep}total[0] += score - log(product)
""")
