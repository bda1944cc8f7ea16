"""The inputs of a forecast: a window of the past, the columns known in advance, and what holds at its origin."""

import functools
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, cast

import keras
import numpy as np
import tensorflow as tf

from trainer.config.settings import Config
from trainer.data import storage
from trainer.data.forecasting.origins import Origins
from trainer.data.forecasting.panel import Panel
from trainer.data.splits import Split, present
from trainer.data.table import Array, Column, Table, count_codes
from trainer.encoders.base import Encoder, Raw
from trainer.models.assembly import Encoded

MOST_LEVELS, MOST_STATIC_LEVELS = 12, 64  # of a category; rarer ones share no input
LIMIT = 10.0  # deviations

Channel = dict[str, Any]  # of one column: its `levels`, or its `mean` and `deviation`


def _fit_channel(column: Column, rows: Array, most_levels: int) -> Channel:
    values = column.values[rows & present(column)]
    if column.levels is None:
        mean, deviation = (values.mean(), values.std()) if len(values) else (0, 1)
        return {"mean": float(mean), "deviation": float(deviation) or 1.0}
    counts = count_codes(values, len(column.levels))
    commonest = np.argsort(-counts, kind="stable")[:most_levels]
    return {"levels": column.levels[commonest[counts[commonest] > 0]].tolist() or [""]}


def _numbers(channel: Channel, column: Column) -> Array:
    """A standardized number, or the position of a level and -1 for any other. NaN where a number is missing."""
    if column.levels is None:
        return np.asarray(((column.values - channel["mean"]) / channel["deviation"]).clip(-LIMIT, LIMIT), np.float32)
    positions = {level: position for position, level in enumerate(channel.get("levels", ()))}
    return np.array([*(positions.get(level, -1) for level in column.levels.tolist()), -1], np.float32)[column.values]


def _raw_numbers(channel: Channel, values: tf.Tensor) -> tf.Tensor:
    """As `_numbers`, in an exported model."""
    if "levels" in channel:
        matches = tf.cast(values[..., None] == tf.constant(channel["levels"]), tf.float32)
        return tf.reduce_sum(matches * tf.range(1.0, len(channel["levels"]) + 1), -1) - 1
    scaled = tf.cast((values - channel["mean"]) / channel["deviation"], tf.float32)
    return tf.where(tf.math.is_nan(scaled), scaled, tf.clip_by_value(scaled, -LIMIT, LIMIT))


def last_steps(values: tf.Tensor, steps: int) -> tf.Tensor:
    """[batch, steps, ...], with NaN before a history that is shorter."""
    shape = [steps, *values.shape[2:]]
    blank = tf.fill([tf.shape(values)[0], *shape], np.float32(np.nan))
    return tf.ensure_shape(tf.concat([blank, values], 1)[:, -steps:], [None, *shape])


@dataclass(frozen=True)
class StepEncoder(Encoder):
    """Encodes each step of a `Panel` once, a number for each column. The head cuts the windows from that."""

    channels: list[Channel]

    @classmethod
    def _fit_channels(cls, train: Split, columns: list[str], most_levels: int = MOST_LEVELS) -> list[Channel]:
        rows = cast(Origins, train).stretch()
        return [_fit_channel(train.table.columns[name], rows, most_levels) for name in columns]

    @classmethod
    def fit(cls, train: Split, columns: list[str], config: Config, inputs: int) -> Self:
        return cls(columns, cls._fit_channels(train, columns))

    @abstractmethod
    def span(self, config: Config) -> range | None:
        """The steps that an example holds, counted from its origin. None for one vector, from the step before it."""

    @property
    def levels(self) -> list[int]:
        """Per number that it gives, how many levels it is a position among; 0 for a quantity."""
        return [len(channel.get("levels", ())) for channel in self.channels]

    @property
    def dtypes(self) -> dict[str, str]:
        """Of each column's raw values."""
        kinds = ["string" if count else "float64" for count in self.levels]
        return dict(zip(self.columns, kinds, strict=False))

    def _columns(self, table: Table) -> list[Array]:
        return [_numbers(it, table.columns[name]) for name, it in zip(self.columns, self.channels, strict=True)]

    def _raw_columns(self, raw: Raw) -> list[tf.Tensor]:
        return [_raw_numbers(it, raw[name]) for name, it in zip(self.columns, self.channels, strict=True)]

    def encode_table(self, table: Table) -> Array:
        return np.stack(self._columns(table), axis=1)

    def encode(self, raw: Raw) -> tf.Tensor:
        """[batch, steps, columns], for any number of steps."""
        return tf.stack(self._raw_columns(raw), -1)

    def build(self, config: Config, name: str) -> Encoded:
        span = self.span(config)
        given = keras.Input([*([len(span)] if span else []), len(self.levels)], name=name)
        return Encoded(given, _OneHot(self.levels, name=f"{name}_columns")(given))

    def invent(self, random: np.random.Generator, rows: int) -> dict[str, Array]:
        return {
            name: random.choice(np.array([*it["levels"], "?!"], object), rows)
            if "levels" in it
            else random.normal(it["mean"], it["deviation"], rows)
            for name, it in zip(self.columns, self.channels, strict=True)
        }


