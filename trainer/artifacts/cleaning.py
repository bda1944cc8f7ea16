"""What the reader does to a cell of text, in TensorFlow operations, so that an exported model takes raw cells."""

from collections.abc import Iterable, Mapping

import tensorflow as tf

from trainer.artifacts.normalization import composed
from trainer.config.tasks import TASKS
from trainer.data.readers.kinds.categories import Respelling
from trainer.data.readers.tables.spelling import NO_BREAK_SPACE, PADDING, ZERO_FRACTION
from trainer.data.spec import TableSpec

_replace = tf.strings.regex_replace

_ITEM = r"""(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|(-?\d+(?:\.\d+)?))"""  # of a list, in JSON or Python
_LIST = rf"\[\s*(?:{_ITEM}\s*(?:,\s*{_ITEM}\s*)*,?\s*)?\]"
_ESCAPED = {"\\": "\\", '"': '"', "'": "'", "/": "/", "n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f"}


def cleaned(raw: Mapping[str, tf.Tensor], spec: TableSpec) -> dict[str, tf.Tensor]:
    """By column, with "" for a missing value. Columns are stacked, so that a wide table needs no more operations."""
    groups: dict[Respelling | None, list[str]] = {}
    aligned = spec.task is not None and TASKS[spec.task].aligned
    for name in raw:
        if raw[name].dtype == tf.string:
            rules = None if spec.is_prompt(name) else Respelling.of(spec.columns[name].format, aligned)
            groups.setdefault(rules, []).append(name)
    if not (names := [name for group in groups.values() for name in group]):
        return dict(raw)
    cells = tf.stack([raw[name] for name in names])
    cells = tf.reshape(composed(_replace(tf.reshape(cells, [-1]), NO_BREAK_SPACE, " ")), tf.shape(cells))
    stacks = tf.split(cells, [len(group) for group in groups.values()])
    cells = tf.concat([_respelt(it, rules) if rules else it for it, rules in zip(stacks, groups, strict=True)], 0)
    return dict(raw) | dict(zip(names, tf.unstack(cells, len(names)), strict=True))


def _any_of(texts: Iterable[str]) -> str:
    return "|".join("".join(rf"\x{{{ord(character):x}}}" for character in text) for text in sorted(texts))


def _respelt(cells: tf.Tensor, rules: Respelling) -> tf.Tensor:
    cells = _replace(_replace(cells, f"^(?:{_any_of(PADDING)})+", ""), f"(?:{_any_of(PADDING)})+$", "")
    cells = tf.where(tf.strings.regex_full_match(cells, _any_of(rules.missing)), "", cells)
    if rules.lists:
        cells = tf.where(tf.strings.regex_full_match(cells, _LIST), _joined_items(cells, rules.separator), cells)
    return _replace(cells, f"^{ZERO_FRACTION[rules.decimal]}$", r"\1") if rules.decimal else cells


def _joined_items(lists: tf.Tensor, separator: str | None) -> tf.Tensor:
    """Without a `separator`, as `spelling.join_tokens`."""
    items = _replace(_replace(lists, r"^\[\s*|\]$", ""), rf"{_ITEM}\s*,?\s*", "\\1\\2\\3\x1f")
    items = _unescaped(_replace(items, "\x1f$", ""))
    return _replace(items if separator else _replace(items, " ", NO_BREAK_SPACE), "\x1f", separator or " ")


def _unescaped(texts: tf.Tensor) -> tf.Tensor:
    r"""Every escape is first written as \uXXXX. A run of those is UTF-16 in hexadecimal digits."""
    for letter, character in _ESCAPED.items():
        texts = _replace(texts, _any_of(["\\" + letter]), rf"\\u{ord(character):04x}")
    texts = _replace(_replace(texts, r"\\x", r"\\u00"), r"(?:\\u[[:xdigit:]]{4})+", "\x1e\\0\x1e")
    pieces = tf.strings.split(tf.reshape(texts, [-1]), "\x1e")
    escaped = tf.strings.regex_full_match(pieces.flat_values, r"(?:\\u[[:xdigit:]]{4})+")
    digits = _replace(tf.strings.lower(tf.where(escaped, pieces.flat_values, "")), r"\\u", "")
    codes = tf.strings.unicode_decode(digits, "UTF-8")
    values = tf.where(codes.flat_values >= ord("a"), codes.flat_values - ord("a") + 10, codes.flat_values - ord("0"))
    octets = tf.gather([bytes([octet]) for octet in range(256)], values[0::2] * 16 + values[1::2])
    utf16 = tf.strings.unsorted_segment_join(octets, codes.value_rowids()[0::2], codes.nrows())
    decoded = tf.where(escaped, tf.strings.unicode_transcode(utf16, "UTF-16-BE", "UTF-8"), pieces.flat_values)
    return tf.reshape(tf.strings.unsorted_segment_join(decoded, pieces.value_rowids(), pieces.nrows()), tf.shape(texts))
