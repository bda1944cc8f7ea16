"""Bracketed trees, each encoded as its nodes in the order of their brackets."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import tensorflow as tf

from trainer.config.errors import InputError
from trainer.config.settings import Config
from trainer.data.readers.sequences import trees
from trainer.data.splits import Split
from trainer.data.table import Array, Table
from trainer.encoders.text import TextEncoder


@dataclass(frozen=True)
class TreeEncoder(TextEncoder):
    """A node is (word, depth). An inner node's word is the boundary token."""

    input_name, ids_per_token, truncates = "tree", 2, False

    @classmethod
    def fit(cls, train: Split, columns: list[str], config: Config, inputs: int) -> Self:
        _check_brackets(train.table, columns[0])
        return super().fit(train, columns, config, inputs)

    def check(self, table: Table, new: bool) -> None:
        _check_brackets(table, self.column)
        super().check(table, new)

    def nodes(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.RaggedTensor, tf.RaggedTensor]:
        """Each node's word, label and depth."""
        text = tf.strings.regex_replace(texts, r"\(([^\s()]*)\s+([^\s()]+)\s*\)", " \x1f\\1\x1f\\2 ")  # a labelled leaf
        parts = tf.strings.split(tf.strings.regex_replace(text, r"(\([^\s()]*|\))", r" \1 "))
        flat = parts.flat_values
        opens, closes = tf.strings.regex_full_match(flat, r"\(.*"), flat == ")"
        moves = tf.cast(opens, tf.int32) - tf.cast(closes, tf.int32)
        unclosed = tf.reduce_sum(parts.with_flat_values(moves), axis=1)
        with tf.control_dependencies([tf.debugging.assert_equal(unclosed, 0, "A tree's brackets do not balance")]):
            depths = tf.cumsum(moves, exclusive=True)
        words = tf.where(opens, "\n", tf.strings.regex_replace(flat, "^\x1f.*\x1f", ""))
        labels = tf.strings.regex_replace(flat, "^(?:\\((.*)|\x1f(.*)\x1f.*|.*)$", r"\1\2")
        if self.lowercase:
            words = tf.strings.lower(words, "utf-8")
        kept = parts.with_flat_values(~closes)
        return tuple(tf.ragged.boolean_mask(parts.with_flat_values(x), kept) for x in (words, labels, depths))

    def tokenize(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return self.nodes(texts)[0]

    def encode_texts(self, texts: tf.Tensor) -> tf.Tensor:
        words, _, depths = self.nodes(tf.where(texts == "", "(_ \ufffd)", texts))
        return tf.stack([self.vocabulary.ids(words).to_tensor(), depths.to_tensor()], axis=-1)

    def embed(self, config: Config, ids: Any, name: str) -> Any:
        return self.embedding(config, f"{name}_embedding")(ids[..., :1])

    def invent(self, random: np.random.Generator, rows: int) -> dict[str, Array]:
        words = self.some_words(random)

        def grow(depth: int) -> str:
            if depth == 0 or random.random() < 0.3:
                return f"(_ {random.choice(words)})"
            return f"(_ {' '.join(grow(depth - 1) for _ in range(random.integers(1, 4)))})"

        return {self.column: np.array([grow(4) for _ in range(rows)], object)}


def _check_brackets(table: Table, name: str) -> None:
    column = table.columns[name]
    if table.file.trees or column.levels is None:  # the reader of trees has done it, by line
        return
    for level, tree in enumerate(column.levels.tolist()):
        if problem := trees.fault(tree):
            row = np.argmax(column.values == level) + 1
            raise InputError(f"{table.source}, row {row}: the tree in {name!r} {problem}. Fix its brackets.")
