"""Finds rows with equal inputs, and tells copies from rows that are equal by nature, as in a coarse table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trainer.data import roles
from trainer.data.splits import Split
from trainer.data.splitting import hashes, likeness
from trainer.data.table import Array

LEAST_DISTINCT_ROWS = 30  # a table with fewer, most of them repeated, is coarse whatever its columns hold
LARGEST_SHARE = 0.05  # a row that fills more of the table, such as one of zeros or blanks, is common by nature
_SAMPLE = 5000
_NEVER_EQUAL_BY_CHANCE = ("text", "image", "array")


@dataclass(frozen=True)
class EqualRows:
    """The rows of a split that are equal to another in `names`."""

    split: Split
    names: Sequence[str]
    positions: Array  # in the split, rising
    keys: Array  # per position, equal for equal rows
    sizes: Array  # of each set of equal rows, in the order of their keys

    def are_copies(self, target: str) -> bool:
        """Whether there are clearly more of them than independent rows would give."""
        rows, sizes = len(self.split), self.sizes[self.is_small()]
        distinct = rows - (self.sizes - 1).sum()
        if not len(sizes) or distinct < min(LEAST_DISTINCT_ROWS, rows / 2):
            return False
        kinds = [self.split.table.columns[name].kind for name in self.names]
        if set(kinds) & set(_NEVER_EQUAL_BY_CHANCE):
            return True
        if distinct < rows / 10 and not self._share(target):
            return False  # many measurements of each of a few cases
        if kinds == ["number"]:  # one column cannot show what chance would give
            return self._share(target) and bool((self.split.values(self.names[0], _SAMPLE) % 1 > 0).any())
        pairs = (sizes * (sizes - 1) / 2).sum()
        return likeness.beyond_chance(pairs, chance_of_equality(self.split, self.names) * rows * (rows - 1) / 2)

    def firsts(self) -> Array:
        """Per row of the split, the position of the first row of which it is a copy, or its own."""
        _, first, sets = np.unique(self.keys, return_index=True, return_inverse=True)
        small = self.is_small()[sets]
        firsts = np.arange(len(self.split))
        firsts[self.positions[small]] = self.positions[first][sets[small]]
        return firsts

    def is_small(self) -> Array:
        """Per set, whether it may be one of copies."""
        return self.sizes <= max(20, LARGEST_SHARE * len(self.split))

    def _share(self, target: str) -> bool:
        """Whether equal rows nearly always have equal targets."""
        some = self.keys <= self.keys.max() // max(1, len(self.keys) // 100_000)  # whole sets
        some |= self.keys == self.keys.min()
        values = hashes.of_cells(self.split.table.columns[target], self.split.rows[self.positions[some]])
        first, second = likeness.neighbours(self.keys[some])
        return bool(np.mean(values[first] == values[second]) >= 0.95)


def equal_rows(split: Split, names: Sequence[str]) -> EqualRows:
    """Hashes two columns, then four, then eight, and drops the rows that are already unlike every other."""
    names = sorted(names, key=lambda name: split.table.columns[name].kind not in ("number", "date"))  # cheap ones first
    positions, keys = np.arange(len(split) if names else 0), np.zeros(len(split) if names else 0, np.uint64)
    done = 0
    while done < len(names) and len(positions):
        batch = names[done : max(2, 2 * done)]
        keys = hashes.of_rows(Split(split.table, split.rows[positions]), batch, keys)
        done += len(batch)
        start = keys[:_SAMPLE]
        if len(np.unique(start)) > len(start) * (1 - _SAMPLE / len(keys) / 4):  # else most rows would remain
            repeated = _repeated(keys)
            positions, keys = positions[repeated], keys[repeated]
    return with_equal_keys(split, names, positions, keys)


def with_equal_keys(split: Split, names: Sequence[str], positions: Array, keys: Array) -> EqualRows:
    repeated = _repeated(keys)
    sizes = np.unique(keys[repeated], return_counts=True)[1]
    return EqualRows(split, names, positions[repeated], keys[repeated], sizes)


def _repeated(keys: Array) -> Array:
    """Whether each key occurs more than once."""
    ordered = np.sort(keys)
    same = ordered[1:] == ordered[:-1]
    is_single = ~(np.append(same, False) | np.append(False, same))[: len(keys)]
    if 2 * np.count_nonzero(is_single) < len(keys):
        return ~hashes.among(keys, ordered[is_single])
    return hashes.among(keys, ordered[1:][same])


def chance_of_equality(split: Split, names: Sequence[str]) -> float:
    """The chance that two independent rows are equal in these columns.

    It is the product of each column's chance. A column may depend on others, as a region does on a city, so its
    chance is the higher of two: among all pairs of rows, and among those that agree in the columns before it.
    Pairs that are equal throughout are left out of the second, because they may be copies.
    """
    if any(split.table.columns[name].kind in _NEVER_EQUAL_BY_CHANCE for name in names):
        return 0.0
    sample = split.sample(_SAMPLE)
    keys = np.zeros(len(sample), np.uint64)
    everything, identical = _pairs(keys), _pairs(hashes.of_rows(sample, names))
    alone = {name: _pairs(hashes.of_rows(sample, [name])) / max(1, everything) for name in names}
    chance, before = 1.0, everything - identical
    for name in sorted(names, key=alone.__getitem__):
        finer = hashes.of_rows(sample, [name], keys)
        agreeing = _pairs(finer) - identical
        chance *= max(alone[name], agreeing / max(1, before))
        if agreeing >= 10:  # fewer pairs would say nothing of the next column
            keys, before = finer, agreeing
    return chance


def _pairs(keys: Array) -> int:
    sizes = np.unique(keys, return_counts=True)[1]
    return int((sizes * (sizes - 1) // 2).sum())


def example_columns(split: Split, names: Sequence[str]) -> list[str]:
    """The columns that say what an example is: not its row number or id, unless it has nothing else."""
    return [name for name in names if not _numbers_rows(split, name)] or list(names)


def _numbers_rows(split: Split, name: str) -> bool:
    column = split.table.columns[name]
    if column.levels is not None:
        is_id = column.kind == "category" and len(column.levels) > 0.95 * len(split.table)
        return is_id or roles.is_file_name(split.table, name)
    if column.kind != "number" or not _are_distinct_whole_numbers(split.values(name, 200)):
        return False
    values = split.values(name, _SAMPLE)
    counts_up = np.ptp(values) < 2 * len(split.table) or (np.diff(values) > 0).all()
    return _are_distinct_whole_numbers(values) and bool(counts_up or roles.ID_NAME.search(name))


def _are_distinct_whole_numbers(values: Array) -> bool:
    return bool((np.floor(values) == values).all()) and len(np.unique(values)) >= 0.99 * len(values)
