"""Evidence with a second peak that one participant makes."""

import numpy as np
import pytest

import choicegym as cg


def test_a_sample_is_fitted_at_least_as_well_as_by_another_samples_population(shared):
    # These 60 include a very slow learner, whose mode lies far outside the others' population.
    trials = cg.read_trials(shared / "data/zorowitz2023/trials.csv")
    some = trials["participant"].unique()[np.random.default_rng(25).permutation(406)[60:120]]
    bound = cg.fit(trials, "rw").participants.loc[some, "log_evidence"].sum()
    fit = cg.fit(trials[trials["participant"].isin(some)], "rw", seed=25)
    assert fit.log_evidence > bound
    assert fit.individuals["learning_rate"].min() < 0.05


def test_a_peak_of_nearly_the_same_height_is_named_and_widens_the_interval(shared):
    fit = cg.fit(cg.read_trials(shared / "data/reiter2017/trials.csv"), "kalman")
    (note,) = fit.notes
    assert "two peaks" in note
    assert "Subject08" in note
    # Random starts end at either -0.03 or -0.49.
    drift = fit.population.loc["drift_variance"]
    assert drift["mu_low"] < -0.7


@pytest.mark.parametrize(("beta", "notes"), [(0.33, 1), (1.3, 0)])
def test_somebody_on_the_edge_of_guessing_is_named(beta, notes):
    betas = np.exp(np.random.default_rng(18).normal(0.3, 0.3, 12))
    betas[0] = beta
    task, values = cg.ReversalTask(conditions=["LVLN"]), {"inverse_temperature": betas}
    fit = cg.fit(cg.simulate(task, "rw+ddm", 12, parameters=values, seed=18).trials, "rw+ddm")
    named = "'sim001', who is a guesser at one and not at the other"
    assert sum(named in note for note in fit.notes) == notes
