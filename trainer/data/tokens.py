"""Text to tokens and back, as TensorFlow operations, so that an exported model takes raw text."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import tensorflow as tf

from trainer import terminal
from trainer.data.table import Array
from trainer.data.words import set_apart

# The first ids of every vocabulary. The boundary starts a text, ends an output, and is a running text's line end.
PAD, UNKNOWN, BOUNDARY = 0, 1, 2
SPECIAL = ["", "\ufffd", "\n"]
CHUNK = 20_000  # texts tokenized at once

_replace = tf.strings.regex_replace


def lookup_table(keys: list[str], ids: Any, default: int) -> Any:
    pairs = tf.lookup.KeyValueTensorInitializer(tf.constant(keys, tf.string), tf.constant(ids, tf.int32))
    return tf.lookup.StaticHashTable(pairs, default)


def split(texts: tf.Tensor, tokenizer: str, reversible: bool = False) -> tf.RaggedTensor:
    """With `reversible`, line ends are tokens and a word keeps the space before it, as ▁, for `join`."""
    if tokenizer == "char":
        return tf.strings.unicode_split(texts, "UTF-8")
    if tokenizer == "word":
        texts = set_apart(texts, reversible, _replace)
    if not reversible:
        return tf.strings.split(texts)
    tokens = tf.strings.split(_replace(texts, "\n", " \x1e "))
    return tokens.with_flat_values(tf.where(tokens.flat_values == "\x1e", "\n", tokens.flat_values))


def join(tokens: tf.Tensor, tokenizer: str) -> tf.Tensor:
    """[..., tokens] -> [...]. With the `space` tokenizer, each word gets a space before it."""
    if tokenizer == "space":
        tokens = _replace(tokens, r"^([^\n])", r" \1")
    text = tf.strings.reduce_join(tokens, axis=-1)
    return _replace(text, "▁", " ") if tokenizer == "word" else text


def spellings(words: tf.Tensor) -> tf.Tensor:
    """[words] -> [words, 8]: the word in lower case, its last and first letters, and its shape (Xx, d-x)."""
    distinct, positions = tf.unique(words)
    lower = tf.strings.lower(distinct, "utf-8")
    parts = [_replace(lower, rf"^.*?(.{{1,{size}}})$", r" -\1") for size in (1, 2, 3, 4)]
    parts += [_replace(lower, rf"^(.{{1,{size}}}).*$", r" \1-") for size in (2, 3)]
    shape = distinct
    for pattern, mark in (
        (r"[\p{Ll}\p{Lo}\p{M}]+", "x"),
        (r"\p{Lu}{2,}", "XX"),
        (r"[^\P{Lu}X]", "X"),
        (r"\p{N}+", "d"),
    ):
        shape = _replace(shape, pattern, mark)
    return tf.gather(tf.stack([lower, *parts, _replace(shape, r"^(.{0,6}).*$", r" =\1")], axis=1), positions)


def count(texts: Array, times: Iterable[int], tokenize: Callable[[tf.Tensor], tf.RaggedTensor]) -> Counter[str]:
    """How often each token occurs, where each text occurs `times`."""
    counts: Counter[str] = Counter()
    weights = np.fromiter(times, float)
    for start in terminal.tracked("vocabulary", range(0, len(texts), CHUNK)):
        tokens = tokenize(tf.constant(texts[start : start + CHUNK].tolist(), tf.string))
        distinct, positions = tf.unique(tf.reshape(tokens.flat_values, [-1]))
        each = np.repeat(weights[start : start + CHUNK], tokens.row_lengths() * int(np.prod(tokens.shape[2:])))
        totals = np.bincount(positions, each, len(distinct)).astype(int).tolist()
        counts.update(dict(zip((token.decode() for token in distinct.numpy()), totals, strict=True)))
    return counts


@dataclass(frozen=True)
class Vocabulary:
    tokens: list[str]  # SPECIAL, then the commonest first

    @classmethod
    def fit(cls, counts: Counter[str], least: int, most: int) -> Self:
        kept = (token for token, seen in counts.items() if seen >= least and token not in SPECIAL)
        return cls(SPECIAL + sorted(kept, key=lambda token: (-counts[token], token))[:most])

    def __len__(self) -> int:
        return len(self.tokens)

    def lacking(self, tokens: list[str]) -> list[str]:
        known = set(self.tokens)
        return [token for token in tokens if token not in known]

    @functools.cached_property
    def table(self) -> Any:
        with tf.init_scope():
            return lookup_table(self.tokens[1:], np.arange(1, len(self)), UNKNOWN)

    def ids(self, tokens: tf.RaggedTensor) -> tf.RaggedTensor:
        return tokens.with_flat_values(self.table.lookup(tokens.flat_values))

    def spell(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.gather(tf.constant(self.tokens), ids)
