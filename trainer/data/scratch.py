"""The cache folder, and scratch folders that do not outlive their process for long, even if it is killed."""

import fcntl
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

PREFIX = ".trainer-scratch-"


def cache_path() -> Path:
    """Holds downloads and scratch files. Not the temporary folder, which is often memory itself."""
    return Path(os.environ.get("TRAINER_CACHE") or platformdirs.user_cache_dir("trainer"))


def cache_folder() -> Path:
    cache_path().mkdir(parents=True, exist_ok=True)
    return cache_path()


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A new folder in the cache, or in `parent`. A file beside it stays locked for as long as the folder is in use."""
    parent = parent or cache_folder()
    sweep(parent)
    folder = parent / f"{PREFIX}{secrets.token_hex(8)}"
    with _removing(folder):
        folder.mkdir(0o700)
        yield folder


def sweep(parent: Path) -> None:
    """Removes the scratch folders of processes that have died."""
    with suppress(OSError):
        for folder in parent.glob(f"{PREFIX}*/"):
            with suppress(OSError), _removing(folder):  # the lock is refused if the folder's process is alive
                pass


@contextmanager
def _removing(folder: Path) -> Iterator[None]:
    """Takes the folder's lock, and removes both on leaving."""
    lock = folder.with_name(f"{folder.name}.lock")
    with lock.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        try:
            yield
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            lock.unlink(missing_ok=True)
