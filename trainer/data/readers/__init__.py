"""Turns what `--data` names into typed columns. No reader imports TensorFlow."""

import difflib
from pathlib import Path
from typing import Protocol

from trainer.config.errors import InputError
from trainer.data.readers import files, idx, named, tabular
from trainer.data.readers.named import NAMED
from trainer.data.table import ReadOptions, Source

__all__ = ["NAMED", "READERS", "read"]


class Reader(Protocol):
    def claims(self, path: Path) -> bool: ...
    def read(self, path: Path, options: ReadOptions) -> Source: ...


# The first to claim a path reads it. Tables come last: they take any file that is left.
READERS: dict[str, Reader] = {
    "IDX files": idx,
    "tables": tabular,
}


def read(data: str, options: ReadOptions) -> Source:
    """Reads a named data set, a file or a folder. `./mnist` is a path, where `mnist` is the name."""
    try:
        if data in NAMED:
            return named.read(data, options)
        path = Path(data).expanduser()
        if not data or not path.exists():
            raise InputError(f"There is no file, folder or data set named {data!r}. {_nearest(path)}")
        for reader in READERS.values():
            if reader.claims(path):
                return reader.read(path, options)
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename or data}: {error.strerror or error}. "
            "Check the path and its permissions."
        ) from error
    raise InputError(f"{data} holds no data that can be read. Give a folder of: {', '.join(READERS)}.")


def _nearest(path: Path) -> str:
    while not path.parent.exists():
        path = path.parent
    choices = {name: name for name in NAMED} if path.parent == Path() else {}
    if path.parent.is_dir():
        choices |= {entry.name.lower(): str(entry) for entry in files.entries(path.parent)}
    if close := difflib.get_close_matches(path.name.lower(), choices, n=1):
        return f"Did you mean {choices[close[0]]}?"
    return f"Give the path of your data, or one of: {', '.join(NAMED)}."
