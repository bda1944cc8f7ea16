"""Scores of class predictions, in NumPy. A label of -1 is one that training never saw.

Where there are `weights`, an example counts as that many copies of itself.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from trainer.data import storage
from trainer.data.table import Array
from trainer.heads.intervals import Estimate

COPIED_CELLS = 1 << 24
MISTAKE = 2.0  # the cross-entropy of a wrong answer that was given with a probability of 86%


def log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def mean(values: Array, weights: Array | None, counts: Array | None = None) -> float:
    """With `counts`, each value is a sum over that many tokens, and the mean is per token."""
    weights = np.ones(len(values)) if weights is None else weights
    return float(ratio((weights * values).sum(), (weights if counts is None else weights * counts).sum()))


def ratio(part: Any, whole: Any) -> Array:
    """0 where the whole is."""
    return np.asarray(part / np.where(whole > 0, whole, 1))


def among(weights: Array | None, positions: Array) -> Array | None:
    return None if weights is None else weights[positions]


def columns(values: Array) -> Iterator[Array]:
    """Those of a matrix that may be larger than memory, copied a few at a time."""
    width = max(1, COPIED_CELLS // len(values))
    for start in range(0, values.shape[1], width):
        yield from np.ascontiguousarray(values[:, start : start + width].T)
        storage.release(values)


def auc(scores: Array, positive: Array, weights: Array | None = None) -> float | None:
    """The chance that a positive scores above a negative, ties counting half."""
    if weights is not None:
        ranks = np.unique(scores, return_inverse=True)[1]
        own, rivals = (np.bincount(ranks, weights / weights.sum() * side) for side in (positive, ~positive))
        pairs = own.sum() * rivals.sum()
        return float((own * (rivals.cumsum() - rivals / 2)).sum() / pairs) if pairs else None
    positives, negatives = np.sort(scores[positive]), np.sort(scores[~positive])
    if not len(positives) or not len(negatives):
        return None
    return _wins(positives, negatives) / 2 / len(positives) / len(negatives)


def auc_estimate(scores: Array, positive: Array, weights: Array | None) -> Estimate | None:
    """An example's influence follows from the share of the other side that it beats (DeLong et al. 1988)."""
    weights = np.ones(len(scores)) if weights is None else weights / weights.max()
    own, rivals = float(weights[positive].sum()), float(weights[~positive].sum())
    if not (own and rivals):
        return None
    shares = weights / np.where(positive, own, rivals)
    contested = np.flatnonzero(scores >= scores[positive].min())  # the rest lose to every positive, and need no sorting
    ranks, side = np.unique(scores[contested], return_inverse=True)[1], positive[contested]
    ups, downs = (np.bincount(ranks, shares[contested] * chosen) for chosen in (side, ~side))
    beaten, beating = 1 - downs.sum() + downs.cumsum() - downs / 2, 1 - ups.cumsum() + ups / 2  # at each rank
    placements, area = np.ones(len(scores)), float(ups @ beaten)
    placements[contested] = np.where(side, beaten[ranks], beating[ranks])
    return Estimate(area, shares * (placements - area), shares / 2, 4 / float(shares @ shares))


def mean_auc_estimate(pairs: Iterable[tuple[Array, Array]], weights: Array | None) -> Estimate:
    """Over the (scores, positive) that have both sides, as at least one must."""
    return Estimate.mean(filter(None, (auc_estimate(scores, positive, weights) for scores, positive in pairs)))


def f1_estimate(right: Array, wanted: Array, given: Array, weights: Array | None) -> Estimate:
    """From each example's counts."""
    return Estimate.ratio(2.0 * right, np.add(wanted, given, dtype=float), weights, classes=1)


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

    def probabilities(self) -> Array:
        return storage.map_rows(self.values, np.float32, lambda logits: np.exp(log_softmax(logits / self.temperature)))

    def aucs(self, labels: Array, log_likelihood: Array, weights: Array | None = None) -> list[float]:
        """Of each class against the rest, for the classes that some examples have and some lack."""
        if self.values.shape[1] == 2:
            return [area] if (area := auc(*next(self.against_rest(labels)), weights)) is not None else []
        if weights is not None:
            areas = (auc(scores, positive, weights) for scores, positive in self.against_rest(labels))
            return [area for area in areas if area is not None]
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

    def against_rest(self, labels: Array) -> Iterator[tuple[Array, Array]]:
        """For each class, the examples' scores and whether they have it."""
        if self.values.shape[1] == 2:  # they mirror each other, and their margin does not saturate
            yield np.concatenate([log_p[:, 1] - log_p[:, 0] for _, log_p in self._log_probabilities()]), labels == 1
            return
        log_p = storage.map_rows(self.values, np.float32, lambda logits: log_softmax(logits / self.temperature))
        yield from ((scores, labels == label) for label, scores in enumerate(columns(log_p)))


