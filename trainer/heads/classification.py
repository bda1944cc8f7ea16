"""One class per example."""

import re
from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import tensorflow as tf

from trainer.config.errors import InputError, suggest
from trainer.config.settings import Config
from trainer.data import labels
from trainer.data.batches import Examples
from trainer.data.readers.tables.spelling import truth
from trainer.data.splits import Split
from trainer.data.table import Array
from trainer.heads import by_threshold, losses, metrics
from trainer.heads.base import Calibration, ExampleHead, Losses, Measured, Outputs, Review, Scores
from trainer.heads.classes import MOST_CLASSES, Labels, by_class, check_unseen, probability_columns, weighted_counts
from trainer.heads.intervals import Estimate
from trainer.models.network import Values

AFFIRMATIVES = {"pos", "positive", "+", "+1", "ja", "oui", "sí", "sì", "sim"}  # besides a boolean's spellings


def _temperature(calibration: Calibration) -> np.float32:
    return np.float32(calibration[0] if calibration else 1)


class Classification(ExampleHead[Labels]):
    """Its calibration is a temperature."""

    target_type = Labels
    curves = ("loss", "accuracy")

    @classmethod
    def fit_target(cls, config: Config, train: Split, column: str) -> Labels:
        table = train.table
        counts = labels.class_counts(table.columns[column], train.rows)
        place = f"{table.source}: the target {column!r}"
        if len(counts) < 2:
            raise InputError(
                f"{place} has a single class, {next(iter(counts))!r}, so there is nothing to learn. "
                "Check --target, or add examples of another class."
            )
        if len(counts) > MOST_CLASSES or len(counts) > 0.9 * len(train) > 20:
            raise InputError(
                f"{place} has {len(counts):,} classes in {len(train):,} rows. The limit is "
                f"{MOST_CLASSES:,}, and classes must repeat. Check --target, or use --task=regression."
            )
        for label in config.class_weight if isinstance(config.class_weight, Mapping) else ():
            if label not in counts:
                raise InputError(f"--class_weight: there is no class {label!r}. {suggest(label, counts)}")
        ids = labels.encode(table.columns[column], list(counts))[train.rows]
        weighted = weighted_counts(ids, train.weights, len(counts))
        affirmative = next((label for label in counts if truth(label) or label.lower() in AFFIRMATIVES), None)
        return Labels(column, list(counts), list(counts.values()), weighted, affirmative=affirmative)

    @property
    def positive(self) -> int | None:
        """Of two classes, the one that F1 is about: the affirmative one, else the rarer."""
        if len(self.labels) != 2:
            return None
        affirmative = self.target.affirmative
        return self.labels.index(affirmative) if affirmative else int(np.argmin(self.target.counts))

    @property
    def takes_threshold(self) -> bool:
        return self.positive is not None

    @property
    def _threshold(self) -> float | None:
        """None where the likeliest class is predicted. Among several targets, those of more classes ignore it."""
        return self.config.threshold if self.takes_threshold else None

    def _by_threshold(self, probabilities: Any, library: Any = np) -> Any:
        """Each example's class, in NumPy or in TensorFlow."""
        positive = cast(int, self.positive)
        return library.where(probabilities[:, positive] >= np.float32(self._threshold), positive, 1 - positive)

    def _predicted_and_log_likelihood(self, logits: metrics.Logits, ids: Array) -> tuple[Array, Array]:
        likeliest, log_p = logits.predicted_and_log_likelihood(ids)
        return likeliest if self._threshold is None else self._by_threshold(logits.probabilities()), log_p

    @property
    def labels(self) -> list[str]:
        return self.target.labels

    def inherited_target(self, earlier: Labels) -> Labels | None:
        return self.target.in_order_of(earlier)

    def describe(self) -> str:
        return f"{len(self.labels):,} classes of {self.target.column}"

    def encode(self, split: Split, inputs: Examples) -> Examples:
        column = split.table.columns[self.target.column]
        ids = labels.encode(column, self.labels)
        if len(unseen := split.rows[ids[split.rows] < 0]):
            check_unseen(split.table.source, labels.class_counts(column, unseen), len(split), self.labels)
        return inputs.with_targets(split.rows, {"target": ids})

    @property
    def units(self) -> int:
        return len(self.labels)

    def class_weights(self) -> Array | None:
        counts, given = self.target.totals, self.config.class_weight
        if not given:
            return None
        if isinstance(given, Mapping):
            return np.array([given.get(label, 1) for label in self.labels], np.float32)
        return np.asarray(metrics.ratio(counts.mean(), counts), np.float32)

    def losses(self, outputs: tf.Tensor, batch: Values) -> Losses:
        smoothing = self.config.label_smoothing
        return losses.summed(outputs, batch["target"], smoothing, None, self.class_weights(), batch.get("weight"))

    def calibrate(self, outputs: Outputs, examples: Examples) -> Calibration:
        if not self.config.calibrate:
            return []
        return [metrics.temperature(outputs["output"], examples["target"], examples.weights)]

    def measure(self, outputs: Outputs, examples: Examples, calibration: Calibration, detail: bool) -> Measured:
        ids, classes, weights = examples["target"], len(self.labels), examples.given_weights
        logits = metrics.Logits(outputs["output"], _temperature(calibration))
        predicted, log_p = self._predicted_and_log_likelihood(logits, ids)
        known, aucs = np.flatnonzero(ids >= 0), logits.aucs(ids, log_p, weights)
        commonest = np.full_like(ids, np.argmax(self.target.totals))
        scores: Scores = {
            "examples": len(ids),
            "loss": metrics.mean(-log_p[known], metrics.among(weights, known)),
            "accuracy": metrics.mean(predicted == ids, weights),
            **({"auc": float(np.mean(np.array(aucs)))} if aucs else {}),
            "f1": metrics.f1(ids, predicted, classes, self.positive, weights),
            "baseline": {
                "accuracy": metrics.mean(commonest == ids, weights),
                "auc": 0.5,
                "f1": metrics.f1(ids, commonest, classes, self.positive, weights),
            },
        }
        if len(known) < len(ids):
            scores["unseen_labels"] = len(ids) - len(known)
        if detail:
            scores |= by_class(self.labels, ids, predicted, weights)
        if detail and (positive := self.positive) is not None:
            rows = by_threshold.table(
                [logits.probabilities()[:, positive]], [ids == positive], weights, self._threshold
            )
            scores |= self._decision() | {"by_threshold": rows}

        def estimates() -> dict[str, Estimate]:
            return {
                "loss": Estimate.ratio(-log_p * (ids >= 0), ids >= 0, weights, is_share=False, mistake=metrics.MISTAKE),
                "accuracy": Estimate.ratio(predicted == ids, None, weights),
                **({"auc": metrics.mean_auc_estimate(logits.against_rest(ids), weights)} if aucs else {}),
                "f1": metrics.class_f1_estimate(ids, predicted, classes, self.positive, weights),
            }

        return Measured(scores, estimates)

    def _decision(self) -> dict[str, Any]:
        """What a reader must know of how one of two classes is chosen."""
        if self.positive is None:
            return {}
        return {"positive": self.labels[self.positive]} | (
            {} if self._threshold is None else {"threshold": self._threshold}
        )

    def review(self, outputs: Outputs, examples: Examples, calibration: Calibration) -> Review:
        logits, ids = metrics.Logits(outputs["output"], _temperature(calibration)), examples["target"]
        predicted, log_p = self._predicted_and_log_likelihood(logits, ids)
        return Review(np.where(predicted == ids, 0, 1 - log_p * (ids >= 0)), ids, predicted, logits.probabilities())

    def answer(self, outputs: Values, calibration: Calibration) -> dict[str, tf.Tensor]:
        whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in self.labels)
        names = tf.constant(list(map(int, self.labels)), tf.int64) if whole else tf.constant(self.labels)
        probabilities = tf.nn.softmax(outputs["output"] / _temperature(calibration))
        ids = tf.argmax(outputs["output"], -1) if self._threshold is None else self._by_threshold(probabilities, tf)
        return {"prediction": tf.gather(names, ids), "probabilities": probabilities}

    def description(self, calibration: Calibration) -> dict[str, Any]:
        return super().description(calibration) | self._decision()

    def margins(self, answer: Outputs, calibration: Calibration) -> dict[str, Array]:
        if self._threshold is None:
            return super().margins(answer, calibration)
        return {"prediction": np.abs(answer["probabilities"][:, self.positive] - self._threshold)}

    def columns(self, answer: Outputs, probabilities: bool = False) -> dict[str, Array]:
        """`probability` is that of the prediction, which a threshold may make the less likely class."""
        each = answer["probabilities"]
        ids = each.argmax(axis=1) if self._threshold is None else self._by_threshold(each)
        columns = {"prediction": answer["prediction"], "probability": each[np.arange(len(ids)), ids]}
        if probabilities:
            return columns | probability_columns(self.labels, answer["probabilities"])
        if (positive := self.positive) is not None:
            return columns | probability_columns([self.labels[positive]], answer["probabilities"][:, [positive]])
        return columns
