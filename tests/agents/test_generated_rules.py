"""Random rules on random tables: Python, the likelihood, its gradient and the simulator agree.

scripts/check_rules.py runs thousands of them.
"""

import ctypes
import math
import random
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import choicegym as cg
from choicegym.agents.compiler import gradient_loop, kernels
from choicegym.agents.compiler.lanes import WIDTH, workspace
from choicegym.agents.compiler.writer import LANES_HEADER
from choicegym.agents.rule_calls import with_context
from choicegym.fitting.design.effects import Design, columns_of
from choicegym.fitting.design.settings import read_structure
from choicegym.fitting.design.stretches import Stretches
from choicegym.fitting.likelihood.at_values import trial_by_trial
from choicegym.fitting.likelihood.choices import Choices
from choicegym.fitting.likelihood.plain import plain_log_likelihood
from choicegym.fitting.likelihood.problem import Problem
from choicegym.fitting.mcmc.packing import _aligned
from choicegym.trials.index import index_trials

PARAMETERS = [cg.Parameter("rate", "logit"), cg.Parameter("gain", "log"), cg.Parameter("lean")]
SMOOTH = [
    *("({} + {})", "({} - {})", "({} * math.tanh({}))", "({} / (1 + {} ** 2))"),
    *("math.exp(-{} ** 2)", "math.log(1 + {} ** 2)", "np.sqrt(1 + {} ** 2)"),
]
BRANCHING = [
    *("abs({})", "min({}, {})", "max({}, {})", "({} if {} > {} else {})", "float({} <= {})"),
    *("({} % 0.71)", "(({} + 0.013) // 0.37 / 5)", "((0.1 + abs({})) ** p.rate)"),
    "(math.log({0}) if {0} > 0.2 else {1})",
]


class RuleWriter:
    def __init__(self, rng, pairs_only):
        self.rng, self.pairs_only, self.branches = rng, pairs_only, 0
        self.fields = ["value", "second", "third"][: rng.randint(1, 3)]
        self.shared = ["mood", "count"][: rng.choice([0, 0, 1, 2])]
        self.sees = [name for name in ("size", "position") if rng.random() < 0.4]
        self.common = ["p.rate", "p.gain", "p.lean", "0.31"] + [f"shared.{s}" for s in self.shared]
        self.common += ["trial.cue"] * (rng.random() < 0.4)

    def of(self, *options, seen=True):
        return [f"{o}.{name}" for o in options for name in self.fields * 2 + self.sees * seen]

    def number(self, names, depth=2):
        if depth == 0 or self.rng.random() < 0.2:
            return self.rng.choice(names if self.rng.random() < 0.7 else self.common)
        branching = self.branches > 0 and self.rng.random() < 0.35
        self.branches -= branching
        form = self.rng.choice(BRANCHING if branching else SMOOTH)
        return form.format(*(self.number(names, depth - 1) for _ in range(4)))

    def update(self, target, names):
        step = f"{target} += {{}} * (2 * math.tanh({self.number(names)}) - {target})".format
        kind = self.rng.random() if self.branches > 0 else 1
        self.branches -= kind < 0.4
        if kind < 0.2:
            both = ["if e >= 0:", "    rate = p.rate", "elif e < 0:", "    rate = p.rate / 2"]
            return [f"e = {self.number(names, 1)}", *both, step("rate")]
        if kind < 0.3:
            return [f"if {self.number(names, 1)} > 0.17:", f"    {step('p.rate')}"]
        return [f"assert abs({target}) < 1e6"] * (kind < 0.4) + [step("p.rate")]

    def some(self, role, fields, names, share):
        targets = [f"{role}.{name}" for name in fields if self.rng.random() < share]
        return [line for target in targets for line in self.update(target, names)]

    def learn(self):
        own = [*self.of("chosen"), "outcome", "outcome"]
        both = own + self.of("other")
        reads = both if self.pairs_only else own
        parts = [
            self.update("chosen.value", reads) + self.some("chosen", self.fields[1:], reads, 0.7),
            self.some("other", self.fields, both, 0.4),
            self.some("shared", self.shared, reads, 0.9),
        ]
        if self.rng.random() < 0.3:
            shown = self.update("other.value", ["other.outcome", "other.value"])
            parts.append(["if other.shown:", *(f"    {line}" for line in shown)])
        self.rng.shuffle(parts)
        return [line for part in parts for line in part] + ["return outcome - chosen.value"]

    def idle(self):
        names = self.of("option", seen=False) + self.of("chosen") + ["chosen.outcome"]
        return self.update("option.value", names) + self.some("option", self.fields[1:], names, 0.5)

    def model(self):
        rng, bodies = self.rng, {"learn(p, chosen, other, outcome": self.learn}
        if self.pairs_only and rng.random() < 0.6:
            logit = "first.value - 0.8 * second.value"
            names, head = self.of("first", "second"), "preference(p, first, second"
        else:
            logit, names, head = "option.value", self.of("option"), "score(p, option"
        bodies[head] = lambda: [f"return p.gain * ({logit}) + {self.number(names)}"]
        if rng.random() < 0.5:
            bodies["idle(p, option, chosen"] = self.idle
        source = ""
        for head, body in bodies.items():
            self.branches = 4
            source += "\n    ".join([f"def {head}, *, trial, shared):", *body()]) + "\n"
        functions = {}
        exec(source, {"math": math, "np": np, "__name__": "generated"}, functions)
        starts = [0.0, 0.0, 0.43, "lean", "rate"]
        model = cg.Model(
            "generated",
            PARAMETERS,
            {name: rng.choice(starts) for name in self.fields},
            shared={name: rng.choice(starts) for name in self.shared},
            option_inputs=["size"],
            inputs=["cue"],
            **functions,
        )
        for addition in ("trace", "side_bias", "forgetting", "lapse"):
            model = model + addition if rng.random() < 0.12 else model
        return model, source


