"""Decides what each column is for: the target, an input, or nothing."""

import re
from collections.abc import Collection, Iterable

import numpy as np

from trainer.config.errors import InputError, suggest
from trainer.data.splits import Split, present
from trainer.data.table import Array, Column, Table

MOST_INFERRED_CLASSES = 20  # a column of more distinct whole numbers than this is a quantity
LEAST_SERIES_STEPS = 24
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|key|uuid|index|idx|row|rownumber)$|^id[\W_]|^unnamed)|[a-z](Id|ID)$")


def find_column(table: Table, name: str, flag: str) -> str:
    """By its name, or else by its position from 1."""
    names = list(table.columns)
    if name in names:
        return name
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return names[int(name) - 1]
    raise InputError(f"{flag}: {table.source} has no column {name!r}. {suggest(name, names)}")


def infer_task(table: Table, target: str) -> str:
    column = table.columns[target]
    if column.kind != "number":
        return "classification"
    distinct = np.unique(column.values[present(column)])
    if len(distinct) <= 2:
        return "classification"
    whole = bool((distinct % 1 == 0).all())
    few = len(distinct) <= min(MOST_INFERRED_CLASSES, len(table) / 4)
    numbered = distinct[0] == 0 and distinct[-1] == len(distinct) - 1 and len(distinct) <= len(table) / 4
    pictures = any(other.kind in ("image", "array") for other in table.columns.values())
    return "classification" if whole and (few or (numbered and pictures)) else "regression"


def useless_columns(train: Split, names: Iterable[str]) -> dict[str, str]:
    """The columns that a model cannot learn from, each with the reason."""
    return {name: reason for name in names if (reason := _why_useless(train, name))}


def _why_useless(train: Split, name: str) -> str | None:
    column = train.table.columns[name]
    if column.values.ndim > 1:
        return None
    values = train.values(name)
    known = values[present(Column(column.kind, values, column.levels))]
    if not len(known):
        return "empty"
    if known.min() == known.max() and len(known) == len(values):
        return "constant"
    if column.kind == "text":
        return "identifier" if name == "file" else "free text"
    if column.kind == "category":
        distinct = np.count_nonzero(np.bincount(known))
        return "identifier" if len(known) >= 10 and distinct > 0.95 * len(known) else None
    if column.kind == "number" and len(known) == len(values) >= 10:
        counter = known.min() < 10 and known.max() - known.min() < len(train.table)
        if (counter or _ID_NAME.search(name)) and (known % 1 == 0).all():
            return "identifier" if len(np.unique(known)) == len(known) else None
    return None


def is_series(train: Split, names: Collection[str]) -> bool:
    """Whether a row of numbers looks like one quantity over time: long, and like itself a step later."""
    if len(names) < LEAST_SERIES_STEPS or any(train.table.columns[name].kind != "number" for name in names):
        return False
    rows = np.stack([train.values(name, most=500) for name in names], axis=1)
    if np.isnan(rows).any():
        return False
    spread = rows.std(axis=0)
    z = (rows - rows.mean(axis=0)) / np.where(spread > 0, spread, 1)
    neighbours = (z[:, 1:] * z[:, :-1]).mean(axis=0)
    return bool(np.median(neighbours) > 0.9 and np.median(spread) > 0.05 * spread.max())


def gives_away(train: Split, name: str, target: str, task: str) -> bool:
    """Whether rows that are neighbours in one column almost always share their target."""
    values, truth = train.values(name, most=20_000), train.values(target, most=20_000)
    if values.ndim > 1 or len(values) < 30 or task not in ("classification", "regression"):
        return False

    def disagreement(order: Array) -> float:
        steps = np.diff(truth[order].astype(float))
        return float(np.mean(steps != 0 if task == "classification" else steps**2))

    shuffled = np.random.default_rng(0).permutation(len(values))
    unavoidable = (len(np.unique(truth)) - 1) / (len(values) - 1) if task == "classification" else 0
    by_column = shuffled[np.argsort(values[shuffled], kind="stable")]
    return disagreement(by_column) - unavoidable < 0.01 * disagreement(shuffled)
