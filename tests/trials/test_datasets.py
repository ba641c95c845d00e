"""Every address here is a loopback server or port of the test's own."""

import re
import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest

import choicegym as cg
from choicegym.support.pandas_versions import STR, with_usual_text
from choicegym.trials import datasets
from choicegym.trials.reading.reader import read_trials


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("CHOICEGYM_DATA_MIRROR", raising=False)


@pytest.fixture
def serve():
    servers = []

    def start(folder):
        handler = partial(SimpleHTTPRequestHandler, directory=folder)
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.mark.parametrize(
    ("name", "author"),
    [
        ("reiter2017", "Reiter"),
        ("radulescu2020", "Niv"),
        ("zorowitz2023", "Zorowitz"),
        ("fontanesi2019", "Fontanesi"),
        ("hddm_selection", "HDDM"),
    ],
)
def test_raw_files_give_the_published_trials(
    shared, serve, closed_port, tmp_path, capsys, name, author
):
    trials = datasets.load(name, cache=tmp_path, url=serve(shared / "data" / name / "raw"))
    expected = read_trials(shared / "data" / name / "trials.csv")
    pd.testing.assert_frame_equal(trials[expected.columns], expected)
    assert author in capsys.readouterr().err
    assert author in trials.attrs["citation"]
    assert datasets.load(name, cache=tmp_path, url=closed_port).equals(trials)


@pytest.mark.parametrize("name", ["zorowitz2023", "fontanesi2019", "hddm_selection"])
def test_the_manuals_recipes_give_the_published_trials(shared, serve, tmp_path, monkeypatch, name):
    monkeypatch.setenv("CHOICEGYM_DATA", str(tmp_path))
    datasets.files(name, url=serve(shared / "data" / name / "raw"))
    manual = (Path(__file__).parents[2] / "docs" / "data.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    (recipe,) = [code for code in examples if f'files("{name}")' in code]
    exec(recipe, namespace := {"cg": cg})
    expected = pd.read_csv(shared / "data" / name / "trials.csv")
    labels = ("participant", "block", "option_1", "option_2", "option_3", "choice", "best")
    expected = with_usual_text(expected.astype({name: STR for name in labels if name in expected}))
    trials = namespace["trials"][expected.columns]
    pd.testing.assert_frame_equal(trials, expected, check_dtype=False, atol=1e-6, rtol=0)
    if name == "fontanesi2019":  # The total of a plain loop over the trials.
        values = (0.3, 0.1, 0.2, 27.5)
        model = cg.get_model("confirmation+initial_value")
        given = dict(zip((p.name for p in model.parameters), values, strict=True))
        total = cg.log_likelihood(namespace["trials"], model, given).sum()
        assert total == pytest.approx(-2771.656531, abs=1e-5)


def test_with_no_network_the_error_says_where_to_put_the_files(closed_port, tmp_path, monkeypatch):
    monkeypatch.setenv("CHOICEGYM_DATA", str(tmp_path))
    with pytest.raises(OSError, match=r"copies of 'Subject01.dat'") as error:
        datasets.load("reiter2017", url=closed_port)
    assert str(tmp_path / "reiter2017") in str(error.value)


def test_one_cache_can_be_the_mirror_of_another(shared, serve, tmp_path, monkeypatch):
    name = "hddm_selection"
    (first,) = datasets.files(name, cache=tmp_path / "a", url=serve(shared / "data" / name / "raw"))
    monkeypatch.setenv("CHOICEGYM_DATA_MIRROR", serve(tmp_path / "a") + "/")
    (second,) = datasets.files(name, cache=tmp_path / "b")
    assert second.is_relative_to(tmp_path / "b")
    assert second.read_bytes() == first.read_bytes()


def test_a_changed_file_is_not_kept(serve, tmp_path):
    (tmp_path / "Subject01.dat").write_text("S,A,R,C\n1,2,1,0\n")
    with pytest.raises(ValueError, match="hash differs"):
        datasets.load("reiter2017", cache=tmp_path / "cache", url=serve(tmp_path))
    assert not list((tmp_path / "cache" / "reiter2017").iterdir())


def test_an_unknown_name_lists_the_known():
    with pytest.raises(ValueError, match="reiter2017"):
        datasets.load("oba2021")
