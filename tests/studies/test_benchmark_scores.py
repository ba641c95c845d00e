import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from choicegym.studies.benchmarks.distance import distances, energy_distances
from choicegym.studies.benchmarks.scores import Norm

ALL = np.arange(6)[None]


def test_energy_distance_is_scipys_squared():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(20, 1)), rng.normal(1, 2, size=(15, 1))
    from_x, from_y = (rng.random((4, len(z))).argsort(axis=1)[:, :9] for z in (x, y))
    expected = [
        stats.energy_distance(x[a, 0], y[b, 0]) ** 2 for a, b in zip(from_x, from_y, strict=True)
    ]
    assert energy_distances(x, y, from_x, from_y) == pytest.approx(expected)


@given(arrays(float, (3, 6, 2), elements=st.floats(-5, 5)))
def test_its_root_is_a_metric(cohorts):
    def gap(a, b):
        return energy_distances(a, b, ALL, ALL)[0] ** 0.5

    x, y, z = cohorts
    assert gap(x, x[::-1]) < 1e-6
    assert gap(x, y) == pytest.approx(gap(y, x), abs=1e-6)
    assert gap(x, z) <= gap(x, y) + gap(y, z) + 1e-6


def test_a_cohort_of_the_same_population_is_at_the_floor_and_clones_are_not(monkeypatch):
    rng = np.random.default_rng(0)
    columns = pd.MultiIndex.from_product([["accuracy", "win_stay", "lose_shift"], ["all"]])

    def cohort(n, sd=1.0):
        return pd.DataFrame(rng.normal(0, sd, (n, 3)), columns=columns)

    monkeypatch.setattr("choicegym.studies.benchmarks.distance.SPLITS", 10)
    tables = [
        distances(cohort(20), {"same": cohort(20), "clones": cohort(20, 0)}, rng, [])
        for _ in range(80)
    ]
    means = pd.concat(tables)["distance"].groupby("agent").mean()
    assert means["same"] / means["humans"] == pytest.approx(1, abs=0.1)
    assert means["clones"] > 2 * means["humans"]


@pytest.mark.parametrize("published", [True, False])
def test_intervals_cover_the_true_place(published):
    rng, covered = np.random.default_rng(0), []
    for _ in range(250):
        people = rng.normal(size=60)
        norm = (
            Norm.from_summary(people.mean(), people.std(ddof=1), 60, rng)
            if published
            else Norm.from_values(people, rng)
        )
        row = norm.place(pd.Series(rng.normal(0.8, 0.5, 30)), rng)
        truth = {"z": 0.8, "percentile": 100 * stats.norm.cdf(0.8)}
        covered.append([row[f"{k}_low"] < value < row[f"{k}_high"] for k, value in truth.items()])
    # Three standard errors either side of 89%.
    assert np.mean(covered, axis=0) == pytest.approx([0.89, 0.89], abs=0.06)


def test_ties_count_half_and_identical_humans_give_no_z():
    rng = np.random.default_rng(0)
    row = Norm.from_values(np.array([0.0, 1, 1, 1, 2]), rng).place(pd.Series([1.0, 1.0]), rng)
    assert row["percentile"] == 50
    row = Norm.from_values(np.ones(5), rng).place(pd.Series([0.2, 0.3]), rng)
    assert np.isnan(row["z"]) and row["percentile"] == 0 < row["percentile_high"]
