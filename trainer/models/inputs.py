"""The first layers, which widen the compact arrays of data/features.py into floats inside the step."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from trainer.config.errors import InputError
from trainer.config.settings import Config
from trainer.data.features import Category, Number, Tensor
from trainer.data.schema import Schema
from trainer.models.noise import Augment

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


def widen(config: Config, schema: Schema) -> tuple[dict[str, Any], dict[str, Any], list[Any]]:
    """The model's inputs by name; those with a shape (images, series) as floats; and the flat ones as floats."""
    inputs, shaped, flat = {}, {}, []
    groups: dict[str, list[Any]] = schema.groups()
    for name, group in groups.items():
        if name in ("numbers", "categories"):
            inputs[name] = keras.Input([len(group)], dtype="float32" if name == "numbers" else "int32", name=name)
            flat.append((Bins(group, "bins") if name == "numbers" else Levels(group, "levels"))(inputs[name]))
        elif name == "series":
            inputs[name] = shaped[name] = keras.Input([len(group), 1], name=name)
        else:
            inputs[name] = keras.Input(group[0].shape, dtype=group[0].dtype, name=name)
            x = Scale(group[0], f"scale_{name}")(inputs[name])
            if len(x.shape) == 2:
                flat.append(x)
                continue
            if config.augment and len(x.shape) == 4:
                x = Augment(config.augment_shift, config.augment_flip, name=f"augment_{name}")(x)
            shaped[name] = x
    if config.augment and not any(len(x.shape) == 4 for x in shaped.values()):
        raise InputError("--augment moves images, but this data has none. Remove it.")
    return inputs, shaped, flat
