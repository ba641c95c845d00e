"""Models and tasks by the names that commands take: ours, or those in a user's own file."""

import importlib.util
import inspect
import re
import sys
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any

from choicegym.commands.options import Texts, amounts, assignments, commas, nested

if TYPE_CHECKING:
    from choicegym.agents.model import Model
    from choicegym.envs.task import Task


def is_reference(text: str) -> bool:
    """Whether `text` is FILE.py:NAME, or a Python file whose NAME was forgotten."""
    return bool(re.search(r"\.py(:|$)", text))


def is_own_task(text: str) -> bool:
    return is_reference(text) or text.lower().endswith(".csv")


def read_task(text: str, design: Texts = None) -> "Task":
    """A task's name, FILE.py:NAME or a CSV file of trials, with the arguments of --design."""
    from choicegym.envs.tasks.catalogue import FixedTask, as_task

    values = {
        (name.replace("-", "_"), level): _design_value(name.replace("-", "_"), level, value)
        for name, level, value in assignments("--design", design)
    }
    arguments = nested("--design", values)
    if isinstance(pairs := arguments.get("pair_counts"), dict):
        arguments["pair_counts"] = {tuple(commas(pair)): count for pair, count in pairs.items()}
    source: Any
    if is_reference(text):
        source = _own_task(text)
    elif is_own_task(text):
        source = FixedTask
        arguments = {"name": Path(text).stem} | arguments | {"schedules": _schedule(Path(text))}
    else:
        source = as_task(text)
    known = _settings_of(source if isinstance(source, type) else type(source))
    if unknown := [name for name in arguments if name not in known]:
        raise ValueError(f"The {text} task has no {unknown[0]}. Its arguments: {', '.join(known)}.")
    try:
        task: Task = source(**arguments) if isinstance(source, type) else source
        return task.remade(**arguments) if task is source and arguments else task
    except (TypeError, AttributeError) as error:
        raise ValueError(f"Cannot make the {text} task with this --design: {error}.") from error


def _own_task(text: str) -> Any:
    """A `Task`, or a subclass of it."""
    from choicegym.envs.task import Task

    path, name = split_reference(text)
    tasks = {
        key: found
        for key, found in run_file(path).items()
        if isinstance(found, Task) or (isinstance(found, type) and issubclass(found, Task))
        if found is not Task
    }
    return _pick(tasks, "cg.Task", path, name)


def _schedule(path: Path) -> Any:
    import pandas as pd

    return pd.read_csv(path, dtype={"participant": str}, keep_default_na=False, na_values=[""])


def _settings_of(kind: "type[Task]") -> list[str]:
    """Its constructor's arguments; or the class's own attributes, if it has `Task`'s."""
    from choicegym.envs.task import Task

    parameters = list(inspect.signature(kind.__init__).parameters.values())[1:]
    names = [one.name for one in parameters if one.kind is not one.VAR_KEYWORD]
    if len(names) < len(parameters):
        own = (
            item for base in kind.__mro__[: kind.__mro__.index(Task)] for item in vars(base).items()
        )
        names += [key for key, value in own if key[0] != "_" and not hasattr(value, "__get__")]
    return names


def _design_value(name: str, level: str | None, text: str) -> Any:
    if name == "block_order":
        return [commas(order) for order in text.split(";")]
    if name in ("conditions", "options") and level is None:
        return commas(text)
    return amounts(text)


def _pick(found: dict[str, Any], kind: str, path: Path, name: str) -> Any:
    """By the name of its variable, or else by its own."""
    picked = ({one.name: one for one in found.values()} | found).get(name)
    if picked is None:
        raise ValueError(
            f"Name a {kind} in {path}, as in {path}:NAME. It has {', '.join(found) or 'none'}"
            + (f", and not {name!r}." if name else ".")
        )
    return picked


def load_model(text: str) -> "Model":
    """A --model: a built-in name, or FILE.py:NAME. Either may end in extensions, as +trace."""
    from choicegym.agents.model import Model
    from choicegym.agents.models.catalogue import get_model

    if not is_reference(text):
        return get_model(text)
    path, wanted = split_reference(text)
    name, *extensions = (part.strip() for part in wanted.split("+"))
    models = {key: found for key, found in run_file(path).items() if isinstance(found, Model)}
    model: Model = _pick(models, "cg.Model", path, name)
    for extension in extensions:
        model += extension
    return model


def load_models(texts: Texts) -> "list[Model]":
    """Each --model. One value may list several, separated by commas."""
    return [load_model(name) for text in texts or () for name in model_names(text)]


def model_names(text: str) -> list[str]:
    return [text] if text.count(".py") == 1 and "," not in text.split(".py")[1] else commas(text)


def load_object(text: str, kind: str) -> tuple[str, Any]:
    """The name in FILE.py:NAME, and what it stands for."""
    path, name = split_reference(text)
    defined = run_file(path)
    if name not in defined:
        public = ", ".join(key for key in defined if not key.startswith("_")) or "nothing"
        raise ValueError(f"Name the {kind} in {path}, as in {path}:NAME. It defines {public}.")
    return name, defined[name]


def split_reference(text: str) -> tuple[Path, str]:
    """The file and the name in FILE.py:NAME."""
    file, _, name = text.rpartition(".py")
    return Path(f"{file}.py"), name.removeprefix(":")


def run_file(path: Path) -> dict[str, Any]:
    """The names that a user's Python file defines."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    spec = importlib.util.spec_from_file_location(f"_choicegym_user_{path.stem}", path)
    assert spec is not None and spec.loader is not None
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    # As when Python runs a script, it may import the files beside it.
    sys.path.append(str(path.resolve().parent))
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == spec.origin]
        where = f"{path}, line {lines[-1]}" if lines else path
        raise ValueError(f"{where}: {type(error).__name__}: {error}") from error
    finally:
        # Unlisted, its functions travel to worker processes by value.
        del sys.modules[spec.name]
    return vars(module)
