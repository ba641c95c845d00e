import numpy as np
import pandas as pd
import pytest

import choicegym as cg
from choicegym.papers.cohorts import paper_cohort
from choicegym.studies import published


def test_oba_population_meets_its_targets_on_another_seed():
    cohort = cg.simulate("risk", "hybrid", n=2000, population="oba2021", seed=7)
    rates = cg.measures(cohort.trials, by="domain", only="risky_choice")["risky_choice"]
    for domain, target in published.RISKY_CHOICE.items():
        assert rates[:, domain].mean() == pytest.approx(target.mean, abs=0.03)
        assert rates[:, domain].std() == pytest.approx(target.sd, rel=0.25)
        beta, target = (
            cohort.parameters["inverse_temperature"],
            published.INVERSE_TEMPERATURE[domain],
        )
        assert beta[:, domain].mean() == pytest.approx(target.mean, rel=0.05)
        assert beta[:, domain].std() == pytest.approx(target.sd, rel=0.1)


def test_mccoy_population_meets_its_targets_on_another_seed():
    cohort = cg.simulate(
        "reversal", "fu_rp_ip", n=2000, population="McCoy2025", shared_schedule=False, seed=7
    )
    accuracy = cg.measures(cohort.trials, only="accuracy")["accuracy"]
    assert accuracy.mean() == pytest.approx(published.ACCURACY.mean, abs=0.02)
    assert accuracy.std() == pytest.approx(published.ACCURACY.sd, rel=0.25)
    assert cohort.parameters["inverse_temperature"].max() < 10


def test_a_named_population_brings_its_correlation_unless_given_one():
    def between_conditions(**options):
        cohort = cg.simulate("reversal", "fu_rp_ip", 500, population="mccoy2025", seed=0, **options)
        rates = cohort.parameters["learning_rate_pos"]
        return rates[:, "LVLN"].corr(rates[:, "HVHN"])

    assert between_conditions() > 0.75
    assert between_conditions(correlation=0.3) == pytest.approx(0.3, abs=0.12)


def test_a_named_population_is_for_its_own_model():
    assert (
        "perseveration" in cg.simulate("risk", "hybrid+trace", 2, population="oba2021").parameters
    )
    with pytest.raises(ValueError, match="calibrated for hybrid, not for rw"):
        cg.simulate("risk", "rw", population="oba2021")
    with pytest.raises(ValueError, match="oba2021 and mccoy2025"):
        cg.simulate("risk", "hybrid", population="oba")


@pytest.mark.parametrize(
    ("name", "experiment", "size", "orders"),
    [("oba2021", 1, 51, 2), ("mccoy2025", 1, 80, 4), ("mccoy2025", 2, 152, 8)],
)
def test_cohorts_have_the_papers_sizes_and_orders(name, experiment, size, orders):
    trials, people = paper_cohort(name, experiment)
    assert len(people) == trials["participant"].nunique() == size
    assert trials.groupby("participant")["block"].unique().map(tuple).nunique() == orders
    assert trials.attrs["simulated"]
    pd.testing.assert_frame_equal(people, paper_cohort(name, experiment)[1])


def test_simulated_scores_are_unrelated_to_behaviour():
    trials, people = paper_cohort("mccoy2025", 2, n=1500)
    table = cg.measures(trials).join(people.set_index("participant"))
    behaviour, others = (
        ["accuracy", "win_stay", "lose_shift"],
        ["anxiety", "age", "attention", "rt"],
    )
    assert np.abs(table[behaviour + others].corr().loc[behaviour, others].to_numpy()).max() < 0.1
