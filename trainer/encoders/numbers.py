"""The encoder of numbers and dates."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from trainer.config.errors import some
from trainer.config.settings import Config
from trainer.data import storage
from trainer.data.outliers import Extent
from trainer.data.splits import Split
from trainer.data.table import Array, Table, find_name
from trainer.encoders import extents, number_views
from trainer.encoders.base import Encoder, Raw, in_chunks, stacked_chunks
from trainer.encoders.bins import BIN_ROWS, PARTS, SAMPLE_ROWS, Bins, Number
from trainer.models.assembly import Encoded

MOST_BINS = 64  # per number
TOTAL_BINS = 4096  # so a very wide table gets fewer for each
OUTGROWN_SHARE, OUTGROWN_BY = 0.01, 0.1  # of the rows, and of the range


@dataclass(frozen=True)
class Numbers(Encoder):
    """Encoding only centres and scales each value, to suit float32. The layer `Bins` spreads it over its bins."""

    numbers: list[Number]
    input_name = "numbers"

    @classmethod
    def fit(cls, train: Split, columns: list[str], config: Config, inputs: int) -> Self:
        bins = max(1, min(MOST_BINS, TOTAL_BINS // inputs, len(train) // BIN_ROWS))
        numbers: list[Number] = []
        literal = {find_name(name, train.table.columns) for name in config.column_types or ()}
        for name in columns:
            parts = PARTS if train.table.columns[name].kind == "date" else ["value"]
            fitted = [Number.fit(train, name, bins, part, name in literal) for part in parts]
            numbers += [number for number in fitted if number.part == "value" or number.means]
            storage.release(train.table.columns[name].values)
        return cls(columns, numbers)

    def addition(self, train: Split, config: Config, inputs: int) -> Self | None:
        """New bins for each column that has its first gaps, or many values well outside the range seen so far."""
        columns = [name for name in self.columns if self._outgrown(name, train.values(name, SAMPLE_ROWS))]
        return self.fit(train, columns, config, inputs) if columns else None

    def _outgrown(self, column: str, values: Array) -> bool:
        own = [number for number in self.numbers if (number.column, number.part) == (column, "value")]
        edges = np.concatenate([np.array(number.edges) * number.scale + number.centre for number in own])
        values = extents.without_marks(values, self._column_extents[column])
        margin = OUTGROWN_BY * np.ptp(edges)
        outside = (values < edges.min() - margin) | (values > edges.max() + margin)
        first_gaps = np.isnan(values).any() and not any(number.gaps for number in own)
        return bool(outside.mean() > OUTGROWN_SHARE or first_gaps)

    def merged(self, addition: Self) -> Self:
        return type(self)(self.columns, self.numbers + addition.numbers)

    def for_log_output(self) -> Self:
        """A straight trend in the log of the answer would be exponential growth."""
        return replace(self, numbers=[replace(number, damped=True) for number in self.numbers])

    def contents(self) -> str:
        return f"the range and gaps of {some(self.columns, 10)}"

    @functools.cached_property
    def _centres_and_scales(self) -> Array:
        return np.array([(number.centre, number.scale) for number in self.numbers]).T

    @functools.cached_property
    def _extent(self) -> Extent:
        return extents.joined(number.extent for number in self.numbers)

    @functools.cached_property
    def _column_extents(self) -> dict[str, Extent]:
        """A column has several numbers after --init_from."""
        found: dict[str, Extent] = {}
        for number in self.numbers:
            if number.part == "value":
                extent = Extent(*number.extent)
                found[number.column] = extents.union(extent, found.get(number.column, extent))
        return found

    @functools.cached_property
    def _table_extent(self) -> Extent:
        return extents.joined(self._column_extents[name] for name in self.columns)

    def _scaled(self, raw: Mapping[str, Any], stack: Any) -> Any:
        """In NumPy or in TensorFlow, as `stack` is."""
        centres, scales = self._centres_and_scales
        values = stack([PARTS[number.part](raw[number.column]) for number in self.numbers], 1)
        return (extents.without_marks(values, self._extent) - centres) / scales

    def check(self, table: Table, new: bool) -> None:
        super().check(table, new)
        remedy = " To keep such values, train with --column_types=NAME:number."
        chunks = stacked_chunks(table, self.columns)
        extents.report(table.source, self.columns, chunks, self._table_extent, new, remedy=remedy)

    def encode(self, raw: Raw) -> tf.Tensor:
        return tf.cast(self._scaled(raw, tf.stack), tf.float32)

    def encode_table(self, table: Table) -> Array:
        with np.errstate(over="ignore"):
            return in_chunks(table, self.columns, lambda raw: self._scaled(raw, np.stack).astype(np.float32))

    def build(self, config: Config, name: str) -> Encoded:
        scaled = keras.Input([len(self.numbers)], name=name)
        if config.ensemble > 1:
            views = number_views.views(self.numbers, scaled, config.ensemble, name.replace(self.input_name, "{}"))
            return Encoded(scaled, scaled, views=views)
        return Encoded(scaled, Bins(self.numbers, name.replace(self.input_name, "bins"))(scaled))

    def invent(self, random: np.random.Generator, rows: int) -> dict[str, Array]:
        return {number.column: number.invent(random, rows) for number in self.numbers if number.part == "value"}

    def typical(self) -> dict[str, tuple[Array, Array]]:
        return {number.column: number.distribution() for number in reversed(self.numbers) if number.part == "value"}

    @property
    def sources(self) -> list[str]:
        return [number.column for number in self.numbers]

    def to_json(self) -> dict[str, Any]:
        return {"columns": self.columns, "numbers": list(map(vars, self.numbers))}

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        return cls(values["columns"], [Number(**number) for number in values["numbers"]])
