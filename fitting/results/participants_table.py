"""How well each participant was fitted, and what a user should know about them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtri

from choicegym.fitting.estimate import Part
from choicegym.fitting.likelihood.choices import Choices
from choicegym.support.arrays import Bools, Floats, Ints

# As in McCoy & Lawson's exclusion rule, which here only raises a flag.
LEAST_SHARE = 0.1


def participants_table(
    choices: Choices, parts: Sequence[Part], log_likelihood: Floats, estimated: Floats
) -> pd.DataFrame:
    """`estimated` is each participant's number of effects."""
    index, count = choices.index, len(choices.index.participants)
    scored = np.bincount(choices.stretches.participant, choices.scored_by_stretch)
    columns = {"choices": scored.astype(int), "log_likelihood": log_likelihood}
    if parts[0].estimate.log_evidence is None:
        if not parts[0].estimate.sampler:
            columns["bic"] = estimated * np.log(np.maximum(scored, 1)) - 2 * log_likelihood
    else:
        evidence, variance = np.zeros((2, count))
        for part in parts:
            evidence[part.participants] += np.asarray(part.estimate.log_evidence)
            variance[part.participants] += np.asarray(part.estimate.log_evidence_error) ** 2
        columns |= {"log_evidence": evidence, "log_evidence_error": np.sqrt(variance)}
    guessing = np.zeros(count)
    for part in parts:
        if part.estimate.guessing is not None:
            np.maximum.at(guessing, part.participants, part.estimate.guessing)
            columns["p_guessing"] = guessing

    def one_sided(taken: Ints, kinds: int) -> Bools:
        """Whether nearly all of a participant's choices were of one kind."""
        times = [
            np.add.reduceat(
                choices.scored & (taken == kind), index.participant_starts[:-1], dtype=int
            )
            for kind in range(kinds)
        ]
        return np.asarray(scored - np.max(times, axis=0) < LEAST_SHARE * scored)

    chance = np.bincount(choices.stretches.participant, choices.chance_by_stretch)
    above_chance = 2 * (log_likelihood - chance)
    flags = {
        "no choices": scored == 0,
        "no better than chance": (scored > 0)
        & (above_chance < chdtri(np.maximum(estimated, 1), 0.05)),
        "probably guessing": (scored > 0) & (guessing > 0.5),
    }
    if (slots := choices.layout.slots) == choices.layout.seats:
        flags["nearly always one option"] = one_sided(choices.seated.seats[:, 0], slots)
    if index.has_sides:
        flags["nearly always one side"] = one_sided(index.position, 2)
    for part in parts:
        for flag, raised in part.estimate.flags.items():
            flags.setdefault(flag, np.zeros(count, bool))[part.participants] |= raised
    notes = [
        "; ".join(np.compress(row, list(flags))) if row.any() else ""
        for row in np.column_stack(list(flags.values()))
    ]
    return pd.DataFrame(
        columns | {"flags": notes}, index=pd.Index(index.participants, name="participant")
    )
