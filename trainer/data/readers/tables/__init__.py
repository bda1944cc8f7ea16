"""Reads tables: delimited text, Parquet, JSON Lines and Excel. The rules are in docs/tables.md."""

from collections.abc import Sequence
from pathlib import Path

from trainer.data.readers.files import suffix_of
from trainer.data.table import ReadOptions, Table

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
