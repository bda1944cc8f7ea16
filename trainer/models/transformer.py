"""The transformer block, as a function of its weights. A matrix is [outputs, inputs], as pretrained models have it."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import tensorflow as tf

Weights = Mapping[str, tf.Tensor]  # NAME is a matrix or a scale, and NAME_bias its bias
MASKED = -1e4  # added to an attention score; within float16's range


def dense(x: tf.Tensor, weights: Weights, name: str) -> tf.Tensor:
    """In the type of `x`."""
    matrix, bias = (tf.cast(weights[key], x.dtype) for key in (name, f"{name}_bias"))
    return tf.nn.bias_add(tf.matmul(x, matrix, transpose_b=True), bias)


def layer_norm(x: tf.Tensor, weights: Weights, name: str, epsilon: float) -> tf.Tensor:
    centred = x - tf.reduce_mean(x, -1, keepdims=True)
    scale = tf.math.rsqrt(tf.reduce_mean(tf.square(centred), -1, keepdims=True) + epsilon)
    return centred * scale * weights[name] + weights[f"{name}_bias"]


def gelu(x: tf.Tensor) -> tf.Tensor:
    """Spelt with erf, which TensorFlow fuses with the product before it."""
    return 0.5 * x * (1.0 + tf.math.erf(x * math.sqrt(0.5)))


@dataclass(frozen=True)
class Block:
    """Self-attention, then a two-layer perceptron, each added to its input."""

    heads: int
    epsilon: float
    norm_first: bool  # whether it normalizes the input of each branch, or else each sum
    dtype: str = "float32"  # of the branches; their sums stay float32

    def stack(self, x: tf.Tensor, blocks: Iterable[Weights], present: tf.Tensor | None, training: bool) -> tf.Tensor:
        """[batch, time, width], in and out. No step attends to those where `present`, [batch, time], is false."""
        time, width = x.shape[1] or tf.shape(x)[1], x.shape[2]
        mask = None if present is None else tf.cast(tf.where(present, 0.0, MASKED), self.dtype)[:, None, None]
        # In training, all blocks call one function. Written out, twelve take ten seconds to prepare.
        shared = tf.function(self._block, autograph=False, experimental_attributes={"_noinline": True})
        rows = tf.reshape(x, [-1, width])  # so that each dense layer is one matrix product
        for weights in blocks:
            rows = (shared if training else self._block)(rows, weights, time, mask)
        return tf.reshape(rows, [-1, time, width])

    def _block(self, rows: tf.Tensor, weights: Weights, time: tf.Tensor | int, mask: tf.Tensor | None) -> tf.Tensor:
        rows = self._residual(rows, weights, "attention", lambda x: self._attention(x, weights, time, mask))
        return self._residual(rows, weights, "mlp", lambda x: dense(gelu(dense(x, weights, "up")), weights, "down"))

    def _residual(self, x: tf.Tensor, weights: Weights, name: str, branch: Callable[..., tf.Tensor]) -> tf.Tensor:
        y = layer_norm(x, weights, f"{name}_norm", self.epsilon) if self.norm_first else x
        y = tf.cast(branch(tf.cast(y, self.dtype)), tf.float32)
        x += y * weights[f"{name}_scale"] if f"{name}_scale" in weights else y
        return x if self.norm_first else layer_norm(x, weights, f"{name}_norm", self.epsilon)

    def _attention(self, rows: tf.Tensor, weights: Weights, time: tf.Tensor | int, mask: tf.Tensor | None) -> tf.Tensor:
        size = rows.shape[1] // self.heads
        joined = tf.reshape(dense(rows, weights, "query_key_value"), [-1, time, 3 * self.heads, size])
        query, key, value = tf.split(tf.transpose(joined, [0, 2, 1, 3]), 3, axis=1)
        scores = tf.matmul(query * size**-0.5, key, transpose_b=True)  # [batch, heads, time, time]
        attended = tf.matmul(tf.nn.softmax(scores if mask is None else scores + mask), value)
        return dense(tf.reshape(tf.transpose(attended, [0, 2, 1, 3]), [-1, rows.shape[1]]), weights, "attended")
