import html
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import choicegym as cg
from choicegym.cli import app
from choicegym.commands import loading, options

OWN_MODEL = """
import choicegym as cg

def preference(p, first, second):
    return p.inverse_temperature * (first.value - second.value)

def learn(p, chosen, other, outcome):
    chosen.value += p.learning_rate * (outcome - chosen.value)

mine = cg.Model("mine", ["learning_rate", "inverse_temperature"], {"value": 0.0}, preference, learn)
"""
FIT = "fit trials.csv --out out --no-report"


@pytest.fixture(scope="module")
def trials():
    return cg.simulate(cg.ReversalTask(trials_per_block=70), "fu", 8, seed=0).trials


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, trials):
    monkeypatch.chdir(tmp_path)
    cg.write_table(trials, "trials.csv")


def run(line, status=0):
    result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def contents(folder="out"):
    return {path.as_posix(): path.read_bytes() for path in Path(folder).rglob("*.*")}


def table(name):
    return pd.read_csv(f"out/{name}.csv")


def saved():
    (path,) = Path("out/fits").iterdir()
    return cg.load_fit(path)


def test_the_command_gives_the_librarys_numbers(trials):
    output = run(f"{FIT} --model rw --model fu --regressors --seed 3")
    fit = cg.fit(trials, "fu", seed=3)
    assert table("comparison")["model"].tolist() == ["fu", "rw"]
    assert f"{fit.ibic:,.1f}" in output
    np.testing.assert_allclose(
        table("population").query("model == 'fu'")["mu"], fit.population["mu"]
    )
    individuals = table("individuals").query("model == 'fu'").set_index("participant")
    np.testing.assert_allclose(individuals[fit.individuals.columns], fit.individuals)
    assert len(table("regressors")) == 2 * len(trials)
    assert individuals["simulated"].all()
    assert cg.load_fit("out/fits/fu.zip").ibic == fit.ibic


def test_a_declared_task_brings_its_papers_models():
    run(f"{FIT} --task reversal --method map")
    assert set(table("comparison")["model"]) == {"rw", "rp", "ewa", "fu", "fu_rp", "fu_rp_ip"}
    assert "bic" in table("comparison")


def test_settings_go_to_the_models_that_have_their_parameters():
    run(
        f"{FIT} --model rw,rp --name one --name two --by noise --fix inverse_temperature=3 "
        "--tie low:learning_rate_pos,learning_rate_neg --link 'learning_rate=logit(0,0.9)'"
    )
    one, two = (cg.load_fit(f"out/fits/{name}.zip") for name in ("one", "two"))
    assert set(one.population["link"]) == {"logit(0, 0.9)"}
    rates = two.individuals.eval("learning_rate_pos == learning_rate_neg").groupby("noise").all()
    assert rates.to_dict() == {"high": False, "low": True}
    assert (table("individuals")["inverse_temperature"] == 3).all()


def test_formulas_and_contrasts():
    run(
        f"{FIT} --model fu --formula 'learning_rate ~ noise * volatility' --random '~ noise' "
        "--correlated --contrast 'noise=low,high;volatility=high' --contrast 'noise;volatility' "
        "--rope learning_rate=0.05"
    )
    fit, contrasts = saved(), table("contrasts")
    expected = fit.contrast("noise", "low", "high", 0.05, volatility="high").loc["learning_rate"]
    assert contrasts.iloc[0][expected.index].tolist() == pytest.approx(expected.tolist())
    assert contrasts["contrast"][1] == "noise: high − low × volatility: high − low"
    assert len(table("effects")) == 5 and len(table("correlations")) == 1
    assert "noise: low with high" in table("reliability")["between"].tolist()


def test_the_switches_give_the_papers_model(trials):
    assert "participants guess" in run(f"{FIT} --model fu")
    assert "p_guessing" in table("participant_fits") and len(table("correlations")) == 1
    assert "guess" not in run(f"{FIT} --model fu --no-correlated --no-guessers --overwrite")
    assert saved().ibic == cg.fit(trials, "fu", correlated=False, guessers=False).ibic
    assert not Path("out/correlations.csv").exists()


