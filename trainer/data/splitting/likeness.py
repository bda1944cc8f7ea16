"""The two statistical tests behind every rule: are paired rows alike, and are there more matches than chance gives?"""

import math

import numpy as np

from trainer.data.table import Array

STANDARD_ERRORS = 4  # high, because every column of a table is tested
Pairs = tuple[Array, Array]  # positions


def sample_size(rows: int) -> int:
    """How many rows to look at. It grows with the table, so that rows of one entity still meet in the sample."""
    return max(5000, rows // 50)


def ranks(values: Array) -> Array:
    """Numbers as their places in order, so that no outlier decides a test."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    places: Array = (2 * np.cumsum(counts) - counts)[which] / len(values)
    return places


def neighbours(within: Array, by: Array | None = None, seed: int = 0) -> Pairs:
    """Each row and the next that has the same value of `within`, in the order of `by`. Ties are in random order."""
    order = ordered(within, by, seed)
    same = within[order[1:]] == within[order[:-1]]
    return order[:-1][same], order[1:][same]


def ordered(within: Array, by: Array | None = None, seed: int = 0) -> Array:
    shuffled = np.random.default_rng(seed).permutation(len(within))
    return shuffled[np.lexsort([key[shuffled] for key in (by, within) if key is not None])]


def likeness(values: Array, pairs: Pairs, numeric: bool, within: Array | None = None) -> float:
    """1 where paired rows have equal values, and 0 where they are not clearly more alike than rows paired at random
    among those with one value of `within`. For classes this is Cohen's kappa, and for ranks a correlation."""

    def differences(first: Array, second: Array) -> Array:
        found: Array = (values[first] - values[second]) ** 2 if numeric else values[first] != values[second]
        return found

    if not len(pairs[0]):
        return 0.0
    within = np.zeros(len(values), np.int8) if within is None else within
    seeds = range(1, 2 + 1000 // len(values))  # a small table is paired several times
    by_chance = np.concatenate([differences(*neighbours(within, seed=seed)) for seed in seeds])
    gain = by_chance.mean() - differences(*pairs).mean()
    is_clear = gain > STANDARD_ERRORS * by_chance.std() / math.sqrt(len(pairs[0]))
    return float(gain / by_chance.mean()) if is_clear else 0.0


def beyond_chance(count: float, expected: float) -> bool:
    """Whether a Poisson count this high has a chance under 1%, even if twice as many were expected."""
    mean = max(2 * expected, 1e-9)
    return count > mean and count * (1 + math.log(mean / count)) - mean < math.log(0.01)  # Chernoff's bound
