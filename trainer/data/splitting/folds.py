"""Deals rows into folds, each of which can be held out from the others as a split would be."""

import numpy as np

from trainer.config.errors import InputError
from trainer.config.tasks import TASKS
from trainer.data.spec import Splitter
from trainer.data.splits import Split
from trainer.data.splitting import draws, splitter, times
from trainer.data.table import Array


def deal(how: Splitter, rows: Split, target: str, task: str, count: int, seed: int) -> Array:
    """Per row, its fold, from 0. Folds are about equal in size and in their targets, and keep copies and groups whole.

    Where rows have an order, in time or in a running text, each fold is one stretch of it, the earliest first.
    """
    levels = rows.table.columns[target].levels
    units: Array | None
    if how.kind == "time":
        units = np.unique(np.nan_to_num(times.moments(rows, how.time), nan=-np.inf), return_inverse=True)[1]
    else:
        units = splitter.units(how, rows)
    units = np.arange(len(rows)) if units is None else units
    if (distinct := int(units.max()) + 1) < count:
        what = f"different values of {name!r}" if (name := how.group or next(iter(how.time), None)) else "distinct rows"
        raise InputError(
            f"{rows.table.source} has {distinct} {what} outside the test split, too few for {count} folds."
        )
    sizes = np.diff(np.arange(count) * len(rows) // count).tolist()  # the last fold takes the rest
    if how.kind == "time" or (TASKS[task].causal and levels is not None and how.kind == "random"):
        parts = draws.cut(np.arange(distinct), units, sizes)
    else:
        parts = draws.hold_out(draws.strata(rows.values(target), task), sizes, seed, units)
    folds = np.empty(len(rows), np.int8)
    for fold, part in enumerate(parts):
        folds[part] = fold
    return folds
