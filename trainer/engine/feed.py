"""Hands the compiled loop the examples of its next steps, as arrays and the rows to gather from them."""

import numpy as np
import tensorflow as tf

from trainer.data import storage
from trainer.data.batches import Examples
from trainer.data.table import Array

RESIDENT_BYTES = {"CPU": 256 << 20, "GPU": 1 << 30}  # up to this size the examples are copied to the device once
STREAMED_BYTES = 16 << 20  # past it, this much goes with each call
MOST_STEPS, MOST_ROWS = 512, 1 << 18  # per call


def padded(array: Array, length: int) -> tf.Tensor:
    """One shape for every call, so that XLA compiles once."""
    return tf.constant(np.pad(array, [(0, length - len(array))] + [(0, 0)] * (array.ndim - 1)))


def gather(fed: tf.Tensor, rows: tf.Tensor, like: Array) -> tf.Tensor:
    """Those rows of the examples' array `like`. Where only its steps were fed, the windows are cut here."""
    return tf.gather(fed, rows if fed.shape.rank == like.ndim else rows[:, None] + tf.range(like.shape[1]))


class Feed:
    """For one device. `batch_size` is that of all devices together."""

    def __init__(self, examples: Examples, batch_size: int, device: str) -> None:
        self._examples, self._device, self._resident = examples, device, None
        rows, kind = MOST_ROWS, tf.DeviceSpec.from_string(device).device_type
        stored = examples.arrays | examples.steps
        if sum(array.nbytes for array in stored.values()) <= RESIDENT_BYTES[kind]:
            with tf.device(device):
                self._resident = {name: tf.identity(array) for name, array in stored.items()}
            for array in stored.values() if examples.steps else ():
                storage.release_under(array)
        else:
            rows = min(rows, STREAMED_BYTES // sum(array[0].nbytes for array in examples.arrays.values()))
        self.most_steps = max(1, min(MOST_STEPS, rows // batch_size))

    def __call__(self, rows: Array) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        """`rows` is [steps, this device's share of the batch]."""
        if self._resident is not None:
            return self._resident, padded(rows, self.most_steps)
        taken = self._examples.take(rows.ravel())
        for array in self._examples.arrays.values():
            storage.release(array)
        with tf.device(self._device):
            arrays = {name: tf.identity(padded(a, self.most_steps * rows.shape[1])) for name, a in taken.items()}
        return arrays, padded(np.arange(rows.size, dtype=np.int32).reshape(rows.shape), self.most_steps)
