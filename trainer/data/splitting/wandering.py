"""Tells a target that wanders, as a random walk does, from a function of the time with independent noise."""

from dataclasses import dataclass, replace

import numpy as np

from trainer.data.splitting import likeness
from trainer.data.table import Array

LEAST_MOMENTS = 30


@dataclass(frozen=True)
class Course:
    """A target along a time. Each array has a value per row."""

    truth: Array
    times: Array
    series: Array
    numeric: bool

    def wanders(self) -> bool:
        """Whether the target bends more over a fiftieth of the time than from row to row. A line, a gentle curve or
        a few steps, with independent noise, bend alike over both."""
        if len(np.unique(self.times)) < LEAST_MOMENTS:
            return False
        near, far = self.bends([1, self._far()])
        [shuffled] = replace(self, times=np.zeros(len(self.times))).bends([1])
        return bool(far > 1.3 * near and far - near > 0.1 * shuffled)

    def is_rough(self) -> bool:
        """Whether the bend grows gradually over three doublings of the distance. That of a random walk grows by 1.4
        each time. That of a curve, however tight, stays at the level of the noise and then grows by 4."""
        if len(np.unique(self.times)) < LEAST_MOMENTS or not (self.numeric or self.wanders()):
            return False  # the bends of classes are counts, often too small to be judged alone
        once = np.unique(np.stack([self.series, self.times]), axis=1, return_index=True)[1]
        course = Course(self.truth[once], self.times[once], self.series[once], self.numeric)
        bends = course.bends([2**power for power in range(course._far().bit_length() + 2)])
        gradual = (1.1 * bends[:-1] < bends[1:]) & (bends[1:] < 1.8 * bends[:-1])
        if self.numeric:  # the rounding of a curve grows gradually too
            gradual &= bends[:-1] > np.diff(np.unique(self.truth)).min(initial=np.inf) / 3
        return bool((gradual[:-2] & gradual[1:-1] & gradual[2:]).any())

    def bends(self, lags: list[int]) -> Array:
        """Per lag, how far a row typically is from what the rows that many before and after it suggest."""
        order = likeness.ordered(self.series, by=self.times)
        return np.array([self._bend(order, lag) for lag in lags])

    def _far(self) -> int:
        return max(4, len(self.times) // len(np.unique(self.series)) // 50)

    def _bend(self, order: Array, lag: int) -> float:
        whole = self.series[order[: -2 * lag]] == self.series[order[2 * lag :]]
        rows = np.stack([order[start * lag :][: len(whole)][whole] for start in range(3)])
        (before, middle, after), (start, now, end) = self.truth[rows], self.times[rows]
        if not len(middle):
            return 0.0
        if not self.numeric:
            return float(np.mean((before == after) & (before != middle)))
        share = np.divide(now - start, end - start, out=np.full(len(now), 0.5), where=end > start)
        noise = np.sqrt(1 + share**2 + (1 - share) ** 2)  # what independent noise of 1 would give
        misses = np.sort(np.abs(before + share * (after - before) - middle) / noise)
        return float(misses[: 1 + len(misses) * 4 // 5].mean())  # the largest are at steps and outliers
