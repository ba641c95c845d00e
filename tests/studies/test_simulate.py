import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import choicegym as cg


def test_choices_follow_their_probabilities():
    trials = cg.simulate("risk", "hybrid", n=300, probabilities=True, seed=0).trials
    trials["went_left"] = trials["choice"] == trials["left"]
    means = trials.groupby(trials["probability_left"].round(1))[
        ["went_left", "probability_left"]
    ].mean()
    np.testing.assert_allclose(means["went_left"], means["probability_left"], atol=0.025)


def test_a_seed_repeats_the_cohort():
    seed = np.random.SeedSequence(1)
    a, b, c = (cg.simulate("reversal", "rw", n=3, seed=s) for s in (seed, seed, 2))
    pd.testing.assert_frame_equal(a.trials, b.trials)
    assert not a.trials["choice"].equals(c.trials["choice"])


@pytest.mark.parametrize(("task", "orders"), [("risk", 2), ("reversal", 4)])
def test_block_orders_are_counterbalanced(task, orders):
    firsts = cg.simulate(task, "rw", n=8, seed=0).trials.query("trial == 1")
    assert (
        firsts.groupby("participant")["block"].sum().value_counts().tolist()
        == [8 // orders] * orders
    )


def test_everyone_meets_one_reversal_schedule_across_chunks_unless_asked():
    def schedules(**options):
        trials = cg.simulate("reversal", "random", n=1000, seed=0, **options).trials
        return trials.groupby(["block", "trial"])["best"].nunique().max()

    assert (schedules(), schedules(shared_schedule=False)) == (1, 2)


def test_parameters_follow_the_population():
    rates = {"gain": (-1.0, 0.5), "loss": {"median": 0.5, "sigma": 1.0}}
    population = {"learning_rate": rates, "inverse_temperature": cg.Normal(median=2, sigma=0)}
    task = gym.make("choicegym/RiskPairs-v0")
    drawn = cg.simulate(
        task, "rw", n=3000, population=population, correlation=0.6, seed=0
    ).parameters
    linked = logit(drawn["learning_rate"].unstack())
    np.testing.assert_allclose([linked.mean(), linked.std()], [[-1, 0], [0.5, 1]], atol=0.06)
    assert linked["gain"].corr(linked["loss"]) == pytest.approx(0.6, abs=0.04)
    np.testing.assert_allclose(drawn["inverse_temperature"], 2)


def test_a_fit_gives_a_population_on_its_own_links_or_its_individuals():
    trials = cg.simulate("risk", "rw", n=10, seed=0).trials
    fit = cg.fit(trials, "rw", by={"learning_rate": "domain"}, priors="hbayesdm")
    medians = (
        cg.simulate("risk", "rw", n=2000, population=fit, seed=0)
        .parameters.groupby("domain")
        .median()
    )
    np.testing.assert_allclose(
        medians["learning_rate"], fit.population.loc["learning_rate", "median"], rtol=0.05
    )
    np.testing.assert_allclose(
        medians["inverse_temperature"],
        fit.population.loc[("inverse_temperature", "all"), "median"],
        rtol=0.05,
    )
    pd.testing.assert_frame_equal(
        cg.simulate("risk", "rw", parameters=fit.individuals).parameters, fit.individuals
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "n must"),
        ({"n": 10**6}, "Parquet"),
        ({"parameters": {"learning_rate": 2}}, "from 0 to 1"),
        ({"n": 3, "parameters": {"learning_rate": [0.1, 0.2]}}, "2 values for 3"),
        ({"population": {"learning_rate": cg.Normal(median=1.5)}}, "median inside"),
        ({"population": {"alpha": (0, 1)}}, "has no alpha"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        cg.simulate("risk", "rw", **options)


def test_a_population_table_is_read_whole_or_refused():
    trials = cg.simulate("risk", "asymmetric", n=6, seed=0).trials
    fit = cg.fit(trials, "rw", by="domain", correlated=False, guessers=False)
    flat = fit.population.reset_index().assign(model=fit.name)
    a, b = (cg.simulate("risk", "rw", population=p, seed=0).parameters for p in (fit, flat))
    pd.testing.assert_frame_equal(a, b)
    tied = cg.fit(trials, "asymmetric", tie=["learning_rate_pos", "learning_rate_neg"])
    for population, message in [
        (pd.concat([flat, flat.assign(model="fu")]), "Keep one"),
        (flat.iloc[:2], "needs a value for inverse_temperature"),
        (tied, "has no learning_rate_pos"),
    ]:
        with pytest.raises(ValueError, match=message):
            cg.simulate("risk", "rw", population=population)


def test_parameters_are_matched_by_label():
    rates = pd.Series([0.1, 0.9], index=["sim002", "sim001"])
    cohort = cg.simulate("risk", "rw", n=2, parameters={"learning_rate": rates})
    assert cohort.parameters["learning_rate"].tolist() == [0.9, 0.1]
    with pytest.raises(ValueError, match="no row for"):
        cg.simulate("risk", "rw", parameters=cohort.parameters.assign(domain="gain"))
