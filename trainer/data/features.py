"""How each input column is encoded. Fitted on the training split, then applied as TensorFlow operations,
the same ones in training, prediction and the exported model. models/inputs.py takes it from there."""

import functools
import logging
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import tensorflow as tf

from trainer.config.errors import InputError, some
from trainer.config.settings import Config
from trainer.data.splits import Split, present
from trainer.data.table import Array, Table

log = logging.getLogger(__name__)

SAMPLE_ROWS = 200_000  # statistics come from at most this many training rows
DAY = 86_400.0
TRUE_WORDS, FALSE_WORDS = ("true", "yes", "y", "t", "on", "1"), ("false", "no", "n", "f", "off", "0")


@dataclass(frozen=True)
class Feature:
    """Its fields are plain JSON values, stored with the run."""

    column: str
    group: ClassVar[str]  # the name of the model's input
    shares: ClassVar[bool] = True  # whether features of one group lie side by side in it; else each gets its own
    dtype: ClassVar[str] = "float64"  # of the raw values

    @property
    def raw_shape(self) -> list[int]:
        return []

    @property
    def lookups(self) -> list[Any]:
        """The lookup tables that `encode` uses."""
        return []

    def encode(self, raw: tf.Tensor) -> tf.Tensor:
        """[rows, *raw_shape] -> [rows, ...]"""
        raise NotImplementedError

    def check(self, table: Table) -> None:
        """Refuses, or speaks of, what `encode` would lose."""
        column = table.columns[self.column]
        found = "string" if column.levels is not None else column.values.dtype.name
        if (found, list(column.values.shape[1:])) != (self.dtype, self.raw_shape):
            raise InputError(
                f"{table.source}: {self.column!r} holds {found} of shape {column.values.shape[1:]}, "
                f"but the model takes {self.dtype} of shape {tuple(self.raw_shape)}."
            )
        if len(table) >= 10 and not present(column).any():
            log.warning("%s: %r is empty in every row.", table.source, self.column)

    def invent(self, random: np.random.Generator, rows: int) -> Array:
        """Plausible raw values, odd ones included, to check an export on."""
        raise NotImplementedError


def lookup_table(keys: list[str], ids: Any, default: int) -> Any:
    pairs = tf.lookup.KeyValueTensorInitializer(tf.constant(keys, tf.string), tf.constant(ids, tf.int32))
    return tf.lookup.StaticHashTable(pairs, default)


