"""A model on a server: a mock on loopback for what goes wrong, and a real one."""

import json
import re
import socket
import subprocess
import sys
import threading
import time
import traceback
import zlib
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest
from typer.testing import CliRunner

import choicegym as cg
from choicegym.cli import app
from choicegym.studies.language.replies import named_option

pytest.importorskip("openai")

KEY = "sk-made-up-for-this-test"
TASK = cg.ReversalTask(conditions=["LVLN", "HVLN"], trials_per_block=10)


def offered(prompt):
    return re.search(r"Answer with (\w) or (\w)", prompt).groups()


def stay_or_shift(prompt):
    """Wins are stayed with, and anything else depends on the whole text."""
    names, last = offered(prompt), re.search(r"<<(\w)>> and win.*\n[^\n]*$", prompt)
    return last[1] if last else names[zlib.crc32(prompt.encode()) % 2]


class Mock(ThreadingHTTPServer):
    """`answer(prompt)` gives the reply's text, or a status and a body."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer, self.requests = stay_or_shift, []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    @property
    def prompts(self):
        return [body["messages"][0]["content"] for _, body in self.requests]

    def handle_error(self, *_):
        """A client that was killed hangs up."""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.headers, request))
        answer = self.server.answer(request["messages"][0]["content"])
        status, body = answer if isinstance(answer, tuple) else (200, completion(answer))
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def completion(text, **more):
    return {"choices": [{"message": {"content": text}, "finish_reason": "stop"}], **more}


@pytest.fixture
def mock():
    with Mock() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def served(mock, tmp_path):
    def make(replies="replies.jsonl", **settings):
        return cg.ServedModel("mock", base_url=mock.url, replies=tmp_path / replies, **settings)

    return make


def test_it_plays_what_the_server_says_and_counts_its_requests_first(mock, served, capsys):
    said, meeting = [], threading.Barrier(3, timeout=20)

    def answer(prompt):
        said.append(capsys.readouterr().err)
        if "<<" not in prompt:
            meeting.wait()  # Only requests that are under way at once get past it.
        return stay_or_shift(prompt)

    mock.answer = answer
    run = served(request={"max_tokens": 4}).play(TASK, 3)
    assert "61 requests" in said[0] and len(mock.requests) == 61
    words = int(re.search(r"about ([\d,]+) words", said[0])[1].replace(",", ""))
    assert words == pytest.approx(len(" ".join(mock.prompts).split()), rel=0.1)
    assert {(body["max_tokens"], body["temperature"]) for _, body in mock.requests} == {(4, 1)}
    assert (cg.measures(run.trials).win_stay == 1).all() and run.invalid == run.missed == 0
    histories = [prompt.rsplit("Which key", 1)[0] for prompt in mock.prompts[1:]]
    assert all(any(text.startswith(one) for text in run.transcripts.text) for one in histories)
    assert max(map(len, mock.prompts)) == len(mock.prompts[0])
    pd.testing.assert_frame_equal(
        served(request={"max_tokens": 4}).play(TASK, 3).trials, run.trials
    )
    assert len(mock.requests) == 61 and ": 0 requests" in capsys.readouterr().err


@pytest.mark.parametrize(
    "bad", ["", None, "Neither.", (200, {"choices": []}), (200, {"choices": [{}]})], ids=repr
)
def test_no_option_is_asked_again_once_and_then_missed(mock, served, bad):
    def answer(prompt):
        trial, is_second = prompt.count("? You ") + 1, "whole answer" in prompt
        return bad if trial == 5 or (trial == 3 and not is_second) else stay_or_shift(prompt)

    mock.answer = answer
    run = served().play(TASK, 2)
    missed = run.trials[run.trials.choice.isna()]
    assert missed.index.tolist() == [4, 24] and missed.outcome.isna().all()
    assert len(mock.requests) == 1 + 44
    assert (run.invalid, run.missed) == (6 / 44, 2 / 40)
    assert run.transcripts.text[0].count("You do not answer.") == 1


def test_the_client_retries_and_a_failure_loses_nothing(mock, served):
    expected, tries = served("clean.jsonl").play(TASK, 3).trials, Counter()

    def limited(prompt):
        tries[prompt] += 1
        return (
            (429, {"error": {"message": "Slow down"}})
            if tries[prompt] < 2
            else stay_or_shift(prompt)
        )

    mock.answer = limited
    pd.testing.assert_frame_equal(served("limited.jsonl").play(TASK, 3).trials, expected)

    answered = []

    def failing(prompt):
        if len(answered) > 30 and failure:
            return failure
        answered.append(prompt)
        return stay_or_shift(prompt)

    mock.answer = failing
    for failure in ((500, {"error": "Down"}), (429, {"error": "Down"}), (200, {"error": "Down"})):
        with pytest.raises(ValueError, match=r"gave no answer.*Down.*goes on from them"):
            served(max_retries=1).play(TASK, 3)
        assert failure
    failure = None
    pd.testing.assert_frame_equal(served().play(TASK, 3).trials, expected)
    assert len(answered) == len(set(answered)) == 61


def test_a_killed_command_resumes_to_the_same_tables_and_repeats_nothing(mock, tmp_path):
    command = ["benchmark", "reversal", "--design", "trials_per_block=10", "--episodes", "4"]
    command += ["--served-model", "a/b", "--base-url", mock.url, "--no-references"]
    command += ["--model", "none", "--concurrency", "3", "--out"]
    CliRunner().invoke(app, [*command, str(tmp_path / "whole")], catch_exceptions=False)
    answered, held, lock = [], threading.Semaphore(0), threading.Lock()
    killed = threading.Event()

    def answer(prompt):
        with lock:
            is_late = len(answered) >= 70 and not killed.is_set()
            answered.extend([] if is_late else [prompt])
        if is_late:
            held.release()
            killed.wait()
        return stay_or_shift(prompt)

    mock.answer = answer
    with subprocess.Popen([sys.executable, "-m", "choicegym", *command, tmp_path / "cut"]) as child:
        try:
            assert all(held.acquire(timeout=120) for _ in range(3))
        finally:
            child.kill()
    killed.set()
    with (tmp_path / "cut/replies-a_b.jsonl").open("a") as file:
        file.write('{"key": "cut sho')
    result = CliRunner().invoke(app, [*command, str(tmp_path / "cut")], catch_exceptions=False)
    assert ": 91 requests" in result.output
    assert len(answered) == len(set(answered)) == 161
    tables = sorted(path.name for path in tmp_path.glob("whole/tables/*"))
    assert "transcripts.csv" in tables
    assert len(cg.read_trials(next(tmp_path.glob("cut/tables/trials*")))) == 160
    for name in tables:
        assert (
            len({(tmp_path / run / "tables" / name).read_bytes() for run in ("whole", "cut")}) == 1
        )


def test_the_key_goes_to_the_server_and_nowhere_else(mock, served, tmp_path, monkeypatch, capsys):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "meant-for-openai")
    monkeypatch.setenv(
        "OPENAI_CUSTOM_HEADERS", "X-Key: meant-for-openai\nauthorization: meant-for-openai"
    )
    served("keyless.jsonl").play(TASK, 1)
    assert "meant-for-openai" not in str(mock.requests[-1][0])

    monkeypatch.setenv("CHOICEGYM_API_KEY", KEY + "\n")
    mock.answer = lambda prompt: f"{stay_or_shift(prompt)}\nYour key is {KEY}"
    model = served()
    result = cg.benchmark(model, TASK, episodes=2, references=False, model=None)
    result.write(tmp_path / "report")
    assert mock.requests[-1][0]["Authorization"] == f"Bearer {KEY}"
    mock.answer = lambda prompt: (401, {"error": {"message": f"Wrong key: {KEY}"}})
    with pytest.raises(ValueError, match=r"Wrong key.*CHOICEGYM_API_KEY") as caught:
        model.play(TASK, 1, seed=9)
    shown = [*traceback.format_exception(caught.value), *capsys.readouterr(), repr(model)]
    assert KEY not in "".join(shown)
    assert not [x for x in tmp_path.rglob("*") if x.is_file() and KEY.encode() in x.read_bytes()]
    with pytest.raises(ValueError, match="no password") as caught:
        cg.ServedModel("mock", base_url=f"{mock.url}?key={KEY}", replies=tmp_path / "x")
    assert KEY not in str(caught.value)


@pytest.mark.parametrize("silently", [False, True])
def test_the_context_is_tested_before_any_trial(mock, served, silently):
    def answer(prompt):
        if len(prompt.split()) <= 300:
            return stay_or_shift(prompt)
        cut = 200, completion(stay_or_shift(prompt), usage={"prompt_tokens": 300})
        return cut if silently else (400, {"error": {"message": "Over the context length"}})

    mock.answer, task = answer, TASK.remade(trials_per_block=15)
    run = served().play(task, 2)
    assert run.starts_afresh and len(mock.requests) == 2 + 60
    assert not any("new round" in prompt for prompt in mock.prompts[1:])
    pd.testing.assert_frame_equal(served().play(task, 2).trials, run.trials)
    assert len(mock.requests) == 62
    with pytest.raises(ValueError, match="A run is too long"):
        served("other.jsonl", reset="participant").play(task, 2)
    assert len(mock.requests) == 63


def test_another_file_or_server_is_not_taken_for_ours(mock, served, tmp_path):
    (tmp_path / "mine.jsonl").write_text("precious")
    with pytest.raises(FileExistsError):
        served("mine.jsonl").play(TASK, 1)
    assert (tmp_path / "mine.jsonl").read_text("utf-8") == "precious"
    mock.answer = lambda prompt: (404, {})
    with pytest.raises(ValueError, match="ends in /v1"):
        cg.ServedModel("mock", base_url=mock.url[:-3], replies=tmp_path / "replies.jsonl").play(
            TASK
        )
    mock.answer, mock.requests = stay_or_shift, []
    served().play(TASK, 1)
    path = tmp_path / "replies.jsonl"
    moved = cg.ServedModel("mock", base_url=mock.url.replace("v1", "v2"), replies=path)
    with pytest.raises(ValueError, match="change the address in the file's first line"):
        moved.play(TASK, 1)
    path.write_text(path.read_text("utf-8").replace("/v1", "/v2", 1))
    moved.play(TASK, 1)
    assert len(mock.requests) == 21
    mock.answer = lambda prompt: (400, {"error": "No such setting: temperature"})
    with pytest.raises(ValueError, match=r"refused a request.*No such setting"):
        moved.play(TASK, 1, seed=1)


def test_a_pilot_is_not_paid_for_again(mock, served):
    pilot = served().play(TASK, 2)
    run = served(request={"temperature": 1.0}).play(TASK, 11)
    pd.testing.assert_frame_equal(run.trials.head(40), pilot.trials)
    assert len(mock.prompts) == len(set(mock.prompts)) <= 2 + 220


def test_a_model_that_never_answers_is_stopped_or_else_not_scored(mock, served, tmp_path):
    mock.answer = lambda prompt: (200, {"choices": [{"finish_reason": "length"}]})
    with pytest.raises(ValueError, match="higher max_tokens"):
        served("cut.jsonl").play(TASK)
    assert len(mock.requests) <= 1 + 40 + 2 * 8
    mock.answer = lambda prompt: "As a language model, I cannot."
    with pytest.raises(ValueError, match=r"I cannot.*higher patience"):
        served().play(TASK)
    result = cg.benchmark([served(patience=1000), "random"], TASK, references=False, model=None)
    assert list(result.leaderboard.index) == ["random"]
    assert result.replies.loc["mock"].tolist()[:3] == [20, 1, 1]
    assert "no choice on 100.0% of trials" in result.write(tmp_path).read_text("utf-8")


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        *(
            (x, "K")
            for x in ("K", " k.\n", "**K**", "<<K>>", "Answer: K", "Option K", "I choose K.")
        ),
        ("B lost twice, so I'll pick K this time", "K"),
        ("B lost twice.\n\n**K**", "K"),
        ("K\n\nIt has been winning.", "K"),
        *((f"{x} K.", "K") for x in ("I'll stick with", "I’ll switch to", "Let's try", "Press")),
        *((f"K{x}", "K") for x in (" (it won)", " - it has been winning", ", because B lost.")),
        *((x, "K") for x in ("\\boxed{K}", "<answer>K</answer>", "```text\nK\n```")),
        ("I choose K rather than B.", "K"),
        ("Looking at the history, <<B>> lost the last three times. I'll switch to K.", "K"),
        ("You pressed <<B>> and lost, so I would now switch to K.", "K"),
        ("B:\n- lost twice\n\nSo the best option is K.", None),
        ("**B**\nwon 1 of 5\n\n**K**\nwon 4 of 5, so that one.", None),
        ("You press <<B>> and lose 1 point. So K is better.", None),
        ("B (lost twice), so the other one.", None),
        ("Don't pick B.", None),
        ("<think>B? I choose B. No.</think>K", "K"),
        ("You press <<K>> and win 1 point.", "K"),
        *((x, None) for x in ("", "Z", "K or B", "K\nB", "OK", "<think>K", "<<K>> or <<B>>")),
        ("B lost twice, so I switch.", None),
        ("I would not choose B.", None),
        ("Press K or B.", None),
        ("If you press B you lose.", None),
        ("I choose K. No wait. I choose B.", None),
    ],
)
def test_a_reply_chooses_only_what_it_plainly_names(reply, expected):
    assert named_option(reply, ["K", "B"]) == expected


def test_a_cut_reply_counts_only_by_its_start():
    assert named_option("K\nBecause", "KB", is_cut=True) == "K"
    assert named_option("The results so far:\nB", "KB", is_cut=True) is None


def test_a_real_server(tmp_path):
    for needed in ("transformers", "fastapi", "uvicorn", "accelerate"):
        pytest.importorskip(needed)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", name]
    command += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    with subprocess.Popen(command) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.2)
            settings = {"base_url": f"http://127.0.0.1:{port}/v1", "request": {"max_tokens": 6}}
            model = cg.ServedModel(name, replies=tmp_path / "replies.jsonl", **settings)
            task = cg.ReversalTask(conditions=["LVLN"], trials_per_block=3)
            run = model.play(task, 2, deterministic=True)
        finally:
            server.kill()
    _, _, *saved = map(json.loads, (tmp_path / "replies.jsonl").read_text("utf-8").splitlines())
    assert {record["row"] for record in saved} == set(range(6))
    assert all(record["reply"] and record["prompt_tokens"] > 70 for record in saved)
    assert len(saved) - run.trials.choice.count() == round(run.invalid * len(saved))
    # With the server gone, the saved replies give the same run.
    pd.testing.assert_frame_equal(model.play(task, 2, deterministic=True).trials, run.trials)
