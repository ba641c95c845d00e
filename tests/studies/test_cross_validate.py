import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from typer.testing import CliRunner

import choicegym as cg
from choicegym.cli import app
from choicegym.studies.prediction import contenders
from choicegym.studies.prediction.folds import make_folds
from choicegym.trials.index import index_trials

QUICK = {"reset": "block", "workers": 1}
KEYS = ["participant", "block", "trial"]


@pytest.fixture(scope="module")
def trials():
    task = cg.ReversalTask(trials_per_block=40, conditions=["HVLN", "HVHN"])
    population = {
        "learning_rate": cg.Normal(median=0.4),
        "inverse_temperature": cg.Normal(median=2),
    }
    return cg.simulate(task, "fu", 20, population=population, seed=0).trials


class Repeats:
    """Predicts a repeat of the last choice, at the rate that it was trained on."""

    def fit(self, trials):
        self.rate = (trials["choice"] == self.last(trials)).mean()

    def last(self, trials):
        return trials.groupby(["participant", "block"])["choice"].shift()

    def probabilities(self, trials):
        last = self.last(trials)
        left = np.select([last.isna(), last == trials["left"]], [0.5, self.rate], 1 - self.rate)
        return np.column_stack([left, 1 - left])


def test_the_true_model_wins_and_is_calibrated(trials, tmp_path):
    result = cg.cross_validate(trials, ["random", Repeats, "fu"], folds=4, **QUICK)
    table, people = result.comparison, result.participants
    assert list(table.index) == ["fu", "Repeats", "random"]
    assert table["log_likelihood"]["random"] == pytest.approx(-np.log(2))
    assert table["accuracy"]["random"] == pytest.approx(0.5)
    # With equal numbers of choices, the paired error is that of a paired t test.
    t = stats.ttest_rel(people["Repeats"], people["fu"]).statistic
    assert table["difference"]["Repeats"] / table["difference_se"]["Repeats"] == pytest.approx(t)
    bins = result.calibration.loc["fu"]
    assert (abs(bins["observed"] - bins["predicted"]) < 4 * bins["se"]).all()
    losses = result.losses.xs(("Repeats", "last outcome"), level=["model", "part"])
    lost = trials.groupby(["participant", "block"])["outcome"].shift() < 0
    behind = result.trials["log_likelihood_Repeats"] - result.trials["log_likelihood_fu"]
    assert losses["difference"]["loss"] == pytest.approx(behind[lost].mean())
    assert result.trials[KEYS].equals(trials[KEYS])
    assert "simulated" in result.write(tmp_path).read_text("utf-8")


def test_a_fold_scores_what_predict_does(trials):
    result = cg.cross_validate(trials.sample(frac=1, random_state=0), "rw", folds=2, **QUICK)
    first = result.trials["fold"].sort_index() == 1
    expected = cg.fit(trials[~first], "rw", reset="block").predict(trials[first])
    np.testing.assert_allclose(result.participants["rw"][expected.index], expected, atol=0.15)


@pytest.mark.parametrize("split", ["participant", "block", "trial"])
def test_no_fold_sees_its_own_test_trials(trials, split, monkeypatch):
    seen = {"model": [], "predictor": []}

    def spy(table, *arguments, **options):
        seen["model"].append(table)
        return cg.fit(table, *arguments, **options)

    class Spy(Repeats):
        def fit(self, table):
            seen["predictor"].append(table)
            super().fit(table)

    monkeypatch.setattr(contenders, "fit", spy)
    folds = 1 if split == "block" else 2
    tested = cg.cross_validate(trials, ["rw", Spy], folds, split=split, **QUICK).trials
    assert len(tested) >= len(trials) // 2
    for tables in seen.values():
        assert len(tables) == folds
        for fold, table in enumerate(tables, 1):
            own = tested[tested["fold"] == fold]
            assert len(own) and len(table) and own.merge(table, on=KEYS).empty
            if split == "participant":
                assert not set(own["participant"]) & set(table["participant"])
            else:
                rows = trials.reset_index().merge(table[KEYS]).groupby("participant")["index"]
                assert (rows.max() < own.reset_index().groupby("participant")["index"].min()).all()


@given(st.lists(st.integers(1, 30), min_size=3, max_size=8), st.integers(2, 3))
def test_folds_part_any_table(lengths, count):
    rows = [(who, trial) for who, length in enumerate([5, *lengths]) for trial in range(length)]
    table = pd.DataFrame(rows, columns=["participant", "trial"])
    index = index_trials(table.assign(left="a", right="b", choice="a", outcome=1))
    people = make_folds(index, "participant", count, np.random.default_rng(0)).number
    assert np.ptp(np.bincount(people[index.participant_starts[:-1]])[1:]) <= 1
    later = make_folds(index, "trial", count, np.random.default_rng(0)).number
    assert not later[index.participant_starts[:-1]].any() and later.max() == count
    assert (np.diff(later)[np.diff(index.participant) == 0] >= 0).all()


class Scaled(Repeats):
    def probabilities(self, trials):
        return 0.99 * super().probabilities(trials)


class Peeking(Repeats):
    def last(self, trials):
        return trials["choice"]


class FromTheNext(Repeats):
    def last(self, trials):
        return trials.groupby("participant")["choice"].shift(-1)


class FromTheOutcome(Repeats):
    def probabilities(self, trials):
        return super().probabilities(trials) + np.outer(trials["outcome"], [0.01, -0.01])


