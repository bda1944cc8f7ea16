"""The splits that the data itself gives: as files of its own, or in a column that names each row's split."""

import logging

import numpy as np

from trainer.config.errors import InputError, some
from trainer.config.settings import Settings
from trainer.data import labelling
from trainer.data.readers.splits import SPLITS
from trainer.data.roles import Roles
from trainer.data.spec import Splitter
from trainer.data.splits import HELD_OUT, Split
from trainer.data.table import Array, Source, Table

log = logging.getLogger(__name__)


def splits(
    config: Settings, source: Source, named: Roles, task: str, stored: Splitter | None
) -> tuple[Split, dict[str, Split], tuple[str, ...]]:
    """The rows left to draw from, the given splits, and the names of those that have a placeholder for a target."""
    is_declared = config.split_column or config.split != "random"
    marked = _marked_rows(source.train, named.split) if named.split and is_declared else {}
    whole = labelling.labelled(source.train, named.targets, named.weight, marked.pop("train", None))
    parts = {name: Split(source.train, rows) for name, rows in marked.items()}
    parts |= {name: Split.whole(table) for name in HELD_OUT if (table := getattr(source, name)) is not None}
    given, unlabelled = {}, []
    for name, part in parts.items():
        if getattr(config, f"{name}_data") or (stored and name in stored.unlabelled):
            continue
        place = f"The {name} part of " * (part.table is source.train) + part.table.source
        if not labelling.has_target(part.table, named.targets, part.rows)[part.rows].any():
            log.info("%s has no labels, so it is not used as the %s split.", place, name)
        elif not stored and (value := labelling.placeholder(part, whole, named.target, task)):
            log.info("%s has no labels but the placeholder %s, so it is not the %s split.", place, value, name)
            unlabelled.append(name)
        else:
            given[name] = labelling.labelled(part.table, named.targets, named.weight, part.rows)
    return whole, given, tuple(unlabelled)


def find_split_column(table: Table, named: Roles) -> str | None:
    """The first column that holds only names of splits: train, and at least one other."""
    for name in named.free(table):
        levels = table.columns[name].levels
        if name not in named.kept and levels is not None and len(levels) <= 3 * len(SPLITS):
            found = {SPLITS.get(level.lower()) for level in levels}
            if None not in found and {"train"} < found:
                return name
    return None


def _marked_rows(table: Table, name: str) -> dict[str, Array]:
    """The rows of each split that the column names. A row with a blank cell is a training row."""
    column = table.columns[name]
    levels = [] if column.levels is None else column.levels.tolist()
    strays = [level for level in levels if level.lower() not in SPLITS]
    if strays or not levels:
        raise InputError(
            f"--split_column: {name!r} of {table.source} holds {some(map(repr, strays), 5) or 'no words'}, where "
            "train, validation or test is expected. To keep rows with one value together, use --group_column."
        )
    named = [SPLITS[level.lower()] for level in levels]
    if "train" not in named:
        raise InputError(f"--split_column: {name!r} of {table.source} marks no row as train. Mark the training rows.")
    if blank := np.count_nonzero(column.values < 0):
        log.warning("%s: %s rows have no %r, and count as training rows.", table.source, f"{blank:,}", name)
    return {
        split: np.flatnonzero(np.array([other == split for other in [*named, "train"]])[column.values])
        for split in dict.fromkeys(named)
    }