@dataclass(frozen=True)
class Number(Feature):
    """A value's progress through each of its column's quantile bins (Gorishniy et al. 2022).

    Skew does not matter to that, and an outlier counts as the most extreme value seen in training.
    Here the value is only centred and scaled, to suit float32; the model spreads it over the bins.
    """

    centre: float
    scale: float
    edges: list[float]  # after centring and scaling
    means: list[float]  # of each bin's progress
    gaps: bool  # whether training had missing values, which then get an input of their own
    part: str = "value"
    group = "numbers"

    # Each works on NumPy arrays and on tensors. A date is seconds since Thursday, 1 January 1970.
    PARTS: ClassVar[dict[str, Any]] = {
        "value": lambda x: x,
        "day of year": lambda x: x // DAY % 365.2425,
        "weekday": lambda x: (x // DAY + 3) % 7,
        "time of day": lambda x: x % DAY,
    }

    @classmethod
    def fit(cls, train: Split, column: str, bins: int, part: str = "value") -> Self:
        values = cls.PARTS[part](train.values(column, SAMPLE_ROWS))
        known = np.sort(values[~np.isnan(values)])
        gaps = len(known) < len(values) and part == "value"
        if not len(known):
            return cls(column, 0.0, 1.0, [0.0], [], gaps, part)
        edges = np.unique(known)
        if len(edges) > 2 * bins:
            edges = np.quantile(known, np.linspace(0, 1, bins + 1))
        centre = float(known[len(known) // 2])
        scale = float(np.median(np.abs(edges - centre)) or np.ptp(edges) or 1)
        edges = np.unique(np.clip((edges - centre) / scale, -1e30, 1e30).astype(np.float32).round(20))
        position = np.interp((known - centre) / scale, edges, np.arange(len(edges)))
        whole = position.astype(int)
        beyond = len(known) - np.cumsum(np.bincount(whole, minlength=len(edges)))
        means = (beyond + np.bincount(whole, position - whole, len(edges)))[:-1] / len(known)
        return cls(column, centre, scale, edges.tolist(), means.round(4).tolist(), gaps, part)

    def encode(self, raw: tf.Tensor) -> tf.Tensor:
        return tf.cast((self.PARTS[self.part](raw) - self.centre) / self.scale, tf.float32)[:, None]

    def invent(self, random: np.random.Generator, rows: int) -> Array:
        values = random.choice([*self.edges, np.nan], rows) + random.normal(0, 0.1, rows)
        return np.asarray(values * self.scale + self.centre)


@dataclass(frozen=True)
class Category(Feature):
    """A level's position from 1. A missing value, an unseen level and a rare one of very many are all 0."""

    levels: list[str]
    boolean: bool
    rare: float = 0.0  # the share of training rows whose level was too rare to keep
    group = "categories"
    dtype = "string"

    MOST_ONE_HOT: ClassVar[int] = 128  # a column with more levels is embedded

    @classmethod
    def fit(cls, train: Split, column: str) -> Self:
        source = train.table.columns[column]
        assert source.levels is not None
        if source.kind == "boolean":
            return cls(column, ["false", "true"], True)
        counts = np.bincount(train.values(column) + 1, minlength=len(source.levels) + 1)[1:]
        least = 1 if np.count_nonzero(counts) <= cls.MOST_ONE_HOT else 2
        rare = float(counts[counts < least].sum() / len(train))
        return cls(column, source.levels[counts >= least].tolist(), False, rare)

    @functools.cached_property
    def lookups(self) -> list[Any]:
        if self.boolean:
            return [lookup_table([*FALSE_WORDS, *TRUE_WORDS], [1] * len(FALSE_WORDS) + [2] * len(TRUE_WORDS), 0)]
        ids = {level: position for position, level in enumerate(["", *self.levels])}
        as_floats = {f"{level}.0": ids[level] for level in self.levels if level.lstrip("-").isdecimal()} | ids
        return [lookup_table(list(as_floats), list(as_floats.values()), 0)]

    def warn_of_unknown(self, table: Table) -> None:
        """Of any unknown level, if training kept all. Else some are always new, and it takes most rows."""
        column = table.columns[self.column]
        assert column.levels is not None
        unknown = self.encode(tf.constant(column.levels.tolist(), tf.string)).numpy()[:, 0] == 0
        rows = np.bincount(column.values + 1, minlength=len(unknown) + 1)[1:][unknown].sum()
        if rows > (0 if self.rare == 0 else (1 + self.rare) / 2 * len(table)):
            names = some(map(repr, column.levels[unknown].tolist()), 5)
            log.warning(
                "%s: %r has values that training saw rarely or never in %d of %d rows, taken as missing: %s",
                table.source, self.column, rows, len(table), names,
            )  # fmt: skip

    def encode(self, raw: tf.Tensor) -> tf.Tensor:
        text = tf.strings.strip(raw)
        return self.lookups[0].lookup(tf.strings.lower(text) if self.boolean else text)[:, None]

    def invent(self, random: np.random.Generator, rows: int) -> Array:
        return random.choice(np.array([*self.levels, "", "never seen"], object), rows)


@dataclass(frozen=True)
class Step(Feature):
    """One step of a series that is spread over columns. All steps share a scale; a gap becomes the mean."""

    mean: float
    deviation: float
    group = "series"

    @classmethod
    def fit_all(cls, train: Split, columns: list[str]) -> list[Self]:
        values = np.stack([train.values(column, 2000) for column in columns])
        return [cls(column, float(np.nanmean(values)), float(np.nanstd(values)) or 1.0) for column in columns]

    def encode(self, raw: tf.Tensor) -> tf.Tensor:
        scaled = tf.cast((raw - self.mean) / self.deviation, tf.float32)
        return tf.where(tf.math.is_nan(scaled), 0.0, scaled)[:, None, None]

    def invent(self, random: np.random.Generator, rows: int) -> Array:
        return random.normal(self.mean, self.deviation, rows)


@dataclass(frozen=True)
class Tensor(Feature):
    """An array per row. It stays as it was read, and the model scales each channel (the last axis)."""

    shape: list[int]
    mean: list[float]
    deviation: list[float]
    group, shares, dtype = "tensor", False, "float32"

    @classmethod
    def fit(cls, train: Split, column: str, config: Config) -> Self:
        values = train.table.columns[column].values
        if config.standardize:
            sample: Array = train.values(column, max(1000, 2_000_000 // values[0].size))
            channels = sample.reshape(-1, values.shape[-1])
            mean, deviation = channels.mean(0, np.float64), channels.std(0, np.float64)
        else:
            mean, deviation = np.zeros(1), np.full(1, 255.0 if cls.dtype == "uint8" else 1.0)
        return cls(column, list(values.shape[1:]), mean.tolist(), np.where(deviation, deviation, 1).tolist())

    @property
    def raw_shape(self) -> list[int]:
        return self.shape

    def encode(self, raw: tf.Tensor) -> tf.Tensor:
        return raw

    def invent(self, random: np.random.Generator, rows: int) -> Array:
        values = random.normal(self.mean, self.deviation, (rows, *self.shape))
        return (values.clip(0, 255) if self.dtype == "uint8" else values).astype(self.dtype)


@dataclass(frozen=True)
class Image(Tensor):
    group, dtype = "image", "uint8"