@dataclass(frozen=True)
class PastEncoder(StepEncoder):
    input_name = "past"

    def span(self, config: Config) -> range:
        return range(-config.window, 0)


@dataclass(frozen=True)
class KnownEncoder(StepEncoder):
    input_name = "known"

    def span(self, config: Config) -> range:
        return range(-config.window, config.horizon)


@dataclass(frozen=True)
class StaticEncoder(StepEncoder):
    """What is constant within a series. Should it change after all, the last value before the origin counts."""

    input_name = "static"

    @classmethod
    def fit(cls, train: Split, columns: list[str], config: Config, inputs: int) -> Self:
        return cls(columns, cls._fit_channels(train, columns, MOST_STATIC_LEVELS))

    def span(self, config: Config) -> None:
        return None

    def _columns(self, table: Table) -> list[Array]:
        panel, carried = cast(Panel, table), []
        for name, values in zip(self.columns, super()._columns(table), strict=True):
            has_value = present(table.columns[name])
            has_value[panel.starts[:-1]] = True
            carried.append(values[np.maximum.accumulate(np.arange(len(table)) * has_value)])
        return carried


@dataclass(frozen=True)
class CalendarEncoder(StepEncoder):
    """Where the step before the origin lies in its day, week and year, for those that training holds twice."""

    cycles: list[int]  # seconds
    input_name = "calendar"

    @classmethod
    def fit(cls, train: Split, columns: list[str], config: Config, inputs: int) -> Self:
        panel = cast(Origins, train).panel
        seconds = np.ptp(panel.times()[cast(Origins, train).stretch()])
        return cls(columns, [], [cycle for cycle in panel.clock.cycles if seconds >= 2 * cycle])

    def span(self, config: Config) -> None:
        return None

    @property
    def levels(self) -> list[int]:
        return [0] * len(self.cycles)

    def _columns(self, table: Table) -> list[Array]:
        times = cast(Panel, table).times()
        return [(times % cycle / cycle).astype(np.float32) for cycle in self.cycles]

    def _raw_columns(self, raw: Raw) -> list[tf.Tensor]:
        return [tf.cast(raw[self.columns[0]] % cycle / cycle, tf.float32) for cycle in self.cycles]

    def build(self, config: Config, name: str) -> Encoded:
        phases = keras.Input([len(self.cycles)], name=name)
        return Encoded(phases, _Waves(name=f"{name}_waves", autocast=False)(phases))

    def invent(self, random: np.random.Generator, rows: int) -> dict[str, Array]:
        return {self.columns[0]: random.uniform(1e9, 2e9, rows)}


class _OneHot(keras.Layer):
    """Widens each position among levels. A step that does not exist stays NaN."""

    def __init__(self, levels: Sequence[int], name: str) -> None:
        super().__init__(name=name, autocast=False)
        self._levels = tuple(levels)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        parts = [
            tf.cast(part == tf.range(float(count)), tf.float32) + 0 * part if count else part
            for part, count in zip(tf.split(x, len(self._levels), -1), self._levels, strict=True)
        ]
        return tf.concat(parts, -1)


class _Waves(keras.Layer):
    def call(self, phases: tf.Tensor) -> tf.Tensor:
        angles = tf.concat([2 * np.pi * harmonic * phases for harmonic in (1, 2, 3)], -1)
        return tf.concat([tf.sin(angles), tf.cos(angles)], -1)


class Layout:
    """Where the steps of a panel lie in the arrays that windows are cut from.

    Blank steps separate the series, so that no window reaches into another. Each target has its own copy of them.
    """

    def __init__(self, panel: Panel, config: Config) -> None:
        self._panel, self._gap = panel, max(config.window, config.horizon)
        self._targets = len(panel.keys.targets)
        self.size = len(panel) + (panel.count + 1) * self._gap  # of one copy

    def positions(self, origins: Origins) -> Array:
        """Those of the first target, then of the second. Position 0 is the first with room for a window."""
        first = origins.rows + origins.series * self._gap
        return np.concatenate([first + self.size * copy for copy in range(self._targets)])

    @functools.cached_property
    def _places(self) -> Array:
        gaps = self._panel.spread(np.arange(1, self._panel.count + 1, dtype=np.int32) * self._gap)
        return np.asarray(gaps + np.arange(len(gaps), dtype=np.int32))

    def steps(self, copies: Sequence[Array], span: range) -> Array:
        """The steps in which the window at position p begins at row p. One array may serve all targets."""
        laid = storage.allocate((self._targets * self.size, *copies[0].shape[1:]), np.float32)
        laid[:] = np.nan
        for copy in range(self._targets):
            laid[copy * self.size :][self._places] = copies[copy % len(copies)]
        storage.release(laid)
        return laid[self._gap + span.start :]
