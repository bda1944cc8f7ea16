"""The first layers, which widen the compact arrays of data/features.py into floats inside the step."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from trainer.config.errors import InputError
from trainer.config.settings import Config
from trainer.data.features import Category, Number, Tensor
from trainer.data.schema import Schema
from trainer.data.texts import Text
from trainer.models import initializers
from trainer.models.noise import Augment, Dropout
from trainer.models.sequences import Embedding, Present

EMBEDDING_WIDTH = 16


class Fixed(keras.Layer):
    """Gives float32 of a known shape, whatever the precision of the layers that follow."""

    def __init__(self, shape: Sequence[int], name: str) -> None:
        super().__init__(name=name, autocast=False)
        self._shape = tuple(shape)

    def compute_output_spec(self, x: Any) -> Any:
        return keras.KerasTensor((None, *self._shape), "float32")


class Scale(Fixed):
    def __init__(self, feature: Tensor, name: str) -> None:
        super().__init__(feature.shape, name)
        self._mean = np.array(feature.mean, np.float32)
        self._deviation = np.array(feature.deviation, np.float32)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return (tf.cast(x, tf.float32) - self._mean) * (1 / self._deviation)


class Bins(Fixed):
    """Each number's centred progress through each of its bins. A gap gives zeros, and sets a flag."""

    def __init__(self, features: Sequence[Number], name: str) -> None:
        self._sources = np.repeat(np.arange(len(features), dtype=np.int32), [len(f.means) for f in features])
        self._gappy = np.flatnonzero([f.gaps for f in features]).astype(np.int32)
        super().__init__([len(self._sources) + len(self._gappy)], name)
        self._starts = np.concatenate([f.edges[:-1] for f in features]).astype(np.float32)
        self._slopes = (1 / np.concatenate([np.diff(f.edges) for f in features])).astype(np.float32)
        self._means = np.concatenate([f.means for f in features]).astype(np.float32)

    def call(self, numbers: tf.Tensor) -> tf.Tensor:
        x = tf.gather(numbers, self._sources, axis=1)
        progress = tf.clip_by_value((x - self._starts) * self._slopes, 0, 1) - self._means
        progress = tf.where(tf.math.is_nan(x), 0.0, progress)
        if not len(self._gappy):
            return progress
        return tf.concat([progress, tf.cast(tf.math.is_nan(tf.gather(numbers, self._gappy, axis=1)), tf.float32)], 1)


class Levels(Fixed):
    """One-hot for the columns with few levels, and one embedding table for the others."""

    def __init__(self, features: Sequence[Category], name: str) -> None:
        sizes = np.array([len(f.levels) + 1 for f in features], np.int32)
        few = sizes <= Category.MOST_ONE_HOT + 1
        self._sources = np.repeat(np.flatnonzero(few), sizes[few]).astype(np.int32)
        self._ids = np.array([level for size in sizes[few] for level in range(size)], np.int32)
        self._embedded = np.flatnonzero(~few).astype(np.int32)
        self._offsets = np.cumsum([0, *sizes[~few]], dtype=np.int32)
        super().__init__([len(self._ids) + EMBEDDING_WIDTH * len(self._embedded)], name)

    def build(self, shape: Any) -> None:
        if len(self._embedded):
            start = keras.initializers.RandomNormal(stddev=0.01)
            size = (int(self._offsets[-1]), EMBEDDING_WIDTH)
            self.embeddings = self.add_weight(size, start, name="embeddings", autocast=False)

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        parts = []
        if len(self._ids):
            parts.append(tf.cast(tf.gather(ids, self._sources, axis=1) == self._ids, tf.float32))
        if len(self._embedded):
            vectors = tf.gather(self.embeddings.value, tf.gather(ids, self._embedded, axis=1) + self._offsets[:-1])
            parts.append(tf.reshape(vectors, [-1, EMBEDDING_WIDTH * len(self._embedded)]))
        return tf.concat(parts, 1)


def embedding(config: Config, text: Text, name: str) -> Embedding:
    return Embedding(text.words, config.embedding_size, initializers.for_embedding(config.initializer), name=name)


@dataclass
class Widened:
    inputs: dict[str, Any] = field(default_factory=dict)  # the model's, by name
    shaped: dict[str, Any] = field(default_factory=dict)  # images, series and texts, as floats
    present: dict[str, Any] = field(default_factory=dict)  # for each text, where it is not padding
    flat: list[Any] = field(default_factory=list)  # the other columns, as floats


def widen(config: Config, schema: Schema) -> Widened:
    made = Widened()
    groups: dict[str, list[Any]] = schema.groups()
    for name, (first, *_) in groups.items():
        if name in ("numbers", "categories"):
            ids = name == "categories"
            x = made.inputs[name] = keras.Input([len(groups[name])], dtype="int32" if ids else "float32", name=name)
            made.flat.append((Levels(groups[name], "levels") if ids else Bins(groups[name], "bins"))(x))
        elif name == "series":
            made.inputs[name] = made.shaped[name] = keras.Input([len(groups[name]), 1], name=name)
        elif isinstance(first, Text):
            x = made.inputs[name] = keras.Input([None, first.ids_per_token], dtype="int32", name=name)
            made.present[name] = Present(name=f"{name}_tokens")(x)
            x = embedding(config, first, f"{name}_embedding")(x[..., :1] if name == "tree" else x)
            if config.dropout and name != "tree" and config.task in ("classification", "regression"):
                x = Dropout(config.dropout / 2, whole_steps=True, name=f"{name}_token_dropout")(x)
            made.shaped[name] = Dropout(config.dropout, name=f"{name}_dropout")(x) if config.dropout else x
        else:
            made.inputs[name] = keras.Input(first.shape, dtype=first.dtype, name=name)
            x = Scale(first, f"scale_{name}")(made.inputs[name])
            if config.augment and len(x.shape) == 4:
                x = Augment(config.augment_shift, config.augment_flip, name=f"augment_{name}")(x)
            if len(x.shape) == 2:
                made.flat.append(x)
            else:
                made.shaped[name] = x
    if config.augment and not any(len(x.shape) == 4 for x in made.shaped.values()):
        raise InputError("--augment moves images, but this data has none. Remove it.")
    return made
