"""Which rows of a table can be trained on or scored: those with a target, and a proper weight."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trainer.config.errors import InputError
from trainer.config.tasks import TASKS
from trainer.data import label_sets, labels
from trainer.data.splits import Split, present
from trainer.data.splitting import hashes
from trainer.data.table import Array, Table

log = logging.getLogger(__name__)

LEAST_PLACEHOLDER_ROWS = 3
USUAL_SHARE = 0.25  # of the training rows, assumed to have a value where they are not at hand


def has_target(table: Table, targets: Sequence[str], rows: Array | None = None) -> Array:
    """Whether each row has at least one of the targets. No labels are a set too, unless none of `rows` has any."""
    found = np.zeros(len(table), bool)
    for name in targets:
        if column := table.columns.get(name):
            filled = present(column)
            if column.kind == "labels":
                known = label_sets.known(column)
                filled = known & (filled & known)[slice(None) if rows is None else rows].any()
            found |= filled
    return found


def labelled(table: Table, targets: Sequence[str], weight: str | None = None, rows: Array | None = None) -> Split:
    """The rows that have a target, among `rows` or all."""
    for name in targets:
        if name not in table.columns:
            raise InputError(
                f"{table.source} has no column {name!r}, so it cannot be scored. "
                "For data without labels, use `trainer predict`."
            )
    offered = Split.whole(table) if rows is None else Split(table, rows)
    split, named = offered.where(has_target(table, targets, rows)[offered.rows]), " or ".join(map(repr, targets))
    if not len(split):
        raise InputError(f"{table.source}: the target {named} is empty in every row.")
    if missing := len(offered) - len(split):
        log.warning("%s: left out %s of %s rows with no %s.", table.source, missing, len(offered), named)
    return _weighted(split, weight) if weight else split


def _weighted(split: Split, name: str) -> Split:
    table = split.table
    if name not in table.columns:
        log.warning("%s has no column %r, so its rows weigh the same.", table.source, name)
        return split
    weights = split.values(name)
    if len(bad := np.flatnonzero(~(weights >= 0))):
        found = "missing" if np.isnan(weights[bad[0]]) else f"{weights[bad[0]]:g}"
        raise InputError(
            f"{table.source}: the weight {name!r} is {found} in row {split.rows[bad[0]] + 1}. Give every row a "
            f"weight of 0 or more. Rows to fix: {len(bad):,}."
        )
    return replace(split, weight_column=name)


def check_weighs_something(split: Split, name: str) -> None:
    if split.weights is not None and not split.weights.any():
        raise InputError(
            f"{split.table.source}: the weight {split.weight_column!r} is 0 in every row of the {name} split. "
            "Remove the rows that weigh nothing, or --weight_column."
        )


def placeholder(split: Split, train: Split | None, target: str, task: str, named: bool = False) -> str | None:
    """The value that stands in for every target of a split, if one does. It is one that training never has, such as
    -1, or has too seldom for so many rows to share it. A file that the user `named` may hold one known class."""
    if (column := split.table.columns.get(target)) is None:
        return None
    rows = split.rows[present(column)[split.rows]]
    if len(rows) < LEAST_PLACEHOLDER_ROWS or column.values.ndim > 1 or np.ptp(column.values[rows]):
        return None
    [value] = hashes.of_cells(column, rows[:1])
    share = np.mean(hashes.of_cells(train.table.columns[target], train.rows) == value) if train else USUAL_SHARE
    may_be_meant = named and not (TASKS[task].quantity and share < 0.5)
    if share and (may_be_meant or share ** len(rows) >= 1e-6):
        return None
    return labels.spell_rows(replace(column, values=column.values[rows[:1]]))[0]


def check_no_placeholder(split: Split, train: Split | None, target: str, task: str) -> None:
    if value := placeholder(split, train, target, task, named=True):
        raise InputError(
            f"{split.table.source}: every {target!r} is {value}, a placeholder, so it cannot be scored. "
            "For data without labels, use `trainer predict`."
        )
