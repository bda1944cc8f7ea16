"""Layers for a text that is a set of ids, padded with zeros."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from trainer.data.tokens import PAD
from trainer.models.sequences import Embedding


class TfIdf(keras.Layer):
    """[batch, ids, 1] -> [batch, ids], each id's inverse document frequency. A row has the Euclidean length 1."""

    def __init__(self, idf: Sequence[float], **options: Any) -> None:
        super().__init__(autocast=False, **options)
        self._idf = np.array(idf, np.float32)
        self._idf[PAD] = 0

    def compute_output_spec(self, ids: Any) -> Any:
        return keras.KerasTensor(ids.shape[:2], "float32")

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.math.l2_normalize(tf.gather(self._idf, ids[..., 0]), axis=1)


class WeightedSum(Embedding):
    """[batch, ids, 1] and [batch, ids] weights -> [batch, width]. The padding, whose weight is 0, costs nothing."""

    def compute_output_spec(self, ids: Any, weights: Any) -> Any:  # type: ignore[override]
        return keras.KerasTensor((ids.shape[0], self._shape[1]), "float32")

    def call(self, ids: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:  # type: ignore[override]
        places = tf.where(weights != 0)
        vectors = tf.gather(self.embeddings.value, tf.gather_nd(ids[..., 0], places))
        vectors *= tf.cast(tf.gather_nd(weights, places), vectors.dtype)[:, None]
        return tf.math.unsorted_segment_sum(vectors, places[:, 0], tf.shape(ids)[0])
