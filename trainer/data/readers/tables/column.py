"""A loaded table's columns, as the kinds ask for them."""

import bisect
from collections.abc import Callable

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers.kinds.raw import SAMPLE_ROWS, Distinct, RawColumn, sample_rows
from trainer.data.readers.tables import limits
from trainer.data.readers.tables.cells import Cells
from trainer.data.readers.tables.dates import PLAIN_DATE_SQL
from trainer.data.readers.tables.spelling import CELL, EXACT_INTEGERS, clean, plain_number_sql
from trainer.data.table import Array

_FEW_ROWS = 50_000  # whose distinct cells Python finds sooner than queries do
_LEVELS_AT_ONCE = 500_000


def raw_columns(cells: Cells) -> list[RawColumn]:
    live = np.flatnonzero(cells.live)
    rows = cells.rows(live[sample_rows(len(live), min(SAMPLE_ROWS, max(20, 50_000 // len(cells.columns))))])
    strings = set().union(*(part.strings for part in cells.parts))
    return [
        _Column(cells, name, cells.parsed.get(name) or list(some), name in strings)
        for name, some in zip(cells.columns, zip(*rows, strict=True), strict=True)
    ]


def distinct(cells: Cells, name: str, sql: str = CELL) -> Distinct:
    """What `sql` makes of a column's cells."""
    cells.need_text(name)
    if len(cells.live) <= _FEW_ROWS:
        return Distinct.of(cells.select(name, f"coalesce({sql}, '')").tolist())
    cell = sql.replace(CELL, cells.columns[name])
    [(count,)] = cells.fetch(
        f"CREATE OR REPLACE TABLE levels AS SELECT DISTINCT {cell} AS cell FROM cells WHERE cell NOT NULL ORDER BY cell"
    )
    rows, found = cells.arrays(
        f"SELECT cells.rowid::INTEGER, levels.rowid::INTEGER FROM cells JOIN levels ON {cell} = cell"
    )
    codes = np.full(len(cells.live), -1, np.int32)
    codes[rows] = found
    # Millions of Python strings would take four times the memory.
    levels = np.empty(count, object if count <= _LEVELS_AT_ONCE else np.dtypes.StringDType())
    for start in range(0, count, _LEVELS_AT_ONCE):
        end = start + _LEVELS_AT_ONCE
        [levels[start:end]] = cells.arrays(f"FROM levels WHERE rowid >= {start} AND rowid < {end}")
    column = Distinct(levels, cells.kept(codes))
    return column if cells.live.all() else column.only(column.counts() > 0)


class _Column(RawColumn):
    def __init__(self, cells: Cells, name: str, some: list[str], is_string: bool) -> None:
        super().__init__(name, "string" if is_string else None)
        self._cells, self._some = cells, some

    def place(self, row: int) -> str:
        number, parts = int(np.flatnonzero(self._cells.live)[row]), self._cells.parts
        part = parts[bisect.bisect_right(parts, number, key=lambda part: part.rows.start) - 1]
        return f"{part.place(number - part.rows.start)}, column {self.name!r}"

    def some_cells(self) -> list[str]:
        return self._some

    def strings(self, tidy: Callable[[str], str], sql: str = CELL) -> Distinct:
        found = distinct(self._cells, self.name, sql)
        if (longest := max(map(len, found.levels), default=0)) > limits.CELL_CHARACTERS:
            place = self.place(found.first_row([len(level) == longest for level in found.levels]))
            raise InputError(f"{place}: a cell has {longest:,} characters; the limit is {limits.CELL_CHARACTERS:,}.")
        return found.mapped(tidy)

    def plain_values(self, kind: str, style: str | None) -> tuple[Array, Distinct]:
        cells = self._cells
        # Whatever its strings look like, the numbers that Parquet, JSON or Excel stores have points.
        decimal = style if cells.parts[0].file.delimiter else "point"
        if self.name in cells.parsed and (kind, decimal) == ("number", "point"):
            values = cells.select(self.name, f"coalesce({CELL}, 'nan')")
            if not (np.abs(values) >= EXACT_INTEGERS).any():
                return values, Distinct.none(len(values))
        cells.need_text(self.name)
        plain = PLAIN_DATE_SQL if kind == "date" else plain_number_sql(decimal)
        # NaN for the usual gaps, and infinity for what needs a closer look.
        sql = f"coalesce({plain}, if(coalesce({CELL}, '?') IN ('?', 'NA'), 'nan', 'inf')::DOUBLE)"
        values = cells.select(self.name, sql)
        if not (failed := np.abs(values) >= EXACT_INTEGERS).any():
            return values, Distinct.none(len(values))
        values[failed] = np.nan
        return values, self.strings(clean, f"if(abs({sql}) BETWEEN {EXACT_INTEGERS} AND 'inf', {CELL}, NULL)")
