"""Split-conformal prediction bounds, scaled by each row's expected error (Papadopoulos et al. 2008, Lei et al. 2018).

Each held-out error is divided by the size that was expected of it. The bounds of a new row are two quantiles of those
ratios, times its own expected size. Each side has its own quantile, so skewed errors give uneven bounds. The errors'
shape often changes with the prediction, so each range of predictions has its own quantiles if the rows suffice.

An ensemble's held-out error comes from one fold's members, so it is the whole ensemble's error plus that fold's spread
around the whole. The spread needs no labels. Adding it once more makes a bound miss more often, and the out-of-fold
errors are allowed to miss as often as that (simulation-extrapolation, after Cook and Stefanski 1994).
"""

import functools
import itertools
import logging
import math
from collections.abc import Iterator

import numpy as np

from trainer.config.errors import InputError
from trainer.data.batches import Examples
from trainer.data.table import Array
from trainer.encoders.inputs import Encoders
from trainer.heads import metrics
from trainer.heads.noise import BINS, Noise
from trainer.heads.residuals import Residuals

log = logging.getLogger(__name__)

RANGE_ROWS, MOST_RANGES = 300, 8  # of predictions, each with its own quantiles
SPREAD_SHARES = (np.arange(16) + 0.5) / 16  # the quantiles that stand for the spread of an ensemble's folds
MOST_MISSES = 1.5  # times as many as the level allows, among the out-of-fold errors
LEVELS_KEPT = 16
ROUNDING = 1e-6
NOTABLE_DOUBT = 0.05  # two standard errors of the coverage


class Bounds:
    def __init__(self, residuals: Residuals) -> None:
        self._residuals = own = residuals
        self._noise, sizes = Noise.fit(own.bins, own.unordered, own.errors, own.weights, own.units)
        self._ratios = own.errors / sizes
        self._evidence = metrics.as_evidence(own.weights, len(sizes))  # unequal weights count as fewer rows
        self._middle, self._spreads = self._fold_spreads()
        self._by_half = functools.lru_cache(LEVELS_KEPT)(
            lambda level: np.array([self._quantiles(level, spread) for spread in self._spreads])
        )

    def check(self, level: float, subject: str) -> None:
        """Refuses a level that the rows are too few for, and warns if they are few."""
        needed, rows = _rows_needed(level), int(self._evidence.sum() + ROUNDING)
        if rows < needed:
            highest = _round_down((rows - 1) / (rows + 1))
            lower = f"Ask for --interval={highest:g} or less, or train" if highest > 0 else "Train"
            raise InputError(
                f"--interval={level} needs at least {needed:,} validation rows, and {subject} has {rows:,}. "
                f"{lower} on more data."
            )
        if (doubt := 2 * math.sqrt(level * (1 - level) / rows)) > NOTABLE_DOUBT:
            log.warning(
                "The bounds of %s rest on %d validation rows, so their coverage may be off by %.0f points.",
                *(subject, rows, 100 * doubt),
            )

    def around(self, predictions: Array, encoders: Encoders, examples: Examples, level: float) -> dict[str, Array]:
        """`lower` and `upper`, which always hold the prediction."""
        own, exact = self._residuals, predictions.astype(np.float64)
        bins = own.bins_of(encoders, examples, exact)
        sizes = self._noise(bins) * own.trend(exact)
        low, high = self._by_half(level)[(sizes > self._middle).astype(int), bins[0]].T
        bounds = {"lower": np.maximum(exact + low * sizes, own.least), "upper": exact + high * sizes}
        return {name: values.astype(predictions.dtype) for name, values in bounds.items()}

    def _fold_spreads(self) -> tuple[float, list[Array]]:
        """The expected size that parts calm rows from noisy ones, and the spread in each half, as ratios."""
        own = self._residuals
        if not own.by_fold.size:
            return math.inf, [np.zeros(1)]
        whole = own.by_fold.mean(0)
        sizes = self._noise(own.unseen_bins) * own.trend(whole)
        middle, spread = np.exp(np.log(sizes).mean()).clip(sizes.min(), sizes.max()), (own.by_fold - whole) / sizes
        return middle, [np.quantile(spread[:, half], SPREAD_SHARES) for half in (sizes <= middle, sizes >= middle)]

    def _quantiles(self, level: float, spread: Array) -> Array:
        """[BINS, 2]: the low and the high ratio for each bin of predictions."""
        own, quantiles = self._residuals, np.zeros((BINS, 2))
        counts = np.bincount(own.bins[0], self._evidence, BINS) * (own.units.max() + 1) / len(own.units)  # in units
        for start, end in _ranges(counts, max(RANGE_ROWS, 10 * _rows_needed(level), counts.sum() / MOST_RANGES)):
            rows = np.flatnonzero((own.bins[0] >= start) & (own.bins[0] < end))
            ratios, weights = self._ratios[rows], metrics.as_evidence(own.weights[rows], len(rows))
            higher = own.bins[0, rows] >= np.median(own.bins[0, rows])
            # Where even the higher predictions often turn out 0, that is the lower bound, and no truth is below it.
            if metrics.mean(own.at_least[rows[higher]], weights[higher]) > (1 - level) / 2:
                quantiles[start:end] = -np.inf, _bound(ratios, spread, weights, level)
            else:
                share = (1 + level) / 2
                quantiles[start:end] = -_bound(-ratios, -spread, weights, share), _bound(ratios, spread, weights, share)
        return quantiles


def _bound(ratios: Array, spread: Array, weights: Array, share: float) -> float:
    """What the whole ensemble's ratio stays below with this probability, or 0 if that is more."""
    beyond = np.add.outer(ratios, spread) > _quantile(ratios, weights, share)
    missed = np.clip(metrics.mean(beyond.mean(1), weights), 1 - share, MOST_MISSES * (1 - share))
    return max(0.0, _quantile(ratios, weights, 1 - missed))


def _quantile(ratios: Array, weights: Array, share: float) -> float:
    """What a new row's ratio stays below with this probability at least."""
    order = np.argsort(ratios)
    rank = weights[order].cumsum().searchsorted((weights.sum() + 1) * share - ROUNDING)
    return float(ratios[order[min(rank, len(order) - 1)]])


def _ranges(counts: Array, least: float) -> Iterator[tuple[int, int]]:
    """Runs of bins that each hold at least so many rows, or one run of all."""
    starts, before = [0], np.append(0, counts.cumsum())
    for end in range(1, BINS):
        if min(before[end] - before[starts[-1]], before[-1] - before[end]) >= least:
            starts.append(end)
    return itertools.pairwise([*starts, BINS])


def _rows_needed(level: float) -> int:
    return math.ceil((1 + level) / (1 - level) - ROUNDING)


def _round_down(level: float) -> float:
    """To as few digits as tell it from 1, and at least two."""
    scale = 10 ** max(2, math.ceil(-math.log10(1 - level)))
    return float(math.floor(round(level * scale, 6)) / scale)
