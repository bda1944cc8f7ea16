"""Finds a column that names entities, such as patients, whose rows share their target."""

from collections.abc import Sequence

import numpy as np

from trainer.data import roles
from trainer.data.splits import Split
from trainer.data.splitting import likeness
from trainer.data.splitting.likeness import neighbours

LEAST_ENTITIES = 20  # a column with fewer values is a plain category
MOST_OTHERS_TRIED = 20


def find(split: Split, names: Sequence[str], target: str, numeric: bool) -> list[str]:
    """The column to split by, then any others that name the same entities or their parts."""
    sample = split.sample(likeness.sample_size(len(split)))
    found = {
        name: count
        for name in names
        if _shares_target(sample, name, target, numeric) and (count := _count_entities(split, sample, name, names))
    }

    def is_name(name: str) -> bool:  # and not a quantity that is constant for each entity, such as an income
        return bool(roles.ID_NAME.search(name)) or split.table.columns[name].kind == "category"

    ranked = sorted(found, key=lambda name: (not roles.ID_NAME.search(name), not is_name(name), found[name]))
    return ranked[:1] + [name for name in ranked[1:] if is_name(name) and found[name] >= found[ranked[0]]]


def _shares_target(sample: Split, name: str, target: str, numeric: bool) -> bool:
    column = sample.table.columns[name]
    if column.kind not in ("category", "number") or (sample.values(name, 200) % 1 > 0).any():
        return False
    if column.levels is not None and len(column.levels) < LEAST_ENTITIES:
        return False
    keys, truth = sample.numbers(name), sample.values(target)
    if len(np.unique(keys)) < LEAST_ENTITIES:
        return False
    pairs = neighbours(keys)
    equal = likeness.likeness(truth, pairs, numeric=False)
    if roles.ID_NAME.search(name):  # the name is evidence, so a few rows may differ
        return equal >= 0.6 or (numeric and likeness.likeness(likeness.ranks(truth), pairs, numeric=True) >= 0.95)
    if equal < 0.9 or column.kind == "category":
        return equal >= 0.9
    # Where near values have like targets too, the number is a quantity that the target follows.
    first = np.unique(keys, return_index=True)[1]
    return not likeness.likeness(likeness.ranks(truth) if numeric else truth, (first[:-1], first[1:]), numeric)


def _count_entities(split: Split, sample: Split, name: str, names: Sequence[str]) -> int:
    """0 for a plain category that decides the target, as a shop may. New rows will have its values, not new ones."""
    keys = split.numbers(name)
    keys = keys[~np.isnan(keys)]
    count = len(np.unique(keys))
    if len(keys) < len(split) / 2 or count > 0.95 * len(keys):
        return 0
    many_and_small = count >= 3 * len(keys) / count
    return count if roles.ID_NAME.search(name) or many_and_small or _is_recognizable(sample, name, names) else 0


def _is_recognizable(sample: Split, name: str, names: Sequence[str]) -> bool:
    """Whether several measurements vary within an entity, but far less than between entities."""
    pairs = neighbours(sample.numbers(name))
    others = [other for other in names if other != name and sample.table.columns[other].kind == "number"]
    alike = [
        likeness.likeness(likeness.ranks(sample.values(other)), pairs, numeric=True)
        for other in others[:MOST_OTHERS_TRIED]
    ]
    return sum(0.5 <= value < 1 for value in alike) >= 2
