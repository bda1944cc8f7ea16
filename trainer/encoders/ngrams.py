"""A text of any length as the set of its n-grams: its words, its pairs of words, and runs of letters in its words."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from typing import Self

import keras
import numpy as np
import tensorflow as tf

from trainer import terminal
from trainer.config.recipes import DOCUMENT_WORDS
from trainer.config.settings import Config
from trainer.data.shape import mean_words
from trainer.data.splits import Split
from trainer.data.table import Array, Table
from trainer.data.tokens import BOUNDARY, SPECIAL, UNKNOWN, Vocabulary
from trainer.encoders.base import Encoder
from trainer.encoders.text import TextEncoder, chunks, level_counts
from trainer.models import initializers
from trainer.models.assembly import Encoded
from trainer.models.bags import TfIdf, WeightedSum
from trainer.models.noise import Dropout

LETTERS = 4  # in a run, where a word's start and end each count as one
FITTED_CHARACTERS = 1 << 23  # n-grams are counted in a sample of about this size
LEAST_WIDTH, WIDTH_OVER_MEAN = 1024, 4  # every row is as wide as the widest, so one huge text must not set that


def _distinct(ids: tf.RaggedTensor, count: tf.Tensor | int) -> tf.RaggedTensor:
    """Each row's ids once, in rising order. All are below `count`."""
    count = tf.cast(count, tf.int64)
    keys = tf.sort(tf.unique(ids.value_rowids() * count + tf.cast(ids.values, tf.int64))[0])
    return tf.RaggedTensor.from_value_rowids(
        tf.cast(keys % count, tf.int32), keys // count, ids.nrows(), validate=False
    )


@dataclass(frozen=True)
class NgramEncoder(TextEncoder):
    """`words` are the n-grams, the commonest first. A text with more than `max_length` of them loses its rarest."""

    idf: list[float]  # each n-gram's inverse document frequency
    spelt: bool  # whether it reads inside words, which helps short texts and only adds noise to documents

    @classmethod
    def fit(cls, train: Split, columns: list[str], config: Config, inputs: int) -> Self:
        spelt = mean_words(train, columns[0]) <= DOCUMENT_WORDS
        return cls(columns, config.tokenizer, config.lowercase, 0, [], [], spelt)._fitted(train, config)

    def _fitted(self, train: Split, config: Config) -> Self:
        """The vocabulary has up to --vocabulary_size n-grams of each kind."""
        texts = level_counts(train, self.column)[0]
        texts = texts[:: 1 + sum(map(len, texts)) // FITTED_CHARACTERS]
        kept = Counter[str]()
        for counts in self._document_counts(texts):
            known = Vocabulary.fit(counts, config.min_token_count, config.vocabulary_size).tokens
            kept.update({ngram: counts[ngram] for ngram in known})
        words = Vocabulary.fit(kept, 1, len(kept)).tokens
        idf = [1.0] * len(SPECIAL) + [1 + math.log((1 + len(texts)) / (1 + kept[w])) for w in words[len(SPECIAL) :]]
        width = max(LEAST_WIDTH, WIDTH_OVER_MEAN * kept.total() // max(len(texts), 1))
        return replace(self, max_length=width, words=words, idf=[round(value, 2) for value in idf])

    def _document_counts(self, texts: Array) -> list[Counter[str]]:
        """For each kind of n-gram, how many of the texts hold each."""
        counts = defaultdict[int, Counter[str]](Counter)
        for chunk in terminal.tracked("vocabulary", list(chunks(texts))):
            for kind, ngrams in enumerate(self.ngrams(chunk)):
                names, ids = tf.unique(ngrams.values)
                totals = np.bincount(_distinct(ngrams.with_values(ids), len(names)).values).tolist()
                counts[kind].update(dict(zip((name.decode() for name in names.numpy()), totals, strict=True)))
        return list(counts.values())

    def addition(self, train: Split, config: Config, inputs: int) -> Self | None:
        own = self._fitted(train, config)
        words, idf = self.vocabulary.lacking(own.words), dict(zip(own.words, own.idf, strict=True))
        return replace(own, words=words, idf=[idf[word] for word in words]) if words else None

    def merged(self, addition: Self) -> Self:
        width = self.max_length + addition.max_length
        return replace(super().merged(addition), idf=self.idf + addition.idf, max_length=width)

    def ngrams(self, texts: tf.Tensor) -> list[tf.RaggedTensor]:
        """[texts, n-grams] of each kind. Spaces tell the kinds apart, since no word holds one."""
        words = self.tokenize(texts)
        pairs = tf.strings.ngrams(words, 2, pad_values=("<s>", "</s>"))
        if not self.spelt:
            return [words, pairs]
        distinct, positions = tf.unique(words.values)
        letters = tf.strings.unicode_split(distinct, "UTF-8")
        runs = tf.strings.ngrams(letters, LETTERS, "", pad_values=("<", ">"), padding_width=1)
        runs = words.with_values(tf.gather(runs.with_values(" " + runs.values), positions))
        # In a script without spaces, each character is a word, so three in a row stand in for a run of letters.
        triples = tf.strings.ngrams(words, 3)
        triples = tf.ragged.boolean_mask(triples, tf.strings.length(triples, unit="UTF8_CHAR") == len("a b c"))
        return [words, pairs, runs.merge_dims(1, 2), triples]

    def encode_texts(self, texts: tf.Tensor) -> tf.Tensor:
        ids = tf.concat([self.vocabulary.ids(ngrams) for ngrams in self.ngrams(texts)], axis=1)
        ids = _distinct(tf.ragged.boolean_mask(ids, ids != UNKNOWN), len(self.words))
        return tf.pad(self.truncate(ids), [[0, 0], [1, 0]], constant_values=BOUNDARY)[..., None]

    def check(self, table: Table, new: bool) -> None:
        Encoder.check(self, table, new)

    def build(self, config: Config, name: str) -> Encoded:
        ids = keras.Input([None, 1], dtype="int32", name=name)
        weights = Dropout(config.dropout, name=f"{name}_dropout")(TfIdf(self.idf, name=f"{name}_tf_idf")(ids))
        start = initializers.for_embedding(config.initializer, 0.01)  # a rare n-gram's vector stays near its start
        vector = WeightedSum(self.words, config.embedding_size, start, name=f"{name}_embedding")(ids, weights)
        return Encoded(ids, vector, pooled=True)
