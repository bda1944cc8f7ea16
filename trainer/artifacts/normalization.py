"""Unicode's normal form C (UAX #15) in plain TensorFlow operations, from the tables of Python's `unicodedata`."""

import functools
import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

_CODES = 0x30000  # no later character decomposes or combines
_PAIR = 1 << 21  # two code points as one key: first * _PAIR + second
_CLASSES = 256


@dataclass(frozen=True)
class _Tables:
    """A character of combining class 0 is a starter. The others are marks."""

    parts: dict[int, list[int]]  # the full decomposition, padded with -1
    classes: dict[int, int]
    composites: dict[int, int]  # by pair


@functools.cache
def _tables() -> _Tables:
    parts, classes, composites = {}, {}, {}
    for code, character in enumerate(map(chr, range(_CODES))):
        if combining := unicodedata.combining(character):
            classes[code] = combining
        if (decomposed := unicodedata.normalize("NFD", character)) == character:
            continue
        if not "가" <= character <= "힣":  # a Hangul syllable holds no marks to reorder, so it can stay whole
            parts[code] = [*map(ord, decomposed), -1, -1, -1][:4]
        if unicodedata.is_normalized("NFC", character):
            composites[ord(unicodedata.normalize("NFC", decomposed[:-1])) * _PAIR + ord(decomposed[-1])] = code
    return _Tables(parts, classes, composites)


def composed(texts: tf.Tensor) -> tf.Tensor:
    """[texts] -> [texts], as `unicodedata.normalize("NFC", text)` gives."""
    # Text below U+0300, where the marks begin, is always composed.
    rows = tf.where(~tf.strings.regex_full_match(texts, r"[\x00-\x{2FF}]*"))
    return tf.cond(
        tf.size(rows) > 0,
        lambda: tf.tensor_scatter_nd_update(texts, rows, _normalized(tf.gather_nd(texts, rows))),
        lambda: texts,
    )


def _normalized(texts: tf.Tensor) -> tf.Tensor:
    """Works on all the texts end to end, with a NUL before each, which nothing combines with."""
    decoded = tf.strings.unicode_decode(tf.strings.join(["\0", texts]), "UTF-8")
    codes, rows = _decompose(decoded.flat_values, decoded.value_rowids())
    classes = _lookup(_tables().classes, codes, 0)
    clusters = tf.cumsum(tf.cast(classes == 0, tf.int64))  # each a starter and the marks after it
    order = tf.argsort(clusters * _CLASSES + tf.cast(classes, tf.int64), stable=True)
    state = (True, tf.gather(codes, order), tf.gather(classes, order), rows)
    shapes = (tf.TensorShape([]), *[tf.TensorShape([None])] * 3)
    _, codes, _, rows = tf.while_loop(lambda changed, *_: changed, lambda _, *rest: _compose(*rest), state, shapes)
    encoded = tf.strings.unicode_encode(tf.RaggedTensor.from_value_rowids(codes, rows, validate=False), "UTF-8")
    return tf.strings.substr(encoded, 1, -1)


def _decompose(codes: tf.Tensor, rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    parts = _lookup(_tables().parts, codes, tf.pad(codes[:, None], [[0, 0], [0, 3]], constant_values=-1))
    present = tf.where(parts >= 0)
    return tf.gather_nd(parts, present), tf.gather(rows, present[:, 0])


def _compose(codes: tf.Tensor, classes: tf.Tensor, rows: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """Each starter takes in the first character after it that it can. Says first whether any did."""
    positions, size = tf.range(tf.size(codes)), tf.size(codes)
    starters_before = tf.cumsum(tf.cast(classes == 0, tf.int32), exclusive=True)
    starters = tf.gather(tf.boolean_mask(positions, classes == 0), tf.maximum(starters_before - 1, 0))
    pairs = tf.cast(tf.gather(codes, starters), tf.int64) * _PAIR + tf.cast(codes, tf.int64)
    composites = _lookup(_tables().composites, pairs, 0)
    before = tf.roll(classes, 1, 0)
    possible = (composites > 0) & ((before == 0) | (before < classes))  # else a mark between them blocks it
    possible &= ~tf.gather(possible, starters)  # that starter joins the one before it first
    taken = positions == tf.gather(
        tf.math.unsorted_segment_min(tf.where(possible, positions, size), starters, size), starters
    )
    codes = tf.tensor_scatter_nd_update(
        codes, tf.boolean_mask(starters, taken)[:, None], tf.boolean_mask(composites, taken)
    )
    return tf.reduce_any(taken), *(tf.boolean_mask(values, ~taken) for values in (codes, classes, rows))


def _lookup(table: dict[int, Any], keys: tf.Tensor, default: Any) -> tf.Tensor:
    """By bisection in constants, which need no initializing when the model loads."""
    known = tf.constant(sorted(table), keys.dtype)
    values = np.array([table[key] for key in sorted(table)], np.int32)
    places = tf.minimum(tf.searchsorted(known, keys), len(table) - 1)
    found = tf.reshape(tf.gather(known, places) == keys, [-1, *[1] * (values.ndim - 1)])
    return tf.where(found, tf.gather(values, places), default)
