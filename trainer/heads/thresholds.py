"""Chooses the logit from which each label is given, for the best mean F1 on new data.

A label's best threshold on a few examples fits their noise. So its F1, as a function of the threshold, is smoothed,
and averaged with the mean over all labels. A common label then follows its own curve and a rare one the mean.
"""

from collections.abc import Iterable

import numpy as np

from trainer.data.table import Array
from trainer.heads.metrics import ratio

GRID = np.linspace(-12, 12, 241)  # logits
SMOOTHING = 0.15  # the scale of the logistic noise that each logit is taken to have
SHARED_EXAMPLES = 30  # the mean curve counts as much as this many of a label's own positive examples
PRIOR = 0.05  # the cost, in examples, of a threshold's square; it keeps a threshold without evidence at even odds


def choose(logits: Iterable[Array], truths: Iterable[Array], weights: Array) -> Array:
    """Takes one column of each per label. `weights` count as examples."""
    given = 1 / (1 + np.exp((GRID[None] - GRID[:, None]) / SMOOTHING))  # [logit, threshold]
    curves, sizes = [], []
    for scores, truth in zip(logits, truths, strict=True):
        bins = np.rint(np.interp(scores, GRID[[0, -1]], [0, len(GRID) - 1])).astype(int)
        positives, everyone = (np.bincount(bins, own, len(GRID)) for own in (weights * truth, weights))
        curves.append(ratio(2 * positives @ given, positives.sum() + everyone @ given))
        sizes.append(positives.sum())
    own, positive = np.array(curves), np.array(sizes)
    votes = np.minimum(positive, SHARED_EXAMPLES)
    shared = ratio(votes @ own, votes.sum()) * min(SHARED_EXAMPLES, positive.sum())
    return np.asarray(GRID[np.argmax(positive[:, None] * own + shared - PRIOR * GRID**2, axis=1)])
