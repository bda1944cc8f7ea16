"""The part of a table that one file holds, and the SQL that loads its rows."""

import bisect
import csv
import itertools
from array import array
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from trainer.config.errors import InputError
from trainer.data.readers.tables import limits
from trainer.data.readers.tables.cells import Cells, file_literal, literal
from trainer.data.readers.tables.dialect import Dialect
from trainer.data.readers.tables.header import settle_names
from trainer.data.spec import FileFormat
from trainer.data.table import ReadOptions


@dataclass(frozen=True)
class Part:
    path: Path
    names: list[str]
    unnamed: set[str]  # columns that are known by position only, and are dropped if empty
    rows: range = range(0)  # its rows' numbers among the cells, once it is loaded
    file: FileFormat = field(default_factory=FileFormat)
    spreadsheet: bool = False  # it may have empty rows and a row of totals
    sparse: bool = False  # it names only the columns that it has values for


@dataclass(frozen=True)
class Rows:
    """A part's rows as Python has read them, each with its number in the file."""

    part: Part
    place: str  # what a message says before that number
    numbered: Iterable[tuple[int, list[str]]]


def name_columns(source: object, given: Sequence[str], options: ReadOptions) -> tuple[list[str], set[str]]:
    """The columns' names, and those among them that the file left blank."""
    if not given:
        raise InputError(f"{source} is empty.")
    limits.check_width(source, len(given))
    known = options.columns
    names = settle_names(source, given, known)
    return names, {name for name, own in zip(names, given, strict=True) if not own and name not in known}


def append_parts(
    cells: Cells, query: str, parts: Sequence[Part], counts: Sequence[int], place: Callable[[int, int], str]
) -> list[Part]:
    """Loads several files by one query. `place` names a row, given its part's position and its own in that part."""
    starts = [0, *itertools.accumulate(counts)]

    def find(row: int) -> str:
        index = bisect.bisect_right(starts, row) - 1
        return place(index, row - starts[index])

    rows = cells.append(parts[0].names, query, find)
    return [replace(part, rows=rows[starts[index] : starts[index + 1]]) for index, part in enumerate(parts)]


def append_rows(cells: Cells, files: Iterable[Rows]) -> list[Part]:
    """Loads files that have the same columns."""
    scratch, parts, places, numbers = cells.scratch_file(), [], [], []
    with scratch.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_ALL)
        for file in files:
            parts.append(file.part)
            places.append(file.place)
            numbers.append(array("q"))
            for number, row in file.numbered:
                writer.writerow(row)
                numbers[-1].append(number)
    query, counts = csv_query(scratch, parts[0].names, Dialect(",")), list(map(len, numbers))
    return append_parts(cells, query, parts, counts, lambda index, row: f"{places[index]} {numbers[index][row]}")


def csv_query(
    file: Path, names: list[str], dialect: Dialect, header: bool = False, numbers: Container[str] = ()
) -> str:
    columns = ", ".join(f"c{index}: '{'DOUBLE' if name in numbers else 'VARCHAR'}'" for index, name in enumerate(names))
    quote = literal('"' if dialect.quoted else "")
    return f"""FROM read_csv({file_literal(file)}, columns = {{{columns}}}, header = {header},
        delim = {literal(dialect.delimiter)}, quote = {quote}, escape = {quote}, new_line = '\\n',
        auto_detect = false, strict_mode = true, hive_partitioning = false,
        max_line_size = {limits.LINE_BYTES}, buffer_size = {limits.LINE_BYTES})"""
