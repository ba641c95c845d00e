"""Outputs that appear whole or not at all, and replace nothing unasked."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


def refuse_existing(paths: Iterable[PathLike], *, overwrite: bool) -> None:
    """Raise if writing `paths` would replace a file. Call it before long work starts."""
    existing = [str(path) for path in paths if Path(path).exists()]
    if existing and not overwrite:
        raise FileExistsError(
            f"Already there: {', '.join(existing[:5])}. Choose another place, or replace it with "
            "overwrite=True (--overwrite on the command line)."
        )


def nearest_existing(path: Path) -> Path:
    """`path`, or the closest folder above it that can be seen."""
    # Path.exists raises inside a folder that may not be entered.
    return next(one for one in (path, *path.absolute().parents) if os.path.exists(one))  # noqa: PTH110


@contextmanager
def atomic_path(path: PathLike, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` if the block ends without an error."""
    target = Path(path)
    refuse_existing([target], overwrite=overwrite)
    target.parent.mkdir(parents=True, exist_ok=True)
    # The suffix stays last, since writers choose their format by it.
    scratch = target.with_name(f".{target.stem}.{uuid.uuid4().hex[:8]}{target.suffix}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
