"""What a power analysis found."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from choicegym.analysis.stats.power import Alternative
from choicegym.studies.planning.power_effects import Effect
from choicegym.studies.reports.tables import as_part
from choicegym.studies.sweeps.sweep import FAILED, NOT_CONVERGED, OK, tally
from choicegym.support.display import Caution, Displayed, Part, caution_if

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DESIGN = ["size", "participants", "trials"]
# The false-positive rate is called inflated only on evidence this strong.
INFLATION_CONFIDENCE = 0.99


def binomial_interval(hits: Any, count: Any, confidence: float = 0.95) -> tuple[Any, Any]:
    """Clopper and Pearson's exact interval."""
    hits, tail = np.asarray(hits), (1 - confidence) / 2
    low = np.where(hits > 0, betaincinv(hits, count - hits + 1, tail), 0.0)
    return low, np.where(hits < count, betaincinv(hits + 1, count - hits, 1 - tail), 1.0)


@dataclass(frozen=True, eq=False, repr=False)
class PowerTables(Displayed):
    """What `cg.power` returns. All of it is simulated; docs/planning.md describes each table.

    Attributes:
        fits: A row for each simulated study: its design, `status` and `problem`, the effect's
            `estimate` and `se` on the link scale, `p`, and whether it was `significant`.
        sizes: Each size as given, with its value as d or r.
        design: What was simulated and how it was fitted, in words.
    """

    fits: pd.DataFrame
    effect: Effect
    sizes: dict[float, float]
    units: str
    alpha: float
    alternative: Alternative
    target: float
    design: str
    seed: int

    @property
    def problems(self) -> pd.DataFrame:
        """The studies whose fit failed or did not converge."""
        return self.fits[self.fits["status"] != OK]

    @cached_property
    def table(self) -> pd.DataFrame:
        """For each size and design, the share of studies that were significant, with its 95%
        interval. A study whose fit failed counts as not significant."""
        fits = self.fits
        marks: dict[str, Any] = {
            "power": fits["significant"],
            "wrong_sign": fits["significant"] & (fits["estimate"] * fits["size"] < 0),
            "replicates": 1,
            "failed": fits["status"] == FAILED,
            "not_converged": fits["status"] == NOT_CONVERGED,
        }
        table = fits[DESIGN].assign(**marks).groupby(DESIGN, as_index=False, observed=True).sum()
        low, high = binomial_interval(table["power"], table["replicates"].to_numpy())
        for name in ("power", "wrong_sign"):
            table[name] = table[name] / table["replicates"]
        ideal = [
            self.effect.error_free_power(self.sizes[size], n, self.alpha, self.alternative)
            for size, n in zip(table["size"], table["participants"], strict=True)
        ]
        for place, (name, values) in enumerate({"low": low, "high": high}.items(), start=4):
            table.insert(place, name, values)
        table.insert(6, "error_free_power", ideal)
        return table

    @property
    def false_positives(self) -> pd.DataFrame:
        """The rows of `table` with no effect, whose `power` is named `rate`."""
        null = self.table[self.table["size"] == 0].rename(columns={"power": "rate"})
        return null.drop(columns=["size", "error_free_power", "wrong_sign"]).reset_index(drop=True)

    @property
    def _null(self) -> tuple[int, int]:
        significant = self.fits.loc[self.fits["size"] == 0, "significant"]
        return int(significant.sum()), len(significant)

    @property
    def false_positive_rate(self) -> float:
        """Over all designs."""
        hits, count = self._null
        return hits / count

    @property
    def inflated(self) -> bool:
        """Whether the false-positive rate, overall or for any design, is clearly over `alpha`."""
        null = self.false_positives
        counts = null["replicates"].to_numpy()
        each = 1 - (1 - INFLATION_CONFIDENCE) / len(null)
        lows = binomial_interval(np.rint(null["rate"] * counts), counts, each)[0]
        overall = binomial_interval(*self._null, INFLATION_CONFIDENCE)[0]
        return bool(max(overall, lows.max()) > self.alpha)

    @property
    def smallest(self) -> pd.DataFrame:
        """For each size, the design with the fewest trials in all whose power reaches `target`.

        A size that no design reaches has no row.
        """
        enough = self.table[(self.table["size"] != 0) & (self.table["power"] >= self.target)]
        ranked = enough.assign(cost=enough["participants"] * enough["trials"])
        first = ranked.sort_values(["size", "cost", "participants"]).drop_duplicates("size")
        return first[[*DESIGN, "power", "low", "high"]].reset_index(drop=True)

    @property
    def description(self) -> list[str]:
        """The study, its test and the meaning of each size, in words."""
        side = "two-sided" if self.alternative == "two-sided" else f"one-sided ({self.alternative})"
        return [
            self.design,
            f"The test is of {self.effect.term} on {self.effect.parameter}, inside the hierarchy, "
            f"at level {self.alpha:g}, {side}.",
            self.effect.define(),
            *(
                ("" if self.units == "standard" else f"Size {size:g} is ")
                + self.effect.describe(standard)
                for size, standard in self.sizes.items()
                if size
            ),
        ]

    @property
    def conclusions(self) -> list[str]:
        """The smallest designs and the false-positive rate, in words."""
        lines, smallest = [], self.smallest
        for size in filter(None, self.sizes):
            start, rows = f"At {self._unit} = {size:g}", smallest[smallest["size"] == size]
            reached = len(rows) > 0
            rows = rows if reached else self.table[self.table["size"] == size].nlargest(1, "power")
            (row,) = rows.to_dict("records")
            found = (
                f"{row['participants']:,} participants with {row['trials']:,} trials a block: "
                f"power {row['power']:.2f} (95% interval {row['low']:.2f} to {row['high']:.2f})."
            )
            if not reached:
                lines.append(f"{start}, no design reaches {self.target:g}. The best is {found}")
                continue
            doubt = " More replicates would settle it." * (row["low"] < self.target)
            lines.append(f"{start}, the smallest design to reach {self.target:g} is {found}{doubt}")
        low, high = binomial_interval(*self._null)
        lines.append(
            f"With no effect, the false-positive rate is {self.false_positive_rate:.3f} (95% "
            f"interval {low:.3f} to {high:.3f}, {self._null[1]:,} studies)."
        )
        return lines

    @property
    def warning(self) -> str:
        """Why the powers are too good, or "" if nothing says that they are."""
        text = (
            f"This test gives more false positives than {self.alpha:g}, which inflates its power."
        )
        return text if self.inflated else ""

    @property
    def _unit(self) -> str:
        return self.effect.symbol if self.units == "standard" else "size"

    def plot(self) -> "Figure":
        """Power curves with their intervals, and the false-positive rate."""
        from choicegym.analysis.plots.planning import power_curves

        return power_curves(self.table, alpha=self.alpha, target=self.target, unit=self._unit)

    def _display_parts(self) -> list[Part]:
        table = as_part(self.table.drop(columns=["wrong_sign", "replicates"]), 200)
        verdict = caution_if(len(self.problems) > 0, tally(self.fits))
        doubts = [Caution(self.warning)] * self.inflated
        return [*self.description, "", table, "", verdict, *self.conclusions, *doubts]
