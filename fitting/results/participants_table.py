"""How well each participant was fitted, and what a user should know about them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtri

from choicegym.fitting.estimate import Part
from choicegym.fitting.likelihood.at_values import follow, total_by_participant
from choicegym.fitting.likelihood.choices import Choices
from choicegym.fitting.likelihood.times import choices_alone, is_timed
from choicegym.support.arrays import Bools, Floats, Ints

# As in McCoy & Lawson's exclusion rule, which here only raises a flag.
LEAST_SHARE = 0.1
TIMING = ("boundary", "non_decision_time")
# What a rule reports on a trial where it was kept from breaking down.
AT_LIMIT = "at_limit"


def participants_table(
    choices: Choices, parts: Sequence[Part], values: Floats, estimated: Floats
) -> pd.DataFrame:
    """`values` are the estimates by stretch, and `estimated` each one's number of effects."""
    index, count = choices.index, len(choices.index.participants)
    scored = np.bincount(choices.stretches.participant, choices.scored_by_stretch)
    log_likelihood = of_choices = total_by_participant(choices, values)
    columns = {"choices": scored.astype(int), "log_likelihood": log_likelihood}
    if is_timed(choices):
        of_choices = total_by_participant(choices_alone(choices), values)
        columns["choice_log_likelihood"] = of_choices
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
    above_chance = 2 * (of_choices - chance)
    if is_timed(choices):
        # The times, and not the choices, set the boundary and the non-decision time.
        timing = [name in TIMING for name in choices.kernels.model.parameter_names]
        estimated = estimated * (1 - np.mean(timing))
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
    if AT_LIMIT in choices.kernels.rule.reports:
        held = follow(choices, values).reports[AT_LIMIT] > 0
        flags["rule held at its limit"] = np.bincount(index.participant, held, count) > 0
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
