"""A set of labels per example."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import tensorflow as tf

from trainer.config.errors import InputError
from trainer.config.settings import Config
from trainer.data import label_sets, storage
from trainer.data.batches import Examples
from trainer.data.splits import Split
from trainer.data.table import Array
from trainer.heads import by_threshold, metrics, thresholds
from trainer.heads.base import Calibration, ExampleHead, Losses, Measured, Outputs, Review, Scores
from trainer.heads.classes import MOST_CLASSES, Labels, check_unseen, per_class, probability_columns
from trainer.heads.intervals import Estimate
from trainer.models.network import Values


@dataclass(frozen=True)
class LabelSet(Labels):
    separator: str = ","
    # Each label's log-odds in training. They are added to the model's output, so that it starts from the right rates.
    offsets: list[float] = field(default_factory=list)


class Multilabel(ExampleHead[LabelSet]):
    """One sigmoid per label. The loss is the sum of their cross-entropies.

    Its calibration is the probability from which each label is given, unless `config.threshold` sets one for all.
    """

    target_type = LabelSet

    @classmethod
    def fit_target(cls, config: Config, train: Split, column: str) -> LabelSet:
        source, place = train.table.columns[column], f"{train.table.source}: the target {column!r}"
        counts = label_sets.counts(source, train.rows)
        if all(count == len(train) for count in counts.values()):
            raise InputError(
                f"{place} has the same labels in every training row, so there is nothing to learn. Check --target."
            )
        if len(counts) > MOST_CLASSES or (len(counts) > 20 and max(counts.values()) == 1):
            raise InputError(
                f"{place} has {len(counts):,} labels in {len(train):,} rows. The limit is {MOST_CLASSES:,}, "
                "and labels must repeat. Check --target."
            )
        weights = metrics.as_evidence(train.weights, len(train))
        totals = np.array(list(label_sets.counts(source, train.rows, weights).values()))
        offsets = np.log((totals + 0.5) / (weights.sum() - totals + 0.5))
        weighted = None if train.weights is None else totals.tolist()
        separator = str(source.format.separator)
        return LabelSet(column, list(counts), list(counts.values()), weighted, separator, offsets.round(4).tolist())

    @property
    def labels(self) -> list[str]:
        return self.target.labels

    @property
    def units(self) -> int:
        return len(self.labels)

    def inherited_target(self, earlier: LabelSet) -> LabelSet | None:
        target = self.target.in_order_of(earlier)
        return target and replace(target, offsets=earlier.offsets)

    def describe(self) -> str:
        return f"any of {len(self.labels):,} labels of {self.target.column}"

    def encode(self, split: Split, inputs: Examples) -> Examples:
        column, known = split.table.columns[self.target.column], set(self.labels)
        counts = label_sets.counts(column, split.rows)
        unseen = {label: count for label, count in counts.items() if label not in known}
        check_unseen(split.table.source, unseen, sum(counts.values()), self.labels)
        target, others = label_sets.multi_hot(column, self.labels), label_sets.count_others(column, self.labels)
        return inputs.with_targets(split.rows, {"target": target, "unseen": others})

    def _logits(self, output: Any) -> Any:
        return output + np.array(self.target.offsets, np.float32)

    @property
    def takes_threshold(self) -> bool:
        return True

    def _in_use(self, calibration: Calibration) -> list[float]:
        given = self.config.threshold
        return list(calibration or [0.5] * self.units) if given is None else [given] * self.units

    def _thresholds(self, calibration: Calibration) -> Array:
        return np.array(self._in_use(calibration), np.float32)

    def losses(self, outputs: tf.Tensor, batch: Values) -> Losses:
        each = tf.nn.sigmoid_cross_entropy_with_logits(tf.cast(batch["target"], tf.float32), self._logits(outputs))
        loss = tf.reduce_sum(tf.reduce_sum(each, axis=1) * batch.get("weight", 1.0))
        return Losses(loss, {"loss": loss})

    def calibrate(self, outputs: Outputs, examples: Examples) -> Calibration:
        if not self.config.calibrate:
            return []
        logits = metrics.columns(storage.map_rows(outputs["output"], np.float32, self._logits))
        weights = metrics.as_evidence(examples.weights, len(examples))
        chosen = thresholds.choose(logits, metrics.columns(examples["target"]), weights)
        return [float(f"{probability:.6g}") for probability in _sigmoid(chosen)]

    def measure(self, outputs: Outputs, examples: Examples, calibration: Calibration, detail: bool) -> Measured:
        given, logits = examples.given_weights, storage.map_rows(outputs["output"], np.float32, self._logits)
        weights = np.ones(len(examples)) if given is None else given
        loss, sums, aucs = 0.0, [], []
        by_label = metrics.columns(logits), metrics.columns(examples["target"]), self._thresholds(calibration)
        for z, marks, threshold in zip(*by_label, strict=True):
            truth, chosen = marks > 0, _sigmoid(z) >= threshold
            loss += metrics.mean(np.logaddexp(0, np.where(truth, -z, z)), weights)
            sums.append([weights[rows].sum() for rows in (truth, chosen, truth & chosen)])
            aucs.append(metrics.auc(z, truth, given))
        tally, unseen = metrics.Tally(*np.transpose(sums)), float(weights @ examples["unseen"])
        areas = [area for area in aucs if area is not None]
        scores: Scores = {
            "examples": len(examples),
            "loss": loss,
            "f1": tally.mean_f1,
            "micro_f1": _micro_f1(tally, unseen),
            **({"auc": float(np.mean(areas))} if areas else {}),
            "baseline": self._baseline(tally.examples, float(weights.sum()), unseen),
        }
        if count := int(examples["unseen"].sum()):
            scores["unseen_labels"] = count
        if detail:
            rows = zip(per_class(self.labels, tally).items(), aucs, self._thresholds(calibration), strict=True)
            scores["per_class"] = {
                label: row | {"auc": area, "threshold": float(f"{threshold:.6g}")}
                for (label, row), area, threshold in rows
            }
            own, truths = self.config.threshold, metrics.columns(examples["target"])
            scores |= {} if own is None else {"threshold": own}
            scores["by_threshold"] = by_threshold.table(
                map(_sigmoid, metrics.columns(logits)), truths, given, own, unseen
            )
        return Measured(scores, lambda: self._estimates(logits, examples, calibration, ranked=bool(areas)))

    def _estimates(
        self, logits: Array, examples: Examples, calibration: Calibration, ranked: bool
    ) -> dict[str, Estimate]:
        weights, target = examples.given_weights, examples["target"]
        loss, right, wanted, given = np.zeros((4, len(examples)))

        def by_label() -> Iterator[tuple[Array, Array]]:
            return ((z, marks > 0) for z, marks in zip(metrics.columns(logits), metrics.columns(target), strict=True))

        def f1_by_label() -> Iterator[Estimate]:
            """Adds up each example's loss and counts on the way."""
            for (z, truth), threshold in zip(by_label(), self._thresholds(calibration), strict=True):
                chosen = _sigmoid(z) >= threshold
                terms = np.logaddexp(0, np.where(truth, -z, z)), truth & chosen, truth, chosen
                for total, term in zip((loss, right, wanted, given), terms, strict=True):
                    total += term
                yield metrics.f1_estimate(truth & chosen, truth, chosen, weights)

        f1 = Estimate.mean(f1_by_label())
        return {
            "loss": Estimate.ratio(loss, None, weights, is_share=False, mistake=metrics.MISTAKE),
            "f1": f1,
            "micro_f1": metrics.f1_estimate(right, wanted + examples["unseen"], given, weights),
            **({"auc": metrics.mean_auc_estimate(by_label(), weights)} if ranked else {}),
        }

    def _baseline(self, positives: Array, total: float, unseen: float) -> Scores:
        """The best constant answer by each score: for `f1` each label that occurs, for `micro_f1` the commonest."""

        def answering(chosen: Array) -> metrics.Tally:
            return metrics.Tally(positives, total * chosen, positives * chosen)

        rates = _sigmoid(np.array(self.target.offsets))
        falling = np.sort(rates)[::-1]
        least = falling[np.argmax(falling.cumsum() / (rates.sum() + np.arange(1, len(rates) + 1)))]
        return {
            "f1": answering(positives > 0).mean_f1,
            "micro_f1": _micro_f1(answering(rates >= least), unseen),
            "auc": 0.5,
        }

    def review(self, outputs: Outputs, examples: Examples, calibration: Calibration) -> Review:
        probabilities, truth = _sigmoid(self._logits(outputs["output"])), examples["target"] > 0
        wrong = (probabilities >= self._thresholds(calibration)) != truth
        return Review((np.abs(probabilities - truth) * wrong).sum(axis=1), probabilities=probabilities, members=truth)

    def answer(self, outputs: Values, calibration: Calibration) -> dict[str, tf.Tensor]:
        probabilities = tf.sigmoid(self._logits(outputs["output"]))
        chosen, separator = probabilities >= self._thresholds(calibration), self.target.separator
        joined = tf.strings.reduce_join(tf.where(chosen, [separator + label for label in self.labels], ""), axis=1)
        start = tf.minimum(tf.strings.length(joined), len(separator.encode()))
        prediction = tf.strings.substr(joined, start, tf.strings.length(joined))
        return {"prediction": prediction, "chosen": chosen, "probabilities": probabilities}

    def columns(self, answer: Outputs, probabilities: bool = False) -> dict[str, Array]:
        each = probability_columns(self.labels, answer["probabilities"]) if probabilities else {}
        return {"prediction": answer["prediction"]} | each

    def description(self, calibration: Calibration) -> dict[str, Any]:
        return {"labels": self.labels, "thresholds": self._in_use(calibration)}

    @property
    def joined_outputs(self) -> list[str]:
        return ["prediction"]

    def margins(self, answer: Outputs, calibration: Calibration) -> dict[str, Array]:
        each = np.abs(answer["probabilities"] - self._thresholds(calibration))
        return {"prediction": each.min(axis=1), "chosen": each}


def _sigmoid(logits: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


def _micro_f1(tally: metrics.Tally, unseen: float) -> float:
    return float(metrics.ratio(2 * tally.right.sum(), tally.examples.sum() + unseen + tally.chosen.sum()))
