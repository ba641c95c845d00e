import subprocess
import sys

import pytest
import typer
from typer.testing import CliRunner

from choicegym.commands.read import read

EXPORT = """who,n,phase,l,r,key,result,rt
=1+1,1,practice,A,B,f,hit,400
=1+1,1,main,A,B,j,hit,500
=1+1,2,main,B,A,-1,late,0
=1+1,3,extra,B,A,j,miss,750
"""
OPTIONS = (
    "--column participant=who --column trial=n --column left=l --column right=r "
    "--column choice=key --keep phase=main --keep phase=extra --sides f,j --missed -1 "
    "--outcome hit=1 --outcome miss=0 --rt-unit ms --settings lab.toml"
)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text(EXPORT)
    (tmp_path / "lab.toml").write_text('task = "reversal"\ncolumns.outcome = "result"\n')
    app = typer.Typer()
    app.command()(read)
    return lambda line: CliRunner().invoke(app, line.split())


def test_options_and_a_settings_file_reach_the_reader(run, tmp_path):
    result = run(f"*.csv {OPTIONS} --out clean.tsv")
    assert "Task          reversal" in result.output
    assert (tmp_path / "clean.tsv").read_text("utf-8").replace("\t", ",").splitlines() == [
        "participant,trial,phase,left,right,choice,outcome,rt",
        "'=1+1,1,main,A,B,B,1,0.5",
        "'=1+1,2,main,B,A,,,",
        "'=1+1,3,extra,B,A,A,-1,0.75",
    ]


def test_the_input_is_not_replaced_unasked(run, tmp_path):
    assert isinstance(run(f"a.csv {OPTIONS} --out a.csv").exception, FileExistsError)
    assert (tmp_path / "a.csv").read_text("utf-8") == EXPORT


def test_a_malformed_option_is_a_usage_error(run):
    assert run("a.csv --column who").exit_code == 2


def test_declaring_the_options_loads_nothing_heavy():
    code = "import sys, choicegym.commands.read; print({'pandas', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
