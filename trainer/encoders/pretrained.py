"""An image or a text as the features of a frozen pretrained model. They are computed once, and not at each step."""

import functools
import hashlib
import json
import logging
from abc import abstractmethod
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from trainer import terminal
from trainer.config.errors import SetupError
from trainer.config.settings import Config
from trainer.data import storage
from trainer.data.pretrained import cache, hub
from trainer.data.pretrained.folder import ModelFolder
from trainer.data.splits import Split
from trainer.data.table import Array, Column, Table
from trainer.encoders.arrays import Scale
from trainer.encoders.base import Encoder, Raw, in_chunks
from trainer.models.assembly import Encoded
from trainer.models.backbones import Backbone, ImageBackbone, TextBackbone

log = logging.getLogger(__name__)

FEATURES_VERSION = 1  # raise it when a change moves the features' last bits, so that cached ones are not used
SHARD_PIXELS, SHARD_CHARACTERS = 400_000, 30_000  # what one core takes at a time: about a second of a small model
LEAST_CACHED = 2  # shards; less is quick to compute, as when a row at a time is predicted
MOST_FITTED = 20_000  # rows that the features' mean and deviation are taken from
MOST_UNKNOWN = 0.2  # the share of unknown tokens beyond which the model is taken not to know the language


@dataclass(frozen=True)
class PretrainedEncoder(Encoder):
    name: str
    revision: str | None
    checksums: dict[str, str]  # of the model's files
    shape: list[int]  # of a raw value
    mean: list[float]  # of each feature
    deviation: list[float]
    # These two are not stored with the run.
    folder: Path = field(default=Path(), compare=False)  # where the model's files are now
    fitted_on: tuple[Column, Array] | None = field(default=None, compare=False)  # with its features

    @abstractmethod
    def _load(self, model: ModelFolder) -> Backbone: ...

    @abstractmethod
    def _features(self, table: Table) -> Array: ...

    def _warn_if_unsuited(self, column: Column) -> None:
        """Before the features are computed, which may take minutes."""

    @classmethod
    def fit(cls, train: Split, columns: list[str], config: Config, inputs: int) -> Self:
        model, column = hub.with_weights(config.pretrained), train.table.columns[columns[0]]
        shape = list(column.values.shape[1:])
        blank = cls(columns, model.name, model.revision, model.checksums(), shape, [], [], model.path)
        blank._warn_if_unsuited(column)
        features = blank._features(train.table)
        sample = features[train.rows[:: 1 + len(train) // MOST_FITTED]]
        mean, deviation = sample.mean(0, np.float64), sample.std(0, np.float64)
        # A feature that hardly varies would otherwise have its rounding errors magnified.
        deviation = np.maximum(deviation, max(0.1 * deviation.mean(), 0.01 * np.abs(mean).mean(), 1e-6))
        return replace(blank, mean=mean.tolist(), deviation=deviation.tolist(), fitted_on=(column, features))

    def to_json(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self) if field.compare}

    @property
    def files(self) -> Mapping[str, Path]:
        return {name: self.folder / name for name in self.checksums}

    def with_files_in(self, folder: Path) -> Self:
        found = ModelFolder(self.name, folder).checksums()
        if damaged := [name for name, checksum in self.checksums.items() if found.get(name) != checksum]:
            source = f"{self.name} at revision {self.revision}" if self.revision else self.name
            raise SetupError(
                f"{folder / damaged[0]} is damaged or missing. Nothing was changed. Restore it from a copy, or "
                f"from {source}."
            )
        return replace(self, folder=folder)

    @functools.cached_property
    def backbone(self) -> Backbone:
        with tf.init_scope():
            return self._load(ModelFolder(self.name, self.folder))

    @functools.cached_property
    def _compute(self) -> Any:
        signature = [tf.TensorSpec([None, *self.shape], self.dtype)]
        return tf.function(self.backbone.features, input_signature=signature, autograph=False)

    @property
    def raw_shape(self) -> list[int]:
        return self.shape

    @property
    def resources(self) -> list[Any]:
        return self.backbone.resources

    def encode(self, raw: Raw) -> tf.Tensor:
        return self.backbone.features(raw[self.columns[0]])

    def encode_table(self, table: Table) -> Array:
        if self.fitted_on and self.fitted_on[0] is table.columns[self.columns[0]]:
            return self.fitted_on[1]
        return self._features(table)

    def _in_shards(self, values: Array, shards: list[Array]) -> Array:
        """The features of `values`. Each core takes one of the `shards` of their positions at a time."""
        compute, device = self._compute, tf.zeros([]).device
        threads = tf.config.threading.get_intra_op_parallelism_threads()
        # All else that the features depend on, down to their last bits.
        context = json.dumps([self.checksums, self.shape, FEATURES_VERSION, tf.__version__, device, threads]).encode()
        keeps = len(shards) >= LEAST_CACHED

        def work(rows: Array) -> Array:
            part = values[rows]
            storage.release(values)
            content = json.dumps(part.tolist()).encode() if part.dtype == object else part.tobytes()

            def computed() -> Array:
                with tf.device(device):  # which each thread must be told
                    return np.asarray(compute(tf.constant(part, self.dtype)))

            return cache.cached(hashlib.sha256(context + content).hexdigest(), computed) if keeps else computed()

        features, done = storage.allocate((len(values), self.backbone.width), np.float32), 0
        pool = ThreadPoolExecutor(tf.config.threading.get_inter_op_parallelism_threads() or 1)
        with pool, terminal.progress("encoding", len(values)) as update:
            for rows, part in zip(shards, pool.map(work, shards), strict=True):
                features[rows] = part
                update(done := done + len(rows), self.columns[0])
        if keeps:
            cache.trim()
        return features

    def build(self, config: Config, name: str) -> Encoded:
        features = keras.Input([len(self.mean)], name=name)
        return Encoded(features, Scale([len(self.mean)], self.mean, self.deviation, f"scale_{name}")(features))


@dataclass(frozen=True)
class PretrainedImageEncoder(PretrainedEncoder):
    input_name, dtype = "image_features", "uint8"

    def _load(self, model: ModelFolder) -> Backbone:
        return ImageBackbone(model, self.shape)

    def _features(self, table: Table) -> Array:
        images, size = table.columns[self.columns[0]].values, max(1, SHARD_PIXELS // (self.shape[0] * self.shape[1]))
        return self._in_shards(images, np.split(np.arange(len(images)), range(size, len(images), size)))

    def invent(self, random: np.random.Generator, rows: int) -> dict[str, Array]:
        return {self.columns[0]: random.integers(0, 256, (rows, *self.shape), np.uint8)}


@dataclass(frozen=True)
class PretrainedTextEncoder(PretrainedEncoder):
    input_name, dtype = "text_features", "string"

    def _load(self, model: ModelFolder) -> Backbone:
        return TextBackbone(model)

    def _warn_if_unsuited(self, column: Column) -> None:
        assert column.levels is not None and isinstance(self.backbone, TextBackbone)
        tokenizer, sample = self.backbone.tokenizer, column.levels[:: 1 + len(column.levels) // 200]
        ids = tokenizer(tf.constant([text[:1000] for text in sample], tf.string)).values.numpy()
        if (unknown := np.count_nonzero(ids == tokenizer.unknown)) > MOST_UNKNOWN * len(ids):
            log.warning(
                "%s cannot read %s of the tokens in %r. Choose a model for that language, or a multilingual one.",
                self.name,
                f"{unknown / len(ids):.0%}",
                self.columns[0],
            )

    def _features(self, table: Table) -> Array:
        """Each distinct text once, and last the empty one, which a missing value's code of -1 picks."""
        levels = table.columns[self.columns[0]].levels
        assert levels is not None
        texts = np.array([*levels.tolist(), ""], object)
        lengths = np.array([len(text) + 10 for text in texts])  # even an empty text has two tokens
        order = np.argsort(lengths, kind="stable")  # so that a shard has few lengths, and so few passes
        ends = np.flatnonzero(np.diff(lengths[order].cumsum() // SHARD_CHARACTERS)) + 1
        by_code = self._in_shards(texts, np.split(order, ends))
        return in_chunks(table, self.columns, lambda codes: by_code[codes[self.columns[0]]], by_code.shape[1])

    def invent(self, random: np.random.Generator, rows: int) -> dict[str, Array]:
        words = ["the", "food", "was", "not", "good", "Café", "Zyzzyva's", "12.50", "很好吃", "!"]
        lengths = [600 if row == 8 else row % 9 for row in range(rows)]  # one text takes several pieces
        return {self.columns[0]: np.array([" ".join(random.choice(words, n)) for n in lengths], object)}
