"""Features of variable length: a text, or a bracketed tree. Each is encoded as [tokens, ids], padded with 0."""

import functools
import logging
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import tensorflow as tf

from trainer.config.errors import InputError
from trainer.config.settings import Config
from trainer.data import tokens
from trainer.data.features import Feature
from trainer.data.readers.sequences import trees
from trainer.data.splits import Split
from trainer.data.table import Array, Table
from trainer.data.tokens import BOUNDARY, Vocabulary

log = logging.getLogger(__name__)


def level_counts(split: Split, column: str) -> tuple[Array, Array]:
    """The distinct texts of a split, and how often each occurs."""
    levels = split.table.columns[column].levels
    assert levels is not None
    times = np.bincount(split.values(column) + 1, minlength=len(levels) + 1)[1:]
    return levels[times > 0], times[times > 0]


@dataclass(frozen=True)
class Text(Feature):
    """Starts with the boundary token, so that an empty text is a sequence too. A long one loses its end."""

    tokenizer: str
    lowercase: bool
    max_length: int
    words: list[str]
    group, shares, dtype = "text", False, "string"
    ids_per_token = 1

    @classmethod
    def fit(cls, train: Split, column: str, config: Config) -> Self:
        blank = cls(column, config.tokenizer, config.lowercase, config.max_length, [])
        counts = tokens.count(*level_counts(train, column), blank.tokenize)
        return replace(blank, words=Vocabulary.fit(counts, config.min_token_count, config.vocabulary_size).tokens)

    @functools.cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.words)

    @property
    def lookups(self) -> list[Any]:
        return [self.vocabulary.table]

    def tokenize(self, raw: tf.Tensor) -> tf.RaggedTensor:
        text = tf.strings.strip(raw)
        return tokens.split(tf.strings.lower(text, "utf-8") if self.lowercase else text, self.tokenizer)

    def cut(self, ids: tf.RaggedTensor) -> tf.Tensor:
        return ids[:, : self.max_length].to_tensor()

    def encode(self, raw: tf.Tensor) -> tf.Tensor:
        ids = self.cut(self.vocabulary.ids(self.tokenize(raw)))
        return tf.pad(ids, [[0, 0], [1, 0]], constant_values=BOUNDARY)[..., None]

    def _too_long(self, table: Table) -> Array:
        """The rows with more than `max_length` tokens."""
        column = table.columns[self.column]
        assert column.levels is not None
        suspects = np.flatnonzero([len(text) > self.max_length for text in column.levels])
        lengths = self.tokenize(tf.constant(column.levels[suspects].tolist(), tf.string)).row_lengths().numpy()
        return np.flatnonzero(np.isin(column.values, suspects[lengths > self.max_length]))

    def check(self, table: Table) -> None:
        super().check(table)
        if len(rows := self._too_long(table)):
            self._cannot_hold(table, rows)

    def _cannot_hold(self, table: Table, rows: Array) -> None:
        cut = f"{len(rows):,} of {len(table):,} texts in {self.column!r}"
        log.warning("%s: %s are cut to --max_length=%d tokens.", table.source, cut, self.max_length)

    def invent(self, random: np.random.Generator, rows: int) -> Array:
        words, space = [*self.words[3:], "Zyzzyva"], "" if self.tokenizer == "char" else " "
        return np.array([space.join(random.choice(words, row % 9)) for row in range(rows)], object)


@dataclass(frozen=True)
class Prompt(Text):
    """A language model's text, which can be put together again. A long prompt loses its start."""

    def tokenize(self, raw: tf.Tensor) -> tf.RaggedTensor:
        return tokens.split(tf.strings.lower(raw, "utf-8") if self.lowercase else raw, self.tokenizer, reversible=True)

    def cut(self, ids: tf.RaggedTensor) -> tf.Tensor:
        return ids[:, -self.max_length :].to_tensor()


@dataclass(frozen=True)
class Whole(Text):
    """A text in which every token counts, so that none can be cut."""

    def _cannot_hold(self, table: Table, rows: Array) -> None:
        raise InputError(
            f"{table.source}: example {rows[0] + 1:,} has more than --max_length={self.max_length} tokens or "
            "nodes, and cannot be cut. Divide it, or train with a higher limit."
        )


@dataclass(frozen=True)
class Words(Whole):
    """A tagger's text. Each word is also known by its spelling, which is all that an unknown word has."""

    ids_per_token = 8

    def tokenize(self, raw: tf.Tensor) -> tf.RaggedTensor:
        words = tokens.split(raw, self.tokenizer)
        return words.with_flat_values(tokens.spellings(words.flat_values))

    def encode(self, raw: tf.Tensor) -> tf.Tensor:
        ids = self.vocabulary.ids(self.tokenize(raw))
        return ids.to_tensor(shape=tf.stack([ids.nrows(), tf.maximum(ids.bounding_shape(1), 1), self.ids_per_token]))


@dataclass(frozen=True)
class Tree(Whole):
    """The nodes in the order of their brackets, each as (word, depth). An inner node's word is the boundary."""

    group, ids_per_token = "tree", 2

    def nodes(self, raw: tf.Tensor) -> tuple[tf.RaggedTensor, tf.RaggedTensor, tf.RaggedTensor]:
        """Each node's word, label and depth."""
        text = tf.strings.regex_replace(raw, r"\(([^\s()]*)\s+([^\s()]+)\s*\)", " \x1f\\1\x1f\\2 ")  # a labelled leaf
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

    def tokenize(self, raw: tf.Tensor) -> tf.RaggedTensor:
        return self.nodes(raw)[0]

    def encode(self, raw: tf.Tensor) -> tf.Tensor:
        words, _, depths = self.nodes(tf.where(raw == "", "(_ \ufffd)", raw))
        return tf.stack([self.vocabulary.ids(words).to_tensor(), depths.to_tensor()], axis=-1)

    @classmethod
    def fit(cls, train: Split, column: str, config: Config) -> Self:
        _check_brackets(train.table, column)
        return super().fit(train, column, config)

    def check(self, table: Table) -> None:
        _check_brackets(table, self.column)
        super().check(table)

    def invent(self, random: np.random.Generator, rows: int) -> Array:
        def grow(depth: int) -> str:
            if depth == 0 or random.random() < 0.3:
                return f"(_ {random.choice([*self.words[3:], 'Zyzzyva'])})"
            return f"(_ {' '.join(grow(depth - 1) for _ in range(random.integers(1, 4)))})"

        return np.array([grow(4) for _ in range(rows)], object)


def _check_brackets(table: Table, name: str) -> None:
    column = table.columns[name]
    if table.file.trees or column.levels is None:  # the reader of trees has done it, by line
        return
    for level, tree in enumerate(column.levels.tolist()):
        if problem := trees.fault(tree):
            row = np.argmax(column.values == level) + 1
            raise InputError(f"{table.source}, row {row}: the tree in {name!r} {problem}. Mend its brackets.")
