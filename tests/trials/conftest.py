import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def write(tmp_path):
    """Save text or bytes as a file."""

    def save(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def shapes():
    """A simulated log of random choices between two shapes that swap sides, in every coding."""
    rng, n = np.random.default_rng(0), 160
    names, trial = np.array(["moon", "star"]), np.arange(n) % 80
    best, chosen, on_left = trial // 40, rng.integers(2, size=n), rng.integers(2, size=n)
    paid = rng.integers(1, 60, size=(n, 2))
    row = np.arange(n)
    return pd.DataFrame(
        {
            "participant": np.repeat(["a", "b"], 80),
            "trial": trial + 1,
            "shape": names[chosen],
            "key": np.where(chosen == on_left, "f", "j"),
            "hit": (chosen == best).astype(int),
            "good": names[best],
            "bad": names[1 - best],
            "west": names[on_left],
            "east": names[1 - on_left],
            "points": paid[row, chosen],
            "lost": paid[row, 1 - chosen],
            "good_pays": paid[row, best],
            "bad_pays": paid[row, 1 - best],
            "west_pays": paid[row, on_left],
            "east_pays": paid[row, 1 - on_left],
        }
    )
