"""Tells a column's usual values from its outliers, and from the marks that files put in gaps, such as -999."""

import sys
from typing import NamedTuple, Self

import numpy as np

from trainer.data.table import Array

# Stored runs depend on these two, as they do on an encoding.
_NINES = [*(10.0**digits - 1 for digits in range(3, 11)), 999.9, 999.99, 9999.9, 9999.99, 99999.9, 99999.99]
_NEGATIVE = [99, 99.9, 99.99, 200, 777, 888, 998, 999.25, 7777, 8888, 9998, 2**15 - 1, 2**15, 2**31 - 1, 2**31, 2**63]
MARKS = np.array([*_NINES, 2**15 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1, *(-float(x) for x in _NINES + _NEGATIVE)])
HUGE = 1e20  # from here on every value can be a mark: 1e20, 9.97e36 and 3.4e38 are all in use, variously rounded

NO_LIMIT = sys.float_info.max  # JSON has no infinity
MARK_DISTANCE = 3  # a mark lies at least this many times the usual range outside that range
LEAST_DISTINCT = 10  # fewer values say too little about what is usual
SPARSE_DISTANCE = 100  # among those, an outlier or a positive mark lies this many times their range away
TAIL = 20  # the values that show how fast a tail grows
OWN_MARK_SHARES = (0.005, 0.4)  # of the rows; a value that is more common still is more likely real
OWN_MARK_STEPS = 5  # how far it lies below a column that is never negative, in steps between that column's least values


class Extent(NamedTuple):
    """What a column held in training. Each field may also be an array, with a value for each of several columns."""

    low: float  # of the usual values
    high: float
    marks_below: float = -NO_LIMIT  # a value in MARKS that is beyond these stands for a missing one
    marks_above: float = NO_LIMIT
    own_mark: float = 0.0  # if negative, a mark in this column alone, such as -1 among ages

    @classmethod
    def fit(cls, values: Array, most_outliers: int | None = None) -> Self:
        known = values[~np.isnan(values)]
        if not len(known):
            return cls(0.0, 0.0)
        most = few(len(known)) if most_outliers is None else most_outliers
        suspect = _could_be_mark(known)
        distinct, counts = np.unique(known[~suspect].astype(np.float64), return_counts=True)
        if len(distinct) < 2 or np.abs(distinct[len(distinct) // 2]) > HUGE**0.5:
            return cls(*usual_range(known, most))
        low, high = _usual_range(distinct, counts, most)
        distance = MARK_DISTANCE * (high - low)
        below, above = low - distance, high + distance
        if len(distinct) < LEAST_DISTINCT:  # which may be tiers, such as prices of 9, 49 and 999
            above = high + SPARSE_DISTANCE * (high - low)
        elif low >= 0:  # a quantity that is otherwise never negative has no use for -200, however wide its range
            below = max(below, -1.0)
        extent = cls(low, high, below, above) if max(-low, high) < HUGE / 1e4 else cls(low, high)
        if (real := ~extent.is_mark(known))[suspect].any():
            return cls(*usual_range(known[real], most), extent.marks_below, extent.marks_above)
        return extent

    @classmethod
    def of_column(cls, values: Array, literal: bool = False) -> Self:
        """A table's column may have a mark of its own. In a `literal` one, only huge values are marks."""
        extent = cls.fit(values)
        if literal:
            extent = cls(0.0, 0.0, min(extent.marks_below, -HUGE / 10), max(extent.marks_above, HUGE / 10))
        real = values[~np.isnan(values) & ~extent.is_mark(values)]
        if literal and len(real):
            return cls(*usual_range(real, few(len(real))), *extent[2:])
        return cls.fit(values[values != mark])._replace(own_mark=mark) if (mark := _own_mark(real)) else extent

    def is_mark(self, values: Array) -> Array:
        found = (values < np.asarray(self.marks_below)) | (values > np.asarray(self.marks_above))
        if found.any():
            found[found] = _could_be_mark(values[found])
        if np.any(self.own_mark):
            found |= (values == self.own_mark) & (values < 0)
        return np.asarray(found)

    def widened(self, times: float) -> tuple[float, float]:
        """The usual range, with `times` its length added at each end."""
        return self.low - times * (self.high - self.low), self.high + times * (self.high - self.low)


def _could_be_mark(values: Array) -> Array:
    return np.asarray(np.isin(values, MARKS.astype(values.dtype)) | (np.abs(values) >= HUGE))


def _own_mark(values: Array) -> float:
    """The least value if it is a code such as -1 or -99, in many rows and far below all the others. Else 0."""
    least = float(values.min(initial=0))
    others, (rarest, commonest) = values[values > least], OWN_MARK_SHARES
    is_repeated = max(3, rarest * len(values)) <= len(values) - len(others) <= commonest * len(values)
    is_code = least < 0 and least % 1 == 0 and len(set(f"{-least:.0f}")) == 1  # unlike a lost stake of -10 or -50
    if not is_code or not is_repeated or len(distinct := np.unique(others)) < LEAST_DISTINCT:
        return 0.0
    if distinct[0] >= 0:
        distance = OWN_MARK_STEPS * np.median(np.diff(distinct[:TAIL]))
    else:
        distance = np.ptp(np.quantile(distinct, [0.01, 0.99]))
    return least if distinct[0] - least > distance else 0.0


def few(rows: int) -> int:
    """How many rows can be outliers. More would be a group that a model can learn."""
    return max(1, min(10, rows // 50), rows // 1000)


def usual_range(values: Array, most_outliers: int) -> tuple[float, float]:
    """The least and the greatest value, but for a few at each end that a wide gap sets apart from the rest."""
    distinct, counts = np.unique(values.astype(np.float64), return_counts=True)
    return _usual_range(distinct, counts, most_outliers)


def _usual_range(distinct: Array, counts: Array, most: int) -> tuple[float, float]:
    if len(distinct) < LEAST_DISTINCT:  # there is no tail to go by
        gap = SPARSE_DISTANCE * (distinct[-2] - distinct[1]) if len(distinct) >= 5 else np.inf
        below = int(counts[0] <= most and np.ptp(distinct[:2]) > gap)
        above = int(counts[-1] <= most and np.ptp(distinct[-2:]) > gap)
        return float(distinct[below]), float(distinct[-1 - above])
    middle = len(distinct) // 2
    body = distinct[-1 - len(distinct) // 4] - distinct[len(distinct) // 4]
    below = _outliers(distinct[middle] - distinct[:middle], counts, most, body)
    above = _outliers(distinct[:middle:-1] - distinct[middle], counts[::-1], most, body)
    return float(distinct[below]), float(distinct[-1 - above])


def _outliers(distances: Array, counts: Array, most: int, body: float) -> int:
    """How many of the falling `distances` from the middle are outliers.

    An outlier is three times as far out as the next value, and further than the tail's own growth explains: in a
    tail of Pareto index 1/g, the log of the ratio at rank k is exponential with mean g/k (Hill 1975).
    """
    logs = np.log(np.maximum(distances, body / 2))
    steps = logs[:-1] - logs[1:]
    candidates = min(int(np.searchsorted(np.cumsum(counts), most, "right")), len(steps) // 2)
    for last in np.flatnonzero(steps[:candidates] > np.log(3))[::-1]:
        tail = steps[last + 1 : last + 1 + min(TAIL, len(steps) // 2)]
        growth = np.mean(tail * np.arange(1, len(tail) + 1))
        if steps[last] * (last + 1) > 6 * growth:
            return int(last) + 1
    return 0
