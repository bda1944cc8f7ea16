"""A series whose steps are a table's columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import keras
import numpy as np
import tensorflow as tf

from trainer.config.settings import Config
from trainer.data.outliers import Extent
from trainer.data.splits import Split
from trainer.data.table import Array, Table
from trainer.encoders import extents
from trainer.encoders.base import Encoder, Raw, in_chunks, stacked_chunks
from trainer.models.assembly import Encoded


@dataclass(frozen=True)
class SeriesEncoder(Encoder):
    """All steps share one scale. A gap, or a mark for one, becomes the mean."""

    mean: float
    deviation: float
    extent: Sequence[float] = extents.UNKNOWN
    input_name, grows = "series", True

    @classmethod
    def fit(cls, train: Split, columns: list[str], config: Config, inputs: int) -> Self:
        values = np.stack([train.values(column, 2000) for column in columns])
        extent, mean, deviation = extents.fit_standardized(values)
        return cls(columns, mean, deviation, list(extent))

    def addition(self, train: Split, config: Config, inputs: int) -> Self | None:
        later = self.fit(train, self.columns, config, inputs)
        return later if extents.outgrown(Extent(*self.extent), Extent(*later.extent)) else None

    def merged(self, addition: Self) -> Self:
        return replace(self, extent=list(extents.union(self.extent, addition.extent)))

    def contents(self) -> str:
        return "the range of the series"

    def check(self, table: Table, new: bool) -> None:
        super().check(table, new)
        extents.report(table.source, self.columns, stacked_chunks(table, self.columns), Extent(*self.extent), new)

    def _scaled(self, steps: Array | tf.Tensor) -> tf.Tensor:
        scaled = (extents.tamed(steps, Extent(*self.extent), self.mean) - self.mean) / self.deviation
        return tf.where(tf.math.is_nan(steps), 0.0, tf.cast(scaled, tf.float32))[..., None]

    def encode(self, raw: Raw) -> tf.Tensor:
        return self._scaled(tf.stack([raw[name] for name in self.columns], 1))

    def encode_table(self, table: Table) -> Array:
        return in_chunks(table, self.columns, lambda raw: self._scaled(np.stack(list(raw.values()), 1)).numpy())

    def build(self, config: Config, name: str) -> Encoded:
        steps = keras.Input([len(self.columns), 1], name=name)
        return Encoded(steps, steps)

    def typical(self) -> dict[str, tuple[Array, Array]]:
        return dict.fromkeys(self.columns, (np.array([self.mean]), np.ones(1)))

    def invent(self, random: np.random.Generator, rows: int) -> dict[str, Array]:
        return {name: random.normal(self.mean, self.deviation, rows) for name in self.columns}
