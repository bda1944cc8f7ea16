"""Reads what Python code holds: frames, columns by name, rows as dicts, lists of texts and arrays."""

from collections.abc import Mapping
from typing import Any

from trainer.config.errors import InputError
from trainer.data.readers import arrays, columns, frames, named_columns
from trainer.data.readers.memory import Categorical, type_columns
from trainer.data.table import ReadOptions, Source, find_name

SOURCE = "the data"


def read(data: Any, options: ReadOptions) -> Source:
    if isinstance(data, Mapping):
        return arrays.read_arrays(data, options, SOURCE)
    if (series := frames.columns(data)) is not None:
        return Source(named_columns.read(SOURCE, series, options))
    if isinstance(data, tuple) and len(data) == 2 and _are_inputs_and_labels(*data):
        return _read_pair(data[0], data[1], options)
    items = frames.values(data)
    items = items.values if isinstance(items, Categorical) else items
    if not getattr(items, "ndim", 1):
        raise InputError(f"One {type(data).__name__} is not data. Give a path, a frame, a dict, a list or an array.")
    if names_in_row := _names_in_row(data, options):
        items = [dict(zip(names_in_row, items, strict=True))]
    if isinstance(items, list) and all(isinstance(row, Mapping) for row in items):
        names = dict.fromkeys(name for row in items for name in row)
        return Source(named_columns.read(SOURCE, {name: [row.get(name) for row in items] for name in names}, options))
    if (name := options.spec and options.spec.one_text) and all(isinstance(text, str | None) for text in items):
        return Source(type_columns("the texts", {name: items}, options))
    return arrays.read_arrays(items, options, SOURCE)


def _names_in_row(data: Any, options: ReadOptions) -> list[str]:
    """A pandas series with an index of strings is one row, unless it is a text model's texts."""
    names = list(data.keys()) if hasattr(data, "iloc") else []
    if not all(isinstance(name, str) for name in names):
        return []
    text = options.spec and options.spec.one_text
    return [] if text and not find_name(text, names) else names


def _shape(values: Any) -> tuple[int, ...]:
    return (len(values), *_shape(values[0])) if isinstance(values, list) and values else getattr(values, "shape", ())


def _are_inputs_and_labels(first: Any, second: Any) -> bool:
    """Two examples would have one shape."""
    return len(_shape(first)) > 1 and _shape(second) not in ((), _shape(first))


def _read_pair(inputs: Any, labels: Any, options: ReadOptions) -> Source:
    if (series := frames.columns(inputs)) is None:
        return arrays.read_arrays({"x": inputs, "y": labels}, options, SOURCE)
    if hasattr(labels, "columns"):
        raise InputError("The labels in (X, y) are a frame. Join it to X, and name its columns in `target`.")
    target = str(getattr(labels, "name", None) or columns.target_name(options))
    return Source(named_columns.read(SOURCE, series | {target: labels}, options), target=target)
