"""What the tasks whose target holds `labels` and their `counts` have in common."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from trainer.config.errors import InputError, some
from trainer.data.table import Array
from trainer.tasks import metrics
from trainer.tasks.base import Scores

log = logging.getLogger(__name__)

MOST_CLASSES = 10_000
MOST_CLASSES_IN_MATRIX = 1000


def check_unseen(source: str, unseen: Mapping[str, int], total: int, known: list[str]) -> None:
    """`unseen` counts each label that training never saw."""
    if count := sum(unseen.values()):
        names = some(map(repr, unseen), 10)
        message = f"{source}: {count:,} of {total:,} labels were never seen in training: {names}."
        if count > total / 2:
            raise InputError(f"{message} Training has {some(map(repr, known), 10)}. Spell the labels alike in both.")
        log.warning("%s They are scored as wrong.", message)


def inherited_labels(target: Mapping[str, Any], earlier: Mapping[str, Any]) -> dict[str, Any] | None:
    counts = dict(zip(target["labels"], target["counts"], strict=True))
    if not counts.keys() <= set(earlier["labels"]):
        return None
    return {**target, "labels": earlier["labels"], "counts": [counts.get(label, 0) for label in earlier["labels"]]}


def by_class(names: list[str], ids: Array, predicted: Array) -> Scores:
    table = metrics.per_class(ids, predicted, len(names))
    rows = {label: {name: column[row].item() for name, column in table.items()} for row, label in enumerate(names)}
    if len(names) > MOST_CLASSES_IN_MATRIX:
        return {"per_class": rows}
    # A row per true class, then one for all unseen labels if there are any.
    matrix = np.zeros((len(names) + (ids < 0).any(), len(names)), int)
    np.add.at(matrix, (ids, predicted), 1)
    return {"per_class": rows, "confusion_matrix": matrix.tolist()}
