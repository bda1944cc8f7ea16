"""An array or an image per row. The model scales each channel (the last axis)."""

import functools
from dataclasses import dataclass, replace
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from trainer.config.settings import Config
from trainer.data import storage
from trainer.data.outliers import Extent
from trainer.data.splits import Split
from trainer.data.table import Array, Table
from trainer.encoders import extents
from trainer.encoders.base import Encoder, Raw, Widening
from trainer.models.assembly import Encoded
from trainer.models.noise import Augment


@dataclass(frozen=True)
class ArrayEncoder(Encoder):
    shape: list[int]
    mean: list[float]
    deviation: list[float]
    channel_extents: list[list[float]] | None = None  # each an `Extent`; None leaves every value as it was read
    input_name, dtype, grows = "tensor", "float32", True
    unit = 1.0  # the divisor without --standardize

    @classmethod
    def fit(cls, train: Split, columns: list[str], config: Config, inputs: int) -> Self:
        values = train.table.columns[columns[0]].values
        shape = list(values.shape[1:])
        if not config.standardize:
            return cls(columns, shape, [0.0], [cls.unit])
        size = values[0].size  # large examples get a smaller sample, to bound its memory
        sample = train.values(columns[0], max(2_000_000 // size, min(1000, 1 + 16_000_000 // size)))
        return cls(columns, shape, *cls._fit_channels(sample.reshape(-1, shape[-1])))

    @staticmethod
    def _fit_channels(channels: Array) -> tuple[list[float], list[float], list[list[float]] | None]:
        fitted, means, deviations = zip(*map(extents.fit_standardized, channels.T), strict=True)
        # A channel that the sample shows constant may still have rare values, such as those of a one-hot vector.
        anywhere = [min(extent.low for extent in fitted), max(extent.high for extent in fitted)]
        return list(means), list(deviations), [[*(e[:2] if e.low < e.high else anywhere), *e[2:]] for e in fitted]

    def addition(self, train: Split, config: Config, inputs: int) -> Self | None:
        if not self.channel_extents:
            return None
        later = self.fit(train, self.columns, config, inputs)
        return later if not later.channel_extents or extents.outgrown(self._extent, later._extent) else None

    def merged(self, addition: Self) -> Self:
        both = map(extents.union, self.channel_extents or [], addition.channel_extents or [])
        return replace(self, channel_extents=list(map(list, both)) or None)

    def contents(self) -> str:
        return f"the range of {self.columns[0]}"

    @functools.cached_property
    def _extent(self) -> Extent:
        return extents.joined(self.channel_extents or [])

    def _tamed(self, values: Any) -> Any:
        """An array or a tensor, with the mean in place of NaN."""
        library = np if isinstance(values, np.ndarray) else tf
        filled = library.where(values != values, np.array(self.mean, np.float32), values)
        return extents.tamed(filled, self._extent, self.mean) if self.channel_extents else filled

    def check(self, table: Table, new: bool) -> None:
        super().check(table, new)
        if self.channel_extents:
            values = table.columns[self.columns[0]].values
            chunks = (values[rows] for rows in storage.chunks(values))
            extents.report(
                table.source, self.columns * self.shape[-1], chunks, self._extent, new, extents.FAR_IN_ARRAYS
            )

    @property
    def raw_shape(self) -> list[int]:
        return self.shape

    def encode(self, raw: Raw) -> tf.Tensor:
        return self._tamed(raw[self.columns[0]]) if self.dtype == "float32" else raw[self.columns[0]]

    def encode_table(self, table: Table) -> Array:
        """The table's own array, unless a value has to change."""
        values = table.columns[self.columns[0]].values
        changes = ((self._tamed(values[rows]) != values[rows]).any() for rows in storage.chunks(values))
        changed = self.dtype == "float32" and any(changes)
        return storage.map_rows(values, np.float32, self._tamed) if changed else values

    def build(self, config: Config, name: str) -> Encoded:
        raw = keras.Input(self.shape, dtype=self.dtype, name=name)
        scaled = Scale(self.shape, self.mean, self.deviation, f"scale_{name}")(raw)
        if config.augment and len(self.shape) == 3:
            scaled = Augment(config.augment_shift, config.augment_flip, name=f"augment_{name}")(scaled)
        return Encoded(raw, scaled)

    def typical(self) -> dict[str, tuple[Array, Array]]:
        return {self.columns[0]: (np.broadcast_to(self.mean, (1, *self.shape)).astype(self.dtype), np.ones(1))}

    def invent(self, random: np.random.Generator, rows: int) -> dict[str, Array]:
        values = random.normal(self.mean, self.deviation, (rows, *self.shape))
        values[random.random(values.shape) < 0.01 * bool(self.channel_extents)] = -9999
        return {self.columns[0]: (values.clip(0, 255) if self.dtype == "uint8" else values).astype(self.dtype)}


@dataclass(frozen=True)
class ImageEncoder(ArrayEncoder):
    input_name, dtype = "image", "uint8"
    unit = 255.0

    @staticmethod
    def _fit_channels(channels: Array) -> tuple[list[float], list[float], None]:
        """Pixels have neither marks nor outliers."""
        deviation = channels.std(0, np.float64)
        return channels.mean(0, np.float64).tolist(), np.where(deviation, deviation, 1).tolist(), None


class Scale(Widening):
    def __init__(self, shape: list[int], mean: list[float], deviation: list[float], name: str) -> None:
        super().__init__(shape, name)
        self._mean = np.array(mean, np.float32)
        self._deviation = np.array(deviation, np.float32)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return (tf.cast(x, tf.float32) - self._mean) * (1 / self._deviation)