def test_restarts_are_compared_and_reported(trials):
    output = run(
        "fit trials.csv --out out --model fu --reset participant --reset block --replicates 5"
    )
    assert table("comparison")["model"].tolist() == ["fu", "fu (reset by participant)"]
    assert f"{cg.fit(trials, 'fu', reset='participant').ibic:,.1f}" in output
    page = html.unescape(Path("out/report.html").read_text("utf-8"))
    assert "Learning restarted in each block." in page
    assert "'fu (reset by participant)', learning ran on through all" in page


def test_a_contrast_between_fits():
    run(f"{FIT} --model rw --model fu --contrast model=rw,fu")
    expected = cg.contrast(*(cg.load_fit(f"out/fits/{name}.zip") for name in ("rw", "fu")))
    assert table("contrasts")["estimate"].tolist() == pytest.approx(expected["estimate"].tolist())


def test_mcmc_that_falls_short_says_so_on_screen_and_in_the_tables():
    output = run(
        f"{FIT} --model fu --method mcmc --chains 2 --draws 40 --no-extend --loo hbayesdm "
        "--priors learning_rate[mu]=-1,0.5 --priors learning_rate[sigma]=0.3",
        status=3,
    )
    assert "fu DID NOT CONVERGE" in output
    for name in ("comparison", "population", "individuals", "loo"):
        assert not table(name)["converged"].any()
    fit = saved()
    assert tuple(fit.record.priors["learning_rate"]["mu"]) == (-1, 0.5)
    terms = ["elpd", "pareto_k", "error"]
    np.testing.assert_allclose(table("loo")[terms], fit.loo("hbayesdm")[terms])


def test_hbayesdms_files_and_names(trials):
    one = trials[trials["block"] == "LVLN"]
    choice = np.where(one["choice"] == "blue", 1, 2)
    columns = {"subjID": one["participant"], "choice": choice, "outcome": 25 * one["outcome"]}
    pd.DataFrame(columns).to_csv("prl.txt", sep="\t", index=False)
    run("fit prl.txt --model prl_fictitious_woa --out out --no-report")
    assert table("comparison")["ibic"][0] == pytest.approx(cg.fit(one, "fu").ibic, abs=0.2)


def test_a_users_own_model():
    Path("my_models.py").write_text(OWN_MODEL)
    run(f"{FIT} --model my_models.py:mine --model rw")
    assert table("comparison")["difference"].tolist() == pytest.approx([0, 0], abs=1e-6)
    assert "perseveration" in loading.load_model("my_models.py:mine+trace").parameter_names
    with pytest.raises(ValueError, match="It has mine"):
        loading.load_model("my_models.py:other")
    Path("broken.py").write_text("x = 1\ny = z\n")
    with pytest.raises(ValueError, match=r"broken\.py, line 2: NameError"):
        loading.load_model("broken.py:mine")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "Name the models"),
        ("--model rw --model rw", "twice"),
        ("--model rw --fix lerning_rate=0.3", "None of the models has lerning_rate"),
        ("--model rw --fix learning_rate=fast", "needs a number"),
        ("--model rw --model hybrid", "hybrid"),
        ("--model rw --by nope", "nope"),
        ("--model rw --contrast noise", "in --by or --formula"),
        ("--model rw --by noise --contrast noise=high,loud", "loud"),
        ("--model rw --rope 0.2,0.1", "--rope"),
        ("--model rw --priors learning_rate=1", r"\[mu\]"),
        ("--model rw --loo hbayesdm", "mcmc"),
        ("--model rw --check-by nope", "nope"),
        ("--model rw --out trials.csv", "is a file"),
    ],
)
def test_mistakes_are_refused_before_any_fit(words, message, monkeypatch):
    monkeypatch.setattr("choicegym.fitting.fit.fit", lambda *a, **k: pytest.fail("It fitted."))
    with pytest.raises((ValueError, OSError), match=message):
        run(f"{FIT} {words}")
    assert not Path("out").exists()


