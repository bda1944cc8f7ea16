"""A number, as its progress through each of its column's quantile bins (Gorishniy et al. 2022).

Skew does not matter to that. Beyond the training range the progress goes on, so that a model follows its trend. A
value that is further out still is an outlier, and counts as the end of the range.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import tensorflow as tf

from trainer.data.outliers import Extent
from trainer.data.splits import Split
from trainer.data.table import Array
from trainer.encoders import extents
from trainer.encoders.base import Widening

SAMPLE_ROWS = 200_000  # statistics come from at most this many training rows
BIN_ROWS = 16  # the fewest rows for each bin
COMMON = 0.03  # a value with this share of the rows is an edge, and so are the values next to it
REACH = 6  # beyond each end, a trend is followed for this many times the distance from the middle to that end
DAY = 86_400.0

# Each works on NumPy arrays and on tensors. A date is seconds since Thursday, 1 January 1970.
PARTS: dict[str, Any] = {
    "value": lambda x: x,
    "day of year": lambda x: x // DAY % 365.2425,
    "weekday": lambda x: (x // DAY + 3) % 7,
    "time of day": lambda x: x % DAY,
}


@dataclass(frozen=True)
class Number:
    """One column, or one part of a date."""

    column: str
    centre: float
    scale: float
    edges: list[float]  # of the bins, after centring and scaling
    means: list[float]  # of each bin's progress
    gaps: bool  # whether training had missing values, which then get an input of their own
    part: str = "value"
    extent: Sequence[float] = extents.UNKNOWN  # in the column's units
    reach: Sequence[float] = (0.0, 0.0)  # how far below the first edge and above the last a trend is followed
    damped: bool = False  # whether it is followed by the log of the distance

    @classmethod
    def fit(cls, train: Split, column: str, bins: int, part: str = "value", literal: bool = False) -> Self:
        values = PARTS[part](train.values(column, SAMPLE_ROWS))
        is_date = train.table.columns[column].kind == "date"
        extent = Extent(*Extent.fit(values)[:2]) if is_date else Extent.of_column(values, literal)
        known = np.sort(values[~np.isnan(values) & ~extent.is_mark(values)])
        gaps = len(known) < len(values) and part == "value"
        if not len(known):
            return cls(column, 0.0, 1.0, [0.0], [], gaps, part)
        usual = (known >= extent.low) & (known <= extent.high)
        edges = _edges(known[usual] if part == "value" else known, bins)
        centre = float(known[len(known) // 2])
        scale = float(np.median(np.abs(edges - centre)) or np.ptp(edges) or 1)
        edges = np.unique(np.clip((edges - centre) / scale, -1e30, 1e30).astype(np.float32).round(20))
        position = np.interp((known.clip(-1e250, 1e250) - centre) / scale, edges, np.arange(len(edges)))
        whole = position.astype(int)
        beyond = len(known) - np.cumsum(np.bincount(whole, minlength=len(edges)))
        means = (beyond + np.bincount(whole, position - whole, len(edges)))[:-1] / len(known)
        number = cls(column, centre, scale, edges.tolist(), means.round(4).tolist(), gaps, part)
        if part != "value":
            return number
        # The reach ends short of training's own outliers, which would bend the trend.
        outliers = (extent.low - known[known < extent.low], known[known > extent.high] - extent.high)
        room = [0.9 * float(distances.min(initial=np.inf)) / scale for distances in outliers]
        reach = np.minimum(REACH * np.array(_halves(number.edges)), room)
        return replace(number, extent=list(extent), reach=reach.tolist())

    def with_bins(self, most: int) -> Self:
        """With neighbouring bins joined, if it has more than that. A common value keeps the bins on both its sides."""
        if len(self.means) <= most:
            return self
        common = np.convolve(self.distribution()[1] >= max(COMMON, 2 / most), np.ones(3))[1:-1]
        kept = np.union1d(np.linspace(0, len(self.means), most + 1).round().astype(int), np.flatnonzero(common))
        edges, passed = np.array(self.edges)[kept], np.diff(self.edges) * self.means
        return replace(self, edges=edges.tolist(), means=(np.add.reduceat(passed, kept[:-1]) / np.diff(edges)).tolist())

    def distribution(self) -> tuple[Array, Array]:
        """The edges in the column's units, each with the share of the training values that lie around it."""
        return np.array(self.edges) * self.scale + self.centre, -np.diff([1, *self.means, 0])

    def invent(self, random: np.random.Generator, rows: int) -> Array:
        values = random.choice([*self.edges, np.nan], rows) + random.normal(0, 0.1, rows)
        marks = random.choice([-9999.0, Extent(*self.extent).own_mark], rows)
        return np.where(random.random(rows) < 0.05, marks, values * self.scale + self.centre)


