"""The columns of pandas and Polars frames and of Arrow tables. Those libraries are never imported."""

import statistics
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers.memory import Categorical, Values
from trainer.data.readers.tables.spelling import EXACT_INTEGERS


def _library(kind: type) -> str | None:
    """Of the class or a base class, so that a GeoPandas frame counts too."""
    modules = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((module for module in modules if module in _SERIES), None)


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
    if library := _library(type(column)):
        return _SERIES[library](column)
    return list(column) if isinstance(column, Iterable) and not hasattr(column, "__array__") else np.asarray(column)


def _pandas(series: Any) -> Values | Categorical:
    series = series if hasattr(series, "hasnans") else sys.modules["pandas"].Series(series)
    dtype = series.dtype
    if hasattr(dtype, "pyarrow_dtype"):
        return _arrow(series.array.__arrow_array__())
    if dtype.kind in "Mm":
        return np.asarray(series.to_numpy(f"{dtype.kind}8[us]", na_value=np.dtype(f"{dtype.kind}8[us]").type("NaT")))
    if dtype.kind in "biuf" and not (dtype.kind != "f" and series.hasnans):
        return np.asarray(series.to_numpy(na_value=np.nan) if series.hasnans else series.to_numpy())
    if dtype.kind in "iu" and _is_exact(floats := series.to_numpy(np.float64, na_value=np.nan)):
        return np.asarray(floats)
    objects: list[Any] = series.to_numpy(object, na_value=None).tolist()
    return Categorical(objects) if dtype.name == "category" else objects


def _polars(series: Any) -> Values | Categorical:
    dtype = series.dtype
    if str(dtype).startswith(("Categorical", "Enum")):
        return Categorical(series.to_list())
    is_array = dtype.is_integer() or dtype.is_float() or str(dtype).startswith(("Date", "Duration", "Array"))
    return array if is_array and _is_exact(array := np.asarray(series.to_numpy())) else list(series.to_list())


def _arrow(series: Any) -> Values | Categorical:
    name = str(series.type)
    if name.startswith("dictionary"):
        return Categorical(series.to_pylist())
    is_array = name.startswith(("int", "uint", "float", "double", "timestamp", "date", "duration"))
    return array if is_array and _is_exact(array := np.asarray(series)) else list(series.to_pylist())


def _is_exact(array: Any) -> bool:
    """Integers with gaps become floats, which would round long identifiers."""
    return array.dtype.kind != "f" or not (np.abs(array) >= EXACT_INTEGERS).any()


_SERIES = {"pandas": _pandas, "polars": _polars, "pyarrow": _arrow}
