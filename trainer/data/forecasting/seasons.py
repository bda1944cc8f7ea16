"""Infers the length of a season, and how much of the past a model should see."""

import numpy as np

from trainer.data.forecasting.clock import LONGEST_SEASON
from trainer.data.forecasting.origins import Origins
from trainer.data.table import Array

MOST_SERIES, MOST_STEPS = 200, 5000  # that the autocorrelation goes by
LEAST_CORRELATION = 0.15
LEAST_WINDOW, LONGEST_WINDOW = 28, 512


def season(train: Origins) -> int:
    """The calendar's, if the series hold it twice. Otherwise the first strong peak of their autocorrelation."""
    length = train.usual_length
    if usual := [steps for steps in train.panel.clock.seasons if 2 * steps <= length]:
        return usual[0]
    if (longest := min(length // 3, LONGEST_SEASON)) < 3:
        return 1
    values, stride = train.panel.columns[train.panel.keys.targets[0]].values, train.panel.count // MOST_SERIES + 1
    pieces = [
        values[max(a, b - MOST_STEPS) : b] for a, b in zip(train.starts[::stride], train.stops[::stride], strict=True)
    ]
    pieces = [piece for piece in pieces if np.count_nonzero(~np.isnan(piece)) >= 8]
    noise = 4 / np.sqrt(sum(map(len, pieces)) + 1)
    # Changes show a season beneath a wandering level, and the values themselves show one beneath noise.
    heights = {1: 0.0}
    for series in ([np.diff(piece) for piece in pieces], pieces) if pieces else ():
        curve = np.mean([_autocorrelation(piece, longest + 2) for piece in series], axis=0)
        if found := _first_peak(curve, max(LEAST_CORRELATION, min(noise, 0.5))):
            heights[found] = max(curve[found], heights.get(found, 0))
    return max(heights, key=heights.__getitem__)


def _autocorrelation(values: Array, lags: int) -> Array:
    """Of what a straight line leaves."""
    steps = np.flatnonzero(~np.isnan(values))
    if len(steps) < 4:
        return np.zeros(lags)
    known, rest = values[steps] / (np.abs(values[steps]).max() or 1), np.zeros(len(values))
    rest[steps] = np.round(known - np.polyval(np.polyfit(steps, known, 1), steps), 12)
    products = np.fft.irfft(np.abs(np.fft.rfft(rest, 2 * (len(rest) + lags))) ** 2)[:lags]
    return np.asarray(products / (products[0] or 1))


def _first_peak(curve: Array, least: float) -> int | None:
    lags = np.arange(2, len(curve) - 1)
    rises = curve[lags] - np.minimum.accumulate(curve[lags])  # noise alone makes a trough at lag 1 of the changes
    rises[0] = (curve[2] - curve[1]) * (curve[2] > 0.5)
    peaks = lags[(curve[lags] > curve[lags - 1]) & (curve[lags] >= curve[lags + 1]) & (rises > 2 * least)]
    if not len(peaks := peaks[curve[peaks] > least]):
        return None
    first = peaks[curve[peaks] >= 0.75 * curve[peaks].max()][0]
    near = lags[(lags > 0.8 * first) & (lags < 1.25 * first)]  # noise moves a wide peak, but not its multiples
    multiples = np.arange(1, min(lags[-1] // near[-1], 8) + 1)
    return int(near[curve[near[:, None] * multiples].sum(axis=1).argmax()])


def window(horizon: int, season: int, length: int) -> int:
    """Whole seasons, within half of a series of that `length` so that there are many windows to learn from."""
    steps = min(max(7 * horizon, 4 * season, LEAST_WINDOW), max(LONGEST_WINDOW, horizon), length // 2)
    return season * max(steps // season, 2)
