"""How large a regression's error tends to be, given the row: small boosted trees on the log of that size.

The trees are cross-fitted. Each fold has its own, fitted on the other folds, so every row gets a size from trees that
never saw its error. New rows get the mean of all folds. Where the noise is the same everywhere, few trees or none help
the held-out rows, and only those are kept.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from trainer.data.table import Array

BINS = 256  # an input is a byte
FOLDS = 5
LEAST_ROWS = 50  # fewer cannot tell calm rows from noisy ones
LEARNING_RATE = 0.2
MOST_ROUNDS, PATIENCE = 100, 8
DEPTH = 2
LEAF_ROWS = 20  # each leaf is shrunk as if it had so many more rows with errors of the expected size
MOST_INPUTS = 16  # of each fold: those that tell the most alone
WILD = 6.0  # an error of this many times its expected size pulls no harder than that
CHANCE_GAIN = 0.7  # that each level of a category adds to its best split, in variances, by chance alone


@dataclass(frozen=True)
class Tree:
    """All the nodes of one level ask the same question, so a leaf's number is the answers as bits."""

    questions: list[tuple[int, Array]]  # an input, and whether each of its bins answers yes
    values: Array

    def leaves(self, bins: Array) -> Array:
        leaves = np.zeros(bins.shape[1], np.uint8)
        for column, yes in self.questions:
            leaves += leaves + yes.take(bins[column])
        return leaves

    def __call__(self, bins: Array) -> Array:
        return self.values.take(self.leaves(bins))


@dataclass(frozen=True)
class Noise:
    """Sizes are relative to the typical error. `bins` are always uint8 [inputs, rows]."""

    trees: list[Tree]
    slope: float  # of the log size on the trees' sum

    def __call__(self, bins: Array) -> Array:
        return np.asarray(np.exp(self.slope * sum((tree(bins) for tree in self.trees), np.zeros(bins.shape[1]))))

    @classmethod
    def fit(cls, bins: Array, unordered: Array, errors: Array, weights: Array, units: Array) -> tuple[Self, Array]:
        """Also returns each row's size, out of fold.

        `unordered` marks the inputs that are categories. `units` are numbered from 0, and the rows of one share a fold.
        """
        folds = np.random.default_rng(0).permutation(units.max() + 1)[units] % FOLDS
        sizes = np.abs(errors)
        typical = np.average(np.minimum(sizes, np.quantile(sizes, 0.99)), weights=weights)
        held = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
        if len(errors) < LEAST_ROWS or len(held) < 2 or not typical:
            return cls([], 0.0), np.ones(len(errors))
        sizes = sizes / typical
        boosters = [
            _boost(bins[:, rest], unordered, sizes[rest], weights[rest])
            for rest in (folds != folds[it[0]] for it in held)
        ]
        held_bins, trees, logs = [bins[:, rows] for rows in held], list[Tree](), np.zeros(len(errors))
        least, best_round, best_logs = _loss(logs, sizes, weights), 0, logs.copy()
        for number in range(1, MOST_ROUNDS + 1):
            for booster, rows, own in zip(boosters, held, held_bins, strict=True):
                trees.append(tree := next(booster))
                logs[rows] += tree(own)
            if (loss := _loss(logs, sizes, weights)) < least:
                least, best_round, best_logs = loss, number, logs.copy()
            elif number >= best_round + PATIENCE:
                break
        # Stopping early leaves calm and noisy rows too much alike.
        slope = min(np.linspace(0.8, 1.5, 15), key=lambda slope: _loss(slope * best_logs, sizes, weights))
        return cls(trees[: best_round * len(held)], float(slope) / len(held)), np.exp(slope * best_logs)


def _loss(logs: Array, sizes: Array, weights: Array) -> float:
    """That of a Laplace distribution of these log scales, at the best common factor, with wild errors held back."""
    ratios = sizes * np.exp(-logs)
    factor = np.average(np.minimum(ratios, WILD), weights=weights)
    ratios = ratios / factor
    each = logs + np.log(factor) + np.minimum(ratios, WILD) + WILD * np.log(np.maximum(ratios / WILD, 1))
    return float(each @ weights)


def _boost(bins: Array, unordered: Array, sizes: Array, weights: Array) -> Iterator[Tree]:
    """One tree after another, each for what the earlier ones left."""
    logs, root = np.zeros(len(sizes)), np.zeros(len(sizes), np.intp)
    ratios = np.minimum(sizes, WILD)
    gains = [_best_split(it, kind, root, ratios, weights)[0] for it, kind in zip(bins, unordered, strict=True)]
    useful = np.argsort(gains)[::-1][:MOST_INPUTS].tolist()
    while True:
        leaves, questions = root, []
        for _ in range(DEPTH):
            splits = {it: _best_split(bins[it], unordered[it], leaves, ratios, weights) for it in useful}
            column = max(splits, key=lambda it: splits[it][0])
            questions.append((column, yes := splits[column][1]))
            leaves = 2 * leaves + yes[bins[column]]
        sums, counts = (np.bincount(leaves, each, 2**DEPTH) + LEAF_ROWS for each in (weights * ratios, weights))
        tree = Tree(questions, LEARNING_RATE * np.log(sums / counts))
        logs += tree.values[leaves]
        ratios = np.minimum(sizes * np.exp(-logs), WILD)
        yield tree


def _best_split(bins: Array, unordered: bool, leaves: Array, ratios: Array, weights: Array) -> tuple[float, Array]:
    """The gain of the best question about one input, and each bin's answer."""
    cells, nodes = leaves * BINS + bins, 2 ** (DEPTH - 1)
    sums, counts = (np.bincount(cells, each, nodes * BINS).reshape(nodes, BINS) for each in (weights * ratios, weights))
    order, chance = np.arange(BINS), 0.0
    if unordered:
        order = np.argsort((sums.sum(axis=0) + LEAF_ROWS) / (counts.sum(axis=0) + LEAF_ROWS))
        chance = CHANCE_GAIN * np.count_nonzero(counts.sum(axis=0))
    sums, counts = sums[:, order].cumsum(axis=1), counts[:, order].cumsum(axis=1)
    gains = (_gain(sums, counts) + _gain(sums[:, -1:] - sums, counts[:, -1:] - counts)).sum(axis=0)
    best = int(gains.argmax())
    return float(gains[best] - gains[-1] - chance), np.argsort(order) > best


def _gain(sums: Array, counts: Array) -> Array:
    """By how much a leaf's own factor lowers twice the loss."""
    sums, counts = sums + LEAF_ROWS, counts + LEAF_ROWS
    return np.asarray(2 * (sums - counts - counts * np.log(sums / counts)))
