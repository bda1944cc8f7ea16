"""Layers for padded sequences. Padding comes last, and each layer that looks along time is told where it is."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from trainer.data.tokens import PAD


class Embedding(keras.Layer):
    """[batch, time, ids] -> [batch, time, width], the sum of each token's vectors."""

    def __init__(self, words: Sequence[str], width: int, initializer: Any, **options: Any) -> None:
        super().__init__(autocast=False, **options)
        self.words: Callable[[], Sequence[str]] = lambda: words  # Keras would track each item of a list
        self._shape, self._initializer = (len(words), width), initializer

    def build(self, shape: Any) -> None:
        self.embeddings = self.add_weight(self._shape, self._initializer, name="embeddings", autocast=False)

    def compute_output_spec(self, ids: Any) -> Any:
        return keras.KerasTensor((*ids.shape[:2], self._shape[1]), "float32")

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        if ids.shape[-1] == 1:
            return tf.gather(self.embeddings.value, ids[..., 0])
        return tf.reduce_sum(tf.gather(self.embeddings.value, ids), axis=2)


class TokenMask(keras.Layer):
    """[batch, time, ids] -> [batch, time], false at the padding."""

    def compute_output_spec(self, ids: Any) -> Any:
        return keras.KerasTensor(ids.shape[:2], "bool")

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.not_equal(ids[..., 0], PAD)


class Blank(keras.Layer):
    """Zeroes the padding, which a convolution then cannot tell from the sequence's end."""

    def compute_output_spec(self, x: Any, token_mask: Any) -> Any:
        return keras.KerasTensor(x.shape, x.dtype)

    def call(self, x: tf.Tensor, token_mask: tf.Tensor) -> tf.Tensor:
        return x * tf.cast(token_mask, x.dtype)[..., None]


class Pool(keras.Layer):
    """The maximum or the mean over time."""

    def __init__(self, maximum: bool, **options: Any) -> None:
        super().__init__(**options)
        self.maximum = maximum

    def compute_output_spec(self, x: Any, token_mask: Any) -> Any:
        return keras.KerasTensor((x.shape[0], x.shape[2]), x.dtype)

    def call(self, x: tf.Tensor, token_mask: tf.Tensor) -> tf.Tensor:
        share = tf.cast(token_mask, x.dtype)[..., None]
        if self.maximum:
            return tf.reduce_max(x + (share - 1) * 6e4, axis=1)  # within float16's range
        return tf.reduce_sum(x * share, axis=1) / tf.reduce_sum(share, axis=1)


def trimmed(ids: tf.Tensor) -> tf.Tensor:
    """Without the steps that are padding in every row."""
    token_mask = tf.not_equal(ids if ids.shape.rank == 2 else ids[..., 0], PAD)
    return ids[:, : tf.maximum(1, tf.reduce_sum(tf.cast(tf.reduce_any(token_mask, 0), tf.int32)))]
