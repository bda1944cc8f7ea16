"""Sums a data set up, for the defaults to go by."""

import math
from collections import Counter

import numpy as np

from trainer.config.defaults import DataShape
from trainer.config.encoders import ENCODERS
from trainer.config.settings import Settings, TextSettings, settings_of
from trainer.config.tasks import TASKS
from trainer.data.dataset import Dataset
from trainer.data.forecasting.loading import Series
from trainer.data.members import spare_rows
from trainer.data.splits import Split
from trainer.data.words import LONG_TEXT, count, split

MOST_KEYWORDS, LEAST_KEYWORD_ROWS = 128, 10


def keywords(train: Split, name: str) -> list[str]:
    """The words that recur in a column's texts, the commonest first; at least one, since no input may be empty."""
    rows = Counter(word for text in train.texts(name, most=20_000) for word in dict.fromkeys(split(text.lower())))
    return [word for word, times in rows.most_common() if times >= LEAST_KEYWORD_ROWS] or ["?"]


def _needs_embeddings(config: Settings, train: Split, texts: list[str]) -> bool:
    """Whether an ensemble's few keywords would miss what the texts hold, or what was asked of them."""
    asked = any(getattr(config, name) != it.default for name, it in settings_of(TextSettings).items())
    return any(asked or len(keywords(train, name)) > MOST_KEYWORDS for name in texts)


def mean_words(train: Split, name: str) -> float:
    texts = train.texts(name, most=1000)
    return float(np.mean([count(text, "word") for text in texts])) if texts else 0.0


def _running_tokens(train: Split, name: str, tokenizer: str) -> int:
    levels = train.table.columns[name].levels
    assert levels is not None
    end = "" if train.table.file.running else "\n"
    return int(
        np.array([count(text + end, tokenizer, reversible=True) for text in levels.tolist()])[train.values(name)].sum()
    )


def _longest(train: Split, name: str, tokenizer: str | None) -> int:
    levels = train.table.columns[name].levels
    return 0 if levels is None else count(max(levels.tolist(), key=len, default=""), tokenizer or "word")


def count_classes(train: Split, name: str) -> float:
    """Rare ones count less: it is the perplexity of the labels."""
    counts = np.unique(train.values(name, most=200_000), return_counts=True)[1]
    shares = counts / counts.sum()
    return math.exp(-float(shares @ np.log(shares)))


def _width(train: Split, name: str) -> float:
    """A category is one-hot up to a point, and beyond that a level's vector costs a fraction of an input."""
    column = train.table.columns[name]
    if column.levels is None:
        return math.prod(column.values.shape[1:])
    return min(len(column.levels), 64 + len(column.levels) / 32)


def of(config: Settings, data: Dataset) -> DataShape:
    if isinstance(data, Series):
        return data.shape()
    train, encoders, task = data.train, data.inputs.encoders, TASKS[data.task]
    texts = [name for name, entry in encoders.items() if ENCODERS[entry].text]
    words = max((mean_words(train, name) for name in texts), default=None)
    learnt = [name for name, entry in encoders.items() if not ENCODERS[entry].pretrained]
    tensors = [values for name in learnt if (values := train.table.columns[name].values).ndim > 2]
    modality = next((m for entry in encoders.values() if (m := ENCODERS[entry].modality) != "table"), "table")
    sides: tuple[int, ...] = ()
    if not learnt:
        modality = "features"
    elif tensors:
        modality, sides = "image" if tensors[0].ndim == 4 else "series", tensors[0].shape[1:-1]
    elif modality == "series":
        sides = (len(encoders),)
    elif words is not None and len(texts) < len(encoders) and words < LONG_TEXT:
        modality = "table"
    size = len(train)
    if task.causal:
        size = _running_tokens(train, data.target, config.tokenizer or "char")
    target_words = mean_words(train, data.target) if task.tokenizes_target else math.nan
    classes = count_classes(train, data.target) if task.classes else 0.0
    lengths = [_longest(train, name, config.tokenizer) for name in texts if not task.causal]
    lengths += [_longest(train, data.target, config.target_tokenizer)] if task.tokenizes_target else []
    validated = "validation" in data.splits
    is_table = modality == "table" and task.per_example and not data.workload
    widths = (MOST_KEYWORDS if name in texts else _width(train, name) for name in (*encoders, *data.targets))
    width, wordy = (sum(widths), _needs_embeddings(config, train, texts)) if is_table else (0.0, False)
    longest = max(lengths, default=0)
    return DataShape(
        modality,
        sides,
        size,
        validated,
        words,
        target_words,
        classes,
        longest,
        data.workload,
        width,
        spare_rows(data),
        wordy,
    )
