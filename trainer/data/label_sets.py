"""A column whose cells are sets of labels, as counts and as multi-hot rows."""

from collections import Counter
from typing import Any

import numpy as np

from trainer.data import storage
from trainer.data.table import Array, Column

UNKNOWN = "?"  # the level of a row whose labels are missing, since a blank cell is the empty set


def _sets(column: Column) -> list[list[str]]:
    """The labels of each level, and last the empty set, which a code of -1 picks."""
    assert column.levels is not None
    levels = [*column.levels.tolist(), ""]
    return [[] if level in ("", UNKNOWN) else level.split(column.format.separator) for level in levels]


def known(column: Column) -> Array:
    """Whether each row has a set, which may be empty."""
    assert column.levels is not None
    return np.append(column.levels != UNKNOWN, True)[column.values]


def counts(column: Column, rows: Array, weights: Array | None = None) -> dict[str, Any]:
    """How many of the rows have each label, or how much those weigh. In natural order."""
    sets, found = _sets(column), Counter[str]()
    codes = column.values[rows] % len(sets)
    totals = np.bincount(codes, weights).tolist()
    for code in np.unique(codes).tolist():
        found.update(dict.fromkeys(sets[code], totals[code]))
    numbered = all(label.isdecimal() for label in found)
    return {label: found[label] for label in (sorted(found, key=int) if numbered else sorted(found))}


def multi_hot(column: Column, labels: list[str]) -> Array:
    """[rows, labels] of 0 and 1. Other labels are left out."""
    positions = {label: position for position, label in enumerate(labels)}
    sets = [[positions[label] for label in own if label in positions] for own in _sets(column)]
    ids, sizes = np.array([n for own in sets for n in own], int), np.array(list(map(len, sets)))
    starts, encoded = sizes.cumsum() - sizes, storage.zeros((len(column.values), len(labels)), np.uint8)
    for rows in storage.chunks(encoded):
        codes = column.values[rows]
        for place in range(sizes[codes].max()):
            having = np.flatnonzero(sizes[codes] > place)
            encoded[rows][having, ids[starts[codes[having]] + place]] = 1
    return encoded


def count_others(column: Column, labels: list[str]) -> Array:
    """How many labels each row has besides these."""
    given = set(labels)
    return np.array([len(set(own) - given) for own in _sets(column)], np.int32)[column.values]
