"""Where compiled code is kept, ours and that of the libraries that we import."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from choicegym.support.files import nearest_existing

ADVICE = "Set CHOICEGYM_CACHE to a folder that you can write to."


def cache_folder() -> Path:
    named = os.environ.get("CHOICEGYM_CACHE")
    return Path(named).expanduser().absolute() if named else user_cache_path("choicegym")


def stand_in_for_home() -> None:
    """Where the user's cache is read-only, as on many clusters, send others to CHOICEGYM_CACHE.

    Numba and ArviZ fail without a folder to write to, and matplotlib lists every font at each
    start. These variables are their own settings, and worker processes inherit them.
    """
    if not os.environ.get("CHOICEGYM_CACHE") or _is_writable(user_cache_path()):
        return
    folder = cache_folder()
    os.environ["XDG_CACHE_HOME"] = str(folder)
    os.environ.setdefault("NUMBA_CACHE_DIR", str(folder / "numba"))
    os.environ.setdefault("MPLCONFIGDIR", str(folder / "matplotlib"))


def _is_writable(folder: Path) -> bool:
    nearest = nearest_existing(folder)
    return folder.is_absolute() and nearest.is_dir() and os.access(nearest, os.W_OK)
