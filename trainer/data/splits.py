"""A split: some of the rows of a table."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from trainer.data.table import Array, Column, Table

HELD_OUT = ("test", "validation")  # in the order in which they are drawn


@dataclass(frozen=True)
class Split:
    table: Table
    rows: Array  # positions in the table, rising
    weight_column: str | None = None
    overlap: Array | None = None  # per row, whether training or validation held it too; None where no row was
    units: Array | None = None  # per held-out row, a number that it shares with the rows that it is not independent of

    @classmethod
    def whole(cls, table: Table) -> Self:
        return cls(table, np.arange(len(table)))

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, chosen: Array) -> Self:
        """The rows that a mask, or rising positions, choose."""
        overlap, units = (None if each is None else each[chosen] for each in (self.overlap, self.units))
        return replace(self, rows=self.rows[chosen], overlap=overlap, units=units)

    def sample(self, most: int) -> Self:
        """A fixed random sample, if there are more rows than `most`."""
        return self if len(self) <= most else self.where(_sample(len(self), most))

    def values(self, name: str, most: int | None = None) -> Array:
        """A column's values in this split; with `most`, those of a sample."""
        rows = self.rows if most is None or len(self) <= most else self.rows[_sample(len(self), most)]
        return self.table.columns[name].values[rows]

    def texts(self, name: str, most: int) -> list[str]:
        """The cells of a sample that are not missing. A column that holds no strings has none."""
        levels, codes = self.table.columns[name].levels, self.values(name, most)
        return [] if levels is None else list(levels[codes[codes >= 0]])

    def taken(self, names: Sequence[str]) -> Table:
        """These rows of some columns as a table of their own, with only the levels that they use."""
        columns, folds = {name: _taken(self.table.columns[name], self.rows) for name in names}, self.table.folds
        return Table(self.table.source, columns, folds=None if folds is None else folds[self.rows])

    def numbers(self, name: str) -> Array:
        """A column of single values as float64, which are equal where the cells are, and NaN where missing."""
        values = self.values(name)
        return values if self.table.columns[name].levels is None else np.where(values < 0, np.nan, values)

    @property
    def weights(self) -> Array | None:
        """Each row's weight as the file gives it: finite, not negative, and not 0 for all. None where all weigh 1."""
        return None if self.weight_column is None else self.values(self.weight_column)


def _taken(column: Column, rows: Array) -> Column:
    values, levels = column.values[rows], column.levels
    if levels is not None:
        used = np.unique(values[values >= 0])
        values, levels = np.where(values < 0, -1, np.searchsorted(used, values)).astype(np.int32), levels[used]
    return Column(column.kind, values, levels, column.format, None if column.paths is None else column.paths[rows])


@functools.lru_cache(16)
def _sample(count: int, size: int) -> Array:
    return np.sort(np.random.default_rng(0).choice(count, size, replace=False))


def present(column: Column) -> Array:
    """Whether each row has a value."""
    if column.levels is not None:
        return column.values >= 0
    if column.values.ndim == 1:
        return np.logical_not(np.isnan(column.values))
    return np.ones(len(column.values), bool)
