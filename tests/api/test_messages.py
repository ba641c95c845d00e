"""Commands name flags, where the library names Python's arguments."""

import re
import sys

import pytest

import choicegym as cg
from choicegym import cli
from choicegym.commands.messages import in_flags

FLAGS = "--method --formula --by --fix --overwrite --column --missed --rt-unit --role --no-guessers"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Use method='map'.", "Use --method map."),
        ("Check formula=, by= and fixed=.", "Check --formula, --by and --fix."),
        ("with overwrite=True (--overwrite on the command line).", "with --overwrite."),
        ('with columns={"rt": ""} (--column rt=).', "with --column rt=."),
        ("declare it with missed= (--missed).", "declare it with --missed."),
        ('with read_trials(..., rt_unit="ms") (--rt-unit).', "with --rt-unit ms."),
        ("fit with by=['block', 'cue'].", "fit with --by block,cue."),
        ("Try guessers=False.", "Try --no-guessers."),
        ("`roles` names 'x'", "--role names 'x'"),
        ("Error: rt_unit must be 's' or 'ms'.", "Error: --rt-unit must be 's' or 'ms'."),
        ("Error: learning_rate must be under 1, and rt_unit must not.", None),
        ("Use --column method= or by=domain, in 'by= x'.", None),
        ("Pass it in: load_fit(path, model=...), or give humans=.", None),
    ],
)
def test_arguments_become_the_commands_flags(text, expected):
    assert in_flags(text, FLAGS.split()) == (expected or text)


@pytest.mark.parametrize(
    ("words", "flag"),
    [
        ("fit trials.csv --model rw --method mle --formula ~noise", "--formula"),
        ("fit trials.csv --model rw --draws 10", "--method mcmc"),
        ("fit trials.csv --model rw --random ~1", "--random"),
        ("fit trials.csv --model rw --by noise --formula ~noise", "--by"),
        ("fit trials.csv --model rw --role nope=risky", "--role"),
        ("fit trials.csv --model rw --link learning_rate=log --priors hbayesdm", "--link"),
        ("benchmark reversal --observed-payoffs", "--humans"),
        ("power reversal --model rw --parameter learning_rate --condition noise", "--effect"),
    ],
)
def test_no_refusal_of_a_command_speaks_python(words, flag, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    cg.write_table(cg.simulate("reversal", "rw", 2, seed=0).trials, "trials.csv")
    monkeypatch.setattr(sys, "argv", ["choicegym", *words.split(), "--out", "out"])
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
    monkeypatch.setattr("gc.set_threshold", lambda *levels: None)
    with pytest.raises(SystemExit, match="1"):
        cli.main()
    error = capsys.readouterr().err
    assert flag in error and not re.search(r"\w=|`", error), error
