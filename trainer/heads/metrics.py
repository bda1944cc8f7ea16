"""Scores of class predictions, in NumPy. A label of -1 is one that training never saw."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from trainer.data import storage
from trainer.data.table import Array


def log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def auc(scores: Array, positive: Array) -> float | None:
    """The chance that a positive scores above a negative, ties counting half."""
    positives, negatives = np.sort(scores[positive]), np.sort(scores[~positive])
    if not len(positives) or not len(negatives):
        return None
    return _wins(positives, negatives) / 2 / len(positives) / len(negatives)


@dataclass(frozen=True)
class Logits:
    """[examples, classes], perhaps larger than memory. Each pass takes a chunk of examples at a time."""

    values: Array
    temperature: np.float32

    def _log_probabilities(self) -> Iterator[tuple[slice, Array]]:
        for rows in storage.chunks(self.values):
            yield rows, log_softmax(self.values[rows] / self.temperature)

    def predicted_and_log_likelihood(self, labels: Array) -> tuple[Array, Array]:
        """Each example's likeliest class, and the log-probability of its label."""
        predicted, log_likelihood = np.empty(len(labels), int), np.empty(len(labels), np.float32)
        for rows, log_p in self._log_probabilities():
            predicted[rows] = self.values[rows].argmax(axis=1)
            log_likelihood[rows] = log_p[np.arange(len(log_p)), labels[rows]]
        return predicted, log_likelihood

    def aucs(self, labels: Array, log_likelihood: Array) -> list[float]:
        """Of each class against the rest, for the classes that some examples have and some lack."""
        if self.values.shape[1] == 2:  # they mirror each other, and their margin does not saturate
            margin = np.concatenate([log_p[:, 1] - log_p[:, 0] for _, log_p in self._log_probabilities()])
            return [area] if (area := auc(margin, labels == 1)) is not None else []
        order = np.lexsort((log_likelihood, labels))
        classes, starts = np.unique(labels[order], return_index=True)
        positives = dict(zip(classes.tolist(), np.split(log_likelihood[order], starts[1:]), strict=True))
        positives = {label: own for label, own in positives.items() if label >= 0 and len(own) < len(labels)}
        # Twice the pairs of a positive and any example in which the positive wins. Among positives that is n * n.
        wins = {label: -(len(own) ** 2) for label, own in positives.items()}
        for _, log_p in self._log_probabilities():
            by_class = np.sort(log_p.T)
            for label, own in positives.items():
                wins[label] += _wins(own, by_class[label])
        return [wins[label] / 2 / len(own) / (len(labels) - len(own)) for label, own in positives.items()]


def _wins(scores: Array, rivals: Array) -> int:
    """Twice the pairs in which a score is above its rival, plus the ties. Both are sorted."""
    if len(scores) > len(rivals):
        return 2 * len(scores) * len(rivals) - _wins(rivals, scores)
    return int((rivals.searchsorted(scores, "left") + rivals.searchsorted(scores, "right")).sum())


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
