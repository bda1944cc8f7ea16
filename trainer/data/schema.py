"""Everything that was fitted to the inputs, and its application to a table or to raw tensors."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import tensorflow as tf

from trainer import terminal
from trainer.config.errors import InputError, suggest
from trainer.config.settings import Config
from trainer.data import storage
from trainer.data.dataset import Dataset
from trainer.data.features import FEATURES, Category, Feature, Image, Number, Step, Tensor
from trainer.data.table import Array, Table

log = logging.getLogger(__name__)

MOST_BINS = 64  # per number
TOTAL_BINS = 4096  # so a very wide table gets fewer for each
CHUNK_CELLS = 1 << 22


@dataclass(frozen=True)
class Schema:
    features: list[Feature]

    @classmethod
    def fit(cls, config: Config, dataset: Dataset) -> Self:
        train = dataset.train
        if dataset.series:
            return cls(list(Step.fit_all(train, dataset.inputs)))
        kinds = {name: train.table.columns[name].kind for name in dataset.inputs}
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
                features.append((Image if kind == "image" else Tensor).fit(train, name, config))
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
            kind = type(feature).__name__.lower()
            earlier = sum(name.startswith(kind) for name in groups)
            groups.setdefault(feature.group or f"{kind}_{earlier + 1}".removesuffix("_1"), []).append(feature)
        return groups

    def raw_specs(self) -> dict[str, tf.TensorSpec]:
        return {f.column: tf.TensorSpec([None, *f.raw_shape], f.dtype) for f in self.features}

    def encode(self, raw: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """Raw values by column -> the model's inputs."""
        return {name: tf.concat([f.encode(raw[f.column]) for f in group], 1) for name, group in self.groups().items()}

    def encode_table(self, table: Table) -> dict[str, Array]:
        """The same for a whole table, a chunk at a time."""
        if missing := [name for name in self.raw_specs() if name not in table.columns]:
            raise InputError(
                f"{table.source} lacks {', '.join(map(repr, missing[:10]))}, which the model needs. "
                f"{suggest(missing[0], table.columns)}"
            )
        return {name: _encode_group(group, table) for name, group in self.groups().items()}

    def warn_of_unseen(self, table: Table) -> None:
        for feature in self.features:
            column = table.columns[feature.column]
            if isinstance(feature, Category) and len(feature.levels) <= Category.MOST_ONE_HOT:
                assert column.levels is not None
                unseen = column.levels[feature.encode(_strings(column.levels)).numpy()[:, 0] == 0]
                if len(unseen):
                    names = ", ".join(map(repr, unseen[:5].tolist())) + (", ..." if len(unseen) > 5 else "")
                    log.warning("%r has values not seen in training, taken as missing: %s", feature.column, names)


def raw_values(table: Table, name: str, rows: Array) -> Array:
    """Some rows of a column, as an exported model takes them."""
    column = table.columns[name]
    return column.values[rows] if column.levels is None else _with_gap(column.levels)[column.values[rows]]


def _with_gap(levels: Array) -> Array:
    """Indexed by a column's values, where -1 is missing."""
    return np.array([*levels, ""], object)


def _strings(values: Array) -> tf.Tensor:
    return tf.constant(values.astype(object), tf.string)


def _encode_group(group: list[Feature], table: Table) -> Array:
    columns = [table.columns[feature.column] for feature in group]
    if isinstance(group[0], Tensor):
        if list(columns[0].values.shape[1:]) != group[0].shape or columns[0].values.dtype != group[0].dtype:
            raise InputError(
                f"{table.source} holds {columns[0].values.dtype} of shape {columns[0].values.shape[1:]}, "
                f"but the model takes {group[0].dtype} of shape {tuple(group[0].shape)}."
            )
        return columns[0].values
    # Each distinct string is encoded once.
    levels = [
        None if column.levels is None else feature.encode(_strings(_with_gap(column.levels))).numpy()
        for feature, column in zip(group, columns, strict=True)
    ]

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
