"""The models' tokenizers in TensorFlow operations, each built from a tokenizer.json.

A tokenizer turns [texts] into [texts, ids]. The model takes those between the ids `first` and `last`. What its
vocabulary cannot spell gets the id `unknown`.
"""

import base64
import struct
from collections.abc import Mapping
from typing import Any

import tensorflow as tf
import tensorflow_text

SPACES = r"[\t\n\r\pZ]"
CONTROLS = r"[\pC\x{FFFD}]"
CHINESE = (
    r"[\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}"
    r"\x{20000}-\x{2A6DF}\x{2A700}-\x{2B81F}\x{2B920}-\x{2CEAF}\x{2F800}-\x{2FA1F}]"
)
PUNCTUATION = r"[[:punct:]\pP]"


class WordPiece:
    """BERT's. tensorflow-text finds the pieces of words. Its own BERT tokenizers are not used, since they also fold
    signs such as ™, which the models' own do not."""

    def __init__(self, described: Mapping[str, Any]) -> None:
        self._options, self._model = described["normalizer"], described["model"]
        ids = self._model["vocab"]
        self.first, self.last, self.unknown = ids["[CLS]"], ids["[SEP]"], ids[self._model["unk_token"]]
        pairs = tf.lookup.KeyValueTensorInitializer(list(ids), list(ids.values()), tf.string, tf.int64)
        self.resource = tf.lookup.StaticHashTable(pairs, -1)
        self._pieces = tensorflow_text.WordpieceTokenizer(
            self.resource,
            self._model["continuing_subword_prefix"],
            max_bytes_per_word=4 * self._model["max_input_chars_per_word"],
            unknown_token=self._model["unk_token"],
        )

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        options, replace = self._options, tf.strings.regex_replace
        texts = replace(texts, SPACES, " ")
        if options["clean_text"]:
            texts = replace(texts, CONTROLS, "")
        if options["handle_chinese_chars"]:
            texts = replace(texts, CHINESE, r" \0 ")
        if options["lowercase"] if options["strip_accents"] is None else options["strip_accents"]:
            texts = replace(tensorflow_text.normalize_utf8(texts, "NFD"), r"\p{Mn}", "")
        if options["lowercase"]:
            texts = tf.strings.lower(replace(texts, "Σ", "σ"), "utf-8")  # even at a word's end
        texts = replace(texts, PUNCTUATION, r" \0 ")
        words = tf.strings.split(texts)
        too_long = tf.strings.length(words.values, unit="UTF8_CHAR") > self._model["max_input_chars_per_word"]
        words = words.with_values(tf.where(too_long, self._model["unk_token"], words.values))
        return tf.cast(self._pieces.tokenize(words).merge_dims(1, 2), tf.int32)


class Unigram:
    """XLM-R's, which is SentencePiece. Its model is made from tokenizer.json, so that it has the same ids."""

    def __init__(self, described: Mapping[str, Any]) -> None:
        scores, self.unknown = described["model"]["vocab"], described["model"]["unk_id"]
        pieces = [piece for piece, _ in scores]
        self.first, self.last = pieces.index("<s>"), pieces.index("</s>")
        # The numbers of types and fields are those of sentencepiece_model.proto.
        types = {token["id"]: 3 for token in described["added_tokens"]} | {self.unknown: 2}
        model = b"".join(
            _field(1, _field(1, piece.encode()) + _field(2, float(score)) + _field(3, types.get(number, 1)))
            for number, (piece, score) in enumerate(scores)
        )
        normalization = base64.b64decode((described["normalizer"] or {}).get("precompiled_charsmap", ""))
        self.resource = tensorflow_text.SentencepieceTokenizer(model + _field(3, _field(2, normalization)))

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return self.resource.tokenize(tf.strings.regex_replace(texts, SPACES, " "))


def _field(number: int, value: bytes | float) -> bytes:
    """One field of a protocol buffer. tensorflow-text has no Python classes for SentencePiece's messages."""
    if isinstance(value, bytes):
        return _varint(number << 3 | 2) + _varint(len(value)) + value
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 5) + struct.pack("<f", value)


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


TOKENIZERS: dict[str, type[WordPiece | Unigram]] = {"WordPiece": WordPiece, "Unigram": Unigram}
