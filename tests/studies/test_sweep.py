import json
import os
import subprocess
import sys
import textwrap
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import choicegym as cg
from choicegym.studies.sweeps import local as sweep_local
from choicegym.studies.sweeps.settings import describe, differences
from choicegym.studies.sweeps.sweep import run_sweep, seed_for

KEYS = [(number,) for number in range(30)]


def draw(number):
    return {"value": np.random.default_rng(seed_for(number)).normal()}


def sweep(job=draw, settings=None, **running):
    running = {"workers": None if "client" in running else 1} | running
    return run_sweep("Testing", job, ["number"], KEYS, settings or {"seed": 0}, **running)


def own_model(forgetting=0.5):
    def preference(p, first, second):
        return p.inverse_temperature * (first.value - second.value)

    def learn(p, chosen, other, outcome):
        chosen.value += p.learning_rate * (outcome - chosen.value)
        other.value *= forgetting

    names = ["learning_rate", "inverse_temperature"]
    return cg.Model("mine", names, {"value": 0.0}, preference, learn)


def small_recovery(model=None, **more):
    task = more.pop("task", cg.ReversalTask(conditions="HVLN"))
    return cg.recover(task, model or own_model(), 12, replicates=6, **more)


def test_one_seed_gives_the_same_results_on_every_backend(monkeypatch):
    distributed = pytest.importorskip("distributed")
    serial = small_recovery(workers=1)
    monkeypatch.setattr(sweep_local, "START_SECONDS", 0)
    local = small_recovery(workers=2)
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=False,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        remote = [small_recovery(client=given) for given in (client, cluster.scheduler_address)]
        assert client.status == "running"
    for other in (local, *remote):
        pd.testing.assert_frame_equal(other.estimates, serial.estimates, check_exact=True)
    assert not small_recovery(workers=1, seed=1).estimates.equals(serial.estimates)


def test_a_small_job_starts_no_worker():
    pids = sweep(lambda number: {"pid": os.getpid()}, workers=2).numbers("pid")
    assert set(pids) == {os.getpid()}


def test_a_killed_worker_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(sweep_local, "START_SECONDS", 0)
    mark, parent = tmp_path / "died", os.getpid()

    def dies_once(number):
        from numba import config

        if number == 15 and os.getpid() != parent and not mark.exists():
            mark.write_text(str(config.NUMBA_NUM_THREADS))
            os._exit(9)
        return draw(number)

    assert sweep(dies_once, workers=2).results == sweep().results
    assert mark.read_text("utf-8") == "1"


def test_a_killed_run_resumes_to_the_same_result(tmp_path):
    path = tmp_path / "power.jsonl"
    call = "cg.power('risk', 'rw', 'learning_rate', n=10, trials=40, replicates=15, workers=1"
    code = textwrap.dedent(f"""
        import time, choicegym as cg
        from choicegym.studies.planning.power import PowerJob
        run = PowerJob.__call__
        PowerJob.__call__ = lambda self, *key: time.sleep(99) if key[-1] == 9 else run(self, *key)
        {call}, checkpoint={str(path)!r})
    """)
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        while process.poll() is None and not (
            path.exists() and path.read_text("utf-8").count("\n") > 10
        ):
            time.sleep(0.02)
        process.kill()
    assert 10 < path.read_text("utf-8").count("\n") <= 17
    options = {"n": 10, "trials": 40, "replicates": 15, "workers": 1}
    resumed = cg.power("risk", "rw", "learning_rate", **options, checkpoint=path)
    whole = cg.power("risk", "rw", "learning_rate", **options)
    pd.testing.assert_frame_equal(resumed.fits, whole.fits, check_exact=True)
    assert path.read_text("utf-8").count("\n") == 31


@given(share=st.floats(0, 1))
def test_a_file_cut_at_any_byte_resumes(tmp_path_factory, share):
    path = tmp_path_factory.mktemp("cut") / "sweep.jsonl"
    whole = sweep(checkpoint=path)
    header, _, body = path.read_bytes().partition(b"\n")
    kept = body[: int(share * len(body))]
    path.write_bytes(header + b"\n" + kept)
    calls = []

    def counted(number):
        calls.append(number)
        return draw(number)

    assert sweep(counted, checkpoint=path).results == whole.results
    assert len(calls) == len(KEYS) - kept.count(b"}}")
    assert sweep(counted, checkpoint=path).results == whole.results
    assert len(calls) == len(KEYS) - kept.count(b"}}")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"method": "map"}, "method was em and is now map"),
        ({"model": own_model(0.6)}, "rule differs"),
        ({"task": cg.ReversalTask(conditions="HVLN", win_probability=0.8)}, "low was 0.75"),
        ({"population": {"learning_rate": cg.Normal(median=0.2)}}, "population"),
    ],
)
def test_other_settings_are_refused_by_name(tmp_path, change, named):
    path = tmp_path / "sweep.jsonl"
    small_recovery(checkpoint=path, workers=1)
    before = path.read_bytes()
    with pytest.raises(ValueError, match=named):
        small_recovery(checkpoint=path, workers=1, **change)
    assert path.read_bytes() == before


def test_overwrite_starts_again_only_with_other_settings(tmp_path):
    path = tmp_path / "sweep.jsonl"
    first = sweep(checkpoint=path)
    assert sweep(lambda number: {}, checkpoint=path, overwrite=True).results == first.results
    again = sweep(lambda number: {"value": 1}, {"seed": 1}, checkpoint=path, overwrite=True)
    assert set(again.numbers("value")) == {1}
    assert json.loads(path.read_text("utf-8").splitlines()[0])["settings"]["seed"] == 1


def test_another_kind_of_file_is_left_alone(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("participant,trial\n")
    with pytest.raises(FileExistsError, match="not a saved sweep"):
        sweep(checkpoint=path)
    assert path.read_text("utf-8") == "participant,trial\n"


def test_failures_are_counted_and_shown(tmp_path):
    def troubled(number):
        return {"value": 1 / (number % 10), "problems": ["Still moving."] * (number == 3)}

    for _ in ("run", "resumed"):
        with pytest.warns(cg.ConvergenceWarning, match="3 failed and 1 did not.*ZeroDivisionError"):
            found = sweep(troubled, checkpoint=tmp_path / "sweep.jsonl")
        counts = found.table["status"].value_counts().to_dict()
        assert counts == {"ok": 26, "failed": 3, "not converged": 1}
        assert np.isnan(found.numbers("value")).sum() == 3


def test_a_wrong_argument_stops_early_and_does_not_block_the_right_one(tmp_path):
    path = tmp_path / "sweep.jsonl"
    with pytest.raises(ValueError, match=r"No replicate could be run.*nowhere"):
        small_recovery(by="nowhere", checkpoint=path, workers=1)
    assert small_recovery(checkpoint=path, workers=1).problems.empty


def test_a_fault_of_the_machine_is_not_saved_as_a_failure(tmp_path):
    def short_of_memory(number):
        if number == 5:
            raise MemoryError
        return draw(number)

    with pytest.raises(MemoryError):
        sweep(short_of_memory, checkpoint=tmp_path / "sweep.jsonl")
    assert sweep(checkpoint=tmp_path / "sweep.jsonl").results == sweep().results


def test_a_cluster_needs_dask(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ValueError, match="`dask` extra"):
        sweep(client="scheduler.json")


def test_equal_tasks_are_described_alike():
    assert not differences(describe(cg.RiskTask()), describe(cg.RiskTask()))
    assert differences(describe(cg.RiskTask(schedule=1)), describe(cg.RiskTask(schedule=2)))
