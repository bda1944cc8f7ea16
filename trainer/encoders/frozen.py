"""An image or a text as the features of a frozen pretrained model. They are computed once, and not at each step."""

import functools
import hashlib
import json
import weakref
from abc import abstractmethod
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from trainer import terminal
from trainer.config.settings import Config
from trainer.data import storage
from trainer.data.pretrained import cache
from trainer.data.splits import Split
from trainer.data.table import Array, Column, Table
from trainer.encoders.arrays import Scale
from trainer.encoders.base import Raw, in_chunks
from trainer.encoders.pretrained import ImageReader, PretrainedEncoder, TextReader
from trainer.models.assembly import Encoded
from trainer.models.backbones.base import Backbone
from trainer.models.backbones.images import image_backbone
from trainer.models.backbones.texts import TextBackbone

FEATURES_VERSION = 2  # raise it when a change moves the features' last bits, so that cached ones are not used
SHARD_PIXELS, SHARD_TOKENS = 400_000, 8192  # what one core takes at a time: about a second of a small model
LEAST_CACHED = 2  # shards; less is quick to compute, as when a row at a time is predicted
MOST_FITTED = 20_000  # rows that the features' mean and deviation are taken from
AS_COLUMNS = 4

_LOADED = weakref.WeakValueDictionary[str, Backbone]()  # so that several columns share one copy of the weights


@dataclass(frozen=True, kw_only=True)
class FrozenEncoder(PretrainedEncoder):
    mean: list[float] = field(default_factory=list)  # of each feature
    deviation: list[float] = field(default_factory=list)
    fitted_on: tuple[Column, Array] | None = field(default=None, compare=False)  # with its features; not stored

    @abstractmethod
    def _load(self) -> Backbone: ...

    @abstractmethod
    def _features(self, table: Table) -> Array: ...

    @classmethod
    def fit(cls, train: Split, columns: list[str], config: Config, inputs: int) -> Self:
        blank = super().fit(train, columns, config, inputs)
        features = blank._features(train.table)
        sample = features[train.rows[:: 1 + len(train) // MOST_FITTED]]
        mean, deviation = sample.mean(0, np.float64), sample.std(0, np.float64)
        # A feature that hardly varies would otherwise have its rounding errors magnified.
        deviation = np.maximum(deviation, max(0.1 * deviation.mean(), 0.01 * np.abs(mean).mean(), 1e-6))
        fitted_on = train.table.columns[columns[0]], features
        return replace(blank, mean=mean.tolist(), deviation=deviation.tolist(), fitted_on=fitted_on)

    def beside_columns(self) -> Self:
        """Hundreds of features would drown out a table's few columns, so together they vary as much as a few."""
        return replace(self, deviation=(np.sqrt(len(self.mean) / AS_COLUMNS) * np.array(self.deviation)).tolist())

    @property
    def _identity(self) -> str:
        """All that the features depend on, down to their last bits, apart from the input."""
        threads = tf.config.threading.get_intra_op_parallelism_threads()
        settled = {name: it for name, it in self.to_json().items() if name in ("checksums", "shape", "size")}
        return json.dumps([settled, FEATURES_VERSION, tf.__version__, tf.zeros([]).device, threads])

    @functools.cached_property
    def backbone(self) -> Backbone:
        with tf.init_scope():
            return _LOADED.get(self._identity) or _LOADED.setdefault(self._identity, self._load())

    @functools.cached_property
    def _compute(self) -> Any:
        signature = [tf.TensorSpec([None, *self.raw_shape], self.dtype)]
        return tf.function(lambda raw: self.encode({self.columns[0]: raw}), input_signature=signature, autograph=False)

    @property
    def resources(self) -> list[Any]:
        return self.backbone.frozen

    def encode_table(self, table: Table) -> Array:
        if self.fitted_on and self.fitted_on[0] is table.columns[self.columns[0]]:
            return self.fitted_on[1]
        return self._features(table)

    def _in_shards(self, values: Array, shards: list[Array]) -> Array:
        """The features of `values`. Each core takes one of the `shards` of their positions at a time."""
        compute, device, context = self._compute, tf.zeros([]).device, self._identity.encode()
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
class FrozenImageEncoder(FrozenEncoder, ImageReader):
    input_name = "image_features"

    def _load(self) -> Backbone:
        return image_backbone(self.model, self.size)

    def encode(self, raw: Raw) -> tf.Tensor:
        return self.backbone.call(raw[self.columns[0]])

    def _features(self, table: Table) -> Array:
        images, size = table.columns[self.columns[0]].values, max(1, SHARD_PIXELS // (self.size[0] * self.size[1]))
        return self._in_shards(images, np.split(np.arange(len(images)), range(size, len(images), size)))


@dataclass(frozen=True)
class FrozenTextEncoder(FrozenEncoder, TextReader):
    input_name = "text_features"

    def _load(self) -> Backbone:
        return TextBackbone(self.model, self.ends)

    @property
    def resources(self) -> list[Any]:
        return [*super().resources, self.tokenizer.resource]

    def encode(self, raw: Raw) -> tf.Tensor:
        return self.backbone.features(self.tokenizer(raw[self.columns[0]]))

    def _shards(self, texts: Array) -> list[Array]:
        """Texts of about one length go together, so that little is padded."""
        if sum(len(text) + 10 for text in texts) <= SHARD_TOKENS:
            return [np.arange(len(texts))]
        chunks = (tf.constant(texts[start : start + 1024], tf.string) for start in range(0, len(texts), 1024))
        lengths = np.concatenate([self.tokenizer(chunk).row_lengths() for chunk in chunks]) + 2
        order = np.argsort(lengths, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(lengths[order].cumsum() // SHARD_TOKENS)) + 1)

    def _features(self, table: Table) -> Array:
        texts = self.texts_by_code(table, self.columns[0])
        by_code = self._in_shards(texts, self._shards(texts))
        return in_chunks(table, self.columns, lambda codes: by_code[codes[self.columns[0]]], by_code.shape[1])
