"""What `cg.fit` takes, refuses and reports, whatever the estimator."""

import numpy as np
import pandas as pd
import pytest

import choicegym as cg
from choicegym.fitting.em import iteration as em

METHODS = ["mle", "map", "laplace-em", "em", "mcmc"]
RATES = ["learning_rate_pos", "learning_rate_neg"]


@pytest.fixture(scope="module")
def risk():
    rates = {"gain": cg.Normal(median=0.2, sigma=0.4), "loss": cg.Normal(median=0.6, sigma=0.4)}
    return cg.simulate("risk", "hybrid", n=24, population={"learning_rate_pos": rates}, seed=0)


@pytest.fixture(scope="module")
def reversal():
    return cg.simulate(cg.ReversalTask(conditions=["LVLN"]), "rw", n=12, seed=0).trials


def test_a_split_adds_an_index_level_and_finds_the_difference(risk):
    fit = cg.fit(risk.trials, "hybrid", by="domain")
    assert fit.name == "hybrid by domain"
    assert (fit.record.hyperparameters, fit.record.extras) == (16 + 29, 28 + 1)
    assert fit.individuals.index.equals(risk.parameters.index)
    assert fit.individuals.corrwith(risk.parameters).min() > 0.6
    np.testing.assert_allclose(
        fit.population.loc["learning_rate_pos", "median"], [0.2, 0.6], atol=0.08
    )
    apart = {"correlated": False, "guessers": False}
    alone = [cg.fit(t, "hybrid", **apart).log_evidence for _, t in risk.trials.groupby("domain")]
    both = cg.fit(risk.trials, "hybrid", by="domain", **apart)
    assert both.log_evidence == pytest.approx(sum(alone), abs=0.2)
    scores = cg.log_likelihood(risk.trials, "hybrid", fit.individuals)
    np.testing.assert_allclose(
        fit.regressors().groupby("participant")["log_likelihood"].sum(), scores
    )


def test_one_parameter_can_be_split_alone(risk):
    fit = cg.fit(risk.trials, "hybrid", by={"learning_rate_pos": "domain"})
    assert fit.record.hyperparameters - fit.record.extras == 10
    assert ("utility_weight", "all") in fit.population.index
    assert fit.individuals.groupby("participant").nunique().max().tolist() == [2, 1, 1, 1]
    assert cg.compare([cg.fit(risk.trials, "hybrid"), fit]).index[0] == fit.name


def test_obas_one_rate_variant(risk):
    fit = cg.fit(risk.trials, "hybrid", by="domain", tie={"gain": RATES})
    same = fit.individuals[RATES[0]] == fit.individuals[RATES[1]]
    assert fit.record.hyperparameters - fit.record.extras == 14
    assert same.groupby("domain").mean().to_dict() == {"gain": 1, "loss": 0}


def test_tying_and_fixing_reduce_hybrid_to_rw(risk):
    reduced = cg.fit(risk.trials, "hybrid", tie=RATES, fixed={"utility_weight": 1})
    assert reduced.ibic == pytest.approx(cg.fit(risk.trials, "rw").ibic, abs=0.1)
    assert (reduced.individuals["utility_weight"] == 1).all()
    assert "utility_weight" not in reduced.population.index


def test_another_link_lets_beta_be_negative(reversal):
    contrary = reversal.assign(outcome=-reversal["outcome"])
    fit = cg.fit(contrary, "rw", links={"inverse_temperature": "identity"})
    assert (fit.individuals["inverse_temperature"] < 0).all()


@pytest.mark.parametrize("method", METHODS)
def test_odd_participants_are_fitted_and_flagged(reversal, method):
    trials, rng = reversal.drop(columns="forgone"), np.random.default_rng(0)
    who = trials["participant"]
    coin = trials["left"].where(rng.random(len(trials)) < 0.5, trials["right"])
    trials["choice"] = (
        (trials["choice"].mask(who == "sim001", coin).mask(who == "sim002", trials["left"]))
        .mask(who == "sim003", "blue")
        .mask(who == "sim004")
    )
    fit = cg.fit(trials, "rw", method)
    assert fit.converged
    assert np.isfinite(fit.individuals.drop("sim004")).all().all()
    assert len(fit.individuals) == 12
    assert "no better than chance" in fit.flags["sim001"]
    assert "one side" in fit.flags["sim002"]
    assert "one option" in fit.flags["sim003"]
    assert "no choices" in fit.flags["sim004"]
    assert np.isfinite(cg.compare([fit]).iloc[0, 0])


def test_mle_flags_an_estimate_at_a_bound():
    parameters = {"learning_rate": 1.0, "inverse_temperature": 60.0}
    fit = cg.fit(
        cg.simulate("reversal", "fu", n=2, parameters=parameters, seed=0).trials, "fu", "mle"
    )
    assert fit.flags.str.contains("inverse_temperature at a bound").tolist() == [True, True]


@pytest.mark.parametrize("method", METHODS)
def test_one_seed_gives_the_same_numbers_for_any_workers_and_row_order(risk, method):
    one = cg.fit(risk.trials, "rw", method, seed=5, workers=1)
    three = cg.fit(risk.trials.sample(frac=1, random_state=0), "rw", method, seed=5, workers=3)
    for table in ("individuals", "population", "participants"):
        pd.testing.assert_frame_equal(getattr(one, table), getattr(three, table), check_exact=True)


@pytest.mark.parametrize("method", METHODS)
def test_the_random_responder_has_nothing_to_fit(reversal, method):
    table = cg.compare([cg.fit(reversal, "random", method)])
    assert table.iloc[0, 0] == pytest.approx(2 * len(reversal) * np.log(2))


