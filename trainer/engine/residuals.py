"""Measures the errors that a regression's bounds are fitted on."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from trainer.data.batches import FOLD, Examples
from trainer.engine.learner import Learner, Scored
from trainer.heads.residuals import Residuals

UNSEEN_ROWS = 1000  # at most


def measure(learner: Learner, validated: Scored) -> dict[str, Residuals]:
    """By target. Every worker must call it."""
    head, calibration = learner.head, validated.calibration
    if not (found := head.predicted(validated.outputs, learner.examples["validation"], calibration)):
        return {}
    unseen = [head.predicted(learner.inference(validated.weights, it), it, calibration) for it in _by_fold(learner)]
    return {
        target: Residuals.of(head.encoders, own, [each[target] for each in unseen if target in each])
        for target, own in found.items()
    }


def _by_fold(learner: Learner) -> Iterator[Examples]:
    """Where validation rows are answered out of fold: some test inputs, for the members of each fold in turn."""
    validation, test = learner.examples["validation"], learner.examples.get("test")
    if test and FOLD in validation.arrays:
        test = test.where(np.random.default_rng(0).permutation(len(test)) < UNSEEN_ROWS)
        for fold in np.unique(validation[FOLD]):
            yield replace(test, arrays=test.arrays | {FOLD: np.full((test.rows.max() + 1, 1), fold, np.int8)})
