"""All the encoders of one model."""

import functools
import logging
import pkgutil
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import tensorflow as tf

from trainer.config.encoders import ENCODERS
from trainer.config.errors import InputError, some, suggest
from trainer.config.models import model_of
from trainer.config.settings import Config
from trainer.data.batches import FOLD, Examples
from trainer.data.dataset import Dataset
from trainer.data.splits import Split
from trainer.data.table import Array, Table
from trainer.encoders.base import Encoder, Raw
from trainer.models.assembly import Encoded

log = logging.getLogger(__name__)


def _class_of(entry: str) -> type[Encoder]:
    return cast(type[Encoder], pkgutil.resolve_name(f"{__package__}.{ENCODERS[entry].implementation}"))


@dataclass(frozen=True)
class Encoders:
    by_input: dict[str, Encoder]  # by the name of the model's input that each fills

    @classmethod
    def of(cls, encoders: Iterable[Encoder]) -> Self:
        named, counts = {}, Counter[str]()
        for encoder in encoders:
            counts[name := encoder.input_name] += 1
            named[f"{name}_{counts[name]}" if counts[name] > 1 else name] = encoder
        return cls(named)

    @classmethod
    def fit(cls, config: Config, dataset: Dataset) -> Self:
        for_text = "keywords" if config.ensemble > 1 else "ngrams" if model_of(config).reads_ngrams else "text"
        entries = {column: for_text if entry == "text" else entry for column, entry in dataset.inputs.encoders.items()}
        groups: dict[tuple[type[Encoder], str], list[str]] = {}
        for column, entry in entries.items():
            entry = (ENCODERS[entry].finetuned if config.finetune_layers else None) or entry
            groups.setdefault((_class_of(entry), "" if ENCODERS[entry].joint else column), []).append(column)
        fitted = [kind.fit(dataset.train, columns, config, len(entries)) for (kind, _), columns in groups.items()]
        has_columns = any(ENCODERS[entry].joint for entry in entries.values())
        return cls.of(encoder.beside_columns() if has_columns else encoder for encoder in fitted)

    @classmethod
    def from_json(cls, encoders: list[dict[str, Any]]) -> Self:
        return cls.of(_class_of(encoder["type"]).from_json(encoder["fitted"]) for encoder in encoders)

    def to_json(self) -> list[dict[str, Any]]:
        entries = {_class_of(entry): entry for entry in reversed(ENCODERS)}
        return [{"type": entries[type(encoder)], "fitted": encoder.to_json()} for encoder in self.by_input.values()]

    @property
    def files(self) -> dict[str, Path]:
        return {name: path for encoder in self.by_input.values() for name, path in encoder.files.items()}

    @property
    def checksums(self) -> dict[str, str]:
        """Of the `files`."""
        return {name: it for own in self.to_json() for name, it in own["fitted"].get("checksums", {}).items()}

    def with_files_in(self, folder: Path) -> Self:
        return self.of(encoder.with_files_in(folder) for encoder in self.by_input.values())

    def extended(self, config: Config, train: Split) -> Self:
        """With what is new in `train`. That always comes last, so an earlier run's weights keep their positions:
        new tokens follow a vocabulary's own, and new levels and bins get encoders after all the others."""
        encoders = dict(self.by_input)
        for name, encoder in self._merged.items():
            if addition := encoder.addition(train, config, len(self.columns)):
                log.info("added      %s", addition.contents())
                encoders |= {name: encoder.merged(addition)} if encoder.grows else {f"more {name}": addition}
        return self.of(encoders.values())

    def for_log_output(self) -> Self:
        return self.of(encoder.for_log_output() for encoder in self.by_input.values())

    @functools.cached_property
    def _merged(self) -> dict[str, Encoder]:
        """One encoder for each column: the first, merged with its additions."""
        merged: dict[str, Encoder] = {}
        firsts: dict[str, str] = {}  # by column
        for name, encoder in self.by_input.items():
            first = firsts.get(encoder.columns[0], name)
            merged[first] = encoder if first == name else merged[first].merged(encoder)
            firsts |= dict.fromkeys(encoder.columns, first)
        return merged

    @property
    def only(self) -> Encoder:
        """Of a model that reads one input."""
        (encoder,) = self.by_input.values()
        return encoder

    @property
    def columns(self) -> list[str]:
        return [column for encoder in self._merged.values() for column in encoder.columns]

    def raw_specs(self) -> dict[str, tf.TensorSpec]:
        return {
            column: tf.TensorSpec([None, *encoder.raw_shape], encoder.dtype)
            for encoder in self.by_input.values()
            for column in encoder.columns
        }

    def encode(self, raw: Raw) -> dict[str, tf.Tensor]:
        """Raw values by column -> the model's inputs."""
        return {name: encoder.encode(raw) for name, encoder in self.by_input.items()}

    def examples(self, table: Table, new: bool = True) -> Examples:
        """Every row of a table, with no target. `new` is false for the table that the encoders were fitted on."""
        self.check(table, new)
        return self.encoded(table)

    def check(self, table: Table, new: bool = True) -> None:
        if missing := [name for name in self.columns if name not in table.columns]:
            unused = [name for name in table.columns if name not in self.columns]
            remedy = suggest(missing[0], unused, otherwise=f"Its columns are: {some(table.columns, 30)}.")
            raise InputError(f"{table.source} lacks {some(map(repr, missing), 10)}, which the model needs. {remedy}")
        for encoder in self._merged.values():
            encoder.check(table, new)

    def encoded(self, table: Table) -> Examples:
        arrays = {name: encoder.encode_table(table) for name, encoder in self.by_input.items()}
        arrays |= {} if table.folds is None else {FOLD: table.folds[:, None]}
        padded = tuple(name for name, encoder in self.by_input.items() if encoder.padded)
        return Examples(arrays, np.arange(len(table)), padded)

    def invent(self, random: np.random.Generator, rows: int) -> dict[str, Array]:
        invented = (encoder.invent(random, rows) for encoder in self._merged.values())
        return {column: values for columns in invented for column, values in columns.items()}

    def typical(self) -> dict[str, tuple[Array, Array]]:
        return {name: found for encoder in self._merged.values() for name, found in encoder.typical().items()}

    def build(self, config: Config) -> dict[str, Encoded]:
        """The model's inputs, each with its first layers."""
        inputs = {
            name: replace(encoder.build(config, name), added=name not in self._merged)
            for name, encoder in self.by_input.items()
        }
        if config.augment and not any(len(encoded.values.shape) == 4 for encoded in inputs.values()):
            raise InputError("--augment moves images, but this data has none. Remove it.")
        return inputs
