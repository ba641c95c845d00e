"""The papers' summaries, standing in for human trials."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from choicegym.analysis.measures import measures
from choicegym.envs.tasks.catalogue import Task
from choicegym.fitting.design.effects import ALL_LEVELS
from choicegym.studies import published
from choicegym.studies.benchmarks.distance import describe
from choicegym.studies.benchmarks.scores import Key, Norm, grouped, mean_interval
from choicegym.trials.index import TrialIndex

_EFFECTS = {1: "raises", -1: "lowers"}
# With enough episodes any difference is significant. One under 2 points is not the paper's finding.
LEAST_EFFECT = 0.02
_LEARNS = (
    "The lowest accuracy of any trial type and domain is above "
    f"{published.BETTER_OPTION_RATE.bound}"
)

Figures: TypeAlias = dict[Key, tuple[float, float]]
"""Each measure's mean and SD."""


class _Paper(NamedTuple):
    figures: Callable[[], Figures]
    findings: Callable[[TrialIndex], Iterator[dict[str, Any]]]


def study_of(task: Task) -> published.Publication | None:
    """The study whose participants met this design. Another design has no published humans."""
    return {"oba2021": published.OBA, "mccoy2025": published.MCCOY_1}.get(task.study or "")


def published_norms(study: published.Publication, rng: np.random.Generator) -> dict[Key, Norm]:
    assert study.n is not None
    figures = _PAPERS[study.doi].figures()
    return {key: Norm.from_summary(*figure, study.n, rng) for key, figure in figures.items()}


def findings(study: published.Publication, played: Mapping[str, TrialIndex]) -> pd.DataFrame:
    """Whether each agent shows what the paper found, judged by its mean and its interval."""
    check = _PAPERS[study.doi].findings
    rows = [{"agent": name} | row for name, index in played.items() for row in check(index)]
    return grouped(pd.DataFrame(rows).set_index(["agent", "finding"]))


def caveats(compared: list[Key], found: pd.DataFrame) -> list[str]:
    """That the published means are few, and who is near them without having learned the task."""
    notes = [
        f"The paper gives a mean and SD only for {describe(compared)}. An agent can be near those "
        "and unlike people in every other way, so they are no ranking: see the findings too. For a "
        "distance, give people's trials with humans= (--humans)."
    ]
    if _LEARNS in found.index.get_level_values("finding"):
        shown = found["shown"].xs(_LEARNS, level="finding")
        if len(failing := shown.index[~shown]):
            notes.append(
                f"The humans' accuracy was above {published.BETTER_OPTION_RATE.bound} in every "
                f"trial type. That of {', '.join(failing)} is not, however near their risky "
                "choices come to the humans'. Choosing at random comes near those too."
            )
    return notes


def _mccoy_figures() -> Figures:
    return {("accuracy", ALL_LEVELS): (published.ACCURACY.mean, published.ACCURACY.sd)}


def _oba_figures() -> Figures:
    risky = published.RISKY_CHOICE
    figures: Figures = {("risky_choice", at): (one.mean, one.sd) for at, one in risky.items()}
    # The paired t test gives the SD of the differences.
    assert published.OBA.n is not None
    shift = risky["loss"].mean - risky["gain"].mean
    spread = shift * published.OBA.n**0.5 / published.REFLECTION_TEST.t
    return figures | {("reflection_effect", ALL_LEVELS): (shift, spread)}


def _row(finding: str, values: pd.Series, sign: int, reference: float = 0) -> dict[str, Any]:
    row = mean_interval(values)
    shown = int(row["low"] > reference) - int(row["high"] < reference)
    large = bool(reference) or abs(row["mean"]) >= LEAST_EFFECT
    return {
        "finding": finding,
        **row,
        "shown": bool(values.count() > 1 and shown == sign and large),
    }


def _directions(index: TrialIndex) -> Iterator[dict[str, Any]]:
    cells = measures(index, ["volatility", "noise"]).reset_index()
    # An effect that the paper did not find is not thereby absent, so it tests nothing.
    for direction in (one for one in published.DIRECTIONS if one.sign):
        kept, where = cells, ""
        for column, level in direction.where.items():
            kept, where = kept[kept[column] == level], f"{where} under {level} {column}"
        means = kept.groupby([direction.factor, "participant"], observed=True)[
            direction.measure
        ].mean()
        claim = f"{direction.factor.capitalize()} {_EFFECTS[direction.sign]} {direction.measure}"
        yield _row(claim.replace("_", "-") + where, means["high"] - means["low"], direction.sign)


def _risk_findings(index: TrialIndex) -> Iterator[dict[str, Any]]:
    shift = measures(index, only="reflection_effect").iloc[:, 0]
    yield _row("More risky choices in losses than in gains", shift, 1)
    bound = published.BETTER_OPTION_RATE
    rates = measures(index, bound.by, only=bound.measure).pivot_table(
        bound.measure, "participant", list(bound.by), observed=True
    )
    yield _row(_LEARNS, rates.iloc[:, int(rates.mean().argmin())], 1, bound.bound)


_PAPERS = {
    published.OBA.doi: _Paper(_oba_figures, _risk_findings),
    published.MCCOY_1.doi: _Paper(_mccoy_figures, _directions),
}
