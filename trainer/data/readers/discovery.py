"""Which of a folder's files are its data: not notes, a job's scratch files or second copies."""

import hashlib
import io
import logging
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import cast

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers import files, pixels
from trainer.data.readers.splits import SPLITS
from trainer.data.table import Column, Table

log = logging.getLogger(__name__)

NOTES = re.compile(r"(readme|licen[cs]e)(\.\w+)?", re.IGNORECASE)
SCRATCH_FOLDER = re.compile(
    r"_+(tmp|temp|temporary|staging|scratch|checkpoints?|backup|trash|magic|pycache|spark_metadata|impala_insert)"
    r"([\W_\d].*)?|\$recycle\.bin|lost\+found",
    re.IGNORECASE,
)
# These tell files apart: adult.data and adult.test, 1.jpg and 1.png, a treebank's x.conllu and its raw x.txt.
DISTINCT_SUFFIXES = {*(f".{word}" for word in SPLITS), *pixels.SUFFIXES, ".conllu"}
COMPRESSION = re.compile(r"\.(gz|gzip|bz2|xz|zip|z|zz|zlib|snappy|zstd)(?=\.|$)")


def find_files(root: Path, unrepaired: bool) -> list[Path]:
    """The files under a folder that may be data, in order of name. Links are followed, except to a folder above."""
    scratch: list[Path] = []

    def walk(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
        for entry in files.entries(folder):
            if not entry.is_dir():
                yield entry
            elif not unrepaired and entry.name == "_delta_log":
                raise InputError(
                    f"{folder} is a Delta table, which keeps the files of its old versions too. "
                    "Export its current version as plain Parquet files, and give those."
                )
            elif not unrepaired and _is_scratch(entry):
                scratch.append(entry)
            elif (real := entry.resolve()) not in above:
                yield from walk(entry, (*above, real))

    found = [file for file in walk(root, (root.resolve(),)) if not NOTES.fullmatch(file.name)]
    _report_skipped(root, scratch, "scratch folder")
    return found


def _is_scratch(folder: Path) -> bool:
    """Parquet's writers mark any scratch folder with _. Elsewhere the name must say so, as a class may start with _."""
    is_marked = folder.name.startswith("_") and "=" not in folder.name
    return bool(SCRATCH_FOLDER.fullmatch(folder.name)) or (is_marked and any(folder.rglob("*.parquet")))


def _report_skipped(root: Path, paths: list[Path], noun: str) -> None:
    if paths:
        log.info("%s: skipping %s.", root, files.describe([path.relative_to(root) for path in paths], noun))


def without_copies(root: Path, paths: list[Path], read: Callable[[Path], Table]) -> list[Path]:
    """Keeps one of the files whose names differ only in format or compression, after comparing their rows."""
    kept: dict[Path, Path] = {}
    for path in sorted(paths, key=lambda path: (bool(COMPRESSION.search(path.name.lower())), len(path.parts))):
        first = kept.setdefault(_bare_name(path), path)
        if first != path and _digest(first) != _digest(path) and not _same_rows(read(first), read(path)):
            raise InputError(
                f"{first} and {path} have the same name but different rows, so one may be out of date. "
                "Give one of them, or rename one if both are parts of the data."
            )
    originals = set(kept.values())
    _report_skipped(root, [path for path in paths if path not in originals], "duplicate file")
    return [path for path in paths if path in originals]


def _bare_name(path: Path) -> Path:
    """The same for x.csv, x.csv.gz, x.parquet and x.csv/x.csv, which is where some tools unpack an archive."""
    name = COMPRESSION.sub("", path.name)
    stem, _, suffix = name.rpartition(".")
    is_format = stem and suffix.isalpha() and f".{suffix.lower()}" not in DISTINCT_SUFFIXES
    bare = stem if is_format else name
    return (path.parent.parent if path.parent.name in (name, bare) else path.parent) / bare


def _digest(path: Path) -> bytes:
    with files.naming_damage(path), files.open_unpacked(path) as file:
        return hashlib.file_digest(cast(io.BufferedReader, file), "sha1").digest()


def _same_rows(table: Table, other: Table) -> bool:
    """Only one of them may have an index column, and each format has its own types."""
    pairs = [(column, other.columns[name]) for name, column in table.columns.items() if name in other.columns]
    alike = [(one, two) for one, two in pairs if one.kind == two.kind]
    return len(table) == len(other) and bool(alike) and all(_same_values(*pair) for pair in alike)


def _same_values(one: Column, two: Column) -> bool:
    """Allows for float32, and for True beside true."""
    if one.levels is None or two.levels is None:
        return one.values.shape == two.values.shape and np.allclose(one.values, two.values, 1e-6, equal_nan=True)
    return np.array_equal(one.values, two.values) and (one.kind == "boolean" or np.array_equal(one.levels, two.levels))
