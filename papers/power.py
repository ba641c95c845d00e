"""Power for a correlation, as each paper works it out."""

import pandas as pd

from choicegym.analysis import stats
from choicegym.analysis.stats.power import Alternative
from choicegym.papers.report import PaperReport
from choicegym.papers.study import Study
from choicegym.studies.reports.parts import or_say_why

CORRELATIONS = (0.1, 0.2, 0.3, 0.4, 0.5)
SIDES: dict[int, Alternative] = {1: "greater", 2: "two-sided"}


def add_power(report: PaperReport, study: Study) -> None:
    report.section("Power")
    one_sided = study.paper.name == "mccoy2025"
    with or_say_why(report, "the power for a correlation"):
        rows = [
            {
                "r": r,
                "sides": sides,
                "power": stats.correlation_power(r, study.size, alternative=alternative),
                "n_for_80_percent": stats.correlation_sample_size(r, alternative=alternative),
            }
            for sides, alternative in SIDES.items()
            for r in CORRELATIONS
        ]
        table = pd.DataFrame(rows)
        shown = table[table["sides"] == (1 if one_sided else 2)].drop(columns="sides")
        report.results(
            "power",
            table,
            f"Power to detect a true correlation r with these {study.size:,} participants, by "
            f"Fisher's z at 0.05, {'one-sided as in the paper' if one_sided else 'two-sided'}. "
            "Noise in the estimated parameters shrinks the correlation that there is to detect.",
            shown.rename(columns={"n_for_80_percent": "Participants for 80% power"}),
        )
