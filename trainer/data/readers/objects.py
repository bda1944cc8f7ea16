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
        return _read_mapping(data, options)
    if (series := frames.columns(data)) is not None:
        return Source(named_columns.read(SOURCE, _renumbered(series, options), options))
    if isinstance(data, tuple) and len(data) == 2 and _are_inputs_and_labels(*data):
        return _read_pair(data[0], data[1], options)
    items = frames.values(data)
    items = items.values if isinstance(items, Categorical) else items
    if not getattr(items, "ndim", 1):
        raise InputError(f"One {type(data).__name__} is not data. Give a path, a frame, a dict, a list or an array.")
    if not len(items):
        raise InputError(f"{SOURCE} has no rows.")
    if names_in_row := _names_in_row(data, options):
        items = [dict(zip(names_in_row, items, strict=True))]
    if isinstance(items, list) and all(isinstance(row, Mapping) for row in items):
        names = dict.fromkeys(name for row in items for name in row)
        return Source(named_columns.read(SOURCE, {name: [row.get(name) for row in items] for name in names}, options))
    if (name := options.spec and options.spec.one_text) and all(isinstance(text, str | None) for text in items):
        return Source(type_columns("the texts", {name: items}, options))
    return arrays.read_arrays(items, options, SOURCE)


def _read_mapping(data: Mapping[Any, Any], options: ReadOptions) -> Source:
    if data and all(isinstance(column, Mapping) for column in data.values()):  # as a frame's `to_dict` gives
        rows = dict.fromkeys(row for column in data.values() for row in column)
        data = {name: list(map(column.get, rows)) for name, column in data.items()}
    if data.keys() <= {"x", "y"} and not _is_positional(options) and frames.columns(data.get("x")) is not None:
        return _read_pair(data["x"], data["y"], options) if "y" in data else read(data["x"], options)
    return arrays.read_arrays(data, options, SOURCE)


def _is_positional(options: ReadOptions) -> bool:
    """Whether the training data's inputs had no names, and so were numbered from 1."""
    inputs = options.spec.named("input") if options.spec else []
    return bool(inputs) and all(map(str.isdecimal, inputs)) and "0" not in options.columns


def _renumbered(series: dict[str, Any], options: ReadOptions) -> dict[str, Any]:
    """pandas numbers unnamed columns from 0. A frame with no gap in its numbers may also lack the target."""
    if not ("0" in series and all(map(str.isdecimal, series)) and _is_positional(options)):
        return series
    others = sorted(
        (name for name in options.columns if name.isdecimal() and options.column(name).role != "target"), key=int
    )
    if list(series) == list(map(str, range(len(others)))):
        return dict(zip(others, series.values(), strict=True))
    return {str(int(name) + 1): values for name, values in series.items()}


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
    return Source(named_columns.read(SOURCE, _renumbered(series, options) | {target: labels}, options), target=target)
