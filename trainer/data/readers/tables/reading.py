"""Puts the stages together: load each file's cells, drop what is not data, and type the columns."""

import itertools
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from trainer import terminal
from trainer.config.errors import InputError
from trainer.data import storage
from trainer.data.readers import columns, kinds
from trainer.data.readers.files import suffix_of
from trainer.data.readers.tables import text
from trainer.data.readers.tables.cells import Cells, open_cells
from trainer.data.readers.tables.column import raw_columns
from trainer.data.readers.tables.delimited import load_delimited
from trainer.data.readers.tables.excel import load_excel
from trainer.data.readers.tables.filler import drop_filler
from trainer.data.readers.tables.partitions import partition_values
from trainer.data.readers.tables.parts import Part
from trainer.data.readers.tables.structured import load_json, load_parquet
from trainer.data.spec import TableSpec
from trainer.data.table import ReadOptions, Table, is_empty

Loader = Callable[[Cells, Iterable[Path], ReadOptions], None]
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def read_files(paths: Sequence[Path], options: ReadOptions, root: Path | None) -> Table:
    source = str(paths[0] if len(paths) == 1 else os.path.commonpath(paths) or ".")
    with open_cells(sharded=len(paths) > 1) as cells:
        _load_shards(cells, paths, options)
        parts = cells.parts
        if not cells.live.any():
            hint = " If its header is a row of data, pass --noheader." if parts[0].file.header else ""
            raise InputError(f"{source} has no rows.{hint}")
        filled = [part for part in parts if cells.live[part.rows].any()]
        _check_alike(filled, options)
        names = list(cells.columns)
        folders = partition_values([part.path for part in filled], root, options.columns)
        folders = {key: values for key, values in folders.items() if key not in names}
        options = kinds.with_names(source, [*names, *folders], options)
        file = replace(parts[0].file, names=tuple(names))
        counts = [np.count_nonzero(cells.live[part.rows]) for part in filled]
        table = kinds.type_table(source, raw_columns(cells), int(sum(counts)), options, file, paths[0].parent)
    unnamed = set().union(*(part.unnamed for part in parts)) - options.columns.keys()
    kept = {name: column for name, column in table.columns.items() if name not in unnamed or not is_empty(column)}
    if not kept:
        raise InputError(f"{source} has no values.")
    if folders:
        by_file = columns.typed(f"{source} (folder names)", folders, options)
        for key, column in by_file.columns.items():
            values = storage.kept(np.repeat(column.values, counts), column.values.dtype)
            kept[key] = replace(
                column, values=values, spelt=None if column.spelt is None else column.spelt.repeat(counts)
            )
    return Table(source, kept, table.file)


def _check_alike(parts: list[Part], options: ReadOptions) -> None:
    """One decimal mark serves all shards, and a change of delimiter often comes with another."""
    first, *others = {part.file.delimiter or ",": part.path for part in parts}.values()
    if others and options.decimal != "point":
        raise InputError(
            f"{first} and {others[0]} separate their cells differently, so 1.250 may not mean the same in both. "
            "Save them in one format, or pass --decimal=point if all their numbers have decimal points."
        )


def _load_shards(cells: Cells, paths: Sequence[Path], options: ReadOptions) -> None:
    """Later shards are read by the first one's names and format."""
    # A distributed job leaves a file of no bytes for each partition that has no rows.
    paths = [path for path in paths if not path.is_file() or path.stat().st_size] or paths
    _load(cells, paths[:1], options)
    [first] = cells.parts
    file = replace(first.file, names=tuple(first.names), encoding=options.file.encoding)
    spec = TableSpec({name: options.column(name) for name in first.names}, file, options.known_task)
    _load(cells, terminal.tracked("files", paths[1:]), replace(options, spec=spec, keep_gaps=True))
    if cells.live.any() and any(part.spreadsheet for part in cells.parts):
        drop_filler(cells, options.keep_gaps)


def _load(cells: Cells, paths: Iterable[Path], options: ReadOptions) -> None:
    for load, group in itertools.groupby(paths, lambda path: _loader(path, options)):
        load(cells, group, options)


def _loader(path: Path, options: ReadOptions) -> Loader:
    """Goes by a file's contents, as names mislead: many an .xls file is text."""
    try:
        with path.open("rb") as file:
            start = file.read(4096)
        members = zipfile.Path(path).root.namelist() if start.startswith(text.ZIP_MAGIC) else []
    except (OSError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from error
    if start.startswith(b"PAR1") and b"\0" in start:
        return load_parquet
    if start.startswith(b"\xd0\xcf\x11\xe0") or _WORKBOOK_MEMBERS.intersection(members):
        return load_excel
    is_json = re.match(r'\s*(\[\s*)?\{\s*["}]', text.open_text(path, options).head())
    return load_json if is_json or suffix_of(path) in (".json", ".jsonl", ".ndjson") else load_delimited
