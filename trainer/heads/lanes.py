"""A running text as examples: one stream of tokens, cut into lanes that are read side by side."""

import math

import numpy as np
import tensorflow as tf

from trainer import terminal
from trainer.data import labels
from trainer.data.batches import Examples
from trainer.data.splits import Split
from trainer.data.table import Array
from trainer.data.tokens import BOUNDARY, CHUNK
from trainer.encoders.text import TextEncoder


def token_stream(split: Split, encoder: TextEncoder) -> Array:
    """The ids of the split's rows, end to end, after a boundary token."""
    texts = labels.spell_rows(split.table.columns[encoder.column])
    end, parts = "" if split.table.file.running else "\n", [np.array([BOUNDARY])]
    with terminal.progress("encoding", len(split)) as update:
        for start in range(0, len(split), CHUNK):
            chunk = tf.constant([texts[row] + end for row in split.rows[start : start + CHUNK]])
            parts.append(encoder.vocabulary.ids(encoder.tokenize(chunk)).flat_values)
            update(start, "")
    return np.concatenate(parts, dtype=np.int32)


def in_lanes(stream: Array, lanes: int, width: int) -> Examples:
    """Rows of `width` tokens, each with the tokens that follow them as its target. Padding fills the last lane."""
    size = math.ceil((len(stream) - 1) / (lanes * width)) * lanes * width
    text, target = (np.pad(part, (0, size - len(part))).reshape(-1, width) for part in (stream[:-1], stream[1:]))
    arrays, counts = {"text": text[..., None], "target": target}, np.count_nonzero(target, axis=1)
    return Examples(arrays, np.arange(len(text)), counts=counts, in_lanes=True)
