"""Draws validation and test rows from a table, in proportion to each class or range of the target."""

import functools
from dataclasses import dataclass

import numpy as np

from trainer.data.table import Array, Column, Table


@dataclass(frozen=True)
class Split:
    table: Table
    rows: Array  # positions in the table, rising

    def __len__(self) -> int:
        return len(self.rows)

    def values(self, name: str, most: int | None = None) -> Array:
        """A column's values in this split; with `most`, those of a fixed random sample of rows."""
        rows = self.rows
        if most is not None and len(rows) > most:
            rows = rows[_sample(len(rows), most)]
        return self.table.columns[name].values[rows]


@functools.lru_cache(8)
def _sample(count: int, size: int) -> Array:
    return np.sort(np.random.default_rng(0).choice(count, size, replace=False))


def present(column: Column) -> Array:
    """Whether each row has a value."""
    if column.levels is not None:
        return column.values >= 0
    if column.values.ndim == 1:
        return np.logical_not(np.isnan(column.values))
    return np.ones(len(column.values), bool)


def strata(values: Array, task: str) -> Array:
    """A small number per row, equal for rows that are alike."""
    if task == "classification":
        return np.searchsorted(np.unique(values), values)
    if task == "regression":
        return np.searchsorted(np.quantile(values, np.linspace(0.1, 0.9, 9)), values)
    return np.zeros(len(values), int)


def hold_out(groups: Array, counts: list[int], seed: int) -> list[Array]:
    """Positions in `groups`: one part of each size in `counts`, then the rest.

    Each group's rows are spread evenly, in random order, over [0, 1), and the parts are cut from that line.
    One row of each group goes to its end, so that the rest knows every class.
    """
    random = np.random.default_rng(seed)
    shuffled = random.permutation(len(groups))
    sizes = np.bincount(groups)
    narrow = groups.astype(np.min_scalar_type(len(sizes)))  # NumPy sorts small integers by radix
    by_group = shuffled[np.argsort(narrow[shuffled], kind="stable")]
    offsets = random.random(len(sizes))
    place = np.concatenate([(np.arange(size) + offset) / size for size, offset in zip(sizes, offsets, strict=True)])
    place[np.cumsum(sizes)[sizes > 0] - 1] += 1
    line = by_group[np.argsort(place, kind="stable")]
    return [np.sort(part) for part in np.split(line, np.cumsum(counts, dtype=int))]


def from_the_ends(lengths: Array, shares: list[float]) -> list[Array]:
    """As `hold_out`, for the pieces of a running text, by their length. The first part is the text's end and
    any second its start, so that each borders on the rest as the other does."""
    ends, count = np.cumsum(lengths), len(lengths)
    last, first = [*shares, 0, 0][:2]
    stop = int(np.clip(np.searchsorted(ends, (1 - last) * ends[-1], "right"), 2, count - 1)) if last else count
    start = int(np.clip(np.searchsorted(ends, first * ends[-1], "right"), 1, stop - 1)) if first else 0
    return [*[np.arange(stop, count), np.arange(start)][: len(shares)], np.arange(start, stop)]
