"""Held-out likelihoods, against quadrature over a likelihood that is written out here."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_expit, logsumexp

import choicegym as cg

GRID = np.linspace(-6, 6, 161)
SCORES = np.stack(np.meshgrid(GRID, GRID), axis=-1).reshape(-1, 2)
LOG_WEIGHTS = -(SCORES**2).sum(axis=1) / 2 - logsumexp(-(SCORES**2).sum(axis=1) / 2)


def people(count, seed, options="ab", blocks=2, length=40):
    """Simulated `rw` learners whose two parameters go with a trait. Every sixth guesses."""
    rng, rows = np.random.default_rng(seed), []
    for number in range(count):
        trait = rng.normal(10 + seed, 2)
        rate = expit(0.3 * (trait - 10) - 0.5 + 0.7 * rng.normal())
        beta = np.exp(0.9 + 0.4 * rng.normal()) * (number % 6 != 5)
        for block in range(blocks):
            values = np.zeros(len(options))
            for trial in range(length):
                chosen = np.argmax(beta * values + rng.gumbel(size=len(options)))
                outcome = 1 if rng.random() < 0.2 + 0.6 * (chosen == trial // 15 % 2) else -1
                values[chosen] += rate * (outcome - values[chosen])
                rows.append(
                    (f"{seed}-{number}", block + 1, trial + 1, options[chosen], outcome, trait)
                )
    table = pd.DataFrame(
        rows, columns=["participant", "block", "trial", "choice", "outcome", "trait"]
    )
    if len(options) > 2:
        table = table.assign(**{f"option_{n}": name for n, name in enumerate(options, 1)})
    return table


def on_grid(fit, rows, shift=0.0):
    """[trial, point, option]: log probabilities under `rw` at the fitted population's points."""
    population = fit.parts[0].estimate.population
    means = population.coefficients.reshape(2, -1)
    effects = means[:, 0] + (means[:, 1] * shift if means.shape[1] > 1 else 0)
    linked = effects + SCORES @ population.factor.T
    rate, beta = (
        p.link.to_natural(x) for p, x in zip(fit.design.parameters, linked.T, strict=True)
    )
    options, found, block = fit.design.index.options, [], None
    for row in rows.itertuples():
        if block is None or (row.block != block and fit.record.reset == ["block"]):
            values = np.zeros((len(rate), len(options)))
        block, logits = row.block, beta[:, None] * values
        found.append(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
        chosen = options.index(row.choice)
        values[:, chosen] += rate * (row.outcome - values[:, chosen])
    return np.array(found)


def running_evidence(fit, rows, shift=0.0, term=0.0):
    """The log evidence of each person's first 1, 2, ... choices, guessers included."""
    options = fit.design.index.options
    chosen = [options.index(choice) for choice in rows["choice"]]
    scores = on_grid(fit, rows, shift)[np.arange(len(rows)), :, chosen].cumsum(axis=0)
    trying = logsumexp(scores + LOG_WEIGHTS, axis=1)
    guessing = fit.parts[0].estimate.population.guessing
    odds = guessing[0] + guessing[1:].sum() * term
    chance = -np.log(len(options)) * np.arange(1, len(rows) + 1)
    return np.logaddexp(trying + log_expit(-odds), chance + log_expit(odds))


@pytest.fixture(scope="module")
def cohort():
    return people(24, 0)


@pytest.fixture(scope="module")
def fitted(cohort):
    return cg.fit(cohort, "rw", reset="block")


@pytest.mark.parametrize("options", ["ab", "abc"])
def test_new_people_match_quadrature(options):
    fit, new = cg.fit(people(24, 0, options), "rw", reset="participant"), people(6, 1, options)
    totals, by_choice = fit.predict(new), fit.predict_choices(new)
    for name, rows in new.groupby("participant"):
        exact = running_evidence(fit, rows)
        assert totals[name] == pytest.approx(exact[-1], abs=0.05)
        steps = by_choice.loc[rows.index, "log_likelihood"]
        assert steps.sum() == pytest.approx(exact[-1], abs=0.1)
        np.testing.assert_allclose(np.exp(steps), np.exp(np.diff(exact, prepend=0)), atol=0.03)


def test_unchosen_options_get_their_own_probabilities():
    values = {"learning_rate": 0.3, "inverse_temperature": 2.0}
    new = people(2, 1, "abcd")
    new.loc[(new["trial"] % 3 == 0) & (new["choice"] != "b"), "option_2"] = None
    fit = cg.fit(people(3, 0, "abcd"), "rw", fixed=values, reset="block")
    found, exact = fit.predict_choices(new), cg.regressors(new, "rw", values)
    for name in (f"probability_option_{number}" for number in range(1, 5)):
        np.testing.assert_allclose(found[name], exact[name].fillna(0), atol=1e-7)


def test_shared_state_carries_from_choice_to_choice(cohort):
    def score(p, option, *, shared):
        return 3 * option.value * (1 + shared.average)

    def learn(p, chosen, other, outcome, *, shared):
        chosen.value += p.learning_rate * (outcome - chosen.value)
        shared.average += 0.2 * (outcome - shared.average)

    rate = cg.get_model("rw").parameters[0]
    model = cg.Model("m", [rate], {"value": 0.0}, score=score, learn=learn, shared={"average": 0.1})
    values, new = {"learning_rate": 0.3}, people(2, 1)
    found = cg.fit(cohort, model, fixed=values, reset="block").predict_choices(new)
    exact = cg.regressors(new, model, values)
    np.testing.assert_allclose(found["log_likelihood"], exact["log_likelihood"], atol=1e-7)


def test_a_covariate_keeps_the_fits_centre_and_moves_the_guessers(cohort):
    fit, new = cg.fit(cohort, "rw", formula="~ trait", reset="block"), people(6, 2)
    traits = cohort.groupby("participant")["trait"].first()
    totals = fit.predict(
        new.drop(columns="trait"), participants=new[["participant", "trait"]].drop_duplicates()
    )
    for name, rows in new.groupby("participant"):
        shift = rows["trait"].iloc[0] - traits.mean()
        term = np.clip(shift / traits.std(ddof=0), -3, 3) / 2
        assert totals[name] == pytest.approx(running_evidence(fit, rows, shift, term)[-1], abs=0.05)
    alone = new[new["participant"] == "2-5"]
    assert fit.predict(alone).item() == pytest.approx(totals["2-5"], abs=0.05)


@pytest.mark.parametrize("reset", ["block", "participant"])
def test_later_trials_are_scored_given_the_earlier(cohort, reset):
    later = cohort["block"] == 2
    fit, some = (
        cg.fit(cohort[~later], "rw", reset=reset),
        cohort["participant"].isin(["0-4", "0-5"]),
    )
    totals = fit.predict(cohort[later & some].drop(columns="trait").sample(frac=1, random_state=0))
    by_choice = fit.predict_choices(cohort[some])
    assert by_choice["log_likelihood"].isna().equals(~later[some])
    for name, rows in cohort[some].groupby("participant"):
        exact = running_evidence(fit, rows)
        assert totals[name] == pytest.approx(exact[-1] - exact[39], abs=0.05)
        assert by_choice.loc[rows.index, "log_likelihood"].sum() == pytest.approx(
            totals[name], abs=0.1
        )


def test_masked_trials_can_be_predicted_afterwards(cohort):
    cut = cg.fit(cohort[cohort["block"] == 1], "rw", reset="block").predict(cohort)
    masked = cg.fit(cohort.assign(scored=cohort["block"] == 1), "rw", reset="block").predict(cohort)
    np.testing.assert_allclose(masked, cut, atol=0.1)


@pytest.mark.parametrize("settings", [{}, {"by": "block"}, {"by": "group"}, {"formula": "~ group"}])
def test_the_fitted_people_taken_as_new_give_the_evidence(cohort, settings):
    table = cohort.assign(group=np.where(cohort["trait"] > 10, "high", "low"))
    fit = cg.fit(table, "rw", reset="block", **settings)
    # One group alone must not change the coding.
    some = table[table["group"] == "high"]
    totals = fit.predict(some, known=False)
    np.testing.assert_allclose(totals, fit.participants["log_evidence"][totals.index], atol=0.05)


def test_mcmc_predicts_much_as_em_does(cohort):
    settings, new = {"formula": "~ trait", "reset": "block"}, people(6, 1)
    sampled = cg.fit(cohort, "rw", "mcmc", chains=2, draws=500, **settings).predict(new)
    np.testing.assert_allclose(sampled, cg.fit(cohort, "rw", **settings).predict(new), atol=1)


def test_a_model_of_times_predicts_with_them_or_without():
    task = cg.ReversalTask(trials_per_block=40, conditions=["HVLN"])
    trials = cg.simulate(task, "rw+ddm", 8, seed=0).trials
    fit = cg.fit(trials, "rw+ddm", reset="block")
    timed, alone = (fit.predict(trials, known=False, times=times) for times in (True, False))
    np.testing.assert_allclose(timed, fit.participants["log_evidence"], atol=0.1)
    by_choice = fit.predict_choices(trials.drop(columns="rt"), known=False)
    np.testing.assert_allclose(
        by_choice.groupby("participant")["log_likelihood"].sum(), alone, atol=0.1
    )


def test_someone_who_never_takes_the_first_option(cohort):
    fit = cg.fit(cohort, "rw+side_bias", reset="block")
    stubborn = people(1, 1).assign(choice="b")
    expected = fit.predict(stubborn.assign(left="a", right="b")).item()
    assert fit.predict(stubborn).item() == pytest.approx(expected, abs=1e-9)


def test_a_saved_fit_predicts_the_same(fitted, tmp_path):
    fitted.save(tmp_path / "fit.zip")
    new = people(3, 1)
    pd.testing.assert_series_equal(
        cg.load_fit(tmp_path / "fit.zip").predict(new), fitted.predict(new)
    )


def test_individual_fits_predict_only_their_own_people(cohort):
    fit = cg.fit(cohort[cohort["block"] == 1], "rw", "map", reset="block")
    later = cohort[cohort["block"] == 2]
    np.testing.assert_allclose(fit.predict(later), cg.log_likelihood(later, "rw", fit.individuals))
    with pytest.raises(ValueError, match="no population"):
        fit.predict(people(2, 1))


def test_what_would_mislead_is_refused(fitted, cohort):
    with pytest.raises(ValueError, match="has seen every one"):
        fitted.predict(cohort)
    namesakes = people(2, 1).replace({"participant": {"1-0": "0-0", "1-1": "0-1"}})
    with pytest.raises(ValueError, match="other people with the same IDs"):
        fitted.predict(namesakes)
    np.testing.assert_allclose(fitted.predict(namesakes, known=False), fitted.predict(people(2, 1)))
    with pytest.warns(UserWarning, match="same unit"):
        fitted.predict(people(2, 1).assign(outcome=lambda rows: 100 * rows["outcome"]))
    with pytest.raises(ValueError, match="no learning_rate where block is '3'"):
        cg.fit(cohort, "rw", by="block", reset="block").predict(people(2, 1, blocks=3))
