import pandas as pd
import pyarrow.parquet as pq
import pytest

import choicegym as cg
from choicegym.studies.simulation import simulate as simulate_module
from choicegym.studies.simulation.streaming import simulate_to_parquet
from choicegym.support.pandas_versions import with_usual_text


@pytest.mark.parametrize("task", ["risk", "reversal"])
def test_the_files_equal_the_cohort_in_memory(task, tmp_path, monkeypatch):
    monkeypatch.setattr(simulate_module, "TRIALS_A_CHUNK", 2000)
    levels = ("gain", "loss") if task == "risk" else ("LVLN", "LVHN", "HVLN", "HVHN")
    rates = {level: cg.Normal(median=0.3) for level in levels}
    options = {"population": {"learning_rate": rates}, "seed": 3, "probabilities": True}
    files = simulate_to_parquet(tmp_path / "cohort.parquet", task, "rw", 11, **options)
    cohort = cg.simulate(task, "rw", 11, **options)
    saved = pd.read_parquet(files.trials)
    pd.testing.assert_frame_equal(with_usual_text(saved), cohort.trials)
    pd.testing.assert_frame_equal(
        pd.read_parquet(files.parameters), cohort.parameters.reset_index()
    )
    assert saved.attrs["simulated"] is True
    assert pq.ParquetFile(files.trials).num_row_groups > 2


def test_a_failure_midway_leaves_the_old_files(tmp_path, monkeypatch):
    path = tmp_path / "cohort.parquet"
    files = simulate_to_parquet(path, "risk", "rw", 3, seed=0)
    before = [file.read_bytes() for file in files]
    with pytest.raises(FileExistsError, match="overwrite"):
        simulate_to_parquet(path, "risk", "rw", 3, seed=1)

    def interrupted(self):
        yield pd.DataFrame({"participant": ["a"]})
        raise KeyboardInterrupt

    monkeypatch.setattr(simulate_module.Simulation, "chunks", interrupted)
    with pytest.raises(KeyboardInterrupt):
        simulate_to_parquet(path, "risk", "rw", 3, seed=1, overwrite=True)
    assert [file.read_bytes() for file in files] == before
    assert set(tmp_path.iterdir()) == set(files)


def test_another_suffix_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"must end in \.parquet"):
        simulate_to_parquet(tmp_path / "cohort.csv", "risk", "rw", 3)
