"""The models' tokenizers in TensorFlow operations, each built from a tokenizer.json."""

import base64
import functools
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import tensorflow as tf
import tensorflow_text

from trainer.data.pretrained.folder import ModelFolder

SPACES = r"[\t\n\r\pZ]"
CONTROLS = r"[\pC\x{FFFD}]"
CHINESE = (
    r"[\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}"
    r"\x{20000}-\x{2A6DF}\x{2A700}-\x{2B81F}\x{2B920}-\x{2CEAF}\x{2F800}-\x{2FA1F}]"
)
PUNCTUATION = r"[[:punct:]\pP]"
WHITESPACE = r"\t-\r\x{85}\pZ"  # Unicode's; RE2's \s is only ASCII's
# Byte-level BPE writes each byte as a printable character: its own in Latin-1, or else the next from U+0100 on.
_UNPRINTABLE = [*range(33), *range(127, 161), 173]
BYTE_CHARACTERS = [256 + _UNPRINTABLE.index(byte) if byte in _UNPRINTABLE else byte for byte in range(256)]
NORMAL, UNKNOWN, CONTROL = 1, 2, 3  # the types of pieces in sentencepiece_model.proto


class Tokenizer(ABC):
    first: int  # the model takes a text's ids between these two
    last: int
    unknown: int  # the id of what the vocabulary cannot spell
    resource: Any  # what an export must keep

    @abstractmethod
    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """From [texts] to [texts, ids]."""

    def words(self, words: tf.Tensor) -> tf.RaggedTensor:
        """From [words] to [words, ids], for a text that is already split. Each word gets at least one id."""
        ids = self(words)
        missing = tf.cast(ids.row_lengths() == 0, tf.int64)
        unknown = tf.RaggedTensor.from_row_lengths(tf.fill([tf.reduce_sum(missing)], self.unknown), missing)
        return tf.concat([ids, unknown], axis=1)


class WordPiece(Tokenizer):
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


class Unigram(Tokenizer):
    """XLM-R's, which is SentencePiece. Its model is made from tokenizer.json, so that it has the same ids."""

    def __init__(self, described: Mapping[str, Any]) -> None:
        scores, self.unknown = described["model"]["vocab"], described["model"]["unk_id"]
        pieces = [piece for piece, _ in scores]
        self.first, self.last = pieces.index("<s>"), pieces.index("</s>")
        types = {token["id"]: CONTROL for token in described["added_tokens"]} | {self.unknown: UNKNOWN}
        model = _pieces((piece, score, types.get(number, NORMAL)) for number, (piece, score) in enumerate(scores))
        normalization = base64.b64decode((described["normalizer"] or {}).get("precompiled_charsmap", ""))
        self.resource = tensorflow_text.SentencepieceTokenizer(model + _field(3, _field(2, normalization)))

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return self.resource.tokenize(tf.strings.regex_replace(texts, SPACES, " "))


class ByteLevelBPE(Tokenizer):
    """RoBERTa's. SentencePiece merges the bytes of each word, best score first, so an earlier merge scores higher."""

    def __init__(self, described: Mapping[str, Any]) -> None:
        ids, self._adds_space = described["model"]["vocab"], described["pre_tokenizer"].get("add_prefix_space")
        self.first, self.last, self.unknown = ids["<s>"], ids["</s>"], ids["<unk>"]
        # A merge is a pair of pieces, or in older files one string with a space between them.
        merged = ["".join(merge).replace(" ", "") for merge in described["model"]["merges"]]
        scores = dict.fromkeys(map(chr, BYTE_CHARACTERS), 0) | {piece: -rank for rank, piece in enumerate(merged)}
        types = dict.fromkeys(scores, NORMAL) | {"<unk>": UNKNOWN}
        model = _pieces((piece, scores.get(piece, 0), types.get(piece, CONTROL)) for piece in sorted(ids, key=ids.get))
        no_rules = struct.pack("<I", 1024) + bytes(1025)  # an empty trie; with none at all, SentencePiece logs a line
        bpe, no_dummy_prefix = _field(2, _field(3, 2)), _field(3, _field(2, no_rules) + _field(3, 0))
        self.resource = tensorflow_text.SentencepieceTokenizer(model + bpe + no_dummy_prefix)

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        words = _after_space(texts) if self._adds_space else texts
        # GPT-2's pattern leaves the last of several spaces to the next word. RE2 cannot look ahead, so it takes two.
        for pattern in (
            f"[{WHITESPACE}]?[^{WHITESPACE}]+",
            rf"'s|'t|'re|'ve|'m|'ll|'d| ?\pL+| ?\pN+| ?[^{WHITESPACE}\pL\pN]+",
        ):
            # No UTF-8 text holds the byte 0xFF. tensorflow-text's regex_split would end a text at a null character.
            mark = functools.partial(tf.strings.regex_replace, pattern=pattern, rewrite=b"\xff\\0\xff")
            words = tf.strings.split(tf.ragged.map_flat_values(mark, words), b"\xff")
        bytes_ = tf.strings.unicode_decode(words.flat_values, "ISO-8859-1")
        printable = tf.strings.unicode_encode(tf.gather(BYTE_CHARACTERS, bytes_), "UTF-8")
        return words.with_flat_values(self.resource.tokenize(printable)).merge_dims(1, -1)

    def words(self, words: tf.Tensor) -> tf.RaggedTensor:
        return super().words(_after_space(words))


def _after_space(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(texts, "^[^ ]", r" \0")


def _pieces(pieces: Iterable[tuple[str, float, int]]) -> bytes:
    """A SentencePiece model's vocabulary: the text, score and type of each piece, in the order of their ids."""
    return b"".join(
        _field(1, _field(1, piece.encode()) + _field(2, float(score)) + _field(3, kind))
        for piece, score, kind in pieces
    )


def _field(number: int, value: bytes | float) -> bytes:
    """One field, by its number in sentencepiece_model.proto. tensorflow-text has no Python classes for that file."""
    if isinstance(value, bytes):
        return _varint(number << 3 | 2) + _varint(len(value)) + value
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 5) + struct.pack("<f", value)


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def tokenizer_of(model: ModelFolder) -> Tokenizer:
    kinds: dict[str, Callable[[Any], Tokenizer]] = {"WordPiece": WordPiece, "Unigram": Unigram, "BPE": ByteLevelBPE}
    kind, described = model.tokenizer
    return kinds[kind](described)
