"""Reads what Python code holds: frames, columns by name, rows as dicts, lists of texts and arrays."""

from collections.abc import Mapping
from typing import Any

from trainer.config.errors import InputError
from trainer.data.readers import arrays, frames, named_columns
from trainer.data.readers.memory import Categorical, type_columns
from trainer.data.table import ReadOptions, Source

SOURCE = "the data"


def read(data: Any, options: ReadOptions) -> Source:
    if isinstance(data, Mapping):
        return arrays.read_arrays(data, options, SOURCE)
    if (series := frames.columns(data)) is not None:
        return Source(named_columns.read(SOURCE, series, options))
    items = frames.values(data)
    items = items.values if isinstance(items, Categorical) else items
    if not getattr(items, "ndim", 1):
        raise InputError(f"A {type(data).__name__} is not data. Give a path, a frame, a dict, a list or an array.")
    if isinstance(items, list) and all(isinstance(row, Mapping) for row in items):
        names = dict.fromkeys(name for row in items for name in row)
        return Source(named_columns.read(SOURCE, {name: [row.get(name) for row in items] for name in names}, options))
    if (name := options.spec and options.spec.one_text) and all(isinstance(text, str | None) for text in items):
        return Source(type_columns("the texts", {name: items}, options))
    return arrays.read_arrays(items, options, SOURCE)
