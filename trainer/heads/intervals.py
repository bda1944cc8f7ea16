"""How sure a score is, by the jackknife: from how the score moves when each unit of examples is left out in turn.

A unit is a set of examples that are not independent, such as a group. Each example's influence on the score is known
in closed form, so leaving out every unit takes one pass, and nothing is drawn at random.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from trainer.config import student
from trainer.data.table import Array

PARTS = 100  # units are dealt into this many, to compare runs by


@dataclass(frozen=True)
class Estimate:
    """A score, and what each example does to it."""

    value: float
    influence: Array  # per example, the derivative of the value by the log of its weight
    mass: Array  # per example, its part of the evidence; these add up to 1, or to 0 where there is none
    trials: float  # the most independent observations that the evidence could be worth
    is_share: bool = True  # whether the value lies in [0, 1]; else it is an error, which has no upper limit
    mistake: float = 0.0  # of an error: what a wrong answer adds to it, even if no example shows one
    classes: int = 0  # that an F1 is the mean over; it comes out too low where they have few examples each
    shown: Callable[[Any], Any] = lambda value: value  # the score for a value, as the RMSE is for a mean square

    @classmethod
    def ratio(cls, parts: Array, counts: Array | None, weights: Array | None, **fields: Any) -> Self:
        """Of two weighted sums. Without `counts`, each example counts once."""
        weights = np.ones(len(parts)) if weights is None else weights / weights.max()
        mass = weights if counts is None else weights * counts
        total = float(mass.sum()) or 1.0
        parts, mass = weights * parts / total, mass / total
        value = float(parts.sum())
        return cls(value, parts - value * mass, mass, total / (float(mass @ weights) or math.inf), **fields)

    @classmethod
    def mean(cls, estimates: Iterable[Self]) -> Self:
        """Of several of one kind, on the same examples. Those without evidence are left out."""
        count, classes, sums = 0, 0, [0.0] * 5
        for each in estimates:
            if each.trials:
                terms: list[Any] = [each.value, each.influence, each.mass, 1 / each.trials, each.mistake]
                count, classes = count + 1, classes + each.classes
                sums = [total + term for total, term in zip(sums, terms, strict=True)]
        if not count:
            return each
        value, influence, mass, noise, mistake = (total / count for total in sums)
        return cls(value, np.asarray(influence), np.asarray(mass), count / noise, each.is_share, mistake, classes)

    @property
    def score(self) -> float:
        return float(self.shown(self.value))

    def among(self, chosen: Array) -> Self:
        """For more examples, of which a mask chooses those that it was of."""
        if chosen.all():
            return self
        influence, mass = np.zeros((2, len(chosen)))
        influence[chosen], mass[chosen] = self.influence, self.mass
        return replace(self, influence=influence, mass=mass)

    def interval(self, units: Array | None) -> list[float]:
        """[low, high]. `units` numbers each example's unit from 0; without it, each is on its own."""
        shifts, mass = self._shifts(units)
        effective = 1 / float(mass @ mass) if len(mass) else 0.0  # how many units of equal mass would tell as much
        variance = float(shifts @ shifts) * (1 - 1 / max(len(mass), 1))
        if len(mass) < 2:
            ends = 0.0, 1.0 if self.is_share else math.inf
        elif self.is_share:
            ends = self._of_share(variance, effective)
        else:
            ends = self._of_error(shifts, variance, effective)
        with np.errstate(over="ignore"):
            return sorted(float(self.shown(end)) for end in ends)

    def replicates(self, parts: Array) -> list[float]:
        """How the score changes without each part of the examples."""
        rest = 1 - np.bincount(parts, self.mass)
        values = self.value - np.bincount(parts, self.influence) / np.where(rest > 1e-9, rest, np.inf)
        with np.errstate(over="ignore", invalid="ignore"):
            return [float(f"{change:.4g}") for change in self.shown(values.clip(0)) - self.shown(self.value)]

    def _shifts(self, units: Array | None) -> tuple[Array, Array]:
        """For each unit with any mass, by how much the value falls without it, and that mass."""
        influence, mass = (each if units is None else np.bincount(units, each) for each in (self.influence, self.mass))
        influence, mass = influence[mass > 0], mass[mass > 0]
        return influence / np.maximum(1 - mass, 1e-9), mass

    def _of_share(self, variance: float, effective: float) -> tuple[float, float]:
        """Wilson's interval, for the number of trials that would have this variance (Korn and Graubard 1998).

        A perfect score has no variance to go by, so each unit then counts as one trial. A few examples may agree by
        luck, so the variance allows for one more trial that differs, as far as the trials bear that out.
        """
        share = min(max(self.value, 0.0), 1.0)
        spread, normal = share * (1 - share), student.multiplier(math.inf) ** 2
        if spread < 1e-12:
            return _wilson(share, normal / effective)
        least = min(1 / self.trials, (variance + self.trials**-2) / spread)
        reach = max(student.multiplier(max(effective - 1, 1)) ** 2 * variance / spread, normal * least)
        bias = 2 * max(self.classes - 1, 0) * max(variance, spread / self.trials)  # twice its first-order term
        return _wilson(share, reach)[0], _wilson(min(share + bias, 1.0), reach)[1]

    def _of_error(self, shifts: Array, variance: float, effective: float) -> tuple[float, float]:
        """Student's interval for the log of the value. Where a few large errors decide the variance, it has fewer
        degrees of freedom (Satterthwaite 1946).

        It always allows for three more mistakes, which is what a sample without any cannot rule out.
        """
        least_high = self.value + 3 * self.mistake / self.trials
        if not (variance and self.value):
            return self.value, least_high
        squares = np.square(shifts / np.linalg.norm(shifts))
        degrees = min(effective - 1, 2 / max(float(squares @ squares) - 1 / len(shifts), 1e-9))
        factor = math.exp(min(student.multiplier(max(degrees, 1)) * math.sqrt(variance) / self.value, 700))
        return self.value / factor, max(self.value * factor, least_high)


def deal_parts(units: Array) -> Array:
    """Per example, its part. Parts keep units whole, and are the same for all runs with these examples."""
    present = np.flatnonzero(np.bincount(units))
    parts = np.zeros(present[-1] + 1, int)
    parts[present] = np.random.default_rng(0).permutation(len(present)) % PARTS
    return parts[units]


def _wilson(share: float, reach: float) -> tuple[float, float]:
    """`reach` is the squared multiplier over the number of trials."""
    middle, half = share + reach / 2, math.sqrt(reach * share * (1 - share) + reach * reach / 4)
    return max((middle - half) / (1 + reach), 0.0), min((middle + half) / (1 + reach), 1.0)