def _edges(known: Array, bins: int) -> Array:
    """Quantiles. Common values are left out of them, or a column that is nearly always 0 would have one bin."""
    distinct, counts = np.unique(known, return_counts=True)
    if len(distinct) <= 2 * bins:
        return distinct
    common = counts >= max(COMMON, 1 / (bins + 1)) * len(known)
    rest = np.repeat(distinct[~common], counts[~common])
    bins = max(1, min(bins - common.sum(), len(rest) // BIN_ROWS))
    beside_common = np.convolve(common, np.ones(3), "same") > 0
    return np.union1d(np.quantile(rest, np.linspace(0, 1, bins + 1)), distinct[beside_common])


class Ranges(Widening):
    """A layer that knows the range of each number, and gives `width` values and a flag for each that has gaps."""

    def __init__(self, numbers: Sequence[Number], width: int, name: str) -> None:
        self._gappy = np.flatnonzero([n.gaps for n in numbers]).astype(np.int32)
        super().__init__([width + len(self._gappy)], name)
        self._ends = np.array([(n.edges[0], n.edges[-1]) for n in numbers], np.float32).T
        self._reach = np.array([n.reach for n in numbers], np.float32).T
        self._halves = np.array([_halves(n.edges) if n.means else (1, 1) for n in numbers], np.float32).T
        self._damped = np.array([n.damped for n in numbers])

    def _with_gaps(self, values: tf.Tensor, numbers: tf.Tensor) -> tf.Tensor:
        if not len(self._gappy):
            return values
        return tf.concat([values, tf.cast(tf.math.is_nan(tf.gather(numbers, self._gappy, axis=1)), tf.float32)], 1)

    def _within_reach(self, numbers: tf.Tensor) -> tf.Tensor:
        """Puts an outlier at the end of the range, and draws a damped number nearer to that end."""
        # tf2onnx turns a `where` into products unless it tests for NaN, so the next one must get finite values.
        known = tf.clip_by_value(tf.where(tf.math.is_nan(numbers), self._ends[0], numbers), -1e37, 1e37)
        beyond = []
        for side, distance in enumerate((self._ends[0] - known, known - self._ends[1])):
            kept, half = tf.where((distance > 0) & (distance <= self._reach[side]), distance, 0.0), self._halves[side]
            beyond.append(
                tf.where(self._damped, tf.math.log(1 + kept / half) * half, kept) if self._damped.any() else kept
            )
        moved = tf.minimum(tf.maximum(known, self._ends[0]), self._ends[1]) - beyond[0] + beyond[1]
        return tf.where(tf.math.is_nan(numbers), numbers, moved)


class Bins(Ranges):
    """Each number's centred progress through each of its bins. A gap gives zeros, and sets a flag.

    Above the training range, the upper half of the bins all go on together, at the pace that took them from 0 to 1.
    So the next layer moves on along the line from the middle of the range through its end. Below, the lower half do.
    """

    def __init__(self, numbers: Sequence[Number], name: str, scale: float = 1.0) -> None:
        self._sources = np.repeat(np.arange(len(numbers), dtype=np.int32), [len(n.means) for n in numbers])
        super().__init__(numbers, len(self._sources), name)
        self._scale = scale
        self._starts = np.concatenate([n.edges[:-1] for n in numbers]).astype(np.float32)
        self._slopes = (1 / np.concatenate([np.diff(n.edges) for n in numbers])).astype(np.float32)
        self._means = np.concatenate([n.means for n in numbers]).astype(np.float32)
        sides = [(np.arange(len(n.means)), len(n.edges) // 2) for n in numbers]
        lower = np.concatenate([bins < half for bins, half in sides])
        upper = np.concatenate([bins[::-1] < half for bins, half in sides])
        self._paces = np.array([lower, upper], np.float32) / self._halves[:, self._sources]

    def call(self, numbers: tf.Tensor) -> tf.Tensor:
        x = tf.gather(self._within_reach(numbers) if self._reach.any() else numbers, self._sources, axis=1)
        progress = tf.clip_by_value((x - self._starts) * self._slopes, 0, 1) - self._means
        if self._reach.any():
            low, high = self._ends[:, self._sources]
            progress += tf.maximum(x - high, 0) * self._paces[1] - tf.maximum(low - x, 0) * self._paces[0]
        return self._with_gaps(tf.where(tf.math.is_nan(x), 0.0, progress * self._scale), numbers)


def _halves(edges: Sequence[float]) -> tuple[float, float]:
    """The lengths of the lower and the upper half of the bins. A middle bin is in both."""
    half = len(edges) // 2
    return edges[half] - edges[0], edges[-1] - edges[-1 - half]