def random_table(rng, positions, most, options):
    """Uneven blocks, with forced, missed and masked trials, and some without feedback."""
    rows, steady = [], rng.random() < 0.5
    for person in range(3):
        for block in range(rng.randint(1, 3)):
            pool = rng.sample(range(10, options + 12), options)
            for trial in range(rng.randint(3, 9)):
                count = rng.choice([1, most, most, most, rng.randint(2, most)])
                places = rng.sample(range(positions), count)
                offered = dict(zip(places, rng.sample(pool, count), strict=True))
                row = {"participant": person, "block_index": block, "trial": trial}
                for place, option in offered.items():
                    row[f"option_{place + 1}"] = f"s{option}"
                    row[f"option_{place + 1}_size"] = rng.gauss(0, 1)
                    row[f"option_{place + 1}_outcome"] = rng.choice([-1, 0, 1, rng.gauss(0, 1)])
                taken, luck = f"option_{places[0] + 1}", rng.random()
                if luck < 0.15:
                    row[f"{taken}_outcome"] = math.nan
                row |= (
                    {"choice": row[taken], "outcome": row[f"{taken}_outcome"]}
                    if luck > 0.07
                    else {}
                )
                row |= {"cue": rng.gauss(0, 1), "forgone_shown": int(rng.random() < 0.6)}
                row |= {"scored": int(rng.random() < 0.9), "phase": "ab"[trial // 4 % 2]}
                rows.append(row | {"kind": "xy"[block % 2] if steady else rng.choice("xy")})
    table = pd.DataFrame(rows)
    for place in range(1, positions + 1):
        table[f"option_{place}"] = table.get(f"option_{place}")
    return table


def by_the_book(model, table, values, reset, draws=None):
    """Each trial's log-probability, as the manual defines it. With `draws`, each own choice."""
    call = {
        name: with_context(name, function)
        for name in ("score", "preference", "learn", "idle")
        if (function := getattr(model, name))
    }
    places = [name for name in table if name.startswith("option_") and name.count("_") == 1]
    places.sort(key=lambda name: int(name[7:]))
    labels = set(table[places].stack().dropna())
    found, before = [], None
    for number, row in enumerate(table.to_dict("records")):
        p = SimpleNamespace(**dict(zip(model.parameter_names, values[number], strict=True)))
        if before != (before := [row[name] for name in ("participant", *reset)]):
            state = {label: SimpleNamespace(**model.start(p)) for label in labels}
            shared = SimpleNamespace(**model.start(p, model.shared))
        context = {"trial": SimpleNamespace(cue=row["cue"]), "shared": shared}
        offered = {}
        for position, place in enumerate(places):
            if isinstance(label := row[place], str):
                option = offered[label] = state[label]
                option.position, option.size = position, row[f"{place}_size"]
                option.outcome = row[f"{place}_outcome"]
                option.shown = row["forgone_shown"] and not math.isnan(option.outcome)
        logits = dict.fromkeys(offered, 0.0)
        if model.score:
            logits = {label: call["score"](p, o, **context) for label, o in offered.items()}
        elif len(offered) == 2:
            first, second = sorted(offered)
            logits[first] = call["preference"](p, state[first], state[second], **context)
        weights = np.exp(np.array([*logits.values()]) - max(logits.values()))
        lapse = getattr(p, "lapse", 0)
        chances = (1 - lapse) * weights / weights.sum() + lapse / len(offered)
        choice = row["choice"]
        if draws is not None:
            choice = [*offered][np.searchsorted(chances.cumsum(), draws[number])]
            found.append(state[choice].position)
        elif isinstance(choice, str) and row["scored"]:
            found.append(math.log(chances[[*offered].index(choice)]))
        else:
            found.append(0.0)
        if not isinstance(choice, str) or math.isnan((chosen := offered.pop(choice)).outcome):
            continue
        was = dict(vars(chosen)), dict(vars(shared))
        nothing = SimpleNamespace(**model.start(p), position=-1, size=0.0, shown=False)
        for other in offered.values() or [nothing]:
            vars(chosen).update(was[0])
            vars(shared).update(was[1])
            call["learn"](p, chosen, other, chosen.outcome, **context)
        for label in labels - {choice, *offered} if model.idle else ():
            call["idle"](p, state[label], chosen, **context)
    return np.array(found)


def natural(model, linked):
    pairs = zip(model.parameters, np.moveaxis(linked, 1, 0), strict=True)
    return np.stack([parameter.link.to_natural(x) for parameter, x in pairs], axis=1)


def from_the_gradient_loop(problem, model, effects, step):
    """Each participant's log-likelihood, and its change from `effects - step` to `+ step`."""
    groups, arrays = _aligned(problem, problem.units)

    def values(at):
        padded = np.pad(at, [(0, WIDTH - len(at)), (0, 0)])
        return natural(model, np.einsum("gpel,le->gpl", arrays["loadings"], padded)).copy()

    here, count = values(effects), len(groups) - 1
    address, room = problem.kernels.gradient(problem.choices.layout, int(groups[-1, 0]))
    results = np.empty((count, here.shape[1] + 1, WIDTH))
    given = (groups, arrays["steps"], here, workspace(room), results)
    ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 6)(address)(count, *(a.ctypes.data for a in given))
    change = (results[:, :-1] * (values(effects + step) - values(effects - step))).sum(axis=(0, 1))
    assert not results[:, :, len(effects) :].any(), "padding counts"
    return results[:, -1].sum(axis=0)[: len(effects)], change[: len(effects)]


def check_rule(seed):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    most = rng.choice([2, 2, 2, 2, 3, 3, 4, 5, 20 if seed % 10 == 9 else 6])
    positions = min(20, most + rng.choice([0, 0, 0, 2]))
    model, source = RuleWriter(rng, most == 2).model()
    table = random_table(rng, positions, most, most + rng.choice([0, 1, 3, 6]))
    reset = rng.choice([["block_index"], ["participant"], ["phase"], ["block_index", "phase"]])
    structure = read_structure(model, rng.choice([None, "kind"]), None, None, None, None, False)
    stretches = Stretches.of(index_trials(table), columns_of(structure), reset)
    design, every = Design(stretches, model.parameters, structure), np.arange(len(stretches))
    choices = Choices(stretches, kernels.Kernels(model))
    problem = Problem(design, choices, every, np.arange(len(design.effects)))
    effects, step = numbers.normal(0, [[[0.6]], [[1e-6]]], (2, 3, problem.size))

    def by_stretch(at):
        loadings = problem.data.loadings[problem.rows]
        return natural(model, np.einsum("spe,se->sp", loadings, at[stretches.participant]))

    def expected(at, draws=None):
        values = by_stretch(at).repeat(stretches.lengths, axis=0).tolist()
        return by_the_book(model, table, values, reset, draws)

    def close(found, wanted, tolerance=1e-8):
        np.testing.assert_allclose(found, wanted, tolerance, tolerance, err_msg=f"{seed}\n{source}")

    def totals(by_trial):
        return np.bincount(table["participant"], by_trial)

    values, truth = by_stretch(effects), expected(effects)
    close(plain_log_likelihood(choices, stretches, every, values), truth.sum())
    close(problem.at(effects), totals(truth))
    close(trial_by_trial(choices, values)["log_likelihood"].fillna(0), truth)
    score, change = from_the_gradient_loop(problem, model, effects, step)
    close(score, totals(truth))
    close(change * 1e6, totals(expected(effects + step) - expected(effects - step)) * 1e6, 1e-4)
    draws = numbers.random(len(table))
    paid = table.reindex(columns=[f"option_{n + 1}_outcome" for n in range(positions)]).to_numpy()
    offers = replace(choices.offers, outcomes=paid, shown=table["forgone_shown"].to_numpy(bool))
    close(choices.kernels.play(offers, values, draws).position, expected(effects, draws))


class Lanes(np.ndarray):
    """As in compiled code, reading gives a copy and `+=` changes no other name's value."""

    def __getitem__(self, place):
        return np.array(np.asarray(self)[place]).view(Lanes)

    def __setitem__(self, place, value):
        np.asarray(self)[place] = value

    def __iadd__(self, other):
        return self + other

    def __imul__(self, other):
        return self * other


@cache
def interpreted(source):
    """A kernel that runs its source as Python, which takes a hundredth of compiling it."""
    kept = []

    def on_stack(count):
        kept.append(np.full(count * WIDTH + 1, np.nan))
        return kept[-1].ctypes.data

    def carray(address, shape, kind):
        size = math.prod(map(int, shape))
        memory = (ctypes.c_byte * (size * np.dtype(kind).itemsize)).from_address(address)
        return np.frombuffer(memory, kind, size).reshape(shape)

    def quiet(function):
        return np.errstate(all="ignore")(function)

    def kernel_of_integers(function):
        kind = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * function.__code__.co_argcount)
        kept.append(kind(quiet(function)))
        return SimpleNamespace(address=ctypes.cast(kept[-1], ctypes.c_void_p).value, kept=kept)

    names = {name: getattr(np, name) for name in ("exp", "floor", "log", "sqrt", "inf", "nan")}
    names |= {"np": np, "WIDTH": WIDTH, "at": int, "times": np.multiply, "quiet": quiet}
    names |= {"carray": carray, "on_stack": on_stack, "kernel_of_integers": kernel_of_integers}
    names["as_lanes"] = lambda array: array.view(Lanes)
    names["lanes"] = lambda x: np.full(WIDTH, x, float).view(Lanes)
    names["select"] = lambda *operands: np.where(*operands).view(Lanes)
    names["decay"] = lambda x: np.exp(-abs(x))
    # Unsigned counters are for speed alone, and NumPy mixes them badly with signed ones.
    source = source.replace("np.uint64(", "int(").replace("@kernel_of_arrays", "@quiet")
    exec(source.replace(LANES_HEADER, ""), names)
    return names["kernel"]


@pytest.mark.parametrize("seed", range(3))
def test_compiled(seed):
    check_rule(seed)


@pytest.mark.parametrize("seed", range(4, 64))
def test_interpreted(seed, monkeypatch):
    monkeypatch.setattr(kernels, "load", interpreted)
    check_rule(seed)


def test_it_finds_a_gradient_that_idles_an_option_on_offer(monkeypatch):
    def faulty(rule, layout):
        source = gradient_loop.gradient_source(rule, layout)
        return source.replace("away = select(steps[step, seat] == slot, -1.0, away)", "pass")

    monkeypatch.setattr(kernels, "load", interpreted)
    monkeypatch.setattr(kernels, "gradient_source", faulty)
    with pytest.raises(AssertionError, match="def idle"):
        for seed in range(4, 64):
            check_rule(seed)
