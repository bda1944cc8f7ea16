"""An image or a text for a pretrained model that runs inside the step, where its top blocks can train."""

import functools
from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf

from trainer.config.settings import Config
from trainer.data import storage, tokens
from trainer.data.table import Array, Table
from trainer.encoders.base import Raw
from trainer.encoders.pretrained import ImageReader, TextReader
from trainer.models.assembly import Encoded
from trainer.models.backbones.base import SCOPE
from trainer.models.backbones.images import image_backbone
from trainer.models.backbones.texts import TextBackbone, WordBackbone
from trainer.models.sequences import TokenMask

MOST_WORD_TOKENS = 7  # a longer word, such as a URL, is known by its start
# Each pattern overrides those before it. A word with no letters matches none.
CASE_PATTERNS = (r".*\pL.*", r".*\p{Lu}.*", r"\p{Lu}\P{Lu}*", r"\P{Ll}*\p{Lu}\P{Ll}*\p{Lu}\P{Ll}*")


@dataclass(frozen=True)
class FinetunedImageEncoder(ImageReader):
    input_name = "image"

    def encode(self, raw: Raw) -> tf.Tensor:
        return raw[self.columns[0]]

    def encode_table(self, table: Table) -> Array:
        return table.columns[self.columns[0]].values

    def build(self, config: Config, name: str) -> Encoded:
        images = keras.Input(self.shape, dtype=self.dtype, name=name)
        return Encoded(images, image_backbone(self.model, self.size, config.finetune_layers, f"{SCOPE}_{name}")(images))


@dataclass(frozen=True)
class FinetunedTextEncoder(TextReader):
    """Several texts are read as one, with the model's separator between them, so that each can attend to the others."""

    input_name, padded = "text", True

    @property
    def resources(self) -> list[Any]:
        return [self.tokenizer.resource]

    def encode(self, raw: Raw) -> tf.Tensor:
        first, *others = (self.tokenizer(raw[name]) for name in self.columns)
        separator = tf.fill([first.nrows(), 1], self.tokenizer.last)
        ids = tf.concat([first, *(part for other in others for part in (separator, other))], 1)
        return tf.pad((ids + 1).to_tensor(), [[0, 0], [0, 1]])[..., None]  # even empty texts then have a step

    @functools.cached_property
    def _encode(self) -> Any:
        signature = [dict.fromkeys(self.columns, tf.TensorSpec([None], tf.string))]
        return tf.function(self.encode, input_signature=signature, autograph=False)

    def encode_table(self, table: Table) -> Array:
        texts = {name: self.texts_by_code(table, name)[table.columns[name].values] for name in self.columns}
        starts = range(0, len(table), tokens.CHUNK)
        chunks = (
            {name: tf.constant(it[n : n + tokens.CHUNK], tf.string) for name, it in texts.items()} for n in starts
        )
        return storage.stacked([self._encode(chunk).numpy() for chunk in chunks])

    def build(self, config: Config, name: str) -> Encoded:
        ids = keras.Input([None, 1], dtype="int32", name=name)
        return Encoded(ids, TextBackbone(self.model, self.ends, config.finetune_layers, f"{SCOPE}_{name}")(ids))


@dataclass(frozen=True)
class FinetunedWordEncoder(FinetunedTextEncoder):
    """A tagger's text: for each word its case, and then its tokens."""

    def encode(self, raw: Raw) -> tf.Tensor:
        words = tokens.split(raw[self.columns[0]], "space")
        cases = tf.ones_like(words.values, tf.int32)
        for number, pattern in enumerate(CASE_PATTERNS, 2):
            cases = tf.where(tf.strings.regex_full_match(words.values, pattern), number, cases)
        pieces = (self.tokenizer.words(words.values) + 1).to_tensor(shape=[None, MOST_WORD_TOKENS])
        ids = words.with_values(tf.concat([cases[:, None], pieces], 1))
        return ids.to_tensor(shape=tf.stack([ids.nrows(), tf.maximum(ids.bounding_shape(1), 1), 1 + MOST_WORD_TOKENS]))

    def build(self, config: Config, name: str) -> Encoded:
        ids = keras.Input([None, 1 + MOST_WORD_TOKENS], dtype="int32", name=name)
        vectors = WordBackbone(self.model, self.ends, config.finetune_layers, f"{SCOPE}_{name}")(ids)
        return Encoded(ids, vectors, TokenMask(name=f"{name}_tokens")(ids))
