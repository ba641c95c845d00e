import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


@pytest.fixture(scope="session")
def simulated_reversals():
    """Simulated without the library, in the shape of reiter2017: 22 people, and 23 missed trials.

    Each mixes a fast and a slow learner, so that `rw` is wrong and can have two modes.
    """
    rng, people, trials = np.random.default_rng(0), np.arange(22), 160
    rates = expit(rng.normal([[1.5], [-4.0]], 0.5, (2, 22)))
    weights = np.exp(rng.normal([[0.0], [1.5]], 0.5, (2, 22)))
    missed = rng.permutation(np.arange(22 * trials) < 23).reshape(trials, 22)
    values, rows = np.zeros((2, 22, 2)), []
    for trial in range(trials):
        best = np.searchsorted([55, 70, 90, 105, 125], trial, side="right") % 2
        lead = (weights * (values[..., 1] - values[..., 0])).sum(axis=0)
        choice = (rng.random(22) < expit(lead)).astype(int)
        outcome = np.where(rng.random(22) < np.where(choice == best, 0.8, 0.2), 1.0, -1.0)
        values[:, people, choice] += ~missed[trial] * rates * (outcome - values[:, people, choice])
        row = pd.DataFrame({"choice": np.array(["1", "2"])[choice], "outcome": outcome})
        names = [f"Subject{number + 1:02}" for number in people]
        rows.append(row[~missed[trial]].reindex(people).assign(participant=names, trial=trial + 1))
    return pd.concat(rows).sort_values(["participant", "trial"], ignore_index=True)


@pytest.fixture(scope="session", params=["simulated_reversals", "reiter"])
def reversals(request):
    """A simulated study, which everyone has, and the real one that it is shaped after."""
    return request.getfixturevalue(request.param)
