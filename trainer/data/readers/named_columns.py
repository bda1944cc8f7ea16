"""Columns by name, of which some may hold an image or an array in each row."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trainer.data.readers import columns, frames, kinds, tensors
from trainer.data.readers.memory import Categorical, Values, count_rows, type_columns
from trainer.data.table import Array, ReadOptions, Table


def read(source: str, data: Mapping[Any, Any], options: ReadOptions) -> Table:
    """With a single value under any name, the mapping is one row."""
    single = {name for name, values in data.items() if _is_single(values)}
    given = {
        str(name): [values] if name in single or (single and len(values) != 1) else frames.values(values)
        for name, values in data.items()
    }
    stacked = {name: array for name in given if (array := _tensor(given[name], name, options)) is not None}
    if not stacked:
        return type_columns(source, given, options)
    count_rows(source, given)
    options = kinds.with_names(source, given, options)
    found = {name: tensors.named_tensor(source, name, array, options) for name, array in stacked.items()}
    found |= columns.typed(source, {name: given[name] for name in given if name not in stacked}, options).columns
    return columns.make_table(source, {name: found.pop(name) for name in given if name in found} | found, options)


def _is_single(value: Any) -> bool:
    return isinstance(value, str | bytes) or not hasattr(value, "__len__") or getattr(value, "ndim", 1) == 0


def _tensor(values: Values | Categorical, name: str, options: ReadOptions) -> Array | None:
    """The column as one array, if each row has a matrix or more, or if training had an image or an array there."""
    if isinstance(values, Categorical) or not len(values) or not isinstance(values[0], list | np.ndarray):
        return None
    if options.column(name).kind not in tensors.NAMES and not (len(values[0]) and np.ndim(values[0][0])):
        return None
    try:
        array = np.asarray(values if isinstance(values, list) or values.dtype != object else values.tolist())
    except ValueError:
        return None
    return array if array.dtype.kind in "biuf" else None
