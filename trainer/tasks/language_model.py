"""The next token of a running text."""

import itertools
import logging
import math
from collections.abc import Iterator, Mapping
from typing import Any, cast

import keras
import numpy as np
import tensorflow as tf

from trainer.config.settings import Config
from trainer.data import labels, tokens
from trainer.data.batches import Examples
from trainer.data.dataset import Dataset
from trainer.data.splits import Split
from trainer.data.table import Array
from trainer.data.texts import Prompt
from trainer.data.tokens import BOUNDARY, PAD, UNKNOWN
from trainer.models import assembly
from trainer.models.decoder import Stateful, token_scores
from trainer.models.inputs import embedding
from trainer.models.network import Network, Values
from trainer.models.noise import Dropout
from trainer.tasks import losses
from trainer.tasks.base import Losses, Outputs, Scores, Task

log = logging.getLogger(__name__)

SCORED_LANE, SCORED_STEPS = 2048, 64  # scoring starts from a zero state this often, and goes this many at a time
COMPOSED_TOKENS = 200


class LanguageModel(Task):
    """The text is cut into one lane per row of the batch. Each step takes every lane's next few tokens, and
    starts from the state that the step before left. Scores count tokens."""

    curves = ("loss", "accuracy")
    scoring_batch = 16

    @classmethod
    def fit_target(cls, config: Config, dataset: Dataset) -> dict[str, Any]:
        return {"column": dataset.target}

    @property
    def text(self) -> Prompt:
        return cast(Prompt, self.schema.features[0])

    def describe(self) -> str:
        return f"the next of {len(self.text.words):,} tokens"

    def _stream(self, split: Split) -> Array:
        texts = labels.spell_rows(split.table.columns[self.text.column])
        end = "" if split.table.file.running else "\n"
        chunks = (split.rows[start : start + tokens.CHUNK] for start in range(0, len(split), tokens.CHUNK))
        parts = (self.text.tokenize(tf.constant([texts[row] + end for row in rows])) for rows in chunks)
        return np.concatenate(
            [[BOUNDARY], *(self.text.vocabulary.ids(part).flat_values for part in parts)], dtype=np.int32
        )

    def examples(self, splits: Mapping[str, Split]) -> dict[str, Examples]:
        made = {}
        for name, split in splits.items():
            stream = self._stream(split)
            if unknown := np.count_nonzero(stream == UNKNOWN):
                log.info(
                    "%-10s %s of %s tokens are outside the vocabulary", name, f"{unknown:,}", f"{len(stream) - 1:,}"
                )
            lanes, width = (
                (self.config.batch_size, self.config.sequence_length) if name == "train" else (1, SCORED_LANE)
            )
            size = math.ceil((len(stream) - 1) / (lanes * width)) * lanes * width
            text, target = (
                np.pad(part, (0, size - len(part))).reshape(-1, width) for part in (stream[:-1], stream[1:])
            )
            counts = np.count_nonzero(target, axis=1)
            made[name] = Examples(
                {"text": text[..., None], "target": target}, np.arange(len(text)), counts, in_lanes=True
            )
        return made

    def build(self) -> keras.Model:
        config, text = self.config, keras.Input([None, 1], dtype="int32", name="text")
        recurrence = Stateful(config, name="recurrence")
        self.carried = sum(recurrence.sizes)
        carry = keras.Input([self.carried], name="carry")
        x = Dropout(config.dropout, name="dropout")(embedding(config, self.text, "embedding")(text))
        x, after = recurrence(x, carry)
        logits = token_scores(config, len(self.text.words), "output")(x)
        return assembly.finish({"text": text, "carry": carry}, {"logits": logits, "carry": after})

    def losses(self, outputs: Values, batch: Values) -> Losses:
        ids = batch["target"][:, : tf.shape(outputs["logits"])[1]]
        return losses.summed(outputs["logits"], ids, self.config.label_smoothing, ids != PAD)

    def infer(self, network: Network, values: Values, batch: Values) -> dict[str, tf.Tensor]:
        """With a target, each lane's loss and hits. Without, the logits of the token after each text."""
        text = batch["text"]
        lengths = tf.reduce_sum(tf.cast(text[..., 0] != PAD, tf.int32), axis=1)

        def advance(start: tf.Tensor, carry: tf.Tensor, total: tf.Tensor) -> Any:
            window = slice(start, start + SCORED_STEPS)
            outputs = network.infer(values, {"text": text[:, window], "carry": carry})
            logits, width = outputs["logits"], tf.shape(outputs["logits"])[1]
            if "target" in batch:
                ids = batch["target"][:, window][:, :width]
                hits = tf.reduce_sum(tf.cast((tf.argmax(logits, -1, tf.int32) == ids) & (ids > UNKNOWN), tf.float32), 1)
                part = tf.stack([losses.per_row(logits, ids, ids != PAD), hits], axis=1)
            else:
                part = tf.einsum("bt,btv->bv", tf.one_hot(lengths - 1 - start, width), logits)
            return (
                start + SCORED_STEPS,
                tf.ensure_shape(outputs["carry"], carry.shape),
                tf.ensure_shape(total + part, total.shape),
            )

        zeros = [
            tf.zeros([tf.shape(text)[0], n]) for n in (self.carried, 2 if "target" in batch else len(self.text.words))
        ]
        total = tf.while_loop(
            lambda start, *_: start < tf.reduce_max(lengths), advance, (0, *zeros), parallel_iterations=1
        )[2]
        return {"loss": total[:, 0], "hits": total[:, 1]} if "target" in batch else {"output": total}

    def score(self, outputs: Outputs, examples: Examples, temperature: float, detail: bool = False) -> Scores:
        count = int(np.count_nonzero(examples["target"]))
        loss, accuracy = (float(outputs[name].sum(dtype=np.float64) / count) for name in ("loss", "hits"))
        return {"examples": count, "loss": loss, "perplexity": math.exp(min(loss, 700)), "accuracy": accuracy}

    def answer(self, outputs: Values, temperature: float) -> dict[str, tf.Tensor]:
        best = tf.argmax(outputs["output"][:, BOUNDARY:], -1) + BOUNDARY
        token = tokens.join(self.text.vocabulary.spell(best)[:, None], self.text.tokenizer)
        return {"prediction": token, "probabilities": tf.nn.softmax(outputs["output"])}

    def columns(self, answer: Outputs) -> dict[str, Array]:
        return {"prediction": answer["prediction"], "probability": answer["probabilities"][:, BOUNDARY:].max(axis=1)}

    @property
    def labels(self) -> list[str]:
        return self.text.words

    def compose(self, network: Network, values: Values) -> str:
        return "".join(itertools.islice(self.generate(network, values, "", 0.8, 0, 0), COMPOSED_TOKENS))

    def generate(
        self, network: Network, values: Values, prompt: str, temperature: float, top_k: int, seed: int
    ) -> Iterator[str]:
        """Samples without end, a token at a time. A temperature of 0 takes the likeliest."""
        specs = [tf.TensorSpec([1, None, 1], tf.int32), tf.TensorSpec([1, self.carried])]
        advance = tf.function(
            lambda text, carry: network.infer(values, {"text": text, "carry": carry}), specs, autograph=False
        )
        vocabulary = self.text.vocabulary
        pieces = tokens.join(vocabulary.spell(tf.range(len(vocabulary)))[:, None], self.text.tokenizer).numpy()
        random = np.random.default_rng(seed)
        text, carry = self.text.encode(tf.constant([prompt])), tf.zeros(specs[1].shape)
        while True:
            outputs = advance(text, carry)
            logits = outputs["logits"].numpy()[0, -1, BOUNDARY:].astype(np.float64)
            if 0 < top_k < len(logits):
                logits[np.argsort(logits)[:-top_k]] = -np.inf
            token = int(np.argmax(logits + temperature * random.gumbel(size=len(logits)))) + BOUNDARY
            yield pieces[token].decode()
            text, carry = tf.constant([[[token]]]), outputs["carry"]
