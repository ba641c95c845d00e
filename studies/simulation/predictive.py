"""Posterior predictive checks: does the fitted model behave as the participants did?"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from choicegym.analysis.curves import choice_curve, learning_curve
from choicegym.analysis.grouping import By, names_in
from choicegym.analysis.plots.tables import row_labels
from choicegym.analysis.roles import Roles, assign_roles
from choicegym.analysis.scoring import REFLECTION, Scorer
from choicegym.analysis.times import PARTS, QUANTILES, TimeQuantiles
from choicegym.envs.arguments import whole_number
from choicegym.envs.tasks.catalogue import Task, as_task, named_task
from choicegym.fitting.hyperparameters import INTERVAL, TAILS
from choicegym.fitting.results.result import Fit
from choicegym.studies.simulation.recombining import SETS, Recombiner, suits_recombining
from choicegym.studies.simulation.replayed_play import Player, Responses, Twins, posterior_twins
from choicegym.support.arrays import Floats
from choicegym.support.display import Caution, Displayed, Part, Table
from choicegym.support.progress import progress
from choicegym.support.threads import limited_threads, thread_count
from choicegym.trials.index import TrialIndex
from choicegym.trials.replay import replay

FREE, ONE_STEP = "free-running", "one step ahead"
REPLICATES, RECOMBINED_REPLICATES, MOST_REPLICATES = 200, 50, 100_000
# Smaller tables gain nothing from threads, and larger ones would take too much memory with them.
_TRIALS_A_THREAD, _TRIALS_AT_ONCE = 25_000, 4_000_000

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class _Replicates:
    """The same simulated data sets each time that they are asked for, none of them kept."""

    fit: Fit
    player: Player
    count: int
    sets: int
    """Over 1 if the plays are recombined."""
    seed: int
    threads: int

    def __call__(self, kind: str, score: Callable[..., Result]) -> Iterator[Result]:
        """`score(responses, one_step=)` of each. Threads do not change the results."""
        player, free = self.player, kind == FREE
        rng = np.random.default_rng([self.seed, free])

        def one(twins: Twins, stream: np.random.Generator) -> Result:
            return score(player.play(twins, stream, one_step=not free), one_step=not free)

        trials = len(self.fit.trials)
        threads = min(self.threads, 1 + trials // _TRIALS_A_THREAD, 1 + _TRIALS_AT_ONCE // trials)
        with (
            progress(f"Simulating {self.fit.name}, {kind}", self.count, "data sets") as advance,
            ThreadPoolExecutor(threads) as pool,
        ):
            for batch in posterior_twins(self.fit, self.count, rng):
                for result in pool.map(one, batch, rng.spawn(len(batch))):
                    yield result
                    advance(1)


@dataclass(frozen=True, eq=False, repr=False)
class PredictiveCheck(Displayed):
    """What `predictive_check` returns.

    Attributes:
        table: A row for each `measure`, `level` and `kind` of prediction: the `observed` mean over
            participants, the `predicted` one with its 89% interval from `low` to `high`, the
            chance `p` that a replicate exceeds the data, and whether the data lie `outside`.
        individuals: Each participant's `observed` and mean `predicted` measures.
        source: Where the outcomes that participants did not see came from.
    """

    table: pd.DataFrame
    individuals: pd.DataFrame
    source: str
    kinds: tuple[str, ...]
    _replicates: _Replicates
    _options: dict[str, Any]

    @property
    def fit(self) -> Fit:
        return self._replicates.fit

    @property
    def replicates(self) -> int:
        return self._replicates.count

    @property
    def misses(self) -> pd.DataFrame:
        """The rows of `table` whose data lie outside the predicted interval."""
        return self.table[self.table["outside"]]

    def curve(
        self,
        by: By = None,
        *,
        measure: str = "accuracy",
        along: str = "trial",
        kind: str | None = None,
        option: object = None,
        bin_size: int = 10,
    ) -> pd.DataFrame:
        """`learning_curve` with `predicted`, `low` and `high`, as `plots.curves` takes it.

        The measure "choice_rate" gives `choice_curve`. `kind` is "free-running" where that was run.
        """
        kind, index = self._kind(kind), self.fit.design.index
        options: dict[str, Any] = {**self._options, "bin_size": bin_size}
        if measure == "choice_rate":
            observed = choice_curve(index, by, option=option, along=along, bin_size=bin_size)
        else:
            observed = learning_curve(index, by, measure=measure, along=along, **options)
        steps = [*names_in(by), "block_trial" if along == "trial" else along]
        scorer = Scorer(index, steps, only=_modelled(self.fit, [measure]), option=option, **options)
        counted = scorer.participants(scorer.score())[:, 0] > 0

        played, recombiner = self._replicates, Recombiner(scorer, self._replicates.sets)

        def mean(responses: Responses, one_step: bool) -> Floats:
            return scorer.average_score(
                responses.choice, responses.outcome, responses.rt, one_step=one_step
            )

        def totals(responses: Responses, one_step: bool) -> Floats:
            scores = scorer.score(
                responses.choice, responses.outcome, responses.rt, one_step=one_step
            )
            return recombiner.totals(scores)

        if played.sets == 1:
            means = np.array(list(played(kind, mean)))[..., 0]
        else:
            means = recombiner.means(list(played(kind, totals)), played.seed)
        return observed.assign(**_predictions(means[:, counted]))

    def time_quantiles(
        self,
        by: By = None,
        *,
        parts: int = PARTS,
        quantiles: Sequence[float] = QUANTILES,
        kind: str | None = None,
    ) -> pd.DataFrame:
        """`cg.time_quantiles` with `predicted`, `low`, `high`, and if the data lie `outside`."""
        _modelled(self.fit, ["rt"])
        cells = TimeQuantiles(self.fit.design.index, by, parts, quantiles, self._options["roles"])

        def times(responses: Responses, one_step: bool) -> Floats:
            assert responses.rt is not None
            return cells.of(responses.choice, responses.rt)[0]

        replicated = np.array(list(self._replicates(self._kind(kind), times)))
        table = cells.table().assign(**_predictions(replicated))
        table["outside"] = (table["rt"] < table["low"]) | (table["rt"] > table["high"])
        return table.dropna(subset="rt").reset_index(drop=True)

    def _kind(self, kind: str | None) -> str:
        if kind and kind not in self.kinds:
            raise ValueError(f"kind is {' or '.join(map(repr, self.kinds))}, not {kind!r}.")
        return kind or self.kinds[0]

    def _display_parts(self) -> list[Part]:
        heading = (
            f"Predictive check of {self.fit.name}: {self.replicates:,} replicates, "
            f"{INTERVAL:.0%} intervals. {self.source}"
        )
        doubts = [Caution("The fit did not converge.")] * (not self.fit.converged)
        return [heading, Table(self.table, index=False), *doubts]


def predictive_check(
    fit: Fit,
    by: By = None,
    *,
    replicates: int | None = None,
    only: By = None,
    free_running: bool = True,
    task: Any = None,
    payoffs: Any = None,
    payoffs_by: By = None,
    roles: Roles = None,
    win_above: float | None = None,
    seed: int | None = 0,
    workers: int | None = None,
) -> PredictiveCheck:
    """Compare the participants' measures with those of data simulated from the fit.

    Each replicate draws everyone's parameters from their posterior (`mle` and `map` repeat the
    estimates) and plays their own trials twice: free-running, learning from its own choices; and
    one step ahead, learning from theirs, which is the easier test to pass.

    by, only, roles, win_above: the grouping and the measures; see `measures`.
    replicates: 200 by default. From 100 participants on, or 8 with 100,000 trials in all, plays are
        recombined into many more data sets, and 50 are as precise. Those of `mcmc` are not.
    free_running: False checks one step ahead alone, which needs no unchosen outcomes.
    task, payoffs, payoffs_by: where unchosen outcomes come from; see `replay`.
    workers: the most threads to use. The result does not depend on it.
    """
    # The draws of `mcmc` tie the participants together, through the population.
    recombined = suits_recombining(len(fit.participants), len(fit.trials)) and fit.method != "mcmc"
    if replicates is None:
        replicates = RECOMBINED_REPLICATES if recombined else REPLICATES
    count = whole_number("replicates", replicates, low=2, high=MOST_REPLICATES)
    if "participant" in names_in(by):
        raise ValueError("Leave participant out of by=. The result's `individuals` has each one.")
    index, options = fit.design.index, {"roles": roles, "win_above": win_above}
    schedule = None
    if free_running:
        task = _in_own_labels(task, index, roles)
        schedule = replay(index, task=task, payoffs=payoffs, by=payoffs_by, seed=0)
    seed = int(np.random.default_rng(seed).integers(2**63))
    player = Player(fit.choices, schedule)
    with limited_threads(workers):
        played = _Replicates(fit, player, count, SETS if recombined else 1, seed, thread_count())
    scorers = _scorers(fit, by, only, free_running, options)
    kinds = (FREE, ONE_STEP) if free_running else (ONE_STEP,)

    def score(responses: Responses, one_step: bool) -> list[Floats]:
        return [
            scorer.score(responses.choice, responses.outcome, responses.rt, one_step=one_step)
            for scorer in scorers
        ]

    tables, people = [], []
    for kind in kinds:
        tallies = [_Tally(scorer, played.sets, seed) for scorer in scorers]
        for scores in played(kind, score):
            for tally, own in zip(tallies, scores, strict=True):
                tally.add(own)
        tables += [tally.table(kind) for tally in tallies]
        people += [tally.individuals(kind) for tally in tallies]
    table, individuals = (pd.concat(parts, ignore_index=True) for parts in (tables, people))
    order = pd.factorize(table["measure"])[0] * len(table) + pd.factorize(table["level"])[0]
    table = table.iloc[np.argsort(order, kind="stable")].reset_index(drop=True)
    source = schedule.describe() if schedule else "No unchosen outcomes were used."
    return PredictiveCheck(table, individuals, source, kinds, played, options)


def _in_own_labels(task: Any, index: TrialIndex, roles: Roles) -> Task | None:
    """The task with the table's labels, where `roles` says which of its options each one is."""
    found = named_task(index.frame.attrs.get("task")) if task is None else as_task(task)
    if found is None or not roles:
        return found
    played = assign_roles(index.options, roles)
    return found.relabelled(dict(zip(index.options, played, strict=True)))


