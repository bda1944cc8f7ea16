"""One tag per token."""

import re
from collections import Counter
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from trainer.config.errors import InputError
from trainer.config.settings import Config
from trainer.data import labels
from trainer.data.batches import Examples
from trainer.data.splits import Split
from trainer.data.table import Array
from trainer.heads import entities, losses, metrics
from trainer.heads.base import Calibration, Head, Losses, Measured, Outputs, Review, Scores
from trainer.heads.classes import MOST_CLASSES, Labels, by_class, check_unseen, weighted_counts
from trainer.heads.intervals import Estimate
from trainer.models import assembly
from trainer.models.network import Network, Values

PADDING, UNSEEN = -2, -1  # among the ids of tags


def _tags(split: Split, column: str) -> list[list[str]]:
    """For each row of the split."""
    texts = labels.spell_rows(split.table.columns[column])
    return [re.findall(r"\S+", texts[row], re.ASCII) for row in split.rows]


def _per_token(weights: Array | None, sentences: Sequence[list[str]]) -> Array | None:
    return None if weights is None else np.repeat(weights, list(map(len, sentences)))


class Tagging(Head[Labels]):
    """Scores count tokens."""

    target_type = Labels
    curves = ("loss", "accuracy")
    tokens_weigh_alike = echoes_inputs = True

    @classmethod
    def fit_target(cls, config: Config, train: Split, column: str) -> Labels:
        sentences = _tags(train, column)
        counts = dict(sorted(Counter(tag for tags in sentences for tag in tags).items()))
        if not 2 <= len(counts) <= MOST_CLASSES:
            raise InputError(
                f"{train.table.source}: {column!r} has {len(counts):,} different tags, and tagging "
                f"needs from 2 to {MOST_CLASSES:,}. Check --target."
            )
        positions = {tag: position for position, tag in enumerate(counts)}
        ids = np.array([positions[tag] for tags in sentences for tag in tags])
        weights = _per_token(train.weights, sentences)
        return Labels(column, list(counts), list(counts.values()), weighted_counts(ids, weights, len(counts)))

    @property
    def labels(self) -> list[str]:
        return self.target.labels

    def inherited_target(self, earlier: Labels) -> Labels | None:
        return self.target.in_order_of(earlier)

    def describe(self) -> str:
        return f"{len(self.labels):,} tags of {self.target.column}"

    def encode(self, split: Split, inputs: Examples) -> Examples:
        positions = {label: position for position, label in enumerate(self.labels)}
        lengths = np.count_nonzero(inputs.arrays["text"][..., 0], axis=1)
        ids = np.full(inputs.arrays["text"].shape[:2], PADDING, np.int32)
        tags = _tags(split, self.target.column)
        for row, own in zip(split.rows, tags, strict=True):
            if len(own) != lengths[row]:
                raise InputError(
                    f"{split.table.source}, row {row + 1:,} has {lengths[row]} tokens but {len(own)} tags. "
                    "Give each token one tag, with spaces between."
                )
            ids[row, : len(own)] = [positions.get(tag, UNSEEN) for tag in own]
        unseen = Counter(tag for own in tags for tag in own if tag not in positions)
        check_unseen(split.table.source, unseen, int(lengths[split.rows].sum()), self.labels)
        return inputs.with_targets(split.rows, {"target": ids}, counts=lengths, references=tags)

    def build(self) -> keras.Model:
        inputs = self.encoders.build(self.config)
        steps = assembly.to_steps(self.config, inputs["text"])
        return assembly.finish(inputs, assembly.output_layer(self.config, len(self.labels))(steps))

    def losses(self, outputs: tf.Tensor, batch: Values) -> Losses:
        ids = batch["target"][:, : tf.shape(outputs)[1]]
        return losses.summed(outputs, ids, self.config.label_smoothing, ids >= 0, row_weights=batch.get("weight"))

    def infer(self, network: Network, values: Values, batch: Values) -> dict[str, tf.Tensor]:
        """`tags` counts from 1, with 0 at the padding."""
        logits = network.infer(values, batch)
        width = tf.shape(logits)[1]
        outputs = {"tags": tf.where(batch["text"][:, :width, 0] > 0, tf.argmax(logits, -1, tf.int32) + 1, 0)}
        if "target" in batch:
            ids = batch["target"][:, :width]
            outputs["loss"] = losses.per_row(logits, ids, ids >= 0)
        return outputs

    def measure(self, outputs: Outputs, examples: Examples, calibration: Calibration, detail: bool) -> Measured:
        names, target, weights = self.labels, examples["target"], examples.given_weights
        per_token = _per_token(weights, examples.references)
        ids, predicted = target[target != PADDING], outputs["tags"][outputs["tags"] > 0] - 1
        lengths, known = np.count_nonzero(target != PADDING, axis=1), np.count_nonzero(target >= 0, axis=1)
        scores: Scores = {
            "examples": len(examples),
            "tokens": len(ids),
            "loss": metrics.mean(outputs["loss"], weights, known),
            "accuracy": metrics.mean(predicted == ids, per_token),
        }
        spans = None
        if entities.are_spans(names):
            spans = entities.count(examples.references, ([names[n - 1] for n in row if n] for row in outputs["tags"]))
            scores |= entities.scores(spans, weights)
        scores["baseline"] = {"accuracy": metrics.mean(ids == np.argmax(self.target.totals), per_token)}

        def estimates() -> dict[str, Estimate]:
            hits = np.bincount(np.repeat(np.arange(len(lengths)), lengths), predicted == ids, len(lengths))
            return {
                "loss": Estimate.ratio(outputs["loss"], known, weights, is_share=False),
                "accuracy": Estimate.ratio(hits, lengths, weights),
                **({} if spans is None else entities.estimates(spans, weights)),
            }

        return Measured(scores | by_class(names, ids, predicted, per_token) if detail else scores, estimates)

    def review(self, outputs: Outputs, examples: Examples, calibration: Calibration) -> Review:
        target, predicted = examples["target"][:, : outputs["tags"].shape[1]], outputs["tags"] - 1
        present = target != PADDING
        return Review(np.sum(present & (predicted != target), axis=1), target[present], predicted[present])

    def answer(self, outputs: Values, calibration: Calibration) -> dict[str, tf.Tensor]:
        tags = tf.gather(tf.constant(["", *self.labels]), outputs["tags"])
        return {"prediction": tf.strings.strip(tf.strings.reduce_join(tags, axis=1, separator=" "))}
