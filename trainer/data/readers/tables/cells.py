"""Holds a table's cells as text in DuckDB, which spills to disk, and hands them out a column at a time."""

import bisect
import glob
import itertools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from trainer.config.errors import InputError, RunError
from trainer.data.readers.kinds.raw import SAMPLE_ROWS, Distinct, RawColumn
from trainer.data.readers.tables import limits
from trainer.data.readers.tables.dates import plain_date_sql
from trainer.data.readers.tables.spelling import EXACT_INTEGERS, NOT_A_VALUE, clean, plain_number_sql
from trainer.data.scratch import scratch_folder
from trainer.data.table import Array

_MEMORY_MB = 400
_CELLS_AT_ONCE = 4_000_000
_LEVELS_AT_ONCE = 500_000


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def file_literal(path: Path) -> str:
    """DuckDB takes every path for a glob, and some relative ones for addresses."""
    return literal(glob.escape(str(path.absolute())))


@dataclass(frozen=True)
class Shortcut:
    """A query of the same rows in which some columns are already parsed, as numbers with decimal points."""

    query: str
    samples: Mapping[str, list[str]]  # some of each such column's cells


@dataclass(frozen=True)
class _Part:
    start: int
    query: str
    place: Callable[[int], str]  # names the file and line of one of its own rows


