"""Finds rows with equal inputs, and tells copies from rows that are equal by nature, as in a coarse table."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trainer.data import roles
from trainer.data.splits import Split
from trainer.data.splitting import draws, hashes, likeness
from trainer.data.table import Array

LEAST_DISTINCT_ROWS = 30  # a table with fewer, most of them repeated, is coarse whatever its columns hold
LARGEST_SHARE = 0.05  # a row that fills more of the table, such as one of zeros or blanks, is common by nature
MOST_DIFFERING_COLUMNS = 2  # between copies, such as a batch and the date on which it was loaded
_SAMPLE = 5000
_LEAST_PAIRS = 10  # to estimate a share from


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
        rows, sizes, distinct = len(self.split), self.small_sizes, self.distinct_count
        if not len(sizes) or distinct < min(LEAST_DISTINCT_ROWS, rows / 2):
            return False
        if any(_is_distinctive(self.split, name) for name in self.names):
            return True
        share_target = self.agreement(target) >= 0.95
        if distinct < rows / 10 and not share_target:
            return False  # many measurements of each of a few cases
        if len(self.names) == 1:  # one column cannot show what chance would give
            return _is_fractional(self.split, self.names[0]) and self.kappa(target) >= 0.9 and not self._follows(target)
        pairs = (sizes * (sizes - 1) / 2).sum()
        expected = chance_of_equality(self.split, self.names) * rows * (rows - 1) / 2
        return likeness.beyond_chance(pairs, expected if share_target else 4 * expected)

    def firsts(self) -> Array:
        """Per row of the split, the position of the first row of which it is a copy, or its own."""
        first = draws.firsts(self.keys)
        small = np.bincount(first)[first] <= self._largest
        firsts = np.arange(len(self.split))
        firsts[self.positions[small]] = self.positions[first[small]]
        return firsts

    def distinct(self) -> Split:
        """The split with one row of each set. It is drawn at random, because first rows would be the earlier ones."""
        order = np.random.default_rng(0).permutation(len(self.positions))
        first = draws.firsts(self.keys[order])
        is_spare = (first != np.arange(len(first))) & (np.bincount(first)[first] <= self._largest)
        kept = np.ones(len(self.split), bool)
        kept[self.positions[order[is_spare]]] = False
        return self.split.where(kept)

    def also_in(self, names: Sequence[str]) -> "EqualRows":
        """Those that are equal in all of `names`, which include the present ones."""
        further = [name for name in names if name not in self.names]
        keys = hashes.of_rows(self.split.where(self.positions), further, self.keys)
        return with_equal_keys(self.split, [*self.names, *further], self.positions, keys)

    @property
    def distinct_count(self) -> int:
        return len(self.split) - int((self.sizes - 1).sum())

    @property
    def small_sizes(self) -> Array:
        """Of the sets that may be copies."""
        return self.sizes[self.sizes <= self._largest]

    @property
    def _largest(self) -> float:
        return max(20, LARGEST_SHARE * len(self.split))

    def agreement(self, name: str) -> float:
        """How often equal rows are equal in a further column too."""
        rows, (first, second) = self._sampled_pairs
        values = hashes.of_cells(self.split.table.columns[name], rows)
        return float(np.mean(values[first] == values[second]))

    @functools.cached_property
    def _sampled_pairs(self) -> tuple[Array, likeness.Pairs]:
        """The table's rows for a sample of whole sets, and pairs of equal ones among them."""
        some = self.keys <= max(self.keys.min(), self.keys.max() // max(1, len(self.keys) // _SAMPLE))
        return self.split.rows[self.positions[some]], likeness.neighbours(self.keys[some])

    def kappa(self, target: str) -> float:
        """The agreement beyond that of rows paired at random: 0 for none, 1 for full."""
        by_chance = chance_of_equality(self.split, [target])
        return (self.agreement(target) - by_chance) / (1 - by_chance) if by_chance < 1 else 1.0

    def _follows(self, target: str) -> bool:
        """Whether successive values of the first column have like targets, which explains why equal values do."""
        sample = self.split.sample(_SAMPLE)
        if sample.values(target).ndim > 1:
            return False
        truth = likeness.ranks(sample.values(target))[np.unique(sample.values(self.names[0]), return_index=True)[1]]
        return bool(np.mean(np.diff(truth) ** 2) <= truth.var())


def find(split: Split, names: Sequence[str], target: str) -> EqualRows | None:
    """The copies among the rows, if there are any. Rows that recur with their target may differ in some columns, so
    the most telling ones are tried alone first."""
    names = example_columns(split, names)
    stages = [[name for name in names if _is_distinctive(split, name)]]
    if not stages[0]:
        fractions = [name for name in names if _is_fractional(split, name)]
        stages = [fractions, [name for name in names if not _may_be_stamp(split, name)]]
    equal = None
    for some in filter(None, dict.fromkeys(map(tuple, [*stages, names]))):
        equal = equal.also_in(some) if equal else _equal_unless_coarse(split, some, target)
        if equal and not len(equal.positions):
            return None
        others = [name for name in names if name not in some]
        if equal and (not others or _may_differ(equal, others, target)) and equal.are_copies(target):
            return equal
    return None


def _may_differ(equal: EqualRows, others: Sequence[str], target: str) -> bool:
    """Whether rows that are equal in some columns are one example, although they differ in `others`."""
    if _is_distinctive(equal.split, equal.names[0]):
        return equal.kappa(target) >= 0.3  # several people may have labelled a text or an image
    if equal.distinct_count < len(equal.split) / 10 or equal.kappa(target) < 0.8:
        return False  # the columns describe a few cases, as a position does a city
    return 0 < sum(equal.agreement(name) < 0.95 for name in others) <= MOST_DIFFERING_COLUMNS


def _equal_unless_coarse(split: Split, names: Sequence[str], target: str) -> EqualRows | None:
    if len(split) > 10 * _SAMPLE:  # a sample shows that a table is coarse, which spares hashing all of it
        equal = equal_rows(split.sample(4 * _SAMPLE), names)
        if equal.small_sizes.sum() > _SAMPLE / 10 and not equal.are_copies(target):
            return None
    return equal_rows(split, names)


def equal_rows(split: Split, names: Sequence[str]) -> EqualRows:
    """Hashes two columns, then four, then eight, until most rows are unlike every other. The rest get all columns."""
    names = sorted(names, key=lambda name: split.table.columns[name].kind not in ("number", "date"))  # cheap ones first
    positions, keys = np.arange(len(split) if names else 0), np.zeros(len(split) if names else 0, np.uint64)
    done = 0
    while done < len(names) and len(positions):
        batch = names[done : max(2, 2 * done) if len(positions) > len(split) / 2 else None]
        keys = hashes.of_rows(Split(split.table, split.rows[positions]), batch, keys)
        done += len(batch)
        start = keys[:_SAMPLE]
        if done < len(names) and _pairs(start) * len(keys) < len(start) ** 2:  # else most rows would remain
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
    chance is the highest among all pairs of rows, among those that agree in one of the last few columns, and among
    those that agree in all the columns so far. Pairs that are equal throughout may be copies, and count only in the
    first.
    """
    if any(_is_distinctive(split, name) for name in names):
        return 0.0
    sample = split.sample(_SAMPLE)
    cells = {name: hashes.of_rows(sample, [name]) for name in names}
    alone = {name: _pairs(keys) for name, keys in cells.items()}
    so_far = np.zeros(len(sample), np.uint64)
    everything, identical = max(1, _pairs(so_far)), _pairs(hashes.of_rows(sample, names))
    chance, order = 1.0, sorted(names, key=alone.__getitem__)
    for index, name in enumerate(order):
        shares = [alone[name] / everything]
        for keys in [*(cells[other] for other in order[max(0, index - 3) : index]), so_far]:
            finer = hashes.of_rows(sample, [name], keys)
            before, after = _pairs(keys) - identical, _pairs(finer) - identical
            shares += [after / before] if before >= _LEAST_PAIRS else []
        chance *= max(shares)
        so_far = finer if after >= _LEAST_PAIRS else so_far
        if chance * len(split) ** 2 < 1e-6:
            break
    return chance


def _is_distinctive(split: Split, name: str) -> bool:
    """Whether the column holds what two rows hardly share by chance: images, arrays, or texts in most rows."""
    column = split.table.columns[name]
    if column.kind == "text" and column.levels is not None:
        return len(column.levels) >= LEAST_DISTINCT_ROWS and bool(np.mean(split.values(name, _SAMPLE) >= 0) > 0.5)
    return column.values.ndim > 1


def _pairs(keys: Array) -> int:
    sizes = np.unique(keys, return_counts=True)[1]
    return int((sizes * (sizes - 1) // 2).sum())


def example_columns(split: Split, names: Sequence[str]) -> list[str]:
    """The columns that say what an example is: not its row number or id, unless it has nothing else."""
    return [name for name in names if not _numbers_rows(split, name)] or list(names)


def _numbers_rows(split: Split, name: str) -> bool:
    """Whether it is an identifier, or whole numbers that never repeat, which may be one under another name."""
    is_whole = split.table.columns[name].kind == "number" and not _is_fractional(split, name)
    samples = (split.values(name, size) for size in (200, _SAMPLE))
    return (is_whole and all(len(np.unique(it)) == len(it) for it in samples)) or roles.is_identifier(split, name)


def _is_fractional(split: Split, name: str) -> bool:
    return split.table.columns[name].kind == "number" and bool((split.values(name, 200) % 1 > 0).any())


def _may_be_stamp(split: Split, name: str) -> bool:
    """Whether a row may have been given it as it was saved: a date, or a number such as an index that starts again."""
    kind = split.table.columns[name].kind
    if kind != "number" or _is_fractional(split, name):
        return kind == "date"
    values = split.values(name, _SAMPLE)
    return len(np.unique(values)) > len(values) / 4
