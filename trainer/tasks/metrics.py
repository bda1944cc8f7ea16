"""Scores of class predictions, in NumPy. A label of -1 is one that training never saw."""

import numpy as np

from trainer.data.table import Array


def log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def auc(scores: Array, positive: Array) -> float | None:
    """The chance that a positive scores above a negative, ties counting half."""
    positives, negatives = scores[positive], np.sort(scores[~positive])
    if not len(positives) or not len(negatives):
        return None
    beaten = np.searchsorted(negatives, positives, "left") + np.searchsorted(negatives, positives, "right")
    return float(beaten.mean() / 2 / len(negatives))


def per_class(labels: Array, predicted: Array, classes: int) -> dict[str, Array]:
    examples = np.bincount(labels[labels >= 0], minlength=classes)
    chosen = np.bincount(predicted, minlength=classes)
    right = np.bincount(predicted[predicted == labels], minlength=classes)
    return {
        "examples": examples,
        "precision": right / np.maximum(chosen, 1),
        "recall": right / np.maximum(examples, 1),
        "f1": 2 * right / np.maximum(examples + chosen, 1),
    }


def f1(labels: Array, predicted: Array, classes: int, positive: int | None) -> float:
    """That of the positive class, or else the mean over the classes that occur or are predicted."""
    scores = per_class(labels, predicted, classes)["f1"]
    return float(scores[np.union1d(labels[labels >= 0], predicted)].mean() if positive is None else scores[positive])


def temperature(logits: Array, labels: Array) -> float:
    """Minimizes the cross-entropy of logits / temperature (Guo et al. 2017), by Newton's method.

    A few faultless examples would drive it to zero. So, as in Platt scaling, each label is doubted by one
    example's worth, and a weak prior holds the temperature near 1.
    """
    known = np.flatnonzero(labels >= 0)[: max(1000, 2_000_000 // logits.shape[1])]
    z, n = logits[known].astype(np.float64), len(known)
    wanted = (z[np.arange(n), labels[known]] * n + z.mean(axis=1)).sum() / (n + 1)
    sharpness = 1.0
    for _ in range(20):
        p = np.exp(log_softmax(sharpness * z))
        mean = (p * z).sum(axis=1)
        slope = mean.sum() - wanted + 4 * (1 - 1 / sharpness)
        curvature = ((p * z * z).sum(axis=1) - mean**2).sum() + 4 / sharpness**2
        step = np.clip(slope / curvature, -sharpness / 2, sharpness / 3)
        sharpness -= float(step)
        if abs(step) < 1e-3:
            break
    return float(f"{1 / sharpness:.4g}")
