"""A set of labels as an input: one 0 or 1 for each label."""

import functools
import logging
from dataclasses import dataclass, replace
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from trainer.config.errors import some
from trainer.config.settings import Config
from trainer.data import label_sets
from trainer.data.splits import Split
from trainer.data.table import Array, Table
from trainer.data.tokens import lookup_table
from trainer.encoders.base import Encoder, Raw, Widening
from trainer.models.assembly import Encoded

log = logging.getLogger(__name__)

MOST_LABELS = 2000  # of more, the commonest are kept


@dataclass(frozen=True)
class MultiHot(Encoder):
    labels: list[str]
    separator: str
    complete: bool  # whether it has every label of the training split
    input_name, dtype = "labels", "string"

    @classmethod
    def fit(cls, train: Split, columns: list[str], config: Config, inputs: int) -> Self:
        column = train.table.columns[columns[0]]
        counts = label_sets.counts(column, train.rows)
        kept = set(sorted(counts, key=counts.__getitem__, reverse=True)[:MOST_LABELS])
        if len(kept) < len(counts):
            log.info("labels     %s: the %s commonest of %s", columns[0], f"{len(kept):,}", f"{len(counts):,}")
        labels = [label for label in counts if label in kept]
        return cls(columns, labels, str(column.format.separator), len(kept) == len(counts))

    @functools.cached_property
    def lookup(self) -> Any:
        with tf.init_scope():
            return lookup_table(self.labels, np.arange(len(self.labels)), -1)

    @property
    def resources(self) -> list[Any]:
        return [self.lookup]

    def check(self, table: Table, new: bool) -> None:
        super().check(table, new)
        if new and self.complete:
            found = label_sets.counts(table.columns[self.columns[0]], np.arange(len(table)))
            if unseen := sorted(found.keys() - set(self.labels)):
                log.warning(
                    "%s: %r has labels that training never saw, which are ignored: %s",
                    table.source, self.columns[0], some(map(repr, unseen), 5),
                )  # fmt: skip

    def addition(self, train: Split, config: Config, inputs: int) -> Self | None:
        fitted, known = self.fit(train, self.columns, config, inputs), set(self.labels)
        new = [label for label in fitted.labels if label not in known]
        return replace(fitted, labels=new) if new else None

    def merged(self, addition: Self) -> Self:
        return replace(self, labels=self.labels + addition.labels, complete=self.complete and addition.complete)

    def contents(self) -> str:
        return f"{len(self.labels):,} labels of {self.columns[0]}"

    def encode(self, raw: Raw) -> tf.Tensor:
        return self.marks(tf.strings.split(raw[self.columns[0]], self.separator.strip(" ") or None))

    def marks(self, parts: tf.RaggedTensor) -> tf.Tensor:
        marks = tf.one_hot(self.lookup.lookup(tf.strings.strip(parts.flat_values)), len(self.labels))
        return tf.cast(tf.math.unsorted_segment_sum(marks, parts.value_rowids(), parts.nrows()) > 0, tf.uint8)

    def encode_table(self, table: Table) -> Array:
        return label_sets.multi_hot(table.columns[self.columns[0]], self.labels)

    def build(self, config: Config, name: str) -> Encoded:
        marks = keras.Input([len(self.labels)], dtype="uint8", name=name)
        return Encoded(marks, Marks([len(self.labels)], f"{name}_multi_hot")(marks))

    def invent(self, random: np.random.Generator, rows: int) -> dict[str, Array]:
        sets = (random.choice([*self.labels, "unseen"], random.integers(4)) for _ in range(rows))
        return {self.columns[0]: np.array([self.separator.join(labels) for labels in sets], object)}


class Marks(Widening):
    def call(self, marks: tf.Tensor) -> tf.Tensor:
        return tf.cast(marks, tf.float32)
