"""What every reader returns: named, typed columns of equal length, and the splits that a source has."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Kind = Literal["number", "date", "category", "boolean", "text", "image", "array"]


@dataclass(frozen=True)
class Column:
    """One value per row. `values` may be memory-mapped.

    | kind                    | values                                         | missing |
    | number                  | float64 [rows], finite                         | NaN     |
    | date                    | float64 [rows], seconds since 1970 in UTC      | NaN     |
    | category, boolean, text | int32 [rows], positions in `levels`            | -1      |
    | image                   | uint8 [rows, height, width, 1 or 3]            |         |
    | array                   | float32 [rows, ...], finite, at least two axes |         |
    """

    kind: Kind
    values: Array
    levels: Array | None = None  # the distinct strings, sorted and trimmed, spelt as in the file


@dataclass(frozen=True)
class Table:
    source: str  # how messages name the file or folder
    columns: dict[str, Column]
    # How the file was read, as JSON values. Given back as `ReadOptions.like`, it reads a twin file alike.
    layout: dict[str, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())).values)


@dataclass(frozen=True)
class Source:
    """Everything at one path. Data that is not divided into splits is all `train`."""

    train: Table
    validation: Table | None = None
    test: Table | None = None
    target: str | None = None  # the column that the format itself marks as the label


@dataclass(frozen=True)
class ReadOptions:
    """What the user, or the training data, settles about a file. None leaves it to the reader."""

    header: bool | None = None
    column_types: Mapping[str, Kind] = field(default_factory=dict)  # by name, or by position from 1
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None  # "point" or "comma"
    date_order: str | None = None  # "dmy" or "mdy"
    sheet: str | None = None
    image_size: tuple[int, int] | None = None  # height, width
    task: str | None = None  # with `target`, tells plain text and CoNLL from tables
    target: str | None = None  # by name, or by position from 1
    like: Mapping[str, Any] | None = None  # the training table's layout, for test and prediction files


def is_verbatim(name: str, options: ReadOptions) -> bool:
    """Whether the column is only echoed beside predictions, and so keeps the file's spelling."""
    return name in (options.like or {}).get("verbatim", ())


def by_position(names: Collection[str]) -> dict[str, str]:
    """Each name, under itself and under its position from 1."""
    return {str(position): name for position, name in enumerate(names, 1)} | {name: name for name in names}


def is_empty(column: Column) -> bool:
    if column.levels is not None:
        return not len(column.levels)
    values = column.values
    return values.ndim == 1 and bool(np.isnan(values[:100]).all() and np.isnan(values).all())
