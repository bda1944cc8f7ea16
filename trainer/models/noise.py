"""Dropout and augmentation, on a hash of (seed, position).

XLA compiles TensorFlow's own generator poorly for CPUs: with it, dropout triples an MLP's step.
"""

from typing import Any

import keras
import tensorflow as tf


def random_bits(shape: Any, seed: tf.Tensor) -> tf.Tensor:
    """uint32 noise. The mixing constants are Chris Wellons's `lowbias32`."""

    def mix(x: tf.Tensor) -> tf.Tensor:
        for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B)):
            x = tf.bitwise.bitwise_xor(x, tf.bitwise.right_shift(x, shift)) * factor
        return x

    key = tf.cast(seed, tf.uint32)
    positions = tf.bitcast(tf.range(tf.reduce_prod(shape)), tf.uint32)
    return tf.reshape(mix(positions * 0x9E3779B1 + mix(mix(key[0]) + key[1])), shape)


class Noise(keras.Layer):
    """Changes its input in training alone."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.seeds = keras.random.SeedGenerator()

    def compute_output_shape(self, shape: Any) -> Any:
        return shape

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        return tf.ensure_shape(self.disturb(x, self.seeds.next()), x.shape) if training else x

    def disturb(self, x: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError


class Dropout(Noise):
    """With `whole_steps`, it drops all the units of a sequence's step together."""

    def __init__(self, rate: float, whole_steps: bool = False, **options: Any) -> None:
        super().__init__(**options)
        self.rate, self.whole_steps = rate, whole_steps

    def disturb(self, x: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        if not self.rate:
            return x
        kept = random_bits(tf.shape(x[..., :1] if self.whole_steps else x), seed) >= int(self.rate * 2**32)
        return x * (tf.cast(kept, x.dtype) * (1 / (1 - self.rate)))


class Augment(Noise):
    """Moves each image by up to `shift` pixels each way, repeating its edge; with `flip`, mirrors half."""

    def __init__(self, shift: int, flip: bool, **options: Any) -> None:
        super().__init__(autocast=False, **options)
        self.shift, self.flip = shift, flip

    def disturb(self, x: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        height, width = x.shape[1:3]
        draws = tf.cast(tf.bitwise.right_shift(random_bits([3, tf.shape(x)[0], 1], seed), 8), tf.int32)
        offsets = draws % (2 * self.shift + 1) - self.shift
        rows = tf.clip_by_value(tf.range(height) + offsets[0], 0, height - 1)
        columns = tf.clip_by_value(tf.range(width) + offsets[1], 0, width - 1)
        if self.flip:
            columns = tf.where(draws[2] % 2 == 1, width - 1 - columns, columns)
        return tf.gather(tf.gather(x, rows, axis=1, batch_dims=1), columns, axis=2, batch_dims=1)
