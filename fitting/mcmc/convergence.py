"""One verdict on whether chains have converged."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from choicegym.support.arrays import Floats

MOST_R_HAT = 1.01
MOST_INDIVIDUAL_R_HAT = 1.05
LEAST_ESS = 400


def diagnose(draws: Floats, names: Sequence[str]) -> pd.DataFrame:
    """Rank-normalised R-hat, ESS and the error of the mean, for draws [chain, draw, quantity]."""
    axes = {"chain_axis": 0, "draw_axis": 1}
    # R-hat compares halves of chains, so one chain has two.
    halves = (
        draws if len(draws) > 1 else draws[0, : draws.shape[1] // 2 * 2].reshape(2, -1, len(names))
    )
    columns = {
        "mean": draws.mean(axis=(0, 1)),
        "sd": draws.std(axis=(0, 1), ddof=1),
        "mcse": array_stats.mcse(draws, method="mean", **axes),
        "r_hat": array_stats.rhat(halves, **axes),
        "ess_bulk": array_stats.ess(draws, method="bulk", **axes),
        "ess_tail": array_stats.ess(draws, method="tail", prob=(0.05, 0.95), **axes),
    }
    return pd.DataFrame(columns, index=pd.Index(names, name="quantity"))


def split_r_hat(chains: Sequence[Floats]) -> Floats:
    """Split R-hat (Gelman et al. 2013) over each chain's first axis. Ranking thousands of
    individuals' draws would take longer than sampling them."""
    length = len(chains[0]) // 2
    halves = [half for chain in chains for half in (chain[:length], chain[-length:])]
    means = np.array([half.mean(axis=0, dtype=float) for half in halves])
    within = np.mean([half.var(axis=0, ddof=1, dtype=float) for half in halves], axis=0)
    return np.asarray(np.sqrt((length - 1) / length + means.var(axis=0, ddof=1) / within))


def shortfalls(diagnostics: pd.DataFrame, individual_r_hat: Floats, divergences: int) -> list[str]:
    """Each way in which the chains fall short. None means that they pass."""
    found = [f"{divergences} transitions diverged."] if divergences else []
    r_hat = diagnostics["r_hat"].fillna(np.inf)
    if r_hat.max() >= MOST_R_HAT:
        found.append(f"R-hat is {r_hat.max():.3f} for {r_hat.idxmax()}, not under {MOST_R_HAT}.")
    for kind in ("bulk", "tail"):
        ess = diagnostics[f"ess_{kind}"].fillna(0)
        if ess.min() <= LEAST_ESS:
            found.append(
                f"The {kind} ESS is {ess.min():.0f} for {ess.idxmin()}, not over {LEAST_ESS}."
            )
    if count := int((~(individual_r_hat < MOST_INDIVIDUAL_R_HAT)).sum()):
        found.append(f"R-hat is not under {MOST_INDIVIDUAL_R_HAT} for {count} participants.")
    return found
