"""Everything that was fitted to the inputs, and its application to a table or to raw tensors."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import tensorflow as tf

from trainer import terminal
from trainer.config.errors import InputError, some, suggest
from trainer.config.settings import Config
from trainer.data import storage
from trainer.data.dataset import Dataset
from trainer.data.features import Category, Feature, Image, Number, Step, Tensor
from trainer.data.table import Array, Table
from trainer.data.texts import Prompt, Text, Tree, Words
from trainer.data.tokens import CHUNK

MOST_BINS = 64  # per number
TOTAL_BINS = 4096  # so a very wide table gets fewer for each
CHUNK_CELLS = 1 << 22
FEATURES: dict[str, Any] = {
    kind.__name__.lower(): kind for kind in (Number, Category, Step, Tensor, Image, Text, Words, Prompt, Tree)
}


@dataclass(frozen=True)
class Schema:
    features: list[Feature]

    @classmethod
    def fit(cls, config: Config, dataset: Dataset) -> Self:
        train = dataset.train
        kinds = dataset.inputs.readings
        if "step" in kinds.values():
            return cls(list(Step.fit_all(train, list(kinds))))
        bins = max(1, min(MOST_BINS, TOTAL_BINS // len(kinds), len(train) // 16))
        features: list[Feature] = []
        for name, kind in kinds.items():
            if kind in ("number", "date"):
                parts = [
                    Number.fit(train, name, bins, part) for part in Number.PARTS if kind == "date" or part == "value"
                ]
                features += [part for part in parts if part.part == "value" or part.means]
            elif kind in ("category", "boolean"):
                features.append(Category.fit(train, name))
            else:
                features.append(FEATURES.get(kind, Tensor).fit(train, name, config))
            storage.release(train.table.columns[name].values)
        return cls(features)

    @classmethod
    def from_json(cls, features: list[dict[str, Any]]) -> Self:
        return cls([FEATURES[item["type"]](**item["fitted"]) for item in features])

    def to_json(self) -> list[dict[str, Any]]:
        return [
            {
                "type": type(f).__name__.lower(),
                "fitted": {item.name: getattr(f, item.name) for item in fields(f)},
            }
            for f in self.features
        ]

    def groups(self) -> dict[str, list[Feature]]:
        """The model's inputs by name, each with the features that fill it."""
        groups: dict[str, list[Feature]] = {}
        for feature in self.features:
            earlier = 0 if feature.shares else sum(name.startswith(feature.group) for name in groups)
            groups.setdefault(f"{feature.group}_{earlier + 1}" if earlier else feature.group, []).append(feature)
        return groups

    def raw_specs(self) -> dict[str, tf.TensorSpec]:
        return {f.column: tf.TensorSpec([None, *f.raw_shape], f.dtype) for f in self.features}

    def encode(self, raw: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """Raw values by column -> the model's inputs."""
        return {name: tf.concat([f.encode(raw[f.column]) for f in group], 1) for name, group in self.groups().items()}

    def encode_table(self, table: Table, new: bool = True) -> dict[str, Array]:
        """The same for a whole table, a chunk at a time. `new` is false for the table that it was fitted on."""
        if missing := [name for name in self.raw_specs() if name not in table.columns]:
            raise InputError(
                f"{table.source} lacks {some(map(repr, missing), 10)}, which the model needs. "
                f"{suggest(missing[0], table.columns)}"
            )
        for feature in {feature.column: feature for feature in self.features}.values():
            feature.check(table)
            if new and isinstance(feature, Category):
                feature.warn_of_unknown(table)
            storage.release(table.columns[feature.column].values)
        return {name: _encode_group(group, table) for name, group in self.groups().items()}


def _encode_levels(feature: Feature, levels: Array) -> Array:
    """Each distinct string once, and last the empty one, which a missing value's -1 picks."""
    texts = [*levels.tolist(), ""]
    return storage.stacked(
        [feature.encode(tf.constant(texts[n : n + CHUNK])).numpy() for n in range(0, len(texts), CHUNK)]
    )


def _encode_group(group: list[Feature], table: Table) -> Array:
    columns = [table.columns[feature.column] for feature in group]
    if isinstance(group[0], Tensor):
        return columns[0].values
    levels = [None if c.levels is None else _encode_levels(f, c.levels) for f, c in zip(group, columns, strict=True)]

    def encode(rows: slice) -> Array:
        parts = [
            feature.encode(tf.constant(column.values[rows])).numpy() if known is None else known[column.values[rows]]
            for feature, column, known in zip(group, columns, levels, strict=True)
        ]
        return np.concatenate(parts, axis=1)

    size = max(1, CHUNK_CELLS // sum(1 if known is None else known[0].size for known in levels))
    first = encode(slice(size))
    if len(table) <= size:
        return first
    encoded = storage.allocate((len(table), *first.shape[1:]), first.dtype)
    with terminal.progress("encoding", len(table)) as update:
        for start in range(0, len(table), size):
            encoded[start : start + size] = encode(slice(start, start + size)) if start else first
            for array in (encoded, *(column.values for column in columns)):
                storage.release(array)
            update(start, "")
    return encoded
