import pandas as pd
import pytest

from choicegym.trials.reading.participants import join_participants, read_participants

TRIALS = pd.DataFrame({"participant": ["7", "007", "7"], "wave": [2, 1, 1]}, index=[5, 5, 2])


def test_a_join_on_shared_keys_keeps_the_trials_order_and_index(tmp_path):
    (tmp_path / "p.csv").write_text("Participant;Wave;Score\n7;1;1,5\n7;2;2,5\n007;1;3\n9;1;4\n")
    joined = join_participants(TRIALS, tmp_path / "p.csv")
    pd.testing.assert_frame_equal(joined, TRIALS.assign(score=[2.5, 3, 1.5]))


def test_a_frame_may_be_indexed_by_numeric_ids():
    people = pd.DataFrame({"participant": [7], "STAI": [40]}).set_index("participant")
    assert join_participants(TRIALS.loc[[2]], people)["STAI"].tolist() == [40]


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (["7", "7", "007"], "more than one row for participant '7'"),
        (["7", "8"], "no row for participant '007'.*'8'"),
    ],
)
def test_duplicate_and_unmatched_ids_are_named(ids, message):
    with pytest.raises(ValueError, match=message):
        join_participants(TRIALS, pd.DataFrame({"participant": ids, "score": 1}))


def test_a_word_among_scores_is_refused():
    people = pd.DataFrame({"participant": [*"abcd"], "stai": [40, 41, "absent", 50]})
    with pytest.raises(ValueError, match="row 2, column 'stai': 'absent'"):
        read_participants(people)
