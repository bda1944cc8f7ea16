"""Making columns and tables out of arrays."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from trainer.config.errors import InputError, suggest
from trainer.data import storage
from trainer.data.labels import spell_number
from trainer.data.readers.kinds.raw import Distinct
from trainer.data.readers.memory import type_columns
from trainer.data.spec import FileFormat, Kind
from trainer.data.table import Array, Column, ReadOptions, Table, find_name

LABEL = "label"
NAMING_KINDS = ("category", "boolean", "text", "labels")


def target_name(options: ReadOptions) -> str:
    return (options.spec and options.spec.target) or LABEL


def wanted_kind(name: str, options: ReadOptions) -> Kind | None:
    """The kind that training or the user has settled for a column."""
    if options.column(name).role == "identifier":
        return "text"
    return options.column(name).kind or options.column_types.get(name)


def with_types_by_name(names: Collection[str], options: ReadOptions) -> ReadOptions:
    types = {find_name(name, names) or name: kind for name, kind in options.column_types.items()}
    return replace(options, column_types=types)


def coded(codes: Array, names: Sequence[str | None], kind: Kind = "category", trim: bool = True) -> Column:
    """A column whose row `i` is `names[codes[i]]`. None and blanks are missing."""
    cells = Distinct.of([(name or "").strip() if trim else name or "" for name in names], codes)
    return Column(kind, cells.codes, cells.levels)


def classes(values: Array, kind: Kind = "category") -> Column:
    """Numbers or strings as the names of classes."""
    distinct, codes = np.unique(values, return_inverse=True)
    if values.dtype.kind in "iuf":
        return coded(codes, [None if np.isnan(value) else spell_number(float(value)) for value in distinct], kind)
    return coded(codes, distinct.astype(str).tolist(), kind)


def numbers(source: str, name: str, values: Array, kind: Kind | None = None) -> Column:
    """A column of numbers, which are names if `kind` says so. NaN is missing."""
    if (infinite := np.flatnonzero(np.isinf(values))).size:
        raise InputError(
            f"{source}: row {infinite[0] + 1} of column {name} is infinite. "
            "Replace it with a number, or with NaN if it is missing."
        )
    if kind in NAMING_KINDS:
        return classes(values, kind)
    if kind not in (None, "number", "date"):
        raise InputError(f"{source}: column {name} holds single numbers, so its type cannot be {kind}.")
    return storage.stored(kind or "number", values)


def class_labels(source: str, values: Array, options: ReadOptions) -> Column:
    """Numbers that stand for classes, unless training or the user took them as quantities."""
    name = target_name(options)
    return numbers(source, name, values, wanted_kind(name, options) or "category")


def named_labels(source: str, names: Sequence[str | None], options: ReadOptions) -> Column:
    """Names of classes, spelt as given, unless training or the user took them as quantities."""
    name = target_name(options)
    kind = wanted_kind(name, options) or "category"
    if kind in NAMING_KINDS:
        return coded(np.arange(len(names)), names, kind)
    return typed(source, {name: list(names)}, options).columns[name]


def one_hot_classes(values: Array) -> Array | None:
    """The position of each row's 1, if all else is 0."""
    if values.ndim != 2 or values.shape[1] < 2 or values.dtype.kind not in "biuf":
        return None
    is_one_hot = ((values == 0) | (values == 1)).all() and (values.sum(axis=1) == 1).all()
    return values.argmax(axis=1) if is_one_hot else None


def typed(source: str, values: dict[str, Any], options: ReadOptions) -> Table:
    """Columns of single values, typed as a table's would be."""
    if not values:
        return Table(source, {})
    named = {name: kind for name, kind in options.column_types.items() if name in values}
    spec = options.spec and replace(
        options.spec, columns={name: column for name, column in options.columns.items() if name in values}
    )
    return type_columns(source, values, replace(options, column_types=named, spec=spec))


def make_table(source: str, columns: dict[str, Column], options: ReadOptions, file: FileFormat | None = None) -> Table:
    """Checks that the columns are what --column_types asks for."""
    if not options.spec:
        _check_column_types(source, {name: column.kind for name, column in columns.items()}, options)
    return Table(source, columns, file or FileFormat())


def _check_column_types(source: str, kinds: dict[str, Kind], options: ReadOptions) -> None:
    for name, kind in options.column_types.items():
        if name not in kinds:
            raise InputError(f"--column_types names {name}, which {source} lacks. {suggest(name, kinds)}")
        if kinds[name] != kind:
            raise InputError(f"{source}: column {name} is {kinds[name]}, and cannot be read as {kind}.")
