"""What a student does after the tutorial, on a study of their own."""

import numpy as np
import pandas as pd
import pytest

import choicegym as cg

REVERSAL = cg.simulate(cg.ReversalTask(trials_per_block=30), "rw", n=6, seed=0).trials


class Sized(cg.Task):
    length, spread = 20, 1.0

    def make_run(self, rng, order):
        return {"options": ["a", "b"], "outcomes": rng.normal(0, self.spread, (self.length, 2))}


class Constructed(Sized):
    def __init__(self, spread=1.0):
        self.spread, self.length = spread, 30


@pytest.mark.parametrize("kind", [Sized, Constructed])
def test_a_design_keeps_what_was_set_on_its_task(kind):
    task = kind()
    task.length, task.spread = 7, 5.0
    family = cg.TaskFamily(task, lambda rng: {"spread": 0.0})
    trials = cg.simulate(family, "rw", n=1, seed=0).trials
    assert trials.outcome.tolist() == [0] * 7
    assert cg.TaskFamily("reversal", lambda rng: {"win_probability": 0.7}).n_trials == 540


def test_gain_and_loss_blocks_are_noticed_under_any_name():
    losing = REVERSAL.block_index % 2 == 0
    trials = REVERSAL[["participant", "block_index", "trial", "choice"]]
    coded = trials.assign(outcome=(REVERSAL.outcome > 0) - 1.0 * losing)
    values = {"learning_rate": 0.3, "inverse_temperature": 2}
    with pytest.raises(ValueError, match=r"one sign within each block.*Put 1 in 'outcome'"):
        cg.log_likelihood(coded, "fu", values)
    assert np.isfinite(
        cg.log_likelihood(trials.assign(outcome=REVERSAL.outcome), "fu", values)
    ).all()


def test_methods_claim_no_comparison_of_fits_to_other_trials():
    halves = {n: cg.fit(x, "rw", method="map") for n, x in REVERSAL.groupby("noise", observed=True)}
    text = cg.methods_text(halves)
    assert "compared" not in text and text.count("360 free choices of 6 participants") == 2


def test_a_summary_says_when_its_table_has_been_filtered():
    trials = cg.read_trials(REVERSAL)
    assert "now has" not in str(cg.reading_summary(trials))
    assert "now has 50 rows" in str(cg.reading_summary(trials.head(50)))


def test_a_missed_trial_does_not_stop_a_replay():
    trials = REVERSAL.copy()
    trials.attrs = {}
    trials.loc[5, ["choice", "outcome", "forgone"]] = np.nan
    assert cg.replay(trials, seed=0).counts == {"forgone": len(trials) - 1, "observed": 2}


def test_faults_in_best_are_blamed_on_it():
    trials = REVERSAL[["participant", "block", "trial", "choice", "outcome"]]
    with pytest.raises(ValueError, match="'best', which the table lacks"):
        cg.reversal_curve(trials)
    with pytest.raises(ValueError, match=r"'best' names options .* that 'choice' never does"):
        cg.read_trials(pd.concat([trials, REVERSAL.best + ".png"], axis="columns"))