def _not_modelled(fit: Fit) -> tuple[str, ...]:
    return ("missed",) if fit.record.times_hash else ("rt", "missed")


def _modelled(fit: Fit, names: Sequence[str]) -> Sequence[str]:
    if unmodelled := [name for name in names if name in _not_modelled(fit)]:
        advice = " A model with +ddm predicts times." * ("rt" in unmodelled)
        raise ValueError(f"{fit.name} predicts choices, and not {' or '.join(unmodelled)}.{advice}")
    return names


def _scorers(fit: Fit, by: By, only: By, paid: bool, options: dict[str, Any]) -> list[Scorer]:
    index = fit.design.index
    if only is not None:
        if not paid and "reward" in names_in(only):
            raise ValueError("reward needs the unchosen outcomes, so it needs free_running=True.")
        return [Scorer(index, by, only=_modelled(fit, names_in(only)), **options)]
    scorer = Scorer(index, by, **options)
    left_out = (*_not_modelled(fit), *(() if paid else ("reward",)))
    scorer.names = tuple(name for name in scorer.names if name not in left_out)
    if "accuracy" not in scorer.names:
        scorer.names = ("choice_rate", *scorer.names)
    if "risky_choice" in scorer.names and REFLECTION not in scorer.names:
        # It spans the domains, so a check by domain would otherwise lose the paper's main effect.
        whole = Scorer(index, **options)
        if REFLECTION in whole.names:
            whole.names = (REFLECTION,)
            return [scorer, whole]
    return [scorer]


