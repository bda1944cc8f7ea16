"""Making columns and tables out of arrays."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from trainer.config.errors import InputError
from trainer.data import storage
from trainer.data.table import Array, Column, Kind, ReadOptions, Table

LABEL = "label"
LABEL_NAMES = ("label", "labels", "y", "target", "targets", "class", "classes")
CHUNK_BYTES = 32 << 20


def target_name(options: ReadOptions) -> str:
    return (options.like or {}).get("target") or LABEL


def wanted_kind(name: str, options: ReadOptions) -> Kind | None:
    """The kind that training or the user has settled for a column."""
    return (options.like or {}).get("kinds", {}).get(name) or options.column_types.get(name)


def chunks(values: Array) -> Iterator[slice]:
    """Runs of rows that are small enough to copy."""
    rows = max(1, CHUNK_BYTES // max(1, values[:1].size * 8))
    return (slice(start, start + rows) for start in range(0, len(values), rows))


def spell(number: float) -> str:
    return str(int(number)) if float(number).is_integer() else str(number)


def coded(codes: Array, names: Sequence[str | None], kind: Kind = "category") -> Column:
    """A column whose row `i` is `names[codes[i]]`. None and blanks are missing."""
    trimmed = [(name or "").strip() for name in names]
    levels = sorted(set(trimmed) - {""})
    position = {level: index for index, level in enumerate(levels)}
    recode = np.array([position.get(name, -1) for name in trimmed], np.int32)
    return Column(kind, recode[codes], np.array(levels, object))


def classes(values: Array, kind: Kind = "category") -> Column:
    """Numbers or strings as the names of classes."""
    distinct, codes = np.unique(values, return_inverse=True)
    if values.dtype.kind in "iuf":
        return coded(codes, [None if np.isnan(value) else spell(value) for value in distinct], kind)
    return coded(codes, distinct.astype(str).tolist(), kind)


def numbers(source: str, name: str, values: Array, kind: Kind | None = None) -> Column:
    """A column of numbers, which are names if `kind` says so. NaN is missing."""
    if (infinite := np.flatnonzero(np.isinf(values))).size:
        raise InputError(
            f"{source}: row {infinite[0] + 1} of column {name} is infinite. "
            "Replace it with a number, or with NaN if it is missing."
        )
    if kind in ("category", "boolean", "text"):
        return classes(values, kind)
    if kind in ("image", "array"):
        raise InputError(f"{source}: column {name} holds single numbers, so its type cannot be {kind}.")
    column = storage.allocate(values.shape, np.float64)
    column[:] = values
    return Column(kind or "number", column)


def class_labels(source: str, values: Array, options: ReadOptions) -> Column:
    """Numbers that stand for classes, unless training or the user took them as quantities."""
    name = target_name(options)
    return numbers(source, name, values, wanted_kind(name, options) or "category")


def make_table(source: str, columns: dict[str, Column], layout: dict[str, Any] | None = None) -> Table:
    """Adds the layout: each column's kind, each tensor's shape, and the range of each array's values."""
    layout = {**(layout or {}), "kinds": {name: column.kind for name, column in columns.items()}}
    for name, column in columns.items():
        if column.kind in ("image", "array"):
            layout.setdefault("shapes", {})[name] = list(column.values.shape[1:])
        if column.kind == "array":
            layout.setdefault("ranges", {})[name] = [float(column.values.min()), float(column.values.max())]
    return Table(source, columns, layout)
