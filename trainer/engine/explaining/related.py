"""Finds the columns that say nearly the same, so that each can stand in for another."""

import itertools
from collections.abc import Sequence

import numpy as np

from trainer.data.splits import Split
from trainer.data.table import Array

LEAST_CORRELATION = 0.85
MOST_ROWS, MOST_COLUMNS = 2000, 100
MOST_LEVELS, LEVEL_ROWS = 20, 20  # the commonest levels count, as many as the rows can tell apart from chance
LEAST_OTHERS = 10  # rows that lack a column's commonest value; fewer may agree with another column's by chance


def related_sets(split: Split, columns: Sequence[str]) -> list[list[str]]:
    """Among the first columns, in their order.

    Two numbers are compared by Spearman's correlation, two categories by Cramér's V, and one of each by the
    correlation ratio. Each of these is the overlap of the columns' orthonormal bases.
    """
    split = split.sample(MOST_ROWS)
    bases = {name: basis for name in columns[:MOST_COLUMNS] if (basis := _basis(split, name)) is not None}
    sets = {name: {name} for name in bases}
    for (first, a), (second, b) in itertools.combinations(bases.items(), 2):
        if np.square(a.T @ b).sum() / min(a.shape[1], b.shape[1]) >= LEAST_CORRELATION**2:
            sets |= dict.fromkeys(joined := sets[first] | sets[second], joined)
    ordered = dict.fromkeys(tuple(name for name in bases if name in members) for members in sets.values())
    return [list(members) for members in ordered if len(members) > 1]


def _basis(split: Split, name: str) -> Array | None:
    """[rows, dimensions], centred. None where a column varies too little, or holds more than one value in a cell."""
    column = split.table.columns[name]
    if column.values.ndim > 1 or column.kind == "text":
        return None
    _, codes, counts = np.unique(values := split.values(name), return_inverse=True, return_counts=True)
    if len(values) - counts.max() < LEAST_OTHERS:
        return None
    if column.levels is None:
        ranks = (counts.cumsum() - counts / 2)[codes]
        features = np.where(np.isnan(values), ranks[~np.isnan(values)].mean(), ranks)[:, None]
    else:
        kept = min(len(counts) - 1, MOST_LEVELS, max(1, len(values) // LEVEL_ROWS))
        features = (codes[:, None] == np.argsort(-counts, kind="stable")[:kept]).astype(float)
    centred = features - features.mean(axis=0)
    return np.linalg.qr(centred).Q if centred.any() else None