def test_nothing_is_replaced_unasked_and_nothing_of_the_last_run_stays():
    run("simulate reversal --model rw -n 2 --out out")
    run("fit trials.csv --out out --model rw --regressors --replicates 5")
    before = Path("out/comparison.csv").read_text("utf-8")
    with pytest.raises(FileExistsError):
        run("fit absent.csv --model fu --out out")
    assert Path("out/comparison.csv").read_text("utf-8") == before
    run(f"{FIT} --model fu --overwrite")
    run("fit trials.csv --out fresh --no-report --model fu")
    expected = {name.replace("fresh", "out") for name in contents("fresh")}
    assert set(contents()) == expected | {"out/trials.csv", "out/parameters.csv"}
    with pytest.raises(ValueError, match="is an input"):
        run("fit out/individuals.csv --model rw --out out --overwrite")


def test_an_interrupt_leaves_no_half_written_file(monkeypatch):
    def interrupt(*arguments, **keywords):
        raise KeyboardInterrupt

    monkeypatch.setattr(np, "save", interrupt)
    run(f"{FIT} --model rw", status=130)
    assert not Path("out").exists()


def test_a_stopped_report_keeps_the_first_fits_and_never_mixes_two_runs(monkeypatch):
    def interrupt(*arguments, **keywords):
        raise KeyboardInterrupt

    monkeypatch.setattr("choicegym.studies.reports.fits.build_report", interrupt)
    run("fit trials.csv --out out --model rw", status=130)
    before = contents()
    assert saved().name == "rw"
    run("fit trials.csv --out out --model fu --overwrite", status=130)
    assert contents() == before


def test_users_text_stays_text_in_every_file(trials):
    ids = {"sim001": "=1+1", "sim002": "<b>x</b>"}
    levels = {"low": "[bold]../a", "high": "=<i>$b$"}
    odd = trials.assign(
        participant=trials["participant"].replace(ids), arm=trials["noise"].map(levels)
    )
    # Those who never switch are flagged, which puts their IDs in the page.
    odd.loc[odd["participant"].isin(ids.values()), "choice"] = "blue"
    odd.to_csv("odd.csv", index=False)
    output = run(
        "fit odd.csv --model rw --by arm --check-by arm --name '=../[red]n' --replicates 5 "
        "--regressors --out out"
    )
    assert "[bold]../a" in output and "=../[red]n" in output
    page = Path("out/report.html").read_text("utf-8")
    assert "<b>x</b>" not in page and "<i>" not in page
    assert html.escape("<b>x</b>") in page
    for path in Path("out").rglob("*.csv"):
        cells = pd.read_csv(path, dtype=str, header=None).stack().dropna()
        assert not cells.str.startswith("=").any(), path
    assert {"'=1+1", "<b>x</b>"} <= set(table("individuals")["participant"])
    assert set(ids.values()) <= set(saved().participants.index)
    texts = [node.text for node in ElementTree.parse("out/figures/population.svg").iter()]
    assert "=<i>$b$" in texts
    assert {path.name for path in Path().iterdir()} == {"trials.csv", "odd.csv", "out"}


def test_declared_payoffs_reach_the_check():
    risk = cg.RiskTask(options={"a": 10, "b": (0, 20)}, pair_counts=30)
    cg.write_table(cg.simulate(risk, "rw", 5, seed=0).trials.drop(columns="forgone"), "risk.csv")
    run(
        "fit risk.csv --model rw --out out --replicates 5 --payoffs a[domain=gain]=1 "
        "--payoffs a[domain=loss]=-1 --payoffs b[domain=gain]=0,2 "
        "--payoffs b[domain=loss]=0:0.5,-2:0.5"
    )
    assert "a redraw of the declared payoffs" in Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_simulated_file_stays_labelled_through_a_fit(suffix):
    run(f"simulate risk --model rw -n 4 --out sim {'--parquet' * (suffix == 'parquet')}")
    assert "simulated data" in run(f"fit sim/trials.{suffix} --model rw --out out --no-report")
    assert all(pd.read_csv(path)["simulated"].all() for path in Path("out").glob("*.csv"))


