"""A series whose steps are a table's columns."""

from dataclasses import dataclass
from typing import Self

import keras
import numpy as np
import tensorflow as tf

from trainer.config.settings import Config
from trainer.data.splits import Split
from trainer.data.table import Array, Table
from trainer.encoders.base import Encoder, Raw, in_chunks
from trainer.models.assembly import Encoded


@dataclass(frozen=True)
class SeriesEncoder(Encoder):
    """All steps share one scale. A gap becomes the mean."""

    mean: float
    deviation: float
    input_name = "series"

    @classmethod
    def fit(cls, train: Split, columns: list[str], config: Config, inputs: int) -> Self:
        values = np.stack([train.values(column, 2000) for column in columns])
        return cls(columns, float(np.nanmean(values)), float(np.nanstd(values)) or 1.0)

    def _scaled(self, steps: Array | tf.Tensor) -> tf.Tensor:
        scaled = tf.cast((steps - self.mean) / self.deviation, tf.float32)
        return tf.where(tf.math.is_nan(scaled), 0.0, scaled)[..., None]

    def encode(self, raw: Raw) -> tf.Tensor:
        return self._scaled(tf.stack([raw[name] for name in self.columns], 1))

    def encode_table(self, table: Table) -> Array:
        return in_chunks(table, self.columns, lambda raw: self._scaled(np.stack(list(raw.values()), 1)).numpy())

    def build(self, config: Config, name: str) -> Encoded:
        steps = keras.Input([len(self.columns), 1], name=name)
        return Encoded(steps, steps)

    def invent(self, random: np.random.Generator, rows: int) -> dict[str, Array]:
        return {name: random.normal(self.mean, self.deviation, rows) for name in self.columns}
