"""Reads tables: delimited text, Parquet, JSON Lines and Excel. The rules are in docs/tables.md."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from trainer.data.readers.files import suffix_of
from trainer.data.table import Array, ReadOptions, Table

SUFFIXES = {".csv", ".jsonl", ".ndjson", ".parquet", ".pq", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_LOOSE_SUFFIXES = {".tsv", ".tab", ".psv", ".txt", ".data", ".dat"}  # which CoNLL and plain text have too
_NOT_DATA = (".", "_", "~$", "readme.", "license.")


def is_table(path: Path) -> bool:
    """Whether the name is a table's. Hidden files, job markers, Excel's lock files and notes are not."""
    name = path.name.lower()
    return suffix_of(Path(name.removesuffix(".zip"))) in SUFFIXES | _LOOSE_SUFFIXES and not name.startswith(_NOT_DATA)


def read_table(paths: Sequence[Path], options: ReadOptions, root: Path | None = None) -> Table:
    """Reads one file, or the shards of one table in the order given. `key=value` folders below `root` are columns."""
    from trainer.data.readers.tables.reading import read_files

    return read_files(paths, options, root)


def type_columns(source: str, columns: Mapping[str, Array | list[Any]], options: ReadOptions) -> Table:
    """Types columns of numbers or strings, with NaN or None for missing, as if they came from a file."""
    from trainer.data.readers.tables.reading import read_columns

    return read_columns(source, columns, options)
