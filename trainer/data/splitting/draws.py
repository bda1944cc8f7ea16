"""Puts the rows of a table in a line, at random or by time, and cuts the splits from it.

The line is made of units: sets of rows that stay together. `units` gives each row's unit, numbered from 0 as they
first appear.
"""

import numpy as np

from trainer.config.tasks import TASKS
from trainer.data.table import Array


def strata(values: Array, task: str) -> Array:
    """A small number per row, equal for rows whose targets are alike."""
    if TASKS[task].classes:
        return np.searchsorted(np.unique(values), values)
    if TASKS[task].quantity:
        deciles = np.quantile(np.sort(values[~np.isnan(values)]), np.linspace(0.1, 0.9, 9))  # faster once sorted
        return np.asarray(len(deciles) - np.sum(values <= deciles[:, None], axis=0, dtype=np.int8))
    return np.zeros(len(values), int)


def hold_out(
    strata: Array, counts: list[int], seed: int, units: Array | None = None, trained: Array | None = None
) -> list[Array]:
    """Positions in `strata`: one part of about each size in `counts`, then the rest.

    One unit of each stratum goes to the end of the line, so that the rest knows every class. The units that hold
    a row marked in `trained` are never held out, so the parts shrink where too few others remain.
    """
    units = np.arange(len(strata)) if units is None else units
    sizes = np.bincount(units)
    line = random_line(strata if len(sizes) == len(units) else _rarest_stratum(strata, units, len(sizes)), sizes, seed)
    if trained is not None:
        barred = (np.bincount(units, trained) > 0)[line]
        if np.count_nonzero(~barred) >= len(counts) and barred.any():
            free = sizes[line[~barred]].sum()
            counts = [max(1, min(count, count * free // sum(counts))) for count in counts]
            return cut(np.concatenate([line[~barred], line[barred]]), units, counts, int(barred.sum()))
    return cut(line, units, counts)


def _rarest_stratum(strata: Array, units: Array, count: int) -> Array:
    """Per unit, the rarest stratum among its rows."""
    by_rarity = np.argsort(np.bincount(strata), kind="stable")
    return by_rarity[_least(units, np.argsort(by_rarity)[strata], count)]


def random_line(strata: Array, sizes: Array, seed: int) -> Array:
    """The units in random order, with each stratum's rows spread evenly over the line."""
    random = np.random.default_rng(seed)
    shuffled = random.permutation(len(strata))
    members = np.bincount(strata)
    narrow = strata.astype(np.min_scalar_type(len(members)))  # NumPy sorts small integers by radix
    by_stratum = shuffled[np.argsort(narrow[shuffled], kind="stable")]
    pieces = np.split(sizes[by_stratum], np.cumsum(members)[:-1])
    offsets = random.random(len(members))
    place = np.concatenate(
        [(np.cumsum(rows) - rows + offset * rows) / rows.sum() for rows, offset in zip(pieces, offsets, strict=True)]
    )
    place[np.cumsum(members)[members > 0] - 1] += 1
    return by_stratum[np.argsort(place, kind="stable")]


def newest_first(times: Array, counts: list[int]) -> list[Array]:
    """As `hold_out`, by time. Rows of one moment stay together, and rows with no time are among the rest."""
    moments, units = np.unique(np.nan_to_num(times, nan=-np.inf), return_inverse=True)
    return cut(np.arange(len(moments))[::-1], units, counts)


def cut(line: Array, units: Array, counts: list[int], least_rest: int = 1) -> list[Array]:
    """The rows of each part, and the rest. A part has one unit or more, and ends at the one nearest to its count."""
    sizes = np.bincount(units)[line] if len(line) < len(units) else np.ones(len(line), int)
    middles = np.cumsum(sizes) - sizes / 2
    part = np.full(len(line), len(counts), np.int8)  # by unit
    start = 0
    for index, count in enumerate(counts):
        nearest = int(np.searchsorted(middles, sizes[:start].sum() + count))
        stop = min(max(nearest, start + 1), len(line) - least_rest - (len(counts) - 1 - index))
        part[line[start:stop]] = index
        start = stop
    of_row = part[units]
    return [np.flatnonzero(of_row == index) for index in range(len(counts) + 1)]


def from_the_ends(lengths: Array, shares: list[float]) -> list[Array]:
    """As `hold_out`, for the pieces of a running text, by their length. The first part is the text's end and
    any second its start, so that each borders on the rest as the other does."""
    ends, count = np.cumsum(lengths), len(lengths)
    last, first = [*shares, 0, 0][:2]
    stop = int(np.clip(np.searchsorted(ends, (1 - last) * ends[-1], "right"), 2, count - 1)) if last else count
    start = int(np.clip(np.searchsorted(ends, first * ends[-1], "right"), 1, stop - 1)) if first else 0
    return [*[np.arange(stop, count), np.arange(start)][: len(shares)], np.arange(start, stop)]


def firsts(keys: Array) -> Array:
    """Per row, the position of the first row with the same key. NaN equals nothing."""
    return firsts_of_codes(np.unique(keys, return_inverse=True, equal_nan=False)[1])


def firsts_of_codes(codes: Array) -> Array:
    """As `firsts`, for positions in a list of levels, which need no sorting. -1 equals nothing."""
    rows = np.arange(len(codes))
    return np.where(codes < 0, rows, _least(codes, rows, codes.max(initial=0) + 2)[codes])


def as_units(firsts: Array) -> Array:
    """Units numbered as they first appear, so that a draw does not depend on how a column is coded."""
    units: Array = (np.cumsum(firsts == np.arange(len(firsts))) - 1)[firsts]
    return units


def joined(one: Array, other: Array) -> Array:
    """Merges two partitions, each given by `firsts`: sets that share a row become one."""
    labels, before = np.minimum(one, other), None
    while before is None or not np.array_equal(labels, before):
        before = labels
        for sets in (one, other, before):
            labels = _least(sets, labels, len(sets))[sets]
        labels = labels[labels]
    return labels


def _least(sets: Array, values: Array, count: int) -> Array:
    """The least value in each of `count` sets."""
    least = np.full(count, values.max(initial=0))
    np.minimum.at(least, sets, values)
    return least
