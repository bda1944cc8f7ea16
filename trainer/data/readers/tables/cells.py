"""Holds a table's cells as text in DuckDB, which spills to disk."""

import csv
import glob
import itertools
import os
import signal
import threading
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from trainer.config.errors import RunError
from trainer.data.readers.tables import limits
from trainer.data.readers.tables.dialect import Dialect
from trainer.data.readers.tables.parts import Part
from trainer.data.readers.tables.spelling import CELL
from trainer.data.scratch import scratch_folder
from trainer.data.table import Array

_MEMORY_MB = 400
_CELLS_AT_ONCE = 2_000_000


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def file_literal(path: Path) -> str:
    """DuckDB takes every path for a glob, and some relative ones for addresses."""
    return literal(glob.escape(str(path.absolute())))


def csv_query(
    file: Path, names: list[str], dialect: Dialect, header: bool = False, numbers: Container[str] = ()
) -> str:
    columns = ", ".join(f"c{index}: '{'DOUBLE' if name in numbers else 'VARCHAR'}'" for index, name in enumerate(names))
    quote = literal('"' if dialect.quoted else "")
    return f"""FROM read_csv({file_literal(file)}, columns = {{{columns}}}, header = {header},
        delim = {literal(dialect.delimiter)}, quote = {quote}, escape = {quote}, new_line = '\\n',
        auto_detect = false, strict_mode = true, hive_partitioning = false,
        max_line_size = {limits.LINE_BYTES}, buffer_size = {limits.LINE_BYTES})"""


class Cells:
    """Columns are c0, c1, ... in SQL, so users' names never enter a query."""

    def __init__(self, database: duckdb.DuckDBPyConnection, folder: Path, sharded: bool) -> None:
        self.database = database
        self.sharded = sharded
        self.parts: list[Part] = []
        self.columns: dict[str, str] = {}
        self.live = np.ones(0, bool)  # by rowid, whether a row is data
        self.parsed: Mapping[str, list[str]] = {}  # the columns that were loaded as numbers, each with some cells
        self.text_query = ""  # which loads those as text
        self._files = (folder / str(number) for number in itertools.count())
        self._ahead: dict[str, dict[str, Array]] = {}  # fetched before their turn, by SQL and by column

    def scratch_file(self) -> Path:
        return next(self._files)

    def fetch(self, query: str) -> list[Any]:
        return self.database.execute(query).fetchall()

    def arrays(self, query: str) -> list[Array]:
        return [np.require(array, requirements="W") for array in self.database.execute(query).fetchnumpy().values()]

    def append(self, query: str, parts: Sequence[Part], counts: Sequence[int] = ()) -> None:
        """Loads files that have the same columns. Several need the `counts` of their rows."""
        if self.parts:
            parts[0].check_columns(self.parts[0])
        fresh = [name for name in parts[0].names if name not in self.columns]
        columns = self.columns | {name: f"c{index}" for index, name in enumerate(fresh, len(self.columns))}
        self.fetch(f"SET memory_limit = '{_MEMORY_MB + 2 * len(columns)}MB'")
        listed = ", ".join(columns[name] for name in parts[0].names)
        for name in fresh if self.parts else ():
            self.fetch(f"ALTER TABLE cells ADD COLUMN IF NOT EXISTS {columns[name]} VARCHAR")
        statement = f"INSERT INTO cells ({listed})" if self.parts else f"CREATE TABLE cells ({listed}) AS"
        [(count,)] = self.fetch(f"{statement} {query}")
        spans = itertools.pairwise(itertools.accumulate(counts or [count], initial=len(self.live)))
        self.parts += [replace(part, rows=slice(*span)) for part, span in zip(parts, spans, strict=True)]
        self.columns, self.live = columns, np.append(self.live, np.ones(count, bool))

    def append_rows(self, files: Iterable[tuple[Part, Iterable[list[str]]]]) -> None:
        """As `append`, for rows that Python has read."""
        scratch, parts, counts = self.scratch_file(), [], []
        with scratch.open("w", encoding="utf-8", newline="") as stream:
            writer = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_ALL)
            for part, rows in files:
                parts.append(part)
                counts.append(sum(1 for _ in map(writer.writerow, rows)))
        self.append(csv_query(scratch, parts[0].names, Dialect(",")), parts, counts)

    def rows(self, numbers: Iterable[int]) -> list[list[str]]:
        """In the table's order."""
        # As one string: DuckDB would plan for each number of a list, which takes ten times as long.
        listed = f"SELECT unnest(string_split('{' '.join(map(str, [-1, *numbers]))}', ' '))::BIGINT"
        rows = self.fetch(f"SELECT rowid, * FROM cells WHERE rowid IN ({listed})")  # ORDER BY is slow on a wide table
        return [["" if cell is None else str(cell).strip() for cell in row[1:]] for row in sorted(rows)]

    def select(self, name: str, sql: str) -> Array:
        """What `sql` makes of each of a column's cells.

        A query costs time for each column of the table, so the next columns of a wide one are fetched too.
        """
        if name not in self._ahead.get(sql, ()):
            size = max(1, min(len(self.columns) // 20, _CELLS_AT_ONCE // len(self.live)))
            following = itertools.dropwhile(name.__ne__, self.columns)
            group = [it for it in following if (it in self.parsed) == (name in self.parsed)][:size]
            found = self.arrays(f"SELECT {', '.join(sql.replace(CELL, self.columns[it]) for it in group)} FROM cells")
            self._ahead[sql] = dict(zip(group, found, strict=True))
        return self.kept(self._ahead[sql].pop(name))

    def kept(self, values: Array) -> Array:
        return values if self.live.all() else values[self.live]

    def need_text(self, name: str) -> None:
        if name in self.parsed:
            self.fetch(f"DROP TABLE cells; CREATE TABLE cells AS {self.text_query}")
            self.parsed = {}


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
            with duckdb.connect(config=settings) as database, _interruptible(database):
                database.execute("SET enable_progress_bar = false")
                yield Cells(database, folder, sharded)
    except (OSError, duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise RunError(
            f"Ran out of room while reading a table: {str(error).splitlines()[0]} "
            "Free some space, or set TRAINER_CACHE to another folder."
        ) from error


@contextmanager
def _interruptible(database: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """When a signal's handler raises, DuckDB lets its other threads finish the query, and drops the exception."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: handler for number in map(int, numbers) if callable(handler := signal.getsignal(number))}
    raised: list[BaseException] = []

    def interrupt(number: int, frame: Any) -> None:
        try:
            handlers[number](number, frame)
        except BaseException as error:
            raised.append(error)
            database.interrupt()
            raise

    try:
        for number in handlers:
            signal.signal(number, interrupt)
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if raised:
            raise raised[0] from None
