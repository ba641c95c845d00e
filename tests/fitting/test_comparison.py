import numpy as np
import pytest
from scipy import integrate, stats

import choicegym as cg
from choicegym.fitting.results.model_frequencies import model_frequencies


@pytest.fixture(scope="module")
def trials():
    return cg.simulate("reversal", "fu", n=20, seed=0).trials


def test_the_generating_model_wins_with_paired_errors(trials):
    rw, fu = cg.fit(trials, "rw"), cg.fit(trials, "fu")
    table = cg.compare([rw, fu])
    gaps = 2 * (fu.participants["log_evidence"] - rw.participants["log_evidence"])
    assert table.index.tolist() == ["fu", "rw"]
    assert table["ibic"].tolist() == pytest.approx([fu.ibic, rw.ibic])
    assert table.loc["rw", "difference"] == pytest.approx(gaps.sum())
    assert table.loc["rw", "difference_se"] == pytest.approx(20 * stats.sem(gaps))
    assert table.loc["fu", "protected_exceedance"] > 0.99


def test_fits_that_cannot_be_compared_are_refused(trials):
    fit = cg.fit(trials, "rw")
    for other, message in [
        (cg.fit(trials, "rw", seed=1), "More than one fit is named rw"),
        (cg.fit(trials, "fu", "mle"), "cannot be mixed"),
        (cg.fit(trials.iloc[1:], "fu"), "different trials"),
        (cg.fit(trials.assign(outcome=2 * trials["outcome"]), "fu"), "different trials"),
    ]:
        with pytest.raises(ValueError, match=message):
            cg.compare([fit, other])


def test_protected_exceedance_is_exact_where_each_participant_is_decisive():
    evidence = np.array([[0.0, -60]] * 9 + [[-60, 0.0]] * 3)
    varied = integrate.quad(lambda share: share**9 * (1 - share) ** 3, 0, 1)[0]
    alike = 0.5**12 / (0.5**12 + varied)
    found = model_frequencies(evidence)
    assert found["frequency"] == pytest.approx([10 / 14, 4 / 14])
    expected = (1 - alike) * stats.beta(10, 4).sf(0.5) + alike / 2
    assert found["protected_exceedance"][0] == pytest.approx(expected, abs=1e-4)


def test_equal_evidence_favours_no_model():
    assert model_frequencies(np.zeros((30, 3)))["protected_exceedance"] == pytest.approx(
        [1 / 3] * 3
    )
