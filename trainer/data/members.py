"""Gives each member of an ensemble a fold to leave out, so that every row outside the test split trains."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from trainer.config.ensembles import FOLDS, folds_of
from trainer.config.errors import InputError
from trainer.config.settings import SETTINGS, Settings
from trainer.data.dataset import Dataset
from trainer.data.splits import Split
from trainer.data.splitting import folds, splitter
from trainer.data.table import Array

FOLD_ROWS = 20_000  # a fold needs no more to be scored well
MOST_FOLDS = 100


def spare_rows(data: Dataset) -> int:
    """How many validation rows an ensemble would train on. Those that the user gave never train."""
    return len(data.splits["validation"]) if "validation" in data.drawn and "validation" in data.splits else 0


def with_folds(config: Settings, data: Dataset) -> Dataset:
    """The data as the run trains on it. The validation split becomes the rows that some members leave out.

    Their table holds their folds, so however these rows reach the model, only those members answer them.
    """
    if config.ensemble == 1 or not spare_rows(data):
        return data
    train, validation = data.with_validation_in_training().train, data.splits["validation"]
    of_row = np.full(len(train.table), -1, np.int8)
    if (dealt := _dealt(config, data, train)) is None:
        of_row[validation.rows] = 0
    else:
        of_row[train.rows] = np.where(dealt < folds_of(config.ensemble), dealt, -1)
        validation = splitter.with_units(data.spec.splitter, train.where(of_row[train.rows] >= 0))
    table, splits = replace(train.table, folds=of_row), data.splits | {"train": train, "validation": validation}
    splits = {name: replace(it, table=table) if it.table is train.table else it for name, it in splits.items()}
    return replace(data, splits=splits)


def _dealt(config: Settings, data: Dataset, rows: Split) -> Array | None:
    """None where the validation split must stay as it was drawn, and be the only fold."""
    how = data.spec.splitter
    is_sized = config.validation_fraction != SETTINGS["validation_fraction"].default
    # Other rows would score too well: they are older, or the first weights or their own copies gave them away.
    if is_sized or how.kind == "time" or data.inherited or data.splits["validation"].overlap is not None:
        return None
    count = min(max(FOLDS, len(rows) // FOLD_ROWS), MOST_FOLDS)
    with suppress(InputError):  # too few groups
        return folds.deal(how, rows, data.target, data.tasks[data.target], count, config.split_seed)
    return None
