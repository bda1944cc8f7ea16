"""The next token of a running text."""

import logging
from collections.abc import Mapping
from typing import Any, cast

import keras
import numpy as np
import tensorflow as tf

from trainer.config.settings import Config
from trainer.data import tokens
from trainer.data.batches import Examples
from trainer.data.splits import Split
from trainer.data.table import Array
from trainer.data.tokens import BOUNDARY, PAD, UNKNOWN
from trainer.encoders.text import PromptEncoder
from trainer.heads import lanes, losses, metrics
from trainer.heads.base import Calibration, Head, Losses, Measured, Outputs, Target
from trainer.heads.intervals import Estimate
from trainer.heads.sampling import Sampler
from trainer.models import assembly
from trainer.models.decoder import Stateful, token_scores
from trainer.models.network import Network, Values

log = logging.getLogger(__name__)

SCORED_LANE, SCORED_STEPS = 2048, 64  # scoring starts from a zero state this often, and goes this many at a time
WINDOWS = SCORED_LANE // SCORED_STEPS
STRETCHES = 30  # of the text, which a score's interval takes as independent


class LanguageModel(Head[Target]):
    """The text is cut into one lane per row of the batch. Each step takes every lane's next few tokens, and
    starts from the state that the step before left. Scores count tokens."""

    target_type = Target
    curves = ("loss", "accuracy")
    scoring_batch = 16

    @classmethod
    def fit_target(cls, config: Config, train: Split, column: str) -> Target:
        return Target(column)

    @property
    def text(self) -> PromptEncoder:
        return cast(PromptEncoder, self.encoders.only)

    def describe(self) -> str:
        return f"the next of {len(self.text.words):,} tokens"

    def examples(self, splits: Mapping[str, Split]) -> dict[str, Examples]:
        examples = {}
        for name, split in splits.items():
            stream = lanes.token_stream(split, self.text)
            if unknown := np.count_nonzero(stream == UNKNOWN):
                total = len(stream) - 1
                log.info("%-10s %s of %s tokens are outside the vocabulary", name, f"{unknown:,}", f"{total:,}")
            shape = (self.config.batch_size, self.config.sequence_length) if name == "train" else (1, SCORED_LANE)
            examples[name] = lanes.in_lanes(stream, *shape)
        return examples

    def build(self) -> keras.Model:
        recurrence = Stateful(self.config, name="recurrence")
        self.carried = sum(recurrence.sizes)
        inputs, carry = self.encoders.build(self.config), keras.Input([self.carried], name="carry")
        x, after = recurrence(inputs["text"].values, carry)
        logits = token_scores(self.config, len(self.text.words), "output")(x)
        return assembly.finish(inputs, {"logits": logits, "carry": after}, carry=carry)

    def losses(self, outputs: Values, batch: Values) -> Losses:
        ids = batch["target"][:, : tf.shape(outputs["logits"])[1]]
        return losses.summed(outputs["logits"], ids, self.config.label_smoothing, ids != PAD)

    def infer(self, network: Network, values: Values, batch: Values) -> dict[str, tf.Tensor]:
        """With a target, the loss and hits in each window of a lane. Without, the logits of each text's next token."""
        text = batch["text"]
        lengths = tf.reduce_sum(tf.cast(text[..., 0] != PAD, tf.int32), axis=1)

        def advance(start: tf.Tensor, carry: tf.Tensor, total: tf.Tensor) -> Any:
            window = slice(start, start + SCORED_STEPS)
            outputs = network.infer(values, {"text": text[:, window], "carry": carry})
            logits, width = outputs["logits"], tf.shape(outputs["logits"])[1]
            if "target" in batch:
                ids = batch["target"][:, window][:, :width]
                hits = tf.reduce_sum(tf.cast((tf.argmax(logits, -1, tf.int32) == ids) & (ids > UNKNOWN), tf.float32), 1)
                sums = tf.stack([losses.per_row(logits, ids, ids != PAD), hits], axis=1)
                part = sums[:, :, None] * tf.one_hot(start // SCORED_STEPS, WINDOWS)
            else:
                part = tf.einsum("bt,btv->bv", tf.one_hot(lengths - 1 - start, width), logits)
            return (
                start + SCORED_STEPS,
                tf.ensure_shape(outputs["carry"], carry.shape),
                tf.ensure_shape(total + part, total.shape),
            )

        shapes = [self.carried], [2, WINDOWS] if "target" in batch else [len(self.text.words)]
        zeros = [tf.zeros([tf.shape(text)[0], *shape]) for shape in shapes]
        total = tf.while_loop(
            lambda start, *_: start < tf.reduce_max(lengths), advance, (0, *zeros), parallel_iterations=1
        )[2]
        return {"loss": total[:, 0], "hits": total[:, 1]} if "target" in batch else {"output": total}

    def measure(self, outputs: Outputs, examples: Examples, calibration: Calibration, detail: bool) -> Measured:
        counts = np.count_nonzero(examples["target"].reshape(-1, SCORED_STEPS), axis=1)
        used = int(np.count_nonzero(counts))  # the windows before the padding
        stretch = np.arange(used) * min(STRETCHES, used) // used
        loss, hits, counts = (
            np.bincount(stretch, each.ravel()[:used]) for each in (outputs["loss"], outputs["hits"], counts)
        )
        estimates = metrics.text_estimates(loss, counts) | {"accuracy": Estimate.ratio(hits, counts, None)}
        scores = {name: estimate.score for name, estimate in estimates.items()}
        return Measured({"examples": int(counts.sum())} | scores, lambda: estimates)

    def answer(self, outputs: Values, calibration: Calibration) -> dict[str, tf.Tensor]:
        best = tf.argmax(outputs["output"][:, BOUNDARY:], -1) + BOUNDARY
        token = tokens.join(self.text.vocabulary.spell(best)[:, None], self.text.tokenizer)
        return {"prediction": token, "probabilities": tf.nn.softmax(outputs["output"])}

    def columns(self, answer: Outputs, probabilities: bool = False) -> dict[str, Array]:
        return {"prediction": answer["prediction"], "probability": answer["probabilities"][:, BOUNDARY:].max(axis=1)}

    @property
    def labels(self) -> list[str]:
        return self.text.words

    def sampler(self, network: Network, values: Values) -> Sampler:
        return Sampler(network, values, self.text)
