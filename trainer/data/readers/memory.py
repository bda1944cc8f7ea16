"""Types columns that are held in memory, by the rules for a file's columns."""

import datetime
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers import kinds
from trainer.data.readers.kinds.raw import SAMPLE_ROWS, Declared, Distinct, RawColumn, sample_rows
from trainer.data.readers.tables.spelling import EXACT_INTEGERS, clean, spell
from trainer.data.spec import FileFormat
from trainer.data.table import Array, ReadOptions, Table

Values = Array | list[Any]
_SAMPLE_LISTS = 100  # which take long to spell
_SECOND = np.timedelta64(1, "s")


@dataclass(frozen=True)
class Categorical:
    """The values of a column that its frame declares to be categories."""

    values: Values

    def __len__(self) -> int:
        return len(self.values)


def type_columns(source: str, given: Mapping[str, Values | Categorical], options: ReadOptions) -> Table:
    """Types columns of equal length, each with one value per row. NaN and None are missing."""
    names = list(given)
    if not given.keys() <= options.columns.keys():
        from trainer.data.readers.tables.header import settle_names

        names = settle_names(source, names, options.columns)
    rows = count_rows(source, given)
    raws = [
        _Column(source, name, it.values, "category") if isinstance(it, Categorical) else _Column(source, name, it, None)
        for name, it in zip(names, given.values(), strict=True)
    ]
    return kinds.type_table(source, raws, rows, kinds.with_names(source, names, options), FileFormat())


def count_rows(source: str, columns: Mapping[str, Values | Categorical]) -> int:
    if not columns:
        raise InputError(f"{source} has no columns. Give each row as a dict of its values by name.")
    (first, rows), *others = ((name, len(values)) for name, values in columns.items())
    for name, length in others:
        if length != rows:
            raise InputError(
                f"{source}: {first} has {rows:,} values, but {name} has {length:,}. Give each column one value per row."
            )
    if not rows:
        raise InputError(f"{source} has no rows.")
    return rows


class _Column(RawColumn):
    def __init__(self, source: str, name: str, values: Values, declared: Declared | None) -> None:
        super().__init__(name, declared)
        self._source, self._values = source, values

    def place(self, row: int) -> str:
        return f"{self._source}, row {row + 1}, column {self.name!r}"

    def some_cells(self) -> list[str]:
        most = SAMPLE_ROWS if np.isscalar(self._values[0]) else _SAMPLE_LISTS
        return [spell(self._values[row]) for row in sample_rows(len(self._values), most).tolist()]

    def strings(self, tidy: Callable[[str], str]) -> Distinct:
        return _distinct(self._values, tidy)

    def matrix(self) -> Array | None:
        is_nested = isinstance(self._values, np.ndarray) and self._values.dtype == object
        try:
            array = np.asarray(list(self._values) if is_nested else self._values)
        except ValueError:
            return None
        return array if array.ndim == 2 and array.dtype.kind in "biuf" else None

    def plain_values(self, kind: str, style: str | None) -> tuple[Array, Distinct]:
        values = self._values
        if isinstance(values, np.ndarray) and values.ndim == 1 and (plain := _plain_array(values, kind)) is not None:
            return plain, Distinct.none(len(plain))
        found = [None if type(value) is str or kind == "date" else _plain_value(value) for value in values]
        if None not in found:
            return np.array(found, np.float64), Distinct.none(len(found))
        rest = [value if plain is None else "" for value, plain in zip(values, found, strict=True)]
        return np.array(found, np.float64), _distinct(rest, clean)


def _plain_array(values: Array, kind: str) -> Array | None:
    if kind == "date":
        return (values - np.datetime64(0, "s")) / _SECOND if values.dtype.kind == "M" else None
    if values.dtype.kind == "m":
        return np.asarray(values / _SECOND)
    if values.dtype.kind in "fb" or (values.dtype.kind in "iu" and (np.abs(values / EXACT_INTEGERS) < 1).all()):
        return values.astype(np.float64)
    return None


def _plain_value(value: Any) -> float | None:
    """None for a value that is read from its spelling."""
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, float | np.floating | Decimal) or (isinstance(value, int) and abs(value) < EXACT_INTEGERS):
        return float(value)
    return math.nan if value is None else None


def _distinct(values: Values, tidy: Callable[[str], str]) -> Distinct:
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "biufMm":
        found, codes = np.unique(values, return_inverse=True)
        return Distinct.of(list(map(spell, found)), codes)
    index: dict[str, int] = {}
    codes = np.array([index.setdefault(it if type(it) is str else spell(it), len(index)) for it in values])
    return Distinct.of(list(map(tidy, index)), codes)
