"""Texts, each encoded as [tokens, ids] and padded with 0, then embedded."""

import functools
import logging
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from trainer.config.errors import InputError
from trainer.config.settings import Config
from trainer.config.tasks import TASKS
from trainer.data import storage, tokens
from trainer.data.splits import Split
from trainer.data.table import Array, Table, count_codes
from trainer.data.tokens import BOUNDARY, Vocabulary
from trainer.encoders.base import Encoder, Raw, in_chunks
from trainer.models import initializers
from trainer.models.assembly import Encoded
from trainer.models.noise import Dropout
from trainer.models.sequences import Embedding, TokenMask

log = logging.getLogger(__name__)

CHUNK_CHARACTERS = 1 << 20  # encoded at once


def level_counts(split: Split, column: str) -> tuple[Array, Array]:
    """The distinct texts of a split, and how often each occurs."""
    levels = split.table.columns[column].levels
    assert levels is not None
    times = count_codes(split.values(column), len(levels))
    return levels[times > 0], times[times > 0]


def chunks(texts: Array) -> Iterator[tf.Tensor]:
    sizes = np.cumsum([len(text) + 10 for text in texts])
    for part in np.split(texts, np.flatnonzero(np.diff(sizes // CHUNK_CHARACTERS)) + 1):
        yield tf.constant(part.tolist(), tf.string)


@dataclass(frozen=True)
class TextEncoder(Encoder):
    """A text starts with the boundary token, so that an empty one is a sequence too. A long one loses its end."""

    tokenizer: str
    lowercase: bool
    max_length: int
    words: list[str]
    input_name, dtype, padded = "text", "string", True
    ids_per_token = 1
    truncates = True  # false where every token counts, so that a long text is refused

    @classmethod
    def fit(cls, train: Split, columns: list[str], config: Config, inputs: int) -> Self:
        blank = cls(columns, config.tokenizer, config.lowercase, config.max_length, [])
        counts = tokens.count(*level_counts(train, blank.column), blank.tokenize)
        return replace(blank, words=Vocabulary.fit(counts, config.min_token_count, config.vocabulary_size).tokens)

    def addition(self, train: Split, config: Config, inputs: int) -> Self | None:
        alike = replace(config, tokenizer=self.tokenizer, lowercase=self.lowercase)
        words = self.vocabulary.lacking(self.fit(train, self.columns, alike, inputs).words)
        return replace(self, words=words) if words else None

    def merged(self, addition: Self) -> Self:
        return replace(self, words=self.words + addition.words)

    def contents(self) -> str:
        return f"{len(self.words):,} token{'s' * (len(self.words) > 1)} of {self.column}"

    @property
    def column(self) -> str:
        return self.columns[0]

    @functools.cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.words)

    @property
    def resources(self) -> list[Any]:
        return [self.vocabulary.table]

    def tokenize(self, texts: tf.Tensor) -> tf.RaggedTensor:
        texts = tf.strings.strip(texts)
        return tokens.split(tf.strings.lower(texts, "utf-8") if self.lowercase else texts, self.tokenizer)

    def truncate(self, ids: tf.RaggedTensor) -> tf.Tensor:
        return ids[:, : self.max_length].to_tensor()

    def encode_texts(self, texts: tf.Tensor) -> tf.Tensor:
        ids = self.truncate(self.vocabulary.ids(self.tokenize(texts)))
        return tf.pad(ids, [[0, 0], [1, 0]], constant_values=BOUNDARY)[..., None]

    def encode(self, raw: Raw) -> tf.Tensor:
        return self.encode_texts(raw[self.column])

    def encode_table(self, table: Table) -> Array:
        """Each distinct text once, and last the empty one, which a missing value's code of -1 picks."""
        levels = table.columns[self.column].levels
        assert levels is not None
        texts = np.array([*levels.tolist(), ""], object)
        by_code = storage.stacked([self.encode_texts(chunk).numpy() for chunk in chunks(texts)])
        return in_chunks(table, self.columns, lambda codes: by_code[codes[self.column]], by_code[0].size)

    def check(self, table: Table, new: bool) -> None:
        super().check(table, new)
        if not len(rows := self._too_long(table)):
            return
        if not self.truncates:
            raise InputError(
                f"{table.source}: example {rows[0] + 1:,} has more than --max_length={self.max_length} tokens or "
                "nodes, and cannot be truncated. Divide it, or train with a higher limit."
            )
        texts = f"{len(rows):,} of {len(table):,} texts in {self.column!r}"
        log.warning("%s: %s are truncated to --max_length=%d tokens.", table.source, texts, self.max_length)

    def _too_long(self, table: Table) -> Array:
        """The rows with more than `max_length` tokens."""
        column = table.columns[self.column]
        assert column.levels is not None
        suspects = np.flatnonzero([len(text) > self.max_length for text in column.levels])
        if not len(suspects):
            return suspects
        lengths = self.tokenize(tf.constant(column.levels[suspects].tolist(), tf.string)).row_lengths().numpy()
        return np.flatnonzero(np.isin(column.values, suspects[lengths > self.max_length]))

    def embedding(self, config: Config, name: str) -> Embedding:
        return Embedding(self.words, config.embedding_size, initializers.for_embedding(config.initializer), name=name)

    def embed(self, config: Config, ids: Any, name: str) -> Any:
        vectors = self.embedding(config, f"{name}_embedding")(ids)
        if config.dropout and TASKS[config.task].per_example:
            return Dropout(config.dropout / 2, whole_steps=True, name=f"{name}_token_dropout")(vectors)
        return vectors

    def build(self, config: Config, name: str) -> Encoded:
        ids = keras.Input([None, self.ids_per_token], dtype="int32", name=name)
        token_mask, vectors = TokenMask(name=f"{name}_tokens")(ids), self.embed(config, ids, name)
        if config.dropout:
            vectors = Dropout(config.dropout, name=f"{name}_dropout")(vectors)
        return Encoded(ids, vectors, token_mask)

    def tokens(self, encoded: Array) -> list[list[str]]:
        return [[self.words[token] for token in row if token] for row in encoded[..., 0]]

    def some_words(self, random: np.random.Generator) -> list[str]:
        """To invent texts from. Words that can be decomposed get their share, however rare they are."""
        known = [word.lstrip("▁") for word in self.words[3:]]
        accented = [word for word in known if not unicodedata.is_normalized("NFD", word)]
        return [words[n] for words in (known, accented) for n in random.permutation(len(words))[:50]] + ["Zyzzyva"]

    def invent(self, random: np.random.Generator, rows: int) -> dict[str, Array]:
        words, space = self.some_words(random), "" if self.tokenizer == "char" else " "
        return {self.column: np.array([space.join(random.choice(words, row % 9)) for row in range(rows)], object)}


@dataclass(frozen=True)
class PromptEncoder(TextEncoder):
    """A language model's text, which can be put together again. A long prompt loses its start."""

    def tokenize(self, texts: tf.Tensor) -> tf.RaggedTensor:
        texts = tf.strings.lower(texts, "utf-8") if self.lowercase else texts
        return tokens.split(texts, self.tokenizer, reversible=True)

    def encode_texts(self, texts: tf.Tensor) -> tf.Tensor:
        """Spaces at the end are dropped, unless each is a token: the next word brings its own."""
        return super().encode_texts(texts if self.tokenizer == "char" else tf.strings.regex_replace(texts, " +$", ""))

    def truncate(self, ids: tf.RaggedTensor) -> tf.Tensor:
        return ids[:, -self.max_length :].to_tensor()

    def build(self, config: Config, name: str) -> Encoded:
        ids = keras.Input([None, 1], dtype="int32", name=name)
        return Encoded(ids, Dropout(config.dropout, name="dropout")(self.embedding(config, "embedding")(ids)))


@dataclass(frozen=True)
class WordEncoder(TextEncoder):
    """A tagger's text. Each word is also known by its spelling, which is all that an unknown word has."""

    ids_per_token, truncates = 8, False

    def tokenize(self, texts: tf.Tensor) -> tf.RaggedTensor:
        words = tokens.split(texts, self.tokenizer)
        return words.with_flat_values(tokens.spellings(words.flat_values))

    def encode_texts(self, texts: tf.Tensor) -> tf.Tensor:
        ids = self.vocabulary.ids(self.tokenize(texts))
        return ids.to_tensor(shape=tf.stack([ids.nrows(), tf.maximum(ids.bounding_shape(1), 1), self.ids_per_token]))
