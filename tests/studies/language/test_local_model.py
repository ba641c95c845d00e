"""A Hugging Face model, against plain calls of transformers on the whole text."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import choicegym as cg
from choicegym.cli import app
from choicegym.studies.prediction.outside import checked_probabilities

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

from choicegym.studies.language.network import Network  # noqa: E402

SMALLEST = "distilbert/distilgpt2"
TINY = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
TINY |= {"num_attention_heads": 4, "num_key_value_heads": 2, "initializer_range": 0.3}


class Ragged(cg.Task):
    """Runs and lines of unequal lengths, with forced trials and two blocks."""

    def make_run(self, rng, order):
        n = 2 * int(rng.integers(4, 8))
        options = np.tile(np.array(["a", "b", "c"], object), (n, 1))
        options[rng.random(n) < 0.3, 1] = None
        options[2, :2] = None
        outcomes = rng.choice([0, 1, -12.5, 1000.25], (n, 3))
        shown, block = rng.integers(2, size=n), np.arange(n) >= n // 2
        return {
            "options": options,
            "outcomes": outcomes,
            "forgone_shown": shown,
            "block": 1 + block,
        }


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """The folder of a small model with random weights, of any architecture."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMALLEST)

    def make(kind="llama", **settings):
        folder = tmp_path_factory.mktemp(kind)
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(
            kind, vocab_size=len(tokenizer), **TINY | settings
        )
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        return folder

    return make


