"""The transformer block, as a function of its weights. A matrix is [outputs, inputs], as pretrained models have it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import tensorflow as tf

Weights = Mapping[str, tf.Tensor]  # NAME is a matrix or a scale, and NAME_bias its bias


def dense(x: tf.Tensor, weights: Weights, name: str) -> tf.Tensor:
    return tf.nn.bias_add(tf.matmul(x, weights[name], transpose_b=True), weights[f"{name}_bias"])


def layer_norm(x: tf.Tensor, weights: Weights, name: str, epsilon: float) -> tf.Tensor:
    centred = x - tf.reduce_mean(x, -1, keepdims=True)
    scale = tf.math.rsqrt(tf.reduce_mean(tf.square(centred), -1, keepdims=True) + epsilon)
    return centred * scale * weights[name] + weights[f"{name}_bias"]


def gelu(x: tf.Tensor) -> tf.Tensor:
    """Spelt with erf, which TensorFlow fuses with the product before it."""
    return 0.5 * x * (1.0 + tf.math.erf(x * math.sqrt(0.5)))


@dataclass(frozen=True)
class Block:
    """Self-attention, then a two-layer perceptron, each added to its input. Sequences have no padding."""

    heads: int
    epsilon: float
    norm_first: bool  # whether it normalizes the input of each branch, or else each sum

    def __call__(self, x: tf.Tensor, weights: Weights) -> tf.Tensor:
        """[batch, time, width], in and out."""
        layout = (_Fixed if x.shape[1] else _Varying)(x)
        branches: dict[str, Callable[[tf.Tensor], tf.Tensor]] = {
            "attention": lambda rows: self._attention(rows, weights, layout),
            "mlp": lambda rows: dense(gelu(dense(rows, weights, "up")), weights, "down"),
        }
        x = layout.rows(x)
        for name, branch in branches.items():
            y = branch(layer_norm(x, weights, f"{name}_norm", self.epsilon) if self.norm_first else x)
            x += y * weights[f"{name}_scale"] if f"{name}_scale" in weights else y
            x = x if self.norm_first else layer_norm(x, weights, f"{name}_norm", self.epsilon)
        return layout.sequences(x, layout.width)

    def _attention(self, rows: tf.Tensor, weights: Weights, layout: "_Fixed") -> tf.Tensor:
        size = layout.width // self.heads
        query, key, value = (
            tf.transpose(layout.sequences(dense(rows, weights, name), self.heads, size), [0, 2, 1, 3])
            for name in ("query", "key", "value")
        )
        shares = tf.nn.softmax(layout.product(query * size**-0.5, key, True))  # [batch, heads, time, time]
        attended = tf.transpose(layout.product(shares, value, False), [0, 2, 1, 3])
        return dense(layout.rows(attended), weights, "attended")


class _Fixed:
    """Lays sequences of a known length out as rows, so that each dense layer is one matrix product."""

    def __init__(self, x: tf.Tensor) -> None:
        self.time, self.width = x.shape[1:]

    def rows(self, sequences: tf.Tensor) -> tf.Tensor:
        return tf.reshape(sequences, [-1, self.width])

    def sequences(self, rows: tf.Tensor, *shape: int) -> tf.Tensor:
        return tf.reshape(rows, [-1, self.time, *shape])

    def product(self, a: tf.Tensor, b: tf.Tensor, transpose_b: bool) -> tf.Tensor:
        return tf.matmul(a, b, transpose_b=transpose_b)


class _Varying(_Fixed):
    """For lengths that vary. oneDNN keeps code for each shape of product that it meets, up to 600 MB in each thread.
    So the dense layers get a whole number of `ROWS`, and attention uses a kernel that oneDNN does not replace."""

    ROWS = 64

    def __init__(self, x: tf.Tensor) -> None:
        self.time, self.width = tf.shape(x)[1], x.shape[2]
        self._count = tf.shape(x)[0] * self.time

    def rows(self, sequences: tf.Tensor) -> tf.Tensor:
        return tf.pad(super().rows(sequences), [[0, -self._count % self.ROWS], [0, 0]])

    def sequences(self, rows: tf.Tensor, *shape: int) -> tf.Tensor:
        return super().sequences(rows[: self._count], *shape)

    def product(self, a: tf.Tensor, b: tf.Tensor, transpose_b: bool) -> tf.Tensor:
        return tf.raw_ops.BatchMatMulV3(x=a, y=b, Tout=a.dtype, adj_y=transpose_b)
