"""Turns what `--data` names into typed columns. No reader imports TensorFlow."""

import difflib
import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from trainer.config.errors import InputError
from trainer.config.kinds import IN_MEMORY, InMemory
from trainer.data.readers import arrays, discovery, files, idx, images, named, objects, pipes, tabular, tfrecord
from trainer.data.readers.arrays import read_arrays
from trainer.data.readers.named import NAMED
from trainer.data.table import ReadOptions, Source

__all__ = ["NAMED", "READERS", "read", "read_arrays"]

log = logging.getLogger(__name__)


class Reader(Protocol):
    def claims(self, file: Path) -> bool: ...

    def read(self, path: Path, claimed: list[Path], options: ReadOptions) -> Source:
        """Reads `claimed`: the file `path` itself, or this reader's files under the folder `path`."""


# A file belongs to the first reader that claims it, and a folder to the one that has most of its files.
READERS: dict[str, Reader] = {
    "NumPy arrays": arrays,
    "images": images,
    "TFRecords": tfrecord,
    "IDX files": idx,
    "tables": tabular,
}


def read(data: Any, options: ReadOptions) -> Source:
    """Reads a named data set, a file, a folder, a pipe or a Python object. `./mnist` is a path, unlike `mnist`."""
    data = data.value if isinstance(data, InMemory) else data
    if not isinstance(data, str | os.PathLike):
        return objects.read(data, options)
    if (data := os.fspath(data)) == IN_MEMORY:
        raise InputError("The data was a Python object, of which no copy is kept. Pass that object again, or its file.")
    try:
        if data in NAMED:
            return named.read(data, options)
        if pipes.is_pipe(data):
            return pipes.read(data, lambda copy: read(str(copy), options))
        path = Path(data).expanduser()
        if not data or not path.exists():
            raise InputError(f"There is no file, folder or data set named '{data}'. {_nearest(path)}")
        if path.is_dir():
            return _read_folder(path, options)
        return READERS[_format_of(path) or "tables"].read(path, [path], options)
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename or data}: {error.strerror or error}. Check the path and its permissions."
        ) from error


def _format_of(file: Path) -> str | None:
    return next((name for name, reader in READERS.items() if reader.claims(file)), None)


def _read_folder(folder: Path, options: ReadOptions) -> Source:
    formats = {file: _format_of(file) for file in discovery.find_files(folder, options.unrepaired)}
    chosen = max(READERS, key=list(formats.values()).count)
    claimed = [file for file, name in formats.items() if name == chosen]
    if not claimed:
        raise InputError(f"{folder} holds no data that can be read. Give a folder of: {', '.join(READERS)}.")
    if others := [file.relative_to(folder) for file, name in formats.items() if name != chosen]:
        log.info("Reading the %s in %s; skipping %s.", chosen, folder, files.describe(others, "other file"))
    reader, untyped = READERS[chosen], replace(options, column_types={})
    if not options.unrepaired:
        claimed = discovery.without_copies(folder, claimed, lambda file: reader.read(file, [file], untyped).train)
    return reader.read(folder, claimed, options)


def _nearest(path: Path) -> str:
    while not path.parent.exists():
        path = path.parent
    choices = {name: name for name in NAMED} if path.parent in (Path(), Path.cwd()) else {}
    if path.parent.is_dir():
        choices |= {entry.name.lower(): str(entry) for entry in files.entries(path.parent)}
    if close := difflib.get_close_matches(path.name.lower(), choices, n=1):
        return f"Did you mean {choices[close[0]]}?"
    return f"Give the path of your data, or one of: {', '.join(NAMED)}."
