"""A text as the answer: to another text, to a series, or to an input of fixed size."""

import functools
import logging
from dataclasses import dataclass, replace
from operator import eq

import keras
import numpy as np
import tensorflow as tf

from trainer.config.settings import Config
from trainer.data import labels, tokens
from trainer.data.batches import Examples
from trainer.data.splits import Split
from trainer.data.tokens import BOUNDARY, PAD, UNKNOWN, Vocabulary
from trainer.heads import bleu, losses, metrics
from trainer.heads.base import Calibration, Head, Losses, Measured, Outputs, Review, Target
from trainer.heads.intervals import Estimate
from trainer.models import assembly, decoding
from trainer.models.decoder import Decoder
from trainer.models.network import Network, Values
from trainer.models.sequences import trimmed

log = logging.getLogger(__name__)


def _references(split: Split, column: str) -> list[str]:
    """For each row of the split, on one line and with single spaces."""
    texts = labels.spell_rows(split.table.columns[column])
    return [" ".join(texts[row].split()) for row in split.rows]


def _tokenize(tokenizer: str, texts: tf.Tensor) -> tf.RaggedTensor:
    """With a space before it, the first word is the same token as anywhere else."""
    return tokens.split(" " + texts if tokenizer == "word" else texts, tokenizer, reversible=True)


@dataclass(frozen=True)
class TextTarget(Target):
    tokenizer: str
    words: list[str]
    longest: int  # answer in training, in tokens


class Seq2Seq(Head[TextTarget]):
    target_type = TextTarget
    curves = ("loss", "accuracy")

    @classmethod
    def fit_target(cls, config: Config, train: Split, column: str) -> TextTarget:
        texts = np.array(_references(train, column), object)
        tokenize = functools.partial(_tokenize, config.target_tokenizer)
        least = 1 if config.target_tokenizer == "char" else config.min_token_count
        vocabulary = Vocabulary.fit(
            tokens.count(texts, np.ones(len(texts), int), tokenize), least, config.vocabulary_size
        )
        longest = tokenize(tf.constant(sorted(texts, key=len)[-1000:])).bounding_shape(1)
        return TextTarget(column, config.target_tokenizer, vocabulary.tokens, min(int(longest), config.max_length))

    @functools.cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.target.words)

    def inherited_target(self, earlier: TextTarget) -> TextTarget:
        own = self.target
        added = Vocabulary(earlier.words).lacking(own.words) if own.tokenizer == earlier.tokenizer else []
        if added:
            log.info("added      %s token%s of %s", f"{len(added):,}", "s" * (len(added) > 1), own.column)
        return replace(
            earlier, column=own.column, words=earlier.words + added, longest=max(earlier.longest, own.longest)
        )

    def describe(self) -> str:
        return f"{self.target.column}, from {len(self.vocabulary):,} tokens"

    def encode(self, split: Split, inputs: Examples) -> Examples:
        references, limit = _references(split, self.target.column), self.config.max_length
        ids = self.vocabulary.ids(_tokenize(self.target.tokenizer, tf.constant(references)))
        if cut := np.count_nonzero(ids.row_lengths() > limit):
            log.warning(
                "%s: %d targets are truncated to --max_length=%d tokens for the loss.", split.table.source, cut, limit
            )
        if unknown := np.count_nonzero(ids.flat_values == UNKNOWN):
            say = log.warning if unknown > len(ids.flat_values) / 5 else log.debug
            say(
                "%s: %d of %d target tokens are outside the vocabulary.",
                split.table.source,
                unknown,
                len(ids.flat_values),
            )
        ended = tf.concat([ids[:, :limit], tf.fill([len(split), 1], BOUNDARY)], axis=1).to_tensor().numpy()
        target = np.zeros((len(split.table), ended.shape[1]), np.int32)
        target[split.rows] = ended
        counts = np.count_nonzero(target, axis=1)
        # Answers of one length are often alike, so batches are grouped less tightly.
        return inputs.with_targets(
            split.rows, {"target": target}, counts=counts, references=references, pooled_batches=16
        )

    def build(self) -> keras.Model:
        inputs = self.encoders.build(self.config)
        memory, token_mask = assembly.to_memory(self.config, inputs)
        self._encoder = assembly.finish(inputs, [memory, token_mask])
        self._decoder = Decoder(self.config, self.vocabulary, name="output")
        target = keras.Input([None], dtype="int32", name="target")
        return assembly.finish(inputs, self._decoder(memory, token_mask, target), target=target)

    def losses(self, outputs: tf.Tensor, batch: Values) -> Losses:
        ids = trimmed(batch["target"])
        return losses.summed(outputs, ids, self.config.label_smoothing, ids != PAD)

    def infer(self, network: Network, values: Values, batch: Values) -> dict[str, tf.Tensor]:
        """Decodes freely: the target, where there is one, serves the loss alone."""
        with network.using(values):
            memory, token_mask = self._encoder(network.inputs(batch, self._encoder), training=False)
            context, cache = self._decoder.init_cache(memory, token_mask)
            most_steps = min(2 * self.target.longest + 10, self.config.max_length)
            step, first = functools.partial(self._decoder.step, context), tf.fill(tf.shape(memory)[:1], BOUNDARY)
            beams = decoding.decode(step, cache, first, most_steps, self.config.beam_size)
            outputs = {"ids": decoding.best_answers(beams)}
            if "target" in batch:
                ids = trimmed(batch["target"])
                outputs["loss"] = losses.per_row(self._decoder(memory, token_mask, ids), ids, ids != PAD)
        return outputs

    def measure(self, outputs: Outputs, examples: Examples, calibration: Calibration, detail: bool) -> Measured:
        answers, references = self._answers(outputs), list(examples.references)
        counts, matches = np.count_nonzero(examples["target"], axis=1), np.array(list(map(eq, answers, references)))
        estimates = metrics.text_estimates(outputs["loss"], counts) | {
            "exact_match": Estimate.ratio(matches, None, None),
            "bleu": bleu.estimate(answers, references),
        }
        scores = {name: estimate.score for name, estimate in estimates.items()} | {"exact_match": float(matches.mean())}
        return Measured({"examples": len(examples), "tokens": int(counts.sum())} | scores, lambda: estimates)

    def review(self, outputs: Outputs, examples: Examples, calibration: Calibration) -> Review:
        wrong = [a != b for a, b in zip(self._answers(outputs), examples.references, strict=True)]
        return Review(outputs["loss"] / np.count_nonzero(examples["target"], axis=1) * wrong)

    def _answers(self, outputs: Outputs) -> list[str]:
        return [text.decode() for text in self.answer(outputs, [])["prediction"].numpy()]

    def answer(self, outputs: Values, calibration: Calibration) -> dict[str, tf.Tensor]:
        return {
            "prediction": tf.strings.strip(tokens.join(self.vocabulary.spell(outputs["ids"]), self.target.tokenizer))
        }
