"""What the encoders of numbers share: marks become missing values, and rows far from training's are counted."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from trainer.config.errors import some
from trainer.data.outliers import HUGE, MARKS, Extent
from trainer.data.table import Array

log = logging.getLogger(__name__)

FAR = 0.25  # times the training range, outside that range
FAR_IN_ARRAYS = 1.0  # among so many values, some pass the range of a sample by chance
LIMIT = 2  # a standardized value is clipped at this many times the training range, outside that range
OUTLIER_SHARE = 0.02  # the most cells at each end that standardizing leaves out
UNKNOWN = Extent(-1e300, 1e300)  # where none was fitted: it has no marks, and nothing is far from it


def joined(extents: Iterable[Sequence[float]]) -> Extent:
    """One extent for values whose last axis has a place for each of these."""
    return Extent(*np.array([Extent(*extent) for extent in extents], np.float64).T)


def union(first: Sequence[float], second: Sequence[float]) -> Extent:
    both = np.array(joined([first, second]))
    (low, _, below, _, own), (_, high, _, above, _) = both.min(1).tolist(), both.max(1).tolist()
    return Extent(low, high, below, above, own)


def outgrown(earlier: Extent, later: Extent) -> bool:
    low, high = earlier.widened(FAR)
    return bool(np.any((later.low < low) | (later.high > high)))


def without_marks(values: Any, extent: Extent, gap: Any = np.nan) -> Any:
    """An array or a tensor, with `gap` in place of each mark."""
    if isinstance(values, np.ndarray):
        return np.where(extent.is_mark(values), np.asarray(gap, values.dtype), values)
    kind = values.dtype.as_numpy_dtype
    below, above = _within(kind, extent.marks_below), _within(kind, extent.marks_above)
    listed = tf.reshape(tf.reduce_any(tf.reshape(values, [-1, 1]) == MARKS.astype(kind), 1), tf.shape(values))
    is_mark = (listed | (tf.abs(values) >= HUGE)) & ((values < below) | (values > above))
    is_mark |= (values == _within(kind, extent.own_mark)) & (values < 0)
    return tf.where(is_mark, np.asarray(gap, kind), values)


def report(
    source: str,
    names: Sequence[str],
    chunks: Iterable[Array],
    extent: Extent,
    new: bool,
    far: float = FAR,
    remedy: str = "",
) -> None:
    """Counts the marks, and in `new` data the rows with a value that is `far` ranges outside training's.

    Each chunk is some of the rows, and `names` has the column of each place on its last axis.
    """
    low, high = extent.widened(far)
    marks, far_columns, far_rows, rows = Counter[str](), set[str](), 0, 0
    for values in chunks:
        rows += len(values)
        marked = extent.is_mark(values)
        for place in _places(marked):
            found, counts = np.unique(values[..., place][marked[..., place]], return_counts=True)
            marks.update({f"{x:.8g} in {names[place]!r}": int(n) for x, n in zip(found, counts, strict=True)})
        if new and (outside := ((values < low) | (values > high)) & ~marked).any():
            far_rows += int(outside.reshape(len(values), -1).any(1).sum())
            far_columns.update(names[place] for place in _places(outside))
    if marks:
        message = "%s: took marks for missing values in %s cells: %s.%s"
        log.warning(message, source, f"{marks.total():,}", some(marks, 5), remedy)
    if far_rows:
        log.warning(
            "%s: %s of %s rows are far outside the training range of %s, so their answers are less sure.",
            source, f"{far_rows:,}", f"{rows:,}", some(map(repr, sorted(far_columns)), 5),
        )  # fmt: skip


def _places(found: Array) -> Array:
    return np.flatnonzero(found.reshape(-1, found.shape[-1]).any(0))


def fit_standardized(values: Array) -> tuple[Extent, float, float]:
    """The extent, and the mean and deviation of the values within it."""
    extent = Extent.fit(values, max(1, round(OUTLIER_SHARE * values.size)))
    usual = values[(values >= np.float64(extent.low)) & (values <= np.float64(extent.high))].astype(np.float64)
    return (extent, float(usual.mean()), float(usual.std()) or 1.0) if len(usual) else (extent, 0.0, 1.0)


def tamed(values: Any, extent: Extent, mean: Any) -> Any:
    """An array or a tensor, with the mean in place of each mark, and no value beyond the limits.

    A spike may be what a series is known by, so it stays large.
    """
    kind = values.dtype if isinstance(values, np.ndarray) else values.dtype.as_numpy_dtype
    low, high = (_within(kind, limit) for limit in extent.widened(LIMIT))
    library = np if isinstance(values, np.ndarray) else tf
    return library.minimum(library.maximum(without_marks(values, extent, mean), low), high)


def _within(kind: Any, limit: Any) -> Array:
    return np.asarray(np.clip(limit, np.finfo(kind).min, np.finfo(kind).max, dtype=np.float64), kind)
