"""Sums a data set up, for the defaults to go by."""

import math

import numpy as np

from trainer.config.defaults import DataShape
from trainer.config.settings import Config
from trainer.data.dataset import Dataset
from trainer.data.splits import Split
from trainer.data.words import count

LONG_TEXT = 10  # words; beside other columns, a shorter text is a bag of words and leaves the model a table's


def _mean_words(train: Split, name: str) -> float:
    levels = train.table.columns[name].levels
    codes = train.values(name, most=1000)
    texts = [] if levels is None else levels[codes[codes >= 0]].tolist()
    return float(np.mean([count(text, "word") for text in texts])) if texts else 0.0


def _running_tokens(train: Split, name: str, tokenizer: str) -> int:
    levels = train.table.columns[name].levels
    assert levels is not None
    end = "" if train.table.file.running else "\n"
    return int(
        np.array([count(text + end, tokenizer, reversible=True) for text in levels.tolist()])[train.values(name)].sum()
    )


def of(config: Config, data: Dataset) -> DataShape:
    train, readings = data.train, data.inputs.readings
    texts = [name for name, reading in readings.items() if reading in ("text", "words", "prompt", "tree")]
    words = max((_mean_words(train, name) for name in texts), default=None)
    tensors = [values for name in readings if (values := train.table.columns[name].values).ndim > 2]
    sides: tuple[int, ...] = ()
    if tensors:
        kind, sides = "image" if tensors[0].ndim == 4 else "series", tensors[0].shape[1:-1]
    elif "step" in readings.values():
        kind, sides = "series", (len(readings),)
    elif words is not None and (len(texts) == len(readings) or words >= LONG_TEXT):
        kind = "tree" if "tree" in readings.values() else "text"
    else:
        kind = "table"
    size = len(train)
    if data.task == "language_model":
        size = _running_tokens(train, data.target, config.tokenizer or "char")
    target_words = _mean_words(train, data.target) if data.task == "seq2seq" else math.nan
    return DataShape(kind, sides, size, "validation" in data.splits, words, target_words)
