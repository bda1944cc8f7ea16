"""The loss for a skewed target that is never negative, and the choice between it and the squared error.

The model gives the log of the mean, and the loss is a Tweedie deviance. Its minimum is at the mean itself, whereas the
squared error of the target's log would give too low an answer.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trainer.data.outliers import Extent
from trainer.data.splits import Split
from trainer.data.table import Array, Column

# The variance is taken to grow as this power of the mean: 1 is Poisson's, and 2 is that of a constant relative error.
COUNTS, AMOUNTS_WITH_ZEROS, AMOUNTS = 1.1, 1.5, 1.9
SKEWED, VERY_SKEWED = 1.0, 3.0
PROXY_ROWS, PROXY_COLUMNS, PROXY_LEVELS = 10_000, 30, 12
LEAST_ROWS = 50
CALIBRATION_SPREAD = 0.05  # how far off the shift and the slope are expected to be
CLEAR = 2.0  # standard errors


def deviance(target: Any, log_mean: Any, power: float, exp: Any = np.exp) -> Any:
    """For each example, in NumPy or in TensorFlow, as `exp` is. It is 0 where the mean is the target."""
    a, b = power - 1, 2 - power
    return 2 * (target * exp(-a * log_mean) / a + exp(b * log_mean) / b - target**b / (a * b))


def calibration(target: Array, log_mean: Array, weights: Array, power: float) -> list[float]:
    """A shift and a slope for the log of the mean. Dropout in training leaves both a little off.

    They stay near 0 and 1 unless the targets show clearly that they should not.
    """
    x, change = np.stack([np.ones(len(target)), log_mean], 1), np.zeros(2)
    for _ in range(5):
        mean = np.exp((log_mean + x @ change).clip(-30, 30))
        errors, information = np.minimum(target / mean - 1, 100), weights * mean ** (2 - power)
        prior = np.average(errors**2 * mean ** (2 - power), weights=weights) / CALIBRATION_SPREAD**2 + 1e-6
        weighted = x.T * information
        change += np.linalg.solve(weighted @ x + prior * np.eye(2), weighted @ errors - prior * change).clip(-0.2, 0.2)
    return [float(change[0]), 1 + float(change[1])]


def _near_zero(y: Array) -> float:
    """Below this, a deviance says little but that a mean is near 0. `y` is the target over its mean."""
    return float(np.quantile(y[y > 0], 0.05) * np.mean(y > 0))


def log_floor(y: Array, otherwise: float) -> float:
    """Where rows are nearly always 0, their log mean would fall without end. One exception among them would then
    outweigh all other rows, in the choice of the checkpoint and in the calibration."""
    return float(np.log(_near_zero(y) / 10)) if (y <= 0).any() else otherwise


def choose_power(train: Split, target: str, high: float, inputs: Sequence[str]) -> float | None:
    """None for the squared error. `high` is the greatest target that is no outlier.

    Two small additive models, one with each loss, are fitted on half of the rows and compared on the other half.
    """
    sample = train.sample(PROXY_ROWS)
    values = sample.values(target).clip(0, high)
    if len(values) < LEAST_ROWS or values.min() == values.max():
        return None
    y = values / values.mean()
    if (skew := np.mean((y - 1) ** 3) / y.std() ** 3) < SKEWED:
        return None
    is_count = (values % 1 == 0).all() and np.median(values[values > 0]) < 20
    power = COUNTS if is_count else AMOUNTS if values.min() > 0 else AMOUNTS_WITH_ZEROS
    x = _features(sample, inputs, y)
    additive, multiplicative = np.empty_like(y), np.empty_like(y)
    first = np.random.default_rng(0).random(len(y)) < 0.5
    for held_out in (first, ~first):
        additive[held_out] = x[held_out] @ _ridge(x[~held_out], y[~held_out], np.ones_like(y[~held_out]))
        multiplicative[held_out] = np.exp((x[held_out] @ _log_linear(x[~held_out], y[~held_out], power)).clip(-30, 30))
    means = np.clip([additive, multiplicative], _near_zero(y), y.max())
    if _gain(*(y - means) ** 2) < -CLEAR:
        return None
    return power if _gain(*deviance(y, np.log(means), power)) > (-CLEAR if skew > VERY_SKEWED else CLEAR) else None


def _gain(before: Array, after: Array) -> float:
    """How much lower the second losses are, in standard errors."""
    gains = before - after
    return float(gains.mean() * len(gains) ** 0.5 / (gains.std() + 1e-6))


def _features(split: Split, inputs: Sequence[str], y: Array) -> Array:
    """A constant, and the standardized features of the columns that say most about `y`."""
    columns = (split.table.columns[name] for name in inputs)
    blocks = [_block(column, split.rows) for column in columns if column.values.ndim == 1 and column.kind != "text"]
    ranks = np.searchsorted(np.sort(y), y)
    blocks.sort(key=lambda block: -np.abs(ranks @ block).max(initial=0))
    return np.concatenate([np.ones((len(y), 1)), *blocks[:PROXY_COLUMNS]], 1)


def _block(column: Column, rows: Array) -> Array:
    """The commonest levels; or a number, its rank and its gaps."""
    values = column.values[rows]
    if column.levels is not None:
        block = values[:, None] == np.argsort(-np.bincount(values + 1), kind="stable")[:PROXY_LEVELS] - 1
    else:
        extent = Extent.fit(values)
        gaps = np.isnan(values) | extent.is_mark(values)
        share = (values.clip(extent.low, extent.high) - extent.low) / (extent.high - extent.low or 1)
        share[gaps] = 0
        block = np.stack([share, np.searchsorted(np.sort(share), share), gaps], 1)
    block = block[:, block.std(0) > 0]
    return np.asarray((block - block.mean(0)) / block.std(0), np.float32)


def _ridge(x: Array, y: Array, weights: Array) -> Array:
    weighted = x.T * weights
    return np.linalg.solve(weighted @ x + np.eye(x.shape[1]), weighted @ y)


def _log_linear(x: Array, y: Array, power: float) -> Array:
    """By iteratively reweighted least squares."""
    log_mean = np.log(y + 0.1)
    for _ in range(12):
        mean = np.exp(log_mean)
        coefficients = _ridge(x, log_mean + np.minimum(y / mean - 1, 20), mean ** (2 - power))
        log_mean = (x @ coefficients).clip(-30, 30)
    return coefficients