def _wins(scores: Array, rivals: Array) -> int:
    """Twice the pairs in which a score is above its rival, plus the ties. Both are sorted."""
    if len(scores) > len(rivals):
        return 2 * len(scores) * len(rivals) - _wins(rivals, scores)
    return int((rivals.searchsorted(scores, "left") + rivals.searchsorted(scores, "right")).sum())


@dataclass(frozen=True)
class Tally:
    """For each class, how many examples have it, how many were given it, and how many of those rightly."""

    examples: Array
    chosen: Array
    right: Array

    @classmethod
    def of(cls, labels: Array, predicted: Array, classes: int, weights: Array | None = None) -> Self:
        def count(ids: Array, counted: Array) -> Array:
            return np.bincount(ids[counted], among(weights, counted), classes)

        return cls(count(labels, labels >= 0), count(predicted, predicted >= 0), count(labels, predicted == labels))

    @property
    def f1(self) -> Array:
        return ratio(2 * self.right, self.examples + self.chosen)

    @property
    def mean_f1(self) -> float:
        """Over the classes that occur or are predicted."""
        return mean(self.f1, (self.examples + self.chosen > 0).astype(float))


def f1(labels: Array, predicted: Array, classes: int, positive: int | None, weights: Array | None = None) -> float:
    """That of the positive class, or else the mean."""
    tally = Tally.of(labels, predicted, classes, weights)
    return tally.mean_f1 if positive is None else float(tally.f1[positive])


def class_f1_estimate(
    labels: Array, predicted: Array, classes: int, positive: int | None, weights: Array | None
) -> Estimate:
    """As `f1`. An example bears only on the class that it has and the one that it was given."""
    right = labels == predicted
    if positive is not None:
        return f1_estimate(right & (labels == positive), labels == positive, predicted == positive, weights)
    weights = np.ones(len(labels)) if weights is None else weights / weights.max()
    tally = Tally.of(labels, predicted, classes, weights)
    sizes = tally.examples + tally.chosen
    count = int(np.count_nonzero(sizes))
    parts = np.append(ratio(sizes > 0, sizes) / count, 0)  # the last is for an unseen label
    had, given, f1s = weights * parts[labels], weights * parts[predicted], np.append(tally.f1, 0)
    influence = had * (right - f1s[labels]) + given * (right - f1s[predicted])
    return Estimate(tally.mean_f1, influence, had + given, 1 / float(had @ had + given @ given), classes=count)


def text_estimates(losses: Array, tokens: Array) -> dict[str, Estimate]:
    """From the summed loss and the tokens of each piece of a text."""
    loss = Estimate.ratio(losses, tokens, None, is_share=False)
    return {"loss": loss, "perplexity": replace(loss, shown=lambda value: np.exp(np.minimum(value, 700)))}


def as_evidence(weights: Array | None, count: int) -> Array:
    """Weights that add up to the number of equal examples that would tell as much (Kish's effective sample size)."""
    if weights is None:
        return np.ones(count)
    shares = ratio(weights, weights.sum())
    return ratio(shares, np.square(shares).sum())


def temperature(logits: Array, labels: Array, weights: Array | None = None) -> float:
    """Minimizes the cross-entropy of logits / temperature (Guo et al. 2017), by Newton's method.

    A few faultless examples would drive it to zero. So, as in Platt scaling, each label is doubted by one
    example's worth, and a weak prior holds the temperature near 1.
    """
    known = np.flatnonzero(labels >= 0)[: max(1000, 2_000_000 // logits.shape[1])]
    z, weights = logits[known].astype(np.float64), as_evidence(among(weights, known), len(known))
    n = weights.sum()
    wanted = (weights * (z[np.arange(len(z)), labels[known]] * n + z.mean(axis=1))).sum() / (n + 1)
    sharpness = 1.0
    for _ in range(20):
        p = np.exp(log_softmax(sharpness * z))
        expected = (p * z).sum(axis=1)
        slope = (weights * expected).sum() - wanted + 4 * (1 - 1 / sharpness)
        curvature = (weights * ((p * z * z).sum(axis=1) - expected**2)).sum() + 4 / sharpness**2
        step = np.clip(slope / curvature, -sharpness / 2, sharpness / 3)
        sharpness -= float(step)
        if abs(step) < 1e-3:
            break
    return float(f"{1 / sharpness:.4g}")