class _Tally:
    """The replicates' means over participants, and each participant's mean over replicates."""

    def __init__(self, scorer: Scorer, sets: int, seed: int) -> None:
        self.scorer, self.observed = scorer, scorer.score()
        self.recombiner, self.seed = Recombiner(scorer, sets), seed
        self.totals: list[Floats] = []
        self.total, self.count = np.zeros((2, *self.observed.shape))

    def add(self, scores: Floats) -> None:
        self.totals.append(self.recombiner.totals(scores))
        counted = np.isfinite(scores)
        self.total += np.where(counted, scores, 0)
        self.count += counted

    def table(self, kind: str) -> pd.DataFrame:
        observed = self.scorer.average(self.observed).ravel()
        means = self.recombiner.means(self.totals, self.seed)
        # Ties count half, and the data count as one more replicate, so p is never 0 or 1.
        lead = np.round(means - observed, 12)
        above = (lead > 0).sum(axis=0) + ((lead == 0).sum(axis=0) + 1) / 2
        table = self._rows(self.scorer.levels, kind).assign(
            observed=observed, **_predictions(means), p=above / (np.isfinite(lead).sum(axis=0) + 1)
        )
        beyond = np.maximum(table["low"] - observed, observed - table["high"])
        return table.assign(outside=beyond > 1e-12).dropna(subset=["observed", "predicted"])

    def individuals(self, kind: str) -> pd.DataFrame:
        predicted = self.total / np.where(self.count > 0, self.count, np.nan)
        table = self._rows(self.scorer.cells, kind)
        table = table.assign(observed=self.observed.ravel(), predicted=predicted.ravel())
        return table.dropna(subset=["observed"])

    def _rows(self, cells: pd.Index, kind: str) -> pd.DataFrame:
        keys = cells.to_frame(index=False)[[name for name in cells.names if name is not None]]
        who = [name for name in keys.columns if name == "participant"]
        rows = keys[who].assign(level=row_labels(keys.drop(columns=who), "all"))
        rows = rows.iloc[np.repeat(np.arange(len(rows)), len(self.scorer.names))]
        rows.insert(len(who), "measure", np.tile(self.scorer.names, len(cells)))
        return rows.assign(kind=kind).reset_index(drop=True)


def _predictions(means: Floats) -> dict[str, Floats]:
    """The mean and central interval of [replicate, cell], over the replicates that have a value."""
    summary = np.full((3, means.shape[1]), np.nan)
    some = np.isfinite(means).any(axis=0)
    if some.any():
        quantile = np.nanquantile if np.isnan(means[:, some]).any() else np.quantile
        summary[0, some] = np.nanmean(means[:, some], axis=0)
        summary[1:, some] = quantile(means[:, some], TAILS, axis=0)
    return dict(zip(("predicted", "low", "high"), summary, strict=True))