def test_simulate_takes_a_design_values_and_a_population():
    line = (
        "simulate risk --model utility -n 6 --out out --seed 2 --design trials-per-block=42 "
        "--design block_order=loss,gain --set learning_rate[gain]=0.3 "
        "--set learning_rate[loss]=0.6 --median utility_weight=0.7 --sigma utility_weight=0.2"
    )
    run(line)
    expected = cg.simulate(
        cg.RiskTask(trials_per_block=42, block_order=["loss", "gain"]),
        "utility",
        6,
        parameters={"learning_rate": {"gain": 0.3, "loss": 0.6}},
        population={"utility_weight": cg.Normal(median=0.7, sigma=0.2)},
        seed=2,
    )
    assert table("trials")["choice"].tolist() == expected.trials["choice"].tolist()
    np.testing.assert_allclose(
        table("parameters")[expected.parameters.columns], expected.parameters
    )
    with pytest.raises(FileExistsError):
        run(line)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--design trials=5", "trials_per_block"),
        ("--design run_lengths=long", "run_lengths"),
        ("--set learning_rate", "NAME=VALUE"),
        ("--set learning_rate=0,3", "needs a number"),
        ("--set learning_rate=2", "from 0 to 1"),
        ("--set learning_rate=0.3 --sigma learning_rate=1", "cannot have"),
        ("--set learning_rate[low]=0.3 --set learning_rate[high]=0.4", "volatility or noise"),
    ],
)
def test_simulate_names_a_mistake(words, message):
    with pytest.raises(ValueError, match=message):
        run(f"simulate reversal --model rw --out out {words}")


@given(st.dictionaries(st.sampled_from(["low", "high"]), st.floats(allow_nan=False), min_size=1))
def test_values_come_back_as_typed(levels):
    typed = [f"rate[noise={level}] = {value!r}" for level, value in levels.items()]
    assert options.read_values(typed) == {"rate": {"noise": levels}}


def test_the_demo_finds_its_models_and_takes_a_free_folder():
    Path("choicegym-demo").mkdir()
    assert "simulated" in run("demo")
    out = Path("choicegym-demo-2")
    assert "(simulated data)" in (out / "report.html").read_text("utf-8")
    for task, model in (("risk", "hybrid"), ("reversal", "fu_rp_ip")):
        assert pd.read_csv(out / f"tables/{task}_comparison.csv")["model"][0] == model
        assert "Simulated data" in (out / f"figures/{task}_recovery.svg").read_text("utf-8")
    with pytest.raises(FileExistsError):
        run(f"demo --out {out}")


def test_help_loads_nothing_heavy():
    heavy = {"pandas", "numba", "scipy", "matplotlib", "pyarrow"}
    code = f"import sys, choicegym.cli; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_reset_and_the_switches_reach_simulate_recover_and_their_exit_status(monkeypatch):
    run("simulate reversal --model rw -n 3 --reset participant --out out")
    expected = cg.simulate("reversal", "rw", 3, reset="participant", seed=0).trials
    assert table("trials")["choice"].tolist() == expected["choice"].tolist()
    line = "recover reversal --model rw -n 6 --replicates 1 --workers 1 --overwrite --out out"
    run(f"{line} --no-guessers --no-correlated --reset block")
    options = {"guessers": False, "correlated": False, "reset": "block"}
    found = cg.recover("reversal", "rw", 6, replicates=1, workers=1, **options)
    np.testing.assert_allclose(table("estimates")["estimate"], found.estimates["estimate"])
    monkeypatch.setattr(cg.Fit, "problems", ["Stuck."])
    assert "100% of the fits" in run(line, status=3)
    assert table("fits")["problem"].tolist() == ["Stuck."]
