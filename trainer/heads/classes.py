"""What the heads that choose among labels have in common."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from trainer.config.errors import InputError, some
from trainer.data.table import Array
from trainer.heads import metrics
from trainer.heads.base import Scores, Target

log = logging.getLogger(__name__)

MOST_CLASSES = 10_000
MOST_CLASSES_IN_MATRIX = 1000


@dataclass(frozen=True)
class Labels(Target):
    labels: list[str]
    counts: list[int]  # in the training split

    def in_order_of(self, earlier: "Labels") -> "Labels | None":
        """With an earlier run's labels, if those include all of these."""
        counts = dict(zip(self.labels, self.counts, strict=True))
        if not counts.keys() <= set(earlier.labels):
            return None
        return Labels(self.column, earlier.labels, [counts.get(label, 0) for label in earlier.labels])


def check_unseen(source: str, unseen: Mapping[str, int], total: int, known: list[str]) -> None:
    """`unseen` counts each label that training never saw."""
    if count := sum(unseen.values()):
        names = some(map(repr, unseen), 10)
        message = f"{source}: {count:,} of {total:,} labels were never seen in training: {names}."
        if count > total / 2:
            raise InputError(f"{message} Training has {some(map(repr, known), 10)}. Spell the labels alike in both.")
        log.warning("%s They are scored as wrong.", message)


def by_class(names: list[str], ids: Array, predicted: Array) -> Scores:
    table = metrics.per_class(ids, predicted, len(names))
    rows = {label: {name: column[row].item() for name, column in table.items()} for row, label in enumerate(names)}
    if len(names) > MOST_CLASSES_IN_MATRIX:
        return {"per_class": rows}
    # A row per true class, then one for all unseen labels if there are any.
    matrix = np.zeros((len(names) + (ids < 0).any(), len(names)), int)
    np.add.at(matrix, (ids, predicted), 1)
    return {"per_class": rows, "confusion_matrix": matrix.tolist()}