def plain_calls(source, text):
    """For each choice, the options' probabilities and their total, from one uncached call."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    model = transformers.AutoModelForCausalLM.from_pretrained(source).eval()
    for mark in re.finditer("<<", text):
        prompt = text[: mark.end()]
        names = re.findall(r"\b[A-Z]\b", prompt.splitlines()[-1])
        with torch.no_grad():
            ids = tokenizer(prompt, return_tensors="pt").input_ids
            odds = model(ids, use_cache=False, logits_to_keep=1).logits[0, -1].softmax(0)
        own = odds[tokenizer.convert_tokens_to_ids(names)].numpy()
        yield own / own.sum(), own.sum()


def free_rows(run, who):
    offered = run.trials.filter(regex=r"^(option_\d|left|right)$").notna().to_numpy()
    rows = np.flatnonzero((run.trials.participant == who) & (offered.sum(axis=1) > 1))
    return [run.probabilities[row, offered[row]] for row in rows]


@pytest.mark.parametrize(
    ("kind", "settings", "batched"),
    [
        ("real", {}, True),
        ("llama", {}, True),
        ("mistral", {"sliding_window": 40}, False),
        ("bloom", {}, False),
    ],
)
def test_play_and_one_pass_agree_with_plain_calls(tiny, kind, settings, batched):
    source = SMALLEST if kind == "real" else tiny(kind, **settings)
    model = cg.LanguageModel(source, batch_size=3, task=Ragged())
    assert model._network.skips_padding == batched
    run = model.play(Ragged(), 3, seed=1)
    text, _, who = run.transcripts.iloc[-1]
    for ours, (theirs, _) in zip(free_rows(run, who), plain_calls(source, text), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
    np.testing.assert_allclose(
        model.probabilities(run.trials, seed=1), run.probabilities, atol=1e-4
    )
    assert run.probabilities.max(axis=1).min() < 0.9 and run.trials.attrs["simulated"]


def test_the_invalid_share_is_the_probability_of_other_tokens():
    run = cg.LanguageModel(SMALLEST).play(
        cg.ReversalTask(conditions=["LVLN"], trials_per_block=5), 1
    )
    totals = [total for _, total in plain_calls(SMALLEST, run.transcripts.text[0])]
    assert run.invalid == pytest.approx(1 - np.mean(totals), abs=1e-4)


def test_choices_follow_the_probabilities_in_any_batch(tiny):
    folder, task = tiny(), cg.RiskTask(trials_per_block=11)
    run = cg.LanguageModel(folder, batch_size=40).play(task, 40)
    left, odds = (run.trials.choice == run.trials.left).to_numpy(), run.probabilities[:, 0]
    for side in (odds < 0.5, odds >= 0.5):
        assert abs((left - odds)[side].sum()) < 3.5 * np.sqrt((odds * (1 - odds))[side].sum())
    pd.testing.assert_frame_equal(
        cg.LanguageModel(folder, batch_size=14).play(task, 40).trials, run.trials
    )
    greedy = cg.LanguageModel(folder).play(task, 2, deterministic=True)
    assert (
        (greedy.trials.choice == greedy.trials.left) == (greedy.probabilities[:, 0] > 0.5)
    ).all()


def test_a_batch_that_goes_wrong_is_caught(tiny, monkeypatch):
    model = cg.LanguageModel(tiny("mistral", sliding_window=40))
    monkeypatch.setattr(Network, "skips_padding", True)
    with pytest.raises(ValueError, match="batch_size=1"):
        model.play(Ragged(), 4)


def test_a_long_run_starts_afresh_only_where_learning_does(tiny, monkeypatch):
    folder, task = tiny(max_position_embeddings=300), cg.RiskTask(trials_per_block=11)
    model = cg.LanguageModel(folder)
    run = model.play(task, 2)
    assert run.starts_afresh
    opening, rest = run.transcripts.text[0].split("\n\n", 1)
    second = opening + "\n\n" + rest.split("all new.\n")[1]
    theirs = [odds for odds, _ in plain_calls(folder, second)]
    np.testing.assert_allclose(run.probabilities[11:22], theirs, atol=1e-4)
    np.testing.assert_allclose(model.probabilities(run.trials), run.probabilities, atol=1e-4)

    monkeypatch.setattr(Network, "_run", None)
    with pytest.raises(ValueError, match=r"A run is too long .* holds 300"):
        model.told(None, "participant").play(task, 2)
    with pytest.raises(ValueError, match="One stretch of learning is too long"):
        model.play("risk", 2)
    with pytest.raises(ValueError, match="too long"):
        cg.cross_validate(cg.simulate("risk", "rw", n=5, seed=0).trials, ["rw", model])


def test_it_is_cross_validated_beside_models_and_reads_no_future(tiny):
    model = cg.LanguageModel(tiny(), reset="block")
    trials = cg.simulate(cg.RiskTask(trials_per_block=11), "rw", n=6, seed=0).trials
    trials.loc[[3, 30], ["choice", "outcome", "forgone"]] = np.nan
    answered = trials.choice.notna().to_numpy()
    found = checked_probabilities(
        model, trials.drop(columns="forgone"), answered, np.random.default_rng(0)
    )
    expected = np.log(np.where(trials.choice == trials.left, *found.T)[answered]).mean()
    shuffled = trials.sample(frac=1, random_state=0)
    for models in ({"words": model}, {"words": model, "rw": "rw"}):
        table = cg.cross_validate(shuffled, models, folds=2, workers=1).comparison
        assert table.loc["words", "log_likelihood"] == pytest.approx(expected, abs=2e-3)
    assert table.converged["words"] and table.index[0] == "rw"


def test_no_block_is_read_before_another_unless_it_came_first(tiny):
    trials = pd.DataFrame({"participant": 1, "block": ["win", "win", "lose", "lose"]})
    trials = trials.assign(trial=[1, 2, 1, 2], choice=list("abab"), outcome=[1, 2, 3, 4])
    other, model = trials.assign(outcome=[1, 2, -7, -8]), cg.LanguageModel(tiny())
    np.testing.assert_array_equal(*(model.probabilities(x)[:2] for x in (trials, other)))
    dated = [model.probabilities(x.assign(block_index=[2, 2, 1, 1]))[:2] for x in (trials, other)]
    assert not np.allclose(*dated)


def test_nothing_of_a_models_own_is_run(tiny, tmp_path):
    folder, ran = tiny(), tmp_path / "ran"
    config = json.loads((folder / "config.json").read_text("utf-8"))
    own = {"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}
    (folder / "config.json").write_text(json.dumps(config | own))
    (folder / "mine.py").write_text(f"open({str(ran)!r}, 'w')")
    with pytest.raises(ValueError, match="never runs"):
        cg.LanguageModel(folder)
    assert not ran.exists()
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(ValueError, match="safetensors"):
        cg.LanguageModel(folder)


def test_slips_are_named(tiny, tmp_path):
    transformers.T5Config().save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="does not continue text"):
        cg.LanguageModel(tmp_path)
    with pytest.raises(ValueError, match="device 'gpu'"):
        cg.LanguageModel(SMALLEST, device="gpu")
    with pytest.raises(ValueError, match="no single token for the option name"):
        cg.LanguageModel(tiny(), wording=cg.Wording(names=["Qxzvk", "Wjqzp"])).play(Ragged(), 1)


def test_one_command_holds_a_real_model_against_people(shared, tmp_path):
    people = pd.read_csv(shared / "data/reiter2017/trials.csv").query("trial <= 20").iloc[:80]
    people.to_csv(tmp_path / "people.csv", index=False)
    command = ["benchmark", "reversal", "--language-model", SMALLEST, "--episodes", "4"]
    command += ["--humans", str(tmp_path / "people.csv"), "--no-references", "--model", "rw"]
    result = CliRunner().invoke(app, [*command, "--out", str(tmp_path)], catch_exceptions=False)
    assert result.exit_code in (0, 3)
    tables = {path.stem: pd.read_csv(path) for path in tmp_path.glob("tables/*.csv")}
    assert (
        set(tables["parameters"].agent) == set(tables["leaderboard"].agent) == {SMALLEST, "humans"}
    )
    assert 0 < tables["replies"].invalid_replies[0] < 1
    assert -3 < tables["likelihoods"].log_likelihood[0] < 0
    assert re.search(
        r"<pre>You will make.*You press &lt;&lt;",
        (tmp_path / "report.html").read_text("utf-8"),
        re.S,
    )
