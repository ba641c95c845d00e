"""What a first user of cross-validation runs into."""

import numpy as np
import pytest

import choicegym as cg

TRIALS = cg.simulate(cg.ReversalTask(conditions=["LVLN"]), "rw", 6, seed=0).trials
TRIALS = TRIALS.drop(columns=["block", "block_index"])


class Giving:
    def __init__(self, left):
        self.left = left

    def fit(self, trials):
        pass

    def probabilities(self, trials):
        left = np.broadcast_to(self.left(trials), len(trials))
        return np.column_stack([left, 1 - left])


def score(left):
    return cg.cross_validate(TRIALS, {"mine": Giving(left)}, folds=2, workers=1).comparison


def test_a_predictor_always_gets_a_block_and_is_told_what_is_withheld():
    assert score(lambda t: 0.5 * t["block"]).iloc[0, 0] == pytest.approx(np.log(0.5))
    with pytest.raises(ValueError, match="attribute `columns`"):
        score(lambda t: t["best"] == t["left"])


def test_a_look_at_the_first_choice_alone_is_caught():
    def peeking(t):
        return 0.5 + 0.4 * ((t["trial"] == 1) & (t["choice"] == t["left"]))

    with pytest.raises(ValueError, match="earlier trials alone"):
        score(peeking)


def test_certainty_that_is_wrong_is_explained():
    with pytest.warns(UserWarning, match="probability of 0"):
        assert score(lambda t: 1.0).iloc[0, 0] == -np.inf


def test_a_choice_that_an_estimate_all_but_rules_out_is_still_predicted():
    early = TRIALS[TRIALS["trial"] <= 50]
    fit = cg.fit(early, "rw", "map", fixed={"learning_rate": 0.5, "inverse_temperature": 5000})
    scores = fit.predict_choices(TRIALS)["log_likelihood"]
    assert scores.count() == len(TRIALS) - len(early)
    assert scores.min() < -300


def test_a_trait_that_is_missing_names_the_table_of_participants():
    with pytest.raises(ValueError, match="participants="):
        cg.fit(TRIALS, "rw", formula="~ anxiety")


def test_a_filtered_table_without_positions_scores_as_a_fresh_one():
    some = TRIALS.loc[TRIALS.trial <= 40, ["participant", "trial", "choice", "outcome"]]
    filtered, fresh = (
        cg.cross_validate(table, "rw", folds=2, workers=1).comparison["log_likelihood"]
        for table in (some, some.reset_index(drop=True))
    )
    assert filtered.equals(fresh)
