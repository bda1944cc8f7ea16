"""Permutation importance (Breiman 2001): by how much the score worsens when a row gets another row's value."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trainer import terminal
from trainer.config import student
from trainer.data.batches import Examples
from trainer.data.table import Array
from trainer.engine.explaining.variants import Swap, Variants

LEAST_PAIRS, MOST_PAIRS, MOST_DONORS = 50, 20_000, 10  # for each column; and for each row
FINALISTS = 20  # the columns of a wide table that are measured again, with half of the budget


@dataclass(frozen=True)
class Rise:
    """Each array has a number for each target, and last their mean in comparable units."""

    mean: Array
    margin: Array  # of the 95% interval


def within(members: Sequence[Rise], together: Rise) -> list[Rise]:
    """The rises of related columns, scaled down where one alone exceeds that of all.

    No column can be worth more than a set that holds it. It seems so where the model sets one against another, since
    shuffling only one then makes rows unlike any real one.
    """
    largest = np.max([member.mean for member in members], axis=0)
    exceeds = largest > (limit := together.mean.clip(0))
    scale = np.divide(limit, largest, out=np.ones_like(limit), where=exceeds)
    return [Rise(own.mean * scale + 0.0, np.where(exceeds, together.margin, own.margin)) for own in members]  # not -0


class Importance:
    def __init__(self, variants: Variants, targets: Examples, groups: Array, passes: int) -> None:
        """`groups` numbers the rows from 0, alike where they are not independent. `passes` is the budget."""
        self._variants, self._groups, self._passes = variants, groups, passes
        self._truths, known = zip(*(outcome.truths(targets) for outcome in variants.outcomes), strict=True)
        weights = np.ones(len(targets)) if targets.weights is None else targets.weights
        self._weights, self._known = weights, np.column_stack(known)
        self._before = np.column_stack([self._losses(n, own, slice(None)) for n, own in enumerate(variants.values)])

    def scores(self) -> list[float | None]:
        """Each target's, with every column in place. None for a target that no row has."""
        weights = (self._weights[:, None] * self._known).T
        return [
            outcome.score(float(np.average(losses, weights=own)))[0] if own.any() else None
            for outcome, losses, own in zip(self._variants.outcomes, self._before.T, weights, strict=True)
        ]

    def of_columns(self) -> dict[str, Rise]:
        columns = self._variants.model.encoders.columns
        if self._pair_count(len(columns)) >= self._pair_count(2 * FINALISTS):
            return dict(zip(columns, self.of_sets([[name] for name in columns], len(columns)), strict=True))
        rises = dict(zip(columns, self.of_sets([[name] for name in columns], 2 * len(columns)), strict=True))
        finalists = sorted(columns, key=lambda name: -(rises[name].mean + rises[name].margin / 2)[-1])[:FINALISTS]
        return rises | dict(zip(finalists, self.of_sets([[name] for name in finalists]), strict=True))

    def of_sets(self, sets: Sequence[Sequence[str]], share: int = 2 * FINALISTS) -> list[Rise]:
        """The columns of a set come from the same donor. Each set gets one in `share` of the budget."""
        count, size = self._variants.count, self._pair_count(max(share, len(sets)))
        order, steps = np.random.default_rng(0).permutation(count), np.arange(size)
        rows, donors = order[steps % count], order[(steps + 1 + steps // count) % count]
        with terminal.progress("shuffling", len(sets)) as update:
            swaps = [Swap(columns, rows, donors) for columns in sets]
            after = self._variants.measure(swaps, self._losses, lambda done: update(int(done * len(sets)), ""))
        return [self._rise(losses, rows, donors) for losses in after]

    def _pair_count(self, share: int) -> int:
        count = self._variants.count
        return min(max(LEAST_PAIRS, self._passes // share), MOST_PAIRS, count * min(MOST_DONORS, count - 1))

    def _losses(self, target: int, values: Array, rows: Array | slice) -> Array:
        return self._variants.outcomes[target].losses(values, self._truths[target][rows])

    def _rise(self, after: Array, rows: Array, donors: Array) -> Rise:
        """The variance is that of a U-statistic: a group's influence is the sum over the pairs that it is part of."""
        means, influences, size = [], [], self._groups.max() + 1
        for target, outcome in enumerate(self._variants.outcomes):
            weights = self._weights[rows] * self._weights[donors] * self._known[rows, target]
            weights = weights / (weights.sum() or 1)
            rise, each = 0.0, np.zeros(len(rows))
            for sign, losses in ((1, after[:, target]), (-1, self._before[rows, target])):
                score, slope = outcome.score(mean := float((weights * losses).sum()))
                rise, each = rise + sign * score, each + sign * slope * weights * (losses - mean)
            means.append(rise)
            influences.append(sum(np.bincount(self._groups[side], each, size) for side in (rows, donors)))
        units = np.array([outcome.unit for outcome in self._variants.outcomes])
        scaled = np.array(influences) / units[:, None]
        errors = np.sqrt((np.vstack([scaled, scaled.mean(axis=0)]) ** 2).sum(axis=1) * size / max(size - 1, 1))
        margins = student.multiplier(size - 1) * errors if size > 1 else np.inf
        return Rise(np.append(means, np.mean(means / units)), margins * np.append(units, 1))
