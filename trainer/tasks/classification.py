"""One class per example."""

import re
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from trainer.config.errors import InputError, suggest
from trainer.config.settings import Config
from trainer.data import labels
from trainer.data.batches import Examples
from trainer.data.dataset import Dataset
from trainer.data.features import TRUE_WORDS
from trainer.data.splits import Split
from trainer.data.table import Array
from trainer.models import assembly
from trainer.models.network import Values
from trainer.tasks import losses, metrics
from trainer.tasks.base import Losses, Outputs, Review, Scores, Task
from trainer.tasks.classes import MOST_CLASSES, by_class, check_unseen, inherited_labels


class Classification(Task):
    """The target holds `labels` and their `counts` in training."""

    curves = ("loss", "accuracy")

    @classmethod
    def fit_target(cls, config: Config, dataset: Dataset) -> dict[str, Any]:
        table = dataset.train.table
        counts = labels.class_counts(table.columns[dataset.target], dataset.train.rows)
        place = f"{table.source}: the target {dataset.target!r}"
        if len(counts) < 2:
            raise InputError(
                f"{place} has a single class, {next(iter(counts))!r}, so there is nothing to learn. "
                "Check --target, or add examples of another class."
            )
        if len(counts) > MOST_CLASSES or len(counts) > 0.9 * len(dataset.train) > 20:
            raise InputError(
                f"{place} has {len(counts):,} classes in {len(dataset.train):,} rows. The limit is "
                f"{MOST_CLASSES:,}, and classes must repeat. Check --target, or use --task=regression."
            )
        for label in config.class_weight if isinstance(config.class_weight, Mapping) else ():
            if label not in counts:
                raise InputError(f"--class_weight: there is no class {label!r}. {suggest(label, counts)}")
        return {"column": dataset.target, "labels": list(counts), "counts": list(counts.values())}

    @property
    def positive(self) -> int | None:
        """Of two classes, the one that F1 is about: a yes or a 1, else the rarer."""
        if len(self.labels) != 2:
            return None
        affirmative = [label.lower() in TRUE_WORDS for label in self.labels]
        return int(np.argmax(affirmative) if any(affirmative) else np.argmin(self.target["counts"]))

    def inherited_target(self, earlier: Mapping[str, Any]) -> dict[str, Any] | None:
        return inherited_labels(self.target, earlier)

    def describe(self) -> str:
        return f"{len(self.labels):,} classes of {self.target['column']}"

    def encode(self, split: Split, inputs: Mapping[str, Array]) -> Examples:
        column = split.table.columns[self.target["column"]]
        ids = labels.encode(column, self.labels)
        if len(unseen := split.rows[ids[split.rows] < 0]):
            check_unseen(split.table.source, labels.class_counts(column, unseen), len(split), self.labels)
        return Examples({**inputs, "target": ids}, split.rows)

    def build(self) -> keras.Model:
        return assembly.many_to_one(self.config, self.schema, len(self.labels))

    def class_weights(self) -> Array | None:
        counts, given = np.array(self.target["counts"]), self.config.class_weight
        if not given:
            return None
        if isinstance(given, Mapping):
            return np.array([given.get(label, 1) for label in self.labels], np.float32)
        return np.asarray(counts.sum() / len(counts) / np.maximum(counts, 1), np.float32)

    def losses(self, outputs: tf.Tensor, batch: Values) -> Losses:
        return losses.summed(outputs, batch["target"], self.config.label_smoothing, weights=self.class_weights())

    def calibrate(self, outputs: Outputs, examples: Examples) -> float:
        return metrics.temperature(outputs["output"], examples["target"]) if self.config.calibrate else 1.0

    def score(self, outputs: Outputs, examples: Examples, temperature: float, detail: bool = False) -> Scores:
        ids, classes = examples["target"], len(self.labels)
        predicted = outputs["output"].argmax(axis=1)
        log_p = metrics.log_softmax(outputs["output"] / np.float32(temperature))
        known = np.flatnonzero(ids >= 0)
        # Two classes mirror each other, and their margin does not saturate as a probability does.
        ranked = [log_p[:, 1] - log_p[:, 0]] if classes == 2 else log_p.T
        aucs = [metrics.auc(column, ids == (1 if classes == 2 else c)) for c, column in enumerate(ranked)]
        aucs = [auc for auc in aucs if auc is not None]
        commonest = np.full_like(ids, np.argmax(self.target["counts"]))
        scores: Scores = {
            "examples": len(ids),
            "loss": float(-log_p[known, ids[known]].mean(dtype=np.float64)),
            "accuracy": float(np.mean(predicted == ids)),
            **({"auc": float(np.mean(np.array(aucs)))} if aucs else {}),
            "f1": metrics.f1(ids, predicted, classes, self.positive),
            "baseline": {
                "accuracy": float(np.mean(commonest == ids)),
                "auc": 0.5,
                "f1": metrics.f1(ids, commonest, classes, self.positive),
            },
        }
        if len(known) < len(ids):
            scores["unseen_labels"] = len(ids) - len(known)
        return scores | by_class(self.labels, ids, predicted) if detail else scores

    def review(self, outputs: Outputs, examples: Examples, temperature: float) -> Review:
        log_p, ids = metrics.log_softmax(outputs["output"] / np.float32(temperature)), examples["target"]
        predicted = log_p.argmax(axis=1)
        errors = np.where(predicted == ids, 0, 1 - log_p[np.arange(len(ids)), ids] * (ids >= 0))
        return Review(errors, ids, predicted, np.exp(log_p))

    def answer(self, outputs: Values, temperature: float) -> dict[str, tf.Tensor]:
        whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) for label in self.labels)
        names = tf.constant(list(map(int, self.labels)), tf.int64) if whole else tf.constant(self.labels)
        return {
            "prediction": tf.gather(names, tf.argmax(outputs["output"], -1)),
            "probabilities": tf.nn.softmax(outputs["output"] / temperature),
        }

    def columns(self, answer: Outputs) -> dict[str, Array]:
        return {"prediction": answer["prediction"], "probability": answer["probabilities"].max(axis=1)}
