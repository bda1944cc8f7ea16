"""Finds the rows of one split that a model has already met in another, in this run or an earlier one."""

import functools
import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from trainer.data import storage
from trainer.data.spec import TableSpec
from trainer.data.splits import Split
from trainer.data.splitting import copies, hashes, likeness
from trainer.data.table import Array

log = logging.getLogger(__name__)

MOST_CHANCE = 0.01  # where more new rows than this would match by their inputs, the target is compared too
LEAST_ROWS_IN_ORDER = 20


@dataclass(frozen=True)
class Seen:
    """The rows of a split, as hashes."""

    columns: tuple[str, ...]  # those that were hashed
    hashes: Array  # of every row of the split's table, in order
    used: Array  # per row of the table, whether it is in the split
    chance: float  # the share of new rows that would equal a used one by nature

    @classmethod
    def of(cls, split: Split, spec: TableSpec) -> Self:
        target = spec.named("target")[0]
        everything, used = Split.whole(split.table), np.zeros(len(split.table), bool)
        used[split.rows] = True
        names = copies.example_columns(everything, list(spec.encoders))
        keys = hashes.of_rows(everything, names)
        if (chance := _chance(split, names, keys[used], target)) > MOST_CHANCE:
            names, keys = [*names, target], hashes.of_rows(everything, [target], keys)
            chance = _chance(split, names, keys[used], target)
        storage.release_table(split.table)
        return cls(tuple(names), keys, used, chance)

    def among(self, split: Split) -> Array:
        """Per row of `split`, whether it was seen. Rows that match no more often than new rows would are not."""
        found = np.zeros(len(split.table), bool)
        if all(name in split.table.columns for name in self.columns):
            theirs = hashes.of_rows(Split.whole(split.table), self.columns)
            matches = hashes.among(theirs[split.rows], np.sort(self.hashes[self.used]))
            if likeness.beyond_chance(matches.sum(), self.chance * len(split)):
                return matches
            # Even a coarse table is known again by the order of its rows, whatever was added at its end.
            shared = min(len(theirs), len(self.hashes))
            if shared >= LEAST_ROWS_IN_ORDER and np.array_equal(theirs[:shared], self.hashes[:shared]):
                found[:shared] = self.used[:shared]
        return found[split.rows]


def _chance(split: Split, names: Sequence[str], keys: Array, target: str) -> float:
    equal = copies.with_equal_keys(split, names, np.arange(len(split)), keys)
    # A new row is as likely to have an equal as a row of the split is (Good and Turing), unless those are copies.
    natural = len(equal.positions) - (equal.small_sizes.sum() if equal.are_copies(target) else 0)
    return float(max(natural / len(split), min(1, copies.chance_of_equality(split, names) * len(split))))


def among_any(seen: Iterable[Seen], split: Split) -> Array:
    found = np.zeros(len(split), bool)
    for each in seen:
        found |= each.among(split)
    return found


@dataclass(frozen=True)
class History:
    """The rows that a run has met."""

    train: Sequence[Seen] = ()
    validation: Sequence[Seen] = ()
    inherited: Sequence[Seen] = ()  # the training rows of the run in --init_from, and of that run's ancestors

    def mark(self, split: Split, what: str, others: Mapping[str, Array] | None = None) -> Split:
        """Sets the split's `overlap`, and says how large it is. `what` names its rows, and `others` holds any further
        ways in which they were met."""
        found = {how: among_any(getattr(self, part), split) for part, how in _WORDING.items()} | dict(others or {})
        counts = [
            f"{rows.sum():,} {'was' if rows.sum() == 1 else 'were'} {how}" for how, rows in found.items() if rows.any()
        ]
        if not counts:
            return split
        overlap = np.any(list(found.values()), axis=0)
        log.log(
            logging.WARNING if overlap.mean() > 0.01 else logging.INFO,
            "Of %s %s, %s. %s",
            f"{len(split):,}",
            what,
            " and ".join(counts),
            "So the scores say nothing of new data." if overlap.all() else "Scores are also given without them.",
        )
        return replace(split, overlap=overlap)


_WORDING = {
    "train": "trained on",
    "validation": "in the validation split",
    "inherited": "trained on by the run in --init_from",
}


def has_equal_rows(split: Split, spec: TableSpec) -> bool:
    """Whether any two rows have the same inputs. That takes far less hashing than finding which were seen."""
    names = copies.example_columns(Split.whole(split.table), list(spec.encoders))
    return len(copies.equal_rows(split, names).positions) > 0


def marked(
    splits: Mapping[str, Split], spec: TableSpec, apart: Collection[str], inherited: Sequence[Seen]
) -> dict[str, Split]:
    """The splits, with the `overlap` of each held-out one that has any. Every pair is compared, except among those
    that were drawn `apart`."""
    seen = functools.cache(lambda name: [Seen.of(splits[name], spec)])
    result, names, group = dict(splits), list(splits), spec.splitter.group
    for position, name in enumerate(names[1:], 1):
        others = [other for other in names[:position] if not (name in apart and other in apart)]
        groups = {
            f"of a {group} that is in the {other} split too": _shares_group(splits[name], splits[other], group)
            for other in others
            if group
        }
        history = History(**{other: seen(other) for other in others}, inherited=inherited)
        result[name] = history.mark(splits[name], f"{name} rows", groups)
    return result


def _shares_group(split: Split, other: Split, group: str) -> Array:
    if group not in split.table.columns or group not in other.table.columns:
        return np.zeros(len(split), bool)
    known = np.sort(hashes.of_rows(other, [group]))
    shares: Array = hashes.among(hashes.of_rows(split, [group]), known) & ~np.isnan(split.numbers(group))
    return shares
