"""What the heads that choose among labels have in common."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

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
    weighted_counts: list[float] | None = None  # if its rows have weights
    affirmative: str | None = field(default=None, kw_only=True)  # the class that says yes, if one does

    @property
    def meaning(self) -> list[str]:
        return self.labels

    @property
    def totals(self) -> Array:
        """How much each label weighs in the training split."""
        return np.array(self.weighted_counts or self.counts)

    def in_order_of(self, earlier: "Labels") -> Self | None:
        """With an earlier run's labels, if those include all of these."""
        if not set(self.labels) <= set(earlier.labels):
            return None

        def reordered(counts: list[Any]) -> list[Any]:
            by_label = dict(zip(self.labels, counts, strict=True))
            return [by_label.get(label, 0) for label in earlier.labels]

        weighted = self.weighted_counts and reordered(self.weighted_counts)
        return replace(self, labels=earlier.labels, counts=reordered(self.counts), weighted_counts=weighted)


def weighted_counts(ids: Array, weights: Array | None, classes: int) -> list[float] | None:
    return None if weights is None else np.bincount(ids, weights, classes).tolist()


def check_unseen(source: str, unseen: Mapping[str, int], total: int, known: list[str]) -> None:
    """`unseen` counts each label that training never saw."""
    if count := sum(unseen.values()):
        names = some(map(repr, unseen), 10)
        message = f"{source}: {count:,} of {total:,} labels were never seen in training: {names}."
        if count > total / 2:
            raise InputError(f"{message} Training has {some(map(repr, known), 10)}. Spell the labels alike in both.")
        log.warning("%s They are scored as wrong.", message)


def probability_columns(names: list[str], probabilities: Array) -> dict[str, Array]:
    return {f"probability_{name}": column for name, column in zip(names, probabilities.T, strict=True)}


def per_class(names: list[str], tally: metrics.Tally) -> dict[str, Scores]:
    table = {
        "examples": whole_if_possible(tally.examples),
        "precision": metrics.ratio(tally.right, tally.chosen),
        "recall": metrics.ratio(tally.right, tally.examples),
        "f1": tally.f1,
    }
    return {label: {name: column[row].item() for name, column in table.items()} for row, label in enumerate(names)}


def by_class(names: list[str], ids: Array, predicted: Array, weights: Array | None) -> Scores:
    rows = per_class(names, metrics.Tally.of(ids, predicted, len(names), weights))
    if len(names) > MOST_CLASSES_IN_MATRIX:
        return {"per_class": rows}
    # A row per true class, then one for all unseen labels if there are any.
    matrix = np.zeros((len(names) + (ids < 0).any(), len(names)))
    np.add.at(matrix, (ids, predicted), 1 if weights is None else weights)
    return {"per_class": rows, "confusion_matrix": whole_if_possible(matrix).tolist()}


def whole_if_possible(counts: Array) -> Array:
    return counts.astype(int) if (counts % 1 == 0).all() and counts.max() < 2**53 else counts