class Cells:
    """Columns are c0, c1, ... in SQL, so users' names never enter a query."""

    def __init__(self, database: duckdb.DuckDBPyConnection, folder: Path, sharded: bool) -> None:
        self.database = database
        self.sharded = sharded  # if so, no part may take a shortcut
        self.columns: dict[str, str] = {}
        self.strings: set[str] = set()  # the columns that a schema declares to hold strings
        self._folder = folder
        self._files = itertools.count()
        self._parts: list[_Part] = []
        self._live = np.ones(0, bool)  # by rowid
        self._parsed: Mapping[str, list[str]] = {}  # from a shortcut, until their text is needed
        self._ahead: dict[str, Array] = {}  # values fetched before their turn, by their SQL

    def __len__(self) -> int:
        return int(np.count_nonzero(self._live))

    def count(self, rows: range) -> int:
        """How many of `rows` have not been dropped."""
        return int(np.count_nonzero(self._live[rows.start : rows.stop]))

    def scratch_file(self) -> Path:
        return self._folder / str(next(self._files))

    def fetch(self, query: str) -> list[Any]:
        return self.database.execute(query).fetchall()

    def append(
        self, names: Sequence[str], query: str, place: Callable[[int], str], shortcut: Shortcut | None = None
    ) -> range:
        """Adds the rows of a query whose columns are `names`, and returns their numbers."""
        fresh = [name for name in names if name not in self.columns]
        columns = self.columns | {name: f"c{index}" for index, name in enumerate(fresh, len(self.columns))}
        self.fetch(f"SET memory_limit = '{_MEMORY_MB + 2 * len(columns)}MB'")
        listed = ", ".join(columns[name] for name in names)
        if not self.columns:
            [(count,)] = self.fetch(f"CREATE TABLE cells ({listed}) AS {shortcut.query if shortcut else query}")
            self.columns, self._parsed = columns, shortcut.samples if shortcut else {}
        else:
            for name in fresh:
                self.fetch(f"ALTER TABLE cells ADD COLUMN {columns[name]} VARCHAR")
            self.columns = columns
            [(count,)] = self.fetch(f"INSERT INTO cells ({listed}) {query}")
        start = len(self._live)
        self._parts.append(_Part(start, query, place))
        self._live = np.append(self._live, np.ones(count, bool))
        return range(start, start + count)

    def rows(self, numbers: Sequence[int]) -> list[list[str]]:
        """In the table's order."""
        rows = self.fetch(f"FROM cells WHERE rowid IN ({', '.join(map(str, [-1, *numbers]))}) ORDER BY rowid")
        return [["" if cell is None else str(cell).strip() for cell in row] for row in rows]

    def blank_rows(self, rows: range) -> Array:
        """Which of `rows` hold nothing. Most tables settle that in their first column."""
        blank = np.ones(len(rows), bool)
        for name, column in self.columns.items():
            filled = f"if({column} >= ' !', true, coalesce(trim({column}), '') <> '')"  # trimming is slow
            if name in self._parsed:
                filled = f"{column} NOT NULL"
            blank &= ~self._arrays(f"SELECT {filled} FROM cells WHERE rowid >= {rows.start}")[0]
            if not blank.any():
                break
        return blank

    def drop(self, rows: Array) -> None:
        """Leaves rows out of all that follows. Their numbers stay taken, so that places stay right."""
        self._live[rows] = False

    def place(self, row: int, name: str) -> str:
        number = int(np.flatnonzero(self._live)[row])
        part = self._parts[bisect.bisect_right(self._parts, number, key=lambda part: part.start) - 1]
        return f"{part.place(number - part.start)}, column {name!r}"

    def raw_columns(self, delimited: bool) -> list[RawColumn]:
        return [_Column(self, name, sample, delimited) for name, sample in self._samples().items()]

    def _samples(self) -> Mapping[str, list[str]]:
        """Each column's cells in rows from all over the table."""
        live = np.flatnonzero(self._live)
        size = min(len(live), SAMPLE_ROWS, max(20, 50_000 // len(self.columns)))
        chosen = np.random.default_rng(0).choice(live, size, replace=False)
        # As one string: DuckDB would plan for each number of a list, which takes ten times as long.
        numbers = f"SELECT unnest(string_split('{' '.join(map(str, chosen))}', ' '))::BIGINT"
        rows = self.fetch(f"FROM cells WHERE rowid IN ({numbers}) ORDER BY rowid")
        return {
            name: self._parsed.get(name) or [it for cell in column if (it := clean(cell or "")) not in NOT_A_VALUE]
            for name, column in zip(self.columns, zip(*rows, strict=True), strict=True)
        }

    def values(self, name: str, plain: Callable[[str], str]) -> tuple[Array, Distinct]:
        """What the SQL from `plain` makes of a column, NaN where it fails, and the cells of those rows."""

        def value(cell: str) -> str:  # NaN for the usual gaps, infinity for what needs a closer look
            if cell in parsed:
                return f"coalesce({cell}, 'nan')"
            return f"coalesce({plain(cell)}, if(coalesce({cell}, '?') IN ('?', 'NA'), 'nan', 'inf')::DOUBLE)"

        if name in self._parsed and plain("cell") != plain_number_sql("cell", "point"):
            self._load_text()
        parsed = {self.columns[name] for name in self._parsed}
        sql = value(self.columns[name])
        if sql not in self._ahead:
            # A query costs time for each column of the table, so a wide one is fetched in groups.
            group = max(1, min(len(self.columns) // 20, _CELLS_AT_ONCE // len(self._live)))
            following = itertools.dropwhile(self.columns[name].__ne__, self.columns.values())
            wanted = [value(column) for column in itertools.islice(following, group)]
            found = self._arrays(f"SELECT {', '.join(wanted)} FROM cells")
            self._ahead = dict(zip(wanted, found, strict=True))
        values = self._kept(self._ahead.pop(sql))
        failed = np.abs(values) >= EXACT_INTEGERS
        if not failed.any():
            return values, Distinct(np.empty(0, object), np.full(len(values), -1, np.int32))
        if name in self._parsed:
            self._load_text()
            return self.values(name, plain)
        values[failed] = np.nan
        return values, self.distinct(name, f"abs({sql}) BETWEEN {EXACT_INTEGERS} AND 'inf'")

    def distinct(self, name: str, condition: str = "true", tidy: Callable[[str], str] = clean) -> Distinct:
        """A column's cleaned cells, in the rows that meet the condition."""
        if name in self._parsed:
            self._load_text()
        column = self.columns[name]
        self.fetch(
            f"""CREATE OR REPLACE TABLE levels AS SELECT cell, (row_number() OVER (ORDER BY cell) - 1)::INTEGER AS code
            FROM (SELECT DISTINCT {column} AS cell FROM cells WHERE {column} NOT NULL AND {condition})"""
        )
        [(count, longest)] = self.fetch("SELECT count(*), coalesce(max(length(cell)), 0) FROM levels")
        rows, found = self._arrays(f"SELECT cells.rowid::INTEGER, code FROM cells JOIN levels ON {column} = cell")
        codes = np.full(len(self._live), -1, np.int32)
        codes[rows] = found
        # Millions of Python strings would take four times the memory.
        levels = np.empty(count, object if count <= _LEVELS_AT_ONCE else np.dtypes.StringDType())
        for start in range(0, count, _LEVELS_AT_ONCE):
            where = f"rowid >= {start} AND rowid < {start + _LEVELS_AT_ONCE}"
            positions, some = self._arrays(f"SELECT code, cell FROM levels WHERE {where}")
            levels[positions] = some
        cells = Distinct(levels, self._kept(codes))
        if not self._live.all():
            cells = cells.only(cells.counts() > 0)
        if longest > limits.CELL_CHARACTERS:
            row = cells.first_row([len(level) == longest for level in cells.levels])
            raise InputError(
                f"{self.place(row, name)}: a cell has {longest:,} characters; the limit is {limits.CELL_CHARACTERS:,}."
            )
        return cells.mapped(tidy)

    def _load_text(self) -> None:
        self.fetch("DROP TABLE cells")
        self.fetch(f"CREATE TABLE cells AS {self._parts[0].query}")
        self._parsed = {}

    def _kept(self, values: Array) -> Array:
        return values if self._live.all() else values[self._live]

    def _arrays(self, query: str) -> list[Array]:
        return [np.require(array, requirements="W") for array in self.database.execute(query).fetchnumpy().values()]


class _Column(RawColumn):
    def __init__(self, cells: Cells, name: str, sample: list[str], delimited: bool) -> None:
        super().__init__(name, "string" if name in cells.strings else None)
        self._cells, self._sample, self._delimited = cells, sample, delimited

    def place(self, row: int) -> str:
        return self._cells.place(row, self.name)

    def sample(self) -> list[str]:
        return self._sample

    def strings(self, tidy: Callable[[str], str]) -> Distinct:
        return self._cells.distinct(self.name, tidy=tidy)

    def plain_values(self, kind: str, style: str | None) -> tuple[Array, Distinct]:
        if kind == "date":
            return self._cells.values(self.name, plain_date_sql)
        # Whatever its strings look like, the numbers that Parquet, JSON or Excel stores have points.
        decimal = style if self._delimited else "point"
        return self._cells.values(self.name, lambda cell: plain_number_sql(cell, decimal))


@contextmanager
def open_cells(sharded: bool = False) -> Iterator[Cells]:
    try:
        with scratch_folder() as folder:
            settings: dict[str, Any] = {
                "temp_directory": str(folder),
                "threads": min(os.cpu_count() or 1, 4),  # each one needs buffers of its own
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
            }
            with duckdb.connect(config=settings) as database:
                database.execute("SET enable_progress_bar = false")
                yield Cells(database, folder, sharded)
    except (OSError, duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise RunError(
            f"Ran out of room while reading a table: {str(error).splitlines()[0]} "
            "Free some space, or set TRAINER_CACHE to another folder."
        ) from error
    except RuntimeError as error:
        if str(error) == "Query interrupted":  # DuckDB's stand-in for whatever a signal's handler raised
            raise KeyboardInterrupt from None
        raise
