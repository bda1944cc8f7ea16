"""Finds a column that names entities, such as patients, whose rows share their target.

A plain category can decide the target too, but new rows will have its values again. So an entity must show a sign: a
name such as `patient_id`, many values with few rows each, or measurements by which its rows can be recognized.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from trainer.data import roles
from trainer.data.splits import Split
from trainer.data.splitting import likeness
from trainer.data.splitting.likeness import Pairs
from trainer.data.table import Array

LEAST_ENTITIES = 8
MANY_ENTITIES = 20  # fewer must show two signs
EXACT = 0.9  # the likeness of rows whose targets are equal, but for a few slips
CLOSE_CLASSES, CLOSE_NUMBERS = 0.5, 0.98  # enough with two signs
CLOSE_FOR_A_NAME = 0.6  # of equal targets. Numbers that are only close, as a shop's sales are, need a second sign.
LEAST_LIKENESS = 0.15  # enough where rows can be recognized, with a second sign
MOST_MEASUREMENTS_TRIED = 20
_ENTITY_NAME = re.compile(
    r"(?i)(subj(ect)?|patient|participant|respondent|person|individual|speaker|writer|author|user|customer|client"
    r"|student|animal|specimen|device|session|recording|[psu]id|mrn)[\W_]?(id|name|code|num)?"
)


@dataclass(frozen=True)
class Entity:
    column: str
    count: int
    exact: bool  # whether its rows have equal targets, and not just close ones


def find(split: Split, names: Sequence[str], target: str, numeric: bool) -> list[Entity]:
    """The column to split by, then any others that name the same entities or their parts."""
    sample = split.sample(likeness.sample_size(len(split)))
    possible = _screened(sample, names, target, numeric)
    found = [entity for name in possible if (entity := _judge(split, sample, name, names, target, numeric))]

    def is_name(entity: Entity) -> bool:  # and not a quantity that is constant for each entity, such as an income
        return _is_named(entity.column) or split.table.columns[entity.column].kind == "category"

    found.sort(key=lambda it: (not it.exact, not _is_named(it.column), not is_name(it), it.count))
    return found[:1] + [entity for entity in found[1:] if is_name(entity) and entity.count >= found[0].count]


def _is_named(name: str) -> bool:
    return bool(roles.ID_NAME.search(name) or _ENTITY_NAME.fullmatch(name))


def _screened(sample: Split, names: Sequence[str], target: str, numeric: bool) -> Iterator[str]:
    """The columns of categories or whole numbers that are worth judging. One sort rules out nearly all others."""
    truth = sample.values(target)
    ranks, shares = likeness.ranks(truth), np.unique(truth, return_counts=True)[1] / len(truth)
    unequal, spread = 1 - (shares**2).sum(), 2 * ranks.var()  # of two rows at random
    for name in names:
        if sample.table.columns[name].kind in ("category", "number") and not (sample.values(name, 200) % 1 > 0).any():
            order = np.argsort(keys := sample.numbers(name))
            same = np.flatnonzero(keys[order[1:]] == keys[order[:-1]])
            steps = ranks[order[same]] - ranks[order[same + 1]]
            may_have_sign = _is_named(name) or (len(keys) - len(same)) ** 2 > len(keys)
            most = (1 - (LEAST_LIKENESS if may_have_sign else CLOSE_FOR_A_NAME)) * len(steps)
            if np.count_nonzero(steps) < most * unequal or (numeric and steps @ steps < most * spread):
                yield name


def _judge(split: Split, sample: Split, name: str, names: Sequence[str], target: str, numeric: bool) -> Entity | None:
    kind, keys = split.table.columns[name].kind, sample.numbers(name)
    if len(np.unique(keys)) < LEAST_ENTITIES:
        return None
    within, truth = likeness.neighbours(keys), sample.values(target)
    comparable = likeness.ranks(truth) if numeric else truth
    equal = likeness.likeness(truth, within, numeric=False)
    alike = likeness.likeness(comparable, within, numeric) if numeric else equal
    if max(equal, alike) < LEAST_LIKENESS:
        return None

    first = np.unique(keys, return_index=True)[1]
    adjacent = (first[:-1], first[1:]) if kind == "number" else (first[:0], first[:0])  # rows of successive values
    recognizable = _is_recognizable(sample, [other for other in names if other != name], within, adjacent)
    if not (recognizable or equal >= CLOSE_CLASSES or alike >= CLOSE_NUMBERS):
        return None

    known = split.numbers(name)
    known = known[~np.isnan(known)]
    count = len(np.unique(known))
    if len(known) < len(split) / 2 or count > 0.95 * len(known):
        return None
    is_named = _is_named(name)
    signs = is_named + (count >= 3 * len(known) / count) + recognizable
    if signs < (1 if count >= MANY_ENTITIES and equal >= (CLOSE_FOR_A_NAME if is_named else EXACT) else 2):
        return None
    if not (is_named or recognizable) and likeness.likeness(comparable, adjacent, numeric):
        return None  # a quantity that the target follows
    return Entity(name, count, equal >= EXACT)


def _is_recognizable(sample: Split, others: list[str], within: Pairs, adjacent: Pairs) -> bool:
    """Whether two measurements vary within an entity, but far less than between entities."""

    def shows(ranks: Array) -> bool:
        if np.mean(ranks[within[0]] == ranks[within[1]]) > 0.5:
            return False
        return likeness.likeness(ranks, within, numeric=True) >= 0.5 and not likeness.likeness(ranks, adjacent, True)

    numbers = [name for name in others if sample.table.columns[name].kind == "number"][:MOST_MEASUREMENTS_TRIED]
    return sum(shows(likeness.ranks(sample.values(name))) for name in numbers) >= 2
