"""What commands say on standard error, with flags where the library names Python's arguments."""

import re
import shlex
from collections.abc import Collection

import typer

NOT_CONVERGED = 3
"""The exit status of a command that wrote its results, though a fit did not converge."""

# The flags that an argument may have, where that is not just its name.
_FLAGS = {
    "columns": "--column",
    "fixed": "--fix",
    "links": "--link",
    "outcomes": "--outcome",
    "parameters": "--set",
    "payoffs": "--observed-payoffs",
    "payoffs_by": "--payoffs",
    "roles": "--role",
    "traits": "--trait",
}
_ARGUMENT = re.compile(
    r"""(?P<flagged>--[\w-]+\ )?(?<![\w'"/-])(?P<call>read_trials\(\.\.\.,\ )?
    (?: `(?P<named>roles|win_above)`
      | (?<=^Error:\ )(?P<subject>[a-z]+_[a-z_]+)(?=\ must\ )
      | (?P<name>[a-z_]+)=
        (?P<value>True|False|"[^"]*"|'[^']*'|\{[^}]*\}|\['[^\]]*\]|(?=[\s.,;)]|$)) )
    (?(call)\))
    (?:\ \((?P<spelled>--[^()]*?)(?:\ on\ the\ command\ line)?\))?""",
    re.VERBOSE,
)

running_flags: set[str] = set()
"""The flags of the command that is running."""


def say(text: str) -> None:
    typer.echo(in_flags(text), err=True)


def in_flags(text: str, flags: Collection[str] = running_flags) -> str:
    """`text` with `method='map'` as `--method map`, and so on, for the arguments in `flags`."""

    def reword(match: re.Match[str]) -> str:
        name = match["name"] or match["named"] or match["subject"]
        value, spelled = match["value"], match["spelled"]
        own = f"--{name.replace('_', '-')}"
        spellings = [f"--no-{own[2:]}"] if value == "False" else [own, _FLAGS.get(name)]
        if value == "'all'":
            spellings.insert(0, f"--all-{own[2:]}")
        flag = next((flag for flag in spellings if flag in flags), None)
        if match["flagged"] or flag is None:
            return match[0]
        if spelled and re.search(r" [^-]", spelled):  # It has a value, and so says it all.
            return spelled
        if value and value[0] in "'\"[" and not flag.startswith("--all-"):
            items = re.findall("'([^']*)'", value) if value[0] == "[" else [value[1:-1]]
            return f"{flag} {shlex.quote(','.join(items))}"
        return flag

    return _ARGUMENT.sub(reword, text)
