"""Making columns and tables out of arrays."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from trainer.config.errors import InputError
from trainer.data import storage
from trainer.data.labels import spell_number
from trainer.data.readers.kinds import with_names
from trainer.data.readers.kinds.raw import Distinct
from trainer.data.readers.memory import type_columns
from trainer.data.readers.tables.spelling import spell
from trainer.data.spec import FileFormat, Kind
from trainer.data.table import Array, Column, ReadOptions, Table

LABEL = "label"
NAMING_KINDS = ("category", "boolean", "text", "labels")


def target_name(options: ReadOptions) -> str:
    return (options.spec and options.spec.target) or LABEL


def wanted_kind(name: str, options: ReadOptions) -> Kind | None:
    """The kind that training or the user has settled for a column."""
    if options.column(name).role == "identifier":
        return "text"
    return options.column(name).kind or options.column_types.get(name)


def coded(codes: Array, names: Sequence[str | None], kind: Kind = "category", trim: bool = True) -> Column:
    """A column whose row `i` is `names[codes[i]]`. None and blanks are missing."""
    cells = Distinct.of([(name or "").strip() if trim else name or "" for name in names], codes)
    return Column(kind, cells.codes, cells.levels)


def numbers(source: str, name: str, values: Array, kind: Kind | None = None) -> Column:
    """A column of numbers, which are names if `kind` says so. NaN is missing."""
    if (infinite := np.flatnonzero(np.isinf(values))).size:
        raise InputError(
            f"{source}: row {infinite[0] + 1} of column {name} is infinite. "
            "Replace it with a number, or with NaN if it is missing."
        )
    if kind in NAMING_KINDS:
        distinct, codes = np.unique(values, return_inverse=True)
        return coded(codes, [None if np.isnan(value) else spell_number(float(value)) for value in distinct], kind)
    return storage.stored("date" if kind == "date" else "number", values)


def label_column(source: str, values: Array, options: ReadOptions, usual: Kind = "number") -> Column:
    """One label for each example, or one-hot rows. Numbers have the `usual` kind, unless another is wanted."""
    name = target_name(options)
    if is_one_hot(values):
        values, usual = values.argmax(axis=1), "category"
    if sum(size != 1 for size in values.shape) > 1:
        raise InputError(f"{source} has the shape {values.shape} and is not one-hot. Give one label per example.")
    values = values.reshape(-1)
    if values.dtype.kind in "iuf":
        return numbers(source, name, values, wanted_kind(name, options) or usual)
    if values.dtype.kind in "SU":
        return named_labels(source, list(map(spell, values.tolist())), options)
    return typed(source, {name: values}, options).columns[name]


def named_labels(source: str, names: Sequence[str | None], options: ReadOptions) -> Column:
    """Names of classes, spelt as given, unless training or the user took them as quantities."""
    name = target_name(options)
    kind = wanted_kind(name, options) or "category"
    if kind in NAMING_KINDS:
        return coded(np.arange(len(names)), names, kind)
    return typed(source, {name: list(names)}, options).columns[name]


def is_one_hot(values: Array) -> bool:
    is_matrix = values.ndim == 2 and values.shape[1] > 1 and values.dtype.kind in "biuf"
    return bool(is_matrix and ((values == 0) | (values == 1)).all() and (values.sum(axis=1) == 1).all())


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
    for name, kind in {} if options.spec else with_names(source, columns, options).column_types.items():
        if columns[name].kind != kind:
            raise InputError(f"{source}: column {name} is {columns[name].kind}, and cannot be read as {kind}.")
    return Table(source, columns, file or FileFormat())
