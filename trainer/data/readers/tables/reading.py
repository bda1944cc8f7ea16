"""Puts the stages together: load each file's cells, drop what is not data, and type the columns."""

import itertools
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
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
from trainer.data.readers.tables.delimited import load_delimited
from trainer.data.readers.tables.excel import load_excel
from trainer.data.readers.tables.filler import drop_filler
from trainer.data.readers.tables.partitions import partition_values
from trainer.data.readers.tables.parts import Part
from trainer.data.readers.tables.structured import load_json, load_parquet
from trainer.data.spec import TableSpec
from trainer.data.table import ReadOptions, Table, is_empty

Loader = Callable[[Cells, Iterable[Path], ReadOptions], Iterator[Part]]
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def read_files(paths: Sequence[Path], options: ReadOptions, root: Path | None) -> Table:
    source = str(paths[0] if len(paths) == 1 else os.path.commonpath(paths) or ".")
    with open_cells(sharded=len(paths) > 1) as cells:
        parts = _load_shards(cells, paths, options)
        if not len(cells):
            hint = " If its header is a row of data, pass --noheader." if parts[0].file.header else ""
            raise InputError(f"{source} has no rows.{hint}")
        filled = [part for part in parts if cells.count(part.rows)]
        _check_alike(filled, options)
        names = list(cells.columns)
        folders = partition_values([part.path for part in filled], root, options.columns)
        folders = {key: values for key, values in folders.items() if key not in names}
        options = kinds.with_names(source, [*names, *folders], options)
        file = replace(parts[0].file, names=tuple(names))
        raws = cells.raw_columns(delimited=bool(file.delimiter))
        table = kinds.type_table(source, raws, len(cells), options, file, paths[0].parent)
        counts = [cells.count(part.rows) for part in filled]
    unnamed = set().union(*(part.unnamed for part in parts))
    kept = {name: column for name, column in table.columns.items() if name not in unnamed or not is_empty(column)}
    if not kept:
        raise InputError(f"{source} has no values.")
    if folders:
        by_file = columns.typed(f"{source} (folder names)", folders, options)
        for key, column in by_file.columns.items():
            kept[key] = replace(column, values=storage.kept(np.repeat(column.values, counts), column.values.dtype))
    return Table(source, kept, table.file)


def _check_alike(parts: list[Part], options: ReadOptions) -> None:
    """One decimal mark serves all shards, and a change of delimiter often comes with another."""
    first, *others = {part.file.delimiter or ",": part.path for part in parts}.values()
    if others and options.decimal != "point":
        raise InputError(
            f"{first} and {others[0]} separate their cells differently, so 1.250 may not mean the same in both. "
            "Save them in one format, or pass --decimal=point if all their numbers have decimal points."
        )


def _load_shards(cells: Cells, paths: Sequence[Path], options: ReadOptions) -> list[Part]:
    """Later shards are read by the first one's names and format."""
    # A distributed job leaves a file of no bytes for each partition that has no rows.
    paths = [path for path in paths if not path.is_file() or path.stat().st_size] or paths
    [first] = parts = list(_load(cells, paths[:1], options))
    file = replace(first.file, names=tuple(first.names), encoding=options.file.encoding)
    spec = TableSpec({name: options.column(name) for name in first.names}, file, options.known_task)
    for part in _load(cells, terminal.tracked("files", paths[1:]), replace(options, spec=spec, keep_gaps=True)):
        parts.append(part)
        differing = (set(first.names) ^ set(part.names)) - first.unnamed - part.unnamed
        if differing and not part.sparse:
            raise InputError(
                f"{part.path} and {first.path} are not parts of one table: only one has the column "
                f"{min(differing)!r}. Name one file, or keep each table in a folder of its own."
            )
    if any(part.spreadsheet for part in parts):
        drop_filler(cells, parts, options.keep_gaps)
    return parts


def _load(cells: Cells, paths: Iterable[Path], options: ReadOptions) -> Iterator[Part]:
    for load, group in itertools.groupby(paths, lambda path: _loader(path, options)):
        yield from load(cells, group, options)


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