class FromTheWholePerson(Repeats):
    def probabilities(self, trials):
        left = (trials["choice"] == trials["left"]).groupby(trials["participant"]).transform("mean")
        return pd.DataFrame({"right": 1 - left, "left": left})


class OneColumn(Repeats):
    def probabilities(self, trials):
        return super().probabilities(trials)[:, 0]


@pytest.mark.parametrize(
    ("predictor", "message"),
    [
        (Scaled, "do not sum to 1"),
        (OneColumn, "a column for each of left, right"),
        *(
            (cheat, "changed when only later trials did")
            for cheat in (Peeking, FromTheNext, FromTheOutcome, FromTheWholePerson)
        ),
    ],
)
def test_an_unsound_predictor_is_refused(trials, predictor, message):
    with pytest.raises(ValueError, match=message):
        cg.cross_validate(trials, predictor, folds=2, **QUICK)


def test_a_predictor_is_shown_only_what_people_saw_and_what_it_asks_for(trials):
    class Asks(Repeats):
        columns = ("age",)

        def fit(self, trials):
            assert "age" in trials and not {"best", "forgone", "correct"} & set(trials)
            super().fit(trials)

    table = trials.assign(age=30, correct=trials["choice"] == trials["best"])
    assert cg.cross_validate(table, Asks(), folds=2, **QUICK).comparison["converged"].all()


def test_settings_come_from_options_pairs_or_a_fit(trials):
    settings = {"fixed": {"learning_rate": 0.05}, "guessers": False}
    models = {"pair": ("rw", settings), "fit": cg.fit(trials, "rw", reset="block", **settings)}
    both = cg.cross_validate(trials, models | {"free": "rw"}, 2, **QUICK).comparison[
        "log_likelihood"
    ]
    shared = cg.cross_validate(trials, "rw", 2, **settings, **QUICK).comparison["log_likelihood"]
    assert both["pair"] == both["fit"] == shared["rw"] < both["free"] - 0.01


def test_carry_over_is_judged_on_the_whole_table():
    # People keep the option that they had settled on, which differs between them.
    keys = pd.MultiIndex.from_product([range(40), [1, 2], range(30)], names=KEYS)
    table = keys.to_frame(index=False).assign(left=0, right=1, outcome=1)
    switched = (table["block"] == 1) & (table["trial"] < 3)
    table["choice"] = (table["participant"] + switched) % 2
    with pytest.raises(ValueError, match="Say where learning restarts"):
        cg.cross_validate(table, "rw")


def test_a_fold_that_never_sees_one_option_chosen_keeps_the_pair():
    keys = pd.MultiIndex.from_product([range(4), [1, 2], range(20)], names=KEYS)
    table = keys.to_frame(index=False).assign(outcome=1)
    table["choice"] = table["block"].map({1: "b", 2: "d"})
    table.loc[[0, 20], "choice"] = "a", "c"
    values = {"learning_rate": 0.3, "inverse_temperature": 2}
    found = cg.cross_validate(table, "rw", folds=4, fixed=values, **QUICK).participants["rw"]
    np.testing.assert_allclose(found, cg.log_likelihood(table, "rw", values))


def test_a_cluster_gives_the_same_numbers(trials):
    distributed = pytest.importorskip("distributed")
    local = {"processes": False, "n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    local |= {"protocol": "tcp://", "host": "127.0.0.1"}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with distributed.LocalCluster(**local) as cluster, distributed.Client(cluster) as client:
        there = cg.cross_validate(trials, "rw", 2, reset="block", client=client)
    assert there.comparison.equals(cg.cross_validate(trials, "rw", 2, **QUICK).comparison)


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([], {}, "no model"),
        ([3], {}, "cannot be cross-validated"),
        (["rw", "rw"], {}, "Two models are named rw"),
        ("rw", {"folds": 1}, "folds"),
        ("rw", {"folds": 21}, "too few"),
        ("rw", {"split": "block", "folds": 2}, "nobody has more than 2"),
        ("rw", {"split": "session"}, "split is one of"),
        ("rw", {"method": "mle"}, "cannot predict new ones"),
        ("rw", {"split": "block", "by": "block_index"}, "no trial that it saw"),
        ("rw", {"fold": 3}, "Unknown argument fold"),
    ],
)
def test_bad_input_is_named(trials, models, options, message):
    with pytest.raises(ValueError, match=message):
        cg.cross_validate(trials, models, **QUICK | options)


def test_blocks_in_an_unknown_order_have_no_later_ones(trials):
    with pytest.raises(ValueError, match="block_index"):
        cg.cross_validate(trials.drop(columns="block_index"), "rw", split="block", **QUICK)


def test_the_command(trials, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cg.write_table(trials, "trials.csv")
    (tmp_path / "mine.py").write_text(
        "class Coin:\n    def fit(self, trials): pass\n"
        "    def probabilities(self, trials): return [[0.5, 0.5]] * len(trials)\n"
    )
    line = "cross-validate trials.csv --model rw,fu --predictor mine.py:Coin --folds 2 --out out"
    result = CliRunner().invoke(app, [*line.split(), "--workers", "1"], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    table = pd.read_csv("out/tables/comparison.csv", index_col="model")
    assert table.index[-1] == "Coin" and len(table) == 3
    assert (tmp_path / "out/figures/calibration.svg").exists()
    assert isinstance(CliRunner().invoke(app, line.split()).exception, FileExistsError)
