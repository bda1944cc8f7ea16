"""A short text among a table's columns, for an ensemble: one 0 or 1 for each word that recurs, such as a title."""

from dataclasses import dataclass
from typing import Self

import tensorflow as tf

from trainer.config.settings import Config
from trainer.data import tokens
from trainer.data.shape import MOST_KEYWORDS, keywords
from trainer.data.splits import Split
from trainer.data.table import Array, Table
from trainer.encoders.base import Encoder, Raw, in_chunks
from trainer.encoders.label_sets import MultiHot


@dataclass(frozen=True)
class Keywords(MultiHot):
    input_name = "keywords"

    @classmethod
    def fit(cls, train: Split, columns: list[str], config: Config, inputs: int) -> Self:
        return cls(columns, keywords(train, columns[0])[:MOST_KEYWORDS], " ", False)

    def check(self, table: Table, new: bool) -> None:
        Encoder.check(self, table, new)

    def contents(self) -> str:
        return f"{len(self.labels):,} words of {self.columns[0]}"

    def encode(self, raw: Raw) -> tf.Tensor:
        return self.marks(tokens.split(tf.strings.lower(raw[self.columns[0]], "utf-8"), "word"))

    def encode_table(self, table: Table) -> Array:
        (name,), levels = self.columns, table.columns[self.columns[0]].levels
        assert levels is not None

        def encode(codes: dict[str, Array]) -> Array:
            texts = [levels[code] if code >= 0 else "" for code in codes[name]]
            marks: Array = self.encode({name: tf.constant(texts, tf.string)}).numpy()
            return marks

        return in_chunks(table, self.columns, encode, len(self.labels))
