"""The columns of pandas and Polars frames and of Arrow tables. Those libraries are never imported."""

import statistics
from collections.abc import Iterable
from typing import Any

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers.memory import Categorical, Values
from trainer.data.readers.tables.spelling import EXACT_INTEGERS


def _library(kind: type) -> str | None:
    """Of the class or a base class, so that a GeoPandas frame counts too."""
    modules = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((module for module in modules if module in ("pandas", "polars", "pyarrow")), None)


def columns(data: Any) -> dict[str, Any] | None:
    """The series by name, if `data` is a frame."""
    match _library(type(data)):
        case "pandas" if data.ndim == 2:
            named = [*_index_columns(data), *data.items()]
        case "polars" if hasattr(data, "collect_schema"):
            named = [(series.name, series) for series in data.lazy().collect()]
        case "pyarrow" if hasattr(data, "column_names"):
            pairs = zip(data.column_names, data.columns, strict=True)
            named = [(name, series) for name, series in pairs if not name.startswith("__index_level_")]
        case _:
            return None
    names = ["_".join(filter(None, map(str, name))) if isinstance(name, tuple) else str(name) for name, _ in named]
    if len(set(names)) < len(names):
        raise InputError(f"The frame has two columns called {statistics.mode(names)!r}. Rename or drop one.")
    return {name: series for name, (_, series) in zip(names, named, strict=True)}


def _index_columns(frame: Any) -> list[tuple[Any, Any]]:
    """An index is data unless it only numbers the rows, or repeats a column."""
    levels = [frame.index.get_level_values(position) for position in range(frame.index.nlevels)]
    kept = [level for level in levels if level.name is not None or level.dtype.kind not in "iu"]
    named = {"index" if level.name is None else level.name: level for level in kept}
    return [(name, level) for name, level in named.items() if name not in frame.columns]


def values(column: Any) -> Values | Categorical:
    """Any sequence or series as NumPy or Python values, with NaN or None for missing."""
    if isinstance(column, list | np.ndarray):
        return column
    if _library(type(column)) and len(getattr(column, "shape", ())) < 2:
        return _series(column)
    return list(column) if isinstance(column, Iterable) and not hasattr(column, "__array__") else np.asarray(column)


def _series(series: Any) -> Values | Categorical:
    """The three libraries name their types much alike."""
    name = str(series.dtype if hasattr(series, "dtype") else series.type).lower()
    if name.startswith(("categor", "enum", "dictionary")):
        return Categorical(_objects(series))
    if name.startswith(
        ("int", "uint", "float", "double", "bool", "date", "timestamp", "timedelta", "duration", "array")
    ):
        array = np.asarray(series, "M8[us]" if name.startswith("datetime64") else None)  # in UTC, if it has a zone
        # Integers with gaps become floats, which would round long identifiers.
        if array.dtype != object and not (array.dtype.kind == "f" and (np.abs(array) >= EXACT_INTEGERS).any()):
            return array
    return _objects(series)


def _objects(series: Any) -> list[Any]:
    if _library(type(series)) == "pandas":  # whose own list has NA and NaT for gaps
        return list(series.to_numpy(object, na_value=None))
    return list(series.to_pylist() if hasattr(series, "to_pylist") else series.to_list())
