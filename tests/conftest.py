from pathlib import Path

import pytest
from hypothesis import settings

import choicegym as cg

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and reference results that sits beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the public data and reference results in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def reiter(shared):
    return cg.read_trials(shared / "data/reiter2017/trials.csv")
