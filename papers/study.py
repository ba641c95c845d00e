"""The study that a paper's analyses run on: read or simulated, screened, and with its traits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from choicegym.analysis.roles import Roles
from choicegym.envs.tasks.reversal import CONDITIONS
from choicegym.papers.cohorts import SCALES, STUDIES, paper_cohort
from choicegym.papers.designs import DOMAINS, as_reversal_study, as_risk_study
from choicegym.papers.traits import Traits, find_traits
from choicegym.studies import published
from choicegym.studies.reports.parts import is_simulated
from choicegym.studies.simulation.simulate import Cohort
from choicegym.trials.exclusions import RULE_SETS, apply_exclusions, unmet_needs
from choicegym.trials.index import TrialIndex, index_trials
from choicegym.trials.reading.reader import read_trials
from choicegym.trials.reading.settings import ReadSettings, load_settings
from choicegym.trials.reading.summary import ReadSummary, reading_summary
from choicegym.trials.schema import COLUMNS

FEWEST_PARTICIPANTS = 3


@dataclass(frozen=True)
class Paper:
    name: str
    experiment: int

    def __post_init__(self) -> None:
        names = dict.fromkeys(name for name, _ in STUDIES)
        if self.name not in names:
            raise ValueError(f"The papers are {' and '.join(names)}, not {self.name!r}.")
        known = [str(number) for name, number in STUDIES if name == self.name]
        if (self.name, self.experiment) not in STUDIES:
            raise ValueError(
                f"{self.name} has experiment {' and '.join(known)}, not {self.experiment!r}."
            )

    @property
    def source(self) -> published.Publication:
        return STUDIES[self.name, self.experiment]

    @property
    def rules(self) -> tuple[str, ...]:
        risk = self.source.task == "risk"
        return RULE_SETS[self.name if risk else f"{self.name}-exp{self.experiment}"]

    @property
    def traits(self) -> list[str]:
        scales = list(SCALES[self.name, self.experiment])
        return scales if self.source.task == "risk" else [*scales, "gender"]


@dataclass(frozen=True, eq=False)
class Study:
    """`trials` holds only the trial table's own columns, for those who were not excluded.

    Attributes:
        calibrated: The trials are the paper's default simulated cohort.
        rules: The exclusion rules that were applied here.
        skipped_rules: Those that could not be, and what each needs.
        unused: Columns that no analysis reads.
    """

    paper: Paper
    trials: pd.DataFrame
    traits: Traits
    reading: ReadSummary
    simulated: bool
    calibrated: bool
    excluded: dict[str, str]
    rules: list[str]
    skipped_rules: dict[str, str]
    unused: list[str]

    @property
    def factor(self) -> str:
        """The column that tells a participant's blocks apart."""
        return "domain" if self.paper.source.task == "risk" else "condition"

    @property
    def expected_levels(self) -> list[str]:
        return list(DOMAINS if self.factor == "domain" else CONDITIONS)

    @cached_property
    def levels(self) -> list[str]:
        present = set(self.trials[self.factor].unique())
        return [level for level in self.expected_levels if level in present]

    @cached_property
    def index(self) -> TrialIndex:
        return index_trials(self.trials)

    @property
    def size(self) -> int:
        return len(self.index.participants)

    def require(self, *levels: str) -> None:
        if absent := [level for level in levels if level not in self.levels]:
            raise ValueError(f"The study has no {' or '.join(absent)} block.")

    def at(self, *levels: str) -> pd.DataFrame:
        self.require(*levels)
        return self.trials[self.trials[self.factor].isin(levels)]

    def ordered(self, table: pd.DataFrame) -> pd.DataFrame:
        """A flat table whose conditions sort as the paper lists them."""
        table = table.reset_index(drop=table.index.names == [None])
        return table.astype({self.factor: pd.CategoricalDtype(self.levels)})


def load_study(
    paper: Paper,
    data: Any,
    *,
    n: int | None,
    seed: int,
    traits: Mapping[str, str] | None,
    roles: Roles,
    keep_all: bool,
    reading: Mapping[str, Any],
) -> Study:
    settings = _settings(paper, reading)
    calibrated = data is None
    if calibrated:
        if settings != ReadSettings(task=settings.task, exclude=settings.exclude) or roles:
            raise ValueError(
                "Participants and reading options describe your own trials, so they need data= "
                "(--data). Without them, a simulated cohort is analysed."
            )
        data, settings.participants = paper_cohort(paper.name, paper.experiment, n, seed=seed)
    elif n is not None:
        raise ValueError("n is the size of a simulated cohort, so it cannot go with data.")
    data = data.trials if isinstance(data, Cohort) else data
    earlier = data.attrs.get("reading") if isinstance(data, pd.DataFrame) else None
    trials = read_trials(data, settings=settings)
    summary = reading_summary(trials)
    summaries = [ReadSummary(**earlier), summary] if earlier else [summary]

    # A rule such as 2.5 SD below the mean would exclude more people each time that it was applied.
    screened = any(s.screened for s in summaries)
    excluded = {who: why for s in summaries for who, why in s.excluded.items()}
    skipped = {} if screened or keep_all else unmet_needs(trials, paper.rules)
    rules = [] if screened or keep_all else [rule for rule in paper.rules if rule not in skipped]
    trials, failures = apply_exclusions(trials, rules)
    reasons = failures.groupby("participant", sort=False, observed=True)["reason"]
    excluded |= {str(who): "; ".join(why) for who, why in reasons}
    answered = (
        trials["choice"].notna().groupby(trials["participant"], sort=False, observed=True).any()
    )
    if len(silent := answered.index[~answered]):
        excluded |= dict.fromkeys(map(str, silent), "made no choice")
        trials = trials[~trials["participant"].isin(silent)].reset_index(drop=True)
    if (size := trials["participant"].nunique()) < FEWEST_PARTICIPANTS:
        raise ValueError(
            f"The paper's analyses need at least {FEWEST_PARTICIPANTS} participants, and there "
            f"are {size}. `choicegym fit --method map` fits people one by one."
        )

    found = find_traits(trials, paper.traits, traits)
    if roles and settings.task != "risk":
        raise ValueError("Roles name the options of the risk task, so they are for oba2021.")
    trials = as_risk_study(trials, roles) if settings.task == "risk" else as_reversal_study(trials)
    used = {*COLUMNS, *found.sources.values(), "simulated"}
    return Study(
        paper=paper,
        trials=trials[[column for column in COLUMNS if column in trials]].reset_index(drop=True),
        traits=found,
        reading=replace(
            summaries[0],
            screened=screened,
            notes=list(dict.fromkeys(n for s in summaries for n in s.notes)),
        ),
        simulated=is_simulated(trials),
        calibrated=calibrated,
        excluded=excluded,
        rules=rules,
        skipped_rules=skipped,
        unused=[str(column) for column in trials.columns if column not in used],
    )


def _settings(paper: Paper, reading: Mapping[str, Any]) -> ReadSettings:
    options = {name: value for name, value in reading.items() if value is not None}
    saved = options.pop("settings", None)
    if isinstance(saved, ReadSettings):
        saved, options = None, vars(saved) | options
    settings, task = load_settings(saved, **options), paper.source.task
    if settings.task not in (None, task):
        raise ValueError(
            f"{paper.name} is a study of the {task} task, not the {settings.task} task."
        )
    settings.task = task
    return settings
