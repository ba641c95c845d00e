"""A folder of results that holds one run at a time, whole.

A run is written aside and then swapped in. A hidden list of checksums says which files are ours,
so that the next run removes those and no others.
"""

import hashlib
import os
import shutil
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from choicegym.support.files import PathLike, nearest_existing, refuse_existing
from choicegym.support.lists import listing

MANIFEST = ".choicegym.sha256"


@dataclass(frozen=True)
class Outputs:
    """Where a run writes.

    Attributes:
        patterns: The names that this kind of run may use, as globs. An earlier run's files under
            other names stay, so a simulated cohort and its fit can share a folder.
    """

    folder: Path
    patterns: Sequence[str]
    overwrite: bool = False

    def present(self) -> list[Path]:
        """The files that are there under those names, whoever wrote them."""
        return [path for pattern in self.patterns for path in sorted(self.folder.glob(pattern))]

    def check(self, inputs: Iterable[PathLike] = ()) -> None:
        """Refuse now what could not be written later. Call it before long work starts."""
        folder, present = self.folder, self.present()
        nearest = nearest_existing(folder)
        if not nearest.is_dir():
            raise NotADirectoryError(f"The results need a folder, and {nearest} is a file.")
        if not os.access(nearest, os.W_OK):
            raise PermissionError(f"Cannot write in {nearest}. Choose another folder.")
        refuse_existing(present, overwrite=self.overwrite)
        sources = {Path(path).resolve() for path in inputs}
        if both := [path for path in present if {path.resolve(), path.resolve().parent} & sources]:
            raise ValueError(
                f"{both[0]} is an input, and could be replaced. Write to another folder."
            )

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """Yield an empty folder, whose files replace the last run's if the block ends well."""
        is_new = not self.folder.exists()
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            with tempfile.TemporaryDirectory(prefix=".choicegym-", dir=self.folder) as scratch:
                new, old = Path(scratch, "new"), Path(scratch, "old")
                new.mkdir()
                yield new
                self._publish(new, old)
        finally:
            if is_new:
                _remove_if_empty(self.folder)

    def _publish(self, new: Path, old: Path) -> None:
        folder, known = self.folder, _read_manifest(self.folder)
        files = (path for path in new.rglob("*") if path.is_file() and path.name != MANIFEST)
        written = {path.relative_to(new).as_posix(): _checksum(path) for path in files}
        others = [path.relative_to(folder).as_posix() for path in self.present() if path.is_file()]
        others = [name for name in others if name not in written]
        stale = [n for n in others if n in known and known[n] == _checksum(folder / n)]
        replaced = [name for name in (*written, *stale) if (folder / name).exists()]
        refuse_existing([folder / name for name in replaced], overwrite=self.overwrite)
        if in_the_way := [folder / name for name in replaced if (folder / name).is_dir()]:
            raise IsADirectoryError(f"{in_the_way[0]} is a folder, where a file has to go.")

        kept = {n: at for n, at in known.items() if n not in stale and (folder / n).exists()}
        _write_manifest(new, kept | written)
        # The old run leaves before the new one comes, so not even a kill can mix the two.
        # A page leaves first and comes last, so all that it links to is there.
        leaving = [*sorted(replaced, key=_is_page, reverse=True), MANIFEST]
        moves = [(folder / name, old / name) for name in leaving if (folder / name).exists()]
        moves += [
            (new / name, folder / name) for name in (MANIFEST, *sorted(written, key=_is_page))
        ]
        _move_all(moves)
        for name in stale:
            _remove_if_empty((folder / name).parent)
        if self.overwrite and (left := [name for name in others if name not in stale]):
            warnings.warn(
                f"Not from this run: {listing(left, 5)} in {folder}. Only files that choicegym "
                "recorded writing, and that nobody has changed since, are removed.",
                stacklevel=4,
            )


def _move_all(moves: Iterable[tuple[Path, Path]]) -> None:
    """Make every move, or else put everything back."""
    with ExitStack() as undo:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            undo.callback(_move_back, target, source)
            shutil.move(source, target)
        undo.pop_all()


def _move_back(target: Path, source: Path) -> None:
    if source.exists():  # The move did not end, though it may have left a copy.
        target.unlink(missing_ok=True)
    else:
        shutil.move(target, source)


def _is_page(name: str) -> bool:
    return name.endswith(".html")


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_manifest(folder: Path) -> dict[str, str]:
    path = folder / MANIFEST
    lines = path.read_text("utf-8", "replace").splitlines() if path.is_file() else []
    return {
        name: checksum for checksum, _, name in (line.partition("  ") for line in lines) if name
    }


def _write_manifest(folder: Path, checksums: Mapping[str, str]) -> None:
    lines = (f"{checksums[name]}  {name}\n" for name in sorted(checksums))
    (folder / MANIFEST).write_text("".join(lines), "utf-8")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