@pytest.mark.parametrize("scale", [0.01, 100])
@pytest.mark.parametrize("method", ["mle", "em"])
def test_the_size_of_outcomes_only_rescales_beta(reversal, method, scale):
    plain = cg.fit(reversal, "rw", method)
    scaled = cg.fit(reversal.assign(outcome=reversal["outcome"] * scale), "rw", method)
    np.testing.assert_allclose(scaled.individuals * [1, scale], plain.individuals, rtol=0.06)


def test_a_fit_that_did_not_converge_says_so_everywhere(reversal, monkeypatch):
    monkeypatch.setattr(em, "MOST_ITERATIONS", 2)
    monkeypatch.setattr(em, "GAIN_TOLERANCE", -1)
    with pytest.warns(cg.ConvergenceWarning, match="still moving"):
        fit = cg.fit(reversal, "rw")
    assert "NOT CONVERGED" in repr(fit)
    with pytest.warns(cg.ConvergenceWarning, match="ranking includes"):
        assert not cg.compare([fit])["converged"].item()


def test_a_parameter_that_the_data_say_nothing_about_is_named(risk):
    gains = risk.trials[risk.trials["domain"] == "gain"]
    fit = cg.fit(gains.assign(outcome=gains["outcome"] + 1), "rp")
    assert fit.notes[0] == "The data do not identify learning_rate_neg."
    assert fit.notes[0] in repr(fit)


def test_the_callers_table_is_neither_changed_nor_watched(reversal):
    trials = reversal.copy()
    fit = cg.fit(trials, "rw")
    pd.testing.assert_frame_equal(trials, reversal)
    trials.loc[:, "outcome"] = 0.0
    pd.testing.assert_frame_equal(fit.trials, reversal)


def test_outcomes_that_a_model_would_misread_are_refused(reversal, risk):
    zero_one = reversal.assign(outcome=(reversal["outcome"] + 1) / 2)
    yen = risk.trials.assign(outcome=risk.trials["outcome"] * 10)
    for trials, model, message in [
        (zero_one, "fu", "never negative.*task='reversal'"),
        (risk.trials, "fu_rp+trace", "never negative where domain is gain"),
        (reversal, "utility", "no outcome is larger than 1"),
        (yen, "hybrid", "between 0 and 1.*task='risk'"),
        (risk.trials, "bayes", "two options"),
        (risk.trials, "wsls", "never positive where domain is loss"),
    ]:
        with pytest.raises(ValueError, match=message):
            cg.fit(trials, model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "vb"}, "Unknown method"),
        ({"by": "wave"}, "wave"),
        ({"by": "trial"}, "over 200 levels"),
        ({"by": {"alpha": "domain"}}, "has no alpha"),
        ({"fixed": {"utility_weight": -1}}, "from 0"),
        ({"tie": {"gain": RATES}}, "no such level"),
        ({"tie": [RATES[0], "utility_weight"]}, "one link"),
        ({"method": "mle", "formula": "~ domain"}, "each participant alone"),
        ({"draws": 100}, "for method='mcmc'"),
        ({"method": "mcmc", "chains": 0}, "chains must be"),
        ({"method": "mcmc", "draws": 10**8}, "limit"),
        ({"priors": {"utility_weight": cg.Prior(sigma=1)}}, "uses no priors"),
        ({"method": "map", "priors": {"utility_weight": cg.Prior(sigma=-1)}}, "positive scales"),
    ],
)
def test_bad_settings_are_refused(risk, options, message):
    with pytest.raises(ValueError, match=message):
        cg.fit(risk.trials, "hybrid", **options)


def test_a_population_needs_two_participants(reversal):
    with pytest.raises(ValueError, match="at least 2 participants"):
        cg.fit(reversal[reversal["participant"] == "sim001"], "rw")


def test_capitalised_columns_still_mark_blocks(risk):
    trials = risk.trials.drop(columns="block_index").assign(trial=range(len(risk.trials)))
    assert cg.fit(trials.rename(columns=str.title), "rw").ibic == cg.fit(trials, "rw").ibic


def test_mle_invents_nothing_for_a_participant_with_no_choices(reversal):
    absent = reversal["participant"] == "sim001"
    fit = cg.fit(reversal.assign(choice=reversal["choice"].mask(absent)), "rw", "mle")
    assert fit.individuals.loc["sim001"].isna().all()
    without = cg.fit(reversal[~absent], "rw", "mle").population
    np.testing.assert_allclose(fit.population["mu"], without["mu"], atol=1e-3)


def test_an_sd_of_zero_is_noted_and_leaves_individuals_uncertain(reversal):
    one = reversal[reversal["participant"] == "sim001"]
    fit = cg.fit(pd.concat([one.assign(participant=name) for name in "abcd"]), "rw")
    assert "no differences between participants in learning_rate" in fit.notes[0]
    own = fit.individual_intervals.loc[("a", "learning_rate"), "link_sd"]
    assert own > 0.8 * fit.population.loc["learning_rate", "mu_se"]


def test_seeds_agree_where_the_evidence_has_several_peaks(shared):
    trials = cg.read_trials(shared / "data/vrizzi2025/trials.csv")
    trials = trials[trials["participant"].astype(int) <= 14]
    trials = cg.join_participants(trials, shared / "data/vrizzi2025/participants.csv")
    fits = [cg.fit(trials, "rw", formula="~ domain + anxiety", seed=seed) for seed in range(3)]
    best = max(fit.log_evidence for fit in fits)
    assert all(fit.log_evidence > best - 0.5 or "several peaks" in repr(fit) for fit in fits)
