"""The options that name language models, which several commands share."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from choicegym.commands import loading
from choicegym.commands.options import Texts

_PANEL = "Language models"
_AS_JSON = {"None": "null", "True": "true", "False": "false"}


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel=_PANEL)


Local = Annotated[
    Texts, _option("--language-model", "NAME", "A Hugging Face model or its folder. Repeatable.")
]
Device = Annotated[str, _option("--device", "DEVICE", "Where it runs, such as cuda.")]
Dtype = Annotated[str | None, _option("--dtype", "TYPE", "Its precision, such as bfloat16.")]
BatchSize = Annotated[int, _option("--batch-size", "N", "The episodes that it plays at once.")]
Served = Annotated[
    Texts, _option("--served-model", "NAME", "A model on the server at --base-url. Repeatable.")
]
BaseUrl = Annotated[
    str | None,
    _option("--base-url", "URL", "An OpenAI-compatible server. Its key goes in CHOICEGYM_API_KEY."),
]
Concurrency = Annotated[int, _option("--concurrency", "N", "The most requests at once.")]
Patience = Annotated[int, _option("--patience", "N", "Stop if the first N replies name no option.")]
Request = Annotated[
    Texts, _option("--request", "NAME=VALUE", "A setting, such as max_tokens=8. Repeatable.")
]
Wording = Annotated[
    str | None, _option("--wording", "FILE.py:NAME", "A cg.Wording, in place of our words.")
]


def load_wording(text: str | None) -> Any:
    from choicegym.studies.language.wording import Wording

    if text is None:
        return None
    if not loading.is_reference(text):
        raise ValueError(f"--wording takes a Python file and a name, as words.py:mine, not {text}.")
    name, wording = loading.load_object(text, "wording")
    if not isinstance(wording, Wording):
        raise ValueError(f"{name} is a {type(wording).__name__}, and not a cg.Wording.")
    return wording


def local_models(names: Texts, **settings: Any) -> list[tuple[str, Any]]:
    from choicegym.studies.language.local import LanguageModel

    return [(name, LanguageModel(name, **settings)) for name in dict.fromkeys(names or ())]


def served_models(
    names: Texts, base_url: str | None, request: Texts, out: Path, **settings: Any
) -> list[tuple[str, Any]]:
    """Each one's replies are kept in `out`, beside the results."""
    from choicegym.studies.language.served import ServedModel

    if bool(names) != bool(base_url):
        raise ValueError("--served-model and --base-url go together: a name, and its server.")
    settings |= {"base_url": base_url, "request": dict(map(_setting, request or ()))}
    files = {name: re.sub(r"[^\w.-]", "_", name) for name in names or ()}
    return [
        (name, ServedModel(name, replies=out / f"replies-{file}.jsonl", **settings))
        for name, file in files.items()
    ]


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"--request takes NAME=VALUE, as in max_tokens=8, not {text!r}.")
    try:
        return name.strip(), json.loads(_AS_JSON.get(value.strip(), value))
    except ValueError:
        return name.strip(), value
