"""Precision and recall at a range of thresholds, from which a user chooses one."""

from collections.abc import Iterable

import numpy as np

from trainer.data.table import Array
from trainer.heads import metrics
from trainer.heads.base import Scores
from trainer.heads.classes import whole_if_possible

SHOWN = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def table(
    probabilities: Iterable[Array], truths: Iterable[Array], weights: Array | None, own: float | None, unseen: float = 0
) -> list[Scores]:
    """A row for each threshold, the run's `own` included.

    Takes one column of each per label, and counts all labels together. `unseen` labels count as missed.
    """
    thresholds = sorted({*SHOWN} if own is None else {*SHOWN, own})
    bounds, sums = np.array(thresholds, np.float32), np.zeros((2, len(thresholds) + 1))
    for probability, truth in zip(probabilities, truths, strict=True):
        reached = np.searchsorted(bounds, probability, "right")  # how many thresholds each example reaches
        counted = np.ones(len(truth)) if weights is None else weights
        sums += [np.bincount(reached, each, sums.shape[1]) for each in (counted, counted * (truth > 0))]
    chosen, right = sums[:, ::-1].cumsum(axis=1)[:, ::-1]
    tally = metrics.Tally(right[0] + unseen, chosen[1:], right[1:])
    columns = {
        "threshold": np.array(thresholds),
        "predicted": whole_if_possible(tally.chosen),
        "precision": metrics.ratio(tally.right, tally.chosen),
        "recall": metrics.ratio(tally.right, tally.examples),
        "f1": tally.f1,
    }
    return [{name: column[row].item() for name, column in columns.items()} for row in range(len(thresholds))]
