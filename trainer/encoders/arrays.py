"""An array or an image per row. It stays as it was read, and the model scales each channel (the last axis)."""

from dataclasses import dataclass
from typing import Self

import keras
import numpy as np
import tensorflow as tf

from trainer.config.settings import Config
from trainer.data.splits import Split
from trainer.data.table import Array, Table
from trainer.encoders.base import Encoder, Raw, Widening
from trainer.models.assembly import Encoded
from trainer.models.noise import Augment


@dataclass(frozen=True)
class ArrayEncoder(Encoder):
    shape: list[int]
    mean: list[float]
    deviation: list[float]
    input_name, dtype = "tensor", "float32"
    unit = 1.0  # the divisor without --standardize

    @classmethod
    def fit(cls, train: Split, columns: list[str], config: Config, inputs: int) -> Self:
        values = train.table.columns[columns[0]].values
        if config.standardize:
            sample: Array = train.values(columns[0], max(1000, 2_000_000 // values[0].size))
            channels = sample.reshape(-1, values.shape[-1])
            mean, deviation = channels.mean(0, np.float64), channels.std(0, np.float64)
        else:
            mean, deviation = np.zeros(1), np.full(1, cls.unit)
        return cls(columns, list(values.shape[1:]), mean.tolist(), np.where(deviation, deviation, 1).tolist())

    @property
    def raw_shape(self) -> list[int]:
        return self.shape

    def encode(self, raw: Raw) -> tf.Tensor:
        return raw[self.columns[0]]

    def encode_table(self, table: Table) -> Array:
        return table.columns[self.columns[0]].values

    def build(self, config: Config, name: str) -> Encoded:
        raw = keras.Input(self.shape, dtype=self.dtype, name=name)
        scaled = Scale(self, f"scale_{name}")(raw)
        if config.augment and len(self.shape) == 3:
            scaled = Augment(config.augment_shift, config.augment_flip, name=f"augment_{name}")(scaled)
        return Encoded(raw, scaled)

    def invent(self, random: np.random.Generator, rows: int) -> dict[str, Array]:
        values = random.normal(self.mean, self.deviation, (rows, *self.shape))
        return {self.columns[0]: (values.clip(0, 255) if self.dtype == "uint8" else values).astype(self.dtype)}


@dataclass(frozen=True)
class ImageEncoder(ArrayEncoder):
    input_name, dtype = "image", "uint8"
    unit = 255.0

    def pictures(self, encoded: Array) -> Array:
        return encoded


class Scale(Widening):
    def __init__(self, encoder: ArrayEncoder, name: str) -> None:
        super().__init__(encoder.shape, name)
        self._mean = np.array(encoder.mean, np.float32)
        self._deviation = np.array(encoder.deviation, np.float32)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return (tf.cast(x, tf.float32) - self._mean) * (1 / self._deviation)
