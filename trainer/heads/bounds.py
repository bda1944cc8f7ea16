"""Split-conformal prediction bounds, scaled by each row's expected error (Papadopoulos et al. 2008, Lei et al. 2018).

Each held-out error is divided by the size that was expected of it. The bounds of a new row are two quantiles of those
ratios, times its own expected size. Each side has its own quantile, so skewed errors give uneven bounds. The errors'
shape often changes with the prediction, so each range of predictions has its own quantiles if the rows suffice.
"""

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
MOST_REACH = 1.5  # an error counts as at most this many times its bound
PRIOR_REACH = 2  # so that a few test rows narrow nothing
ROUNDING = 1e-6
NOTABLE_DOUBT = 0.05  # two standard errors of the coverage


class Bounds:
    def __init__(self, residuals: Residuals) -> None:
        self._residuals = own = residuals
        self._noise, sizes = Noise.fit(own.bins, own.unordered, own.errors, own.weights, own.units)
        self._ratios = own.errors / sizes
        self._evidence = metrics.as_evidence(own.weights, len(sizes))  # unequal weights count as fewer rows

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
        bins, quantiles = own.bins_of(encoders, examples, exact), self._quantiles(level)
        low, high = quantiles[bins[0]].T
        sizes = self._narrowed(self._noise(bins) * own.trend(exact), quantiles)
        bounds = {"lower": np.maximum(exact + low * sizes, own.least), "upper": exact + high * sizes}
        return {name: values.astype(predictions.dtype) for name, values in bounds.items()}

    def _narrowed(self, sizes: Array, quantiles: Array) -> Array:
        """A whole ensemble errs less than the few members that answered each validation row, most of all on calm rows.

        Both answered the same test rows, which tell by how much, for the calmer rows and for the noisier.
        """
        own = self._residuals
        if not own.test_errors.size:
            return sizes
        reaches = []  # how far each error goes toward its bound
        for bins, errors in own.test_answers():
            bounds = quantiles[bins[0], (errors > 0).astype(int)] * self._noise(bins)
            reaches.append(np.minimum(metrics.ratio(np.abs(errors), np.abs(bounds)), MOST_REACH))
        tested = self._noise(own.test_bins) * own.trend(own.test_predictions[0])
        noisy = tested > (middle := np.exp(np.log(tested).mean()))
        whole, few = (np.bincount(noisy, each, 2) + PRIOR_REACH for each in (reaches[0], np.mean(reaches[1:], axis=0)))
        return np.asarray(sizes * np.minimum(whole / few, 1)[(sizes > middle).astype(int)])

    def _quantiles(self, level: float) -> Array:
        """[BINS, 2]: the low and the high ratio for each bin of predictions."""
        own, quantiles = self._residuals, np.zeros((BINS, 2))
        counts = np.bincount(own.bins[0], self._evidence, BINS) * (own.units.max() + 1) / len(own.units)  # in units
        for start, end in _ranges(counts, max(RANGE_ROWS, 10 * _rows_needed(level), counts.sum() / MOST_RANGES)):
            rows = np.flatnonzero((own.bins[0] >= start) & (own.bins[0] < end))
            ratios, weights = self._ratios[rows], metrics.as_evidence(own.weights[rows], len(rows))
            higher = own.bins[0, rows] >= np.median(own.bins[0, rows])
            # Where even the higher predictions often turn out 0, that is the lower bound, and no truth is below it.
            if metrics.mean(own.at_least[rows[higher]], weights[higher]) > (1 - level) / 2:
                quantiles[start:end] = -np.inf, _quantile(ratios, weights, level)
            else:
                share = (1 + level) / 2
                quantiles[start:end] = -_quantile(-ratios, weights, share), _quantile(ratios, weights, share)
        return quantiles


def _quantile(ratios: Array, weights: Array, share: float) -> float:
    """What a new row's ratio stays below with this probability at least, or 0 if that is more."""
    order = np.argsort(ratios)
    rank = weights[order].cumsum().searchsorted((weights.sum() + 1) * share - ROUNDING)
    return max(0.0, float(ratios[order[min(rank, len(order) - 1)]]))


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
