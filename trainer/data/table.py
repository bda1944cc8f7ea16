"""What every reader returns: named, typed columns of equal length, and the splits that a source has."""

import re
import unicodedata
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from trainer.config.tasks import TASKS
from trainer.data.spec import CellFormat, ColumnSpec, FileFormat, Kind, Role, TableSpec

Array = npt.NDArray[Any]
_UNKNOWN = ColumnSpec(None)


@dataclass(frozen=True)
class Column:
    """One value per row. `values` may be memory-mapped.

    | kind                    | values                                         | missing |
    | number                  | float64 [rows], finite                         | NaN     |
    | date                    | float64 [rows], seconds since 1970 in UTC      | NaN     |
    | category, boolean, text | int32 [rows], positions in `levels`            | -1      |
    | labels                  | the same; a level is a whole set of labels     | -1      |
    | image                   | uint8 [rows, height, width, 1 or 3]            |         |
    | array                   | float32 [rows, ...], finite, at least two axes |         |
    """

    kind: Kind
    values: Array
    levels: Array | None = None  # the distinct strings, sorted and trimmed, spelt as in the file
    format: CellFormat = field(default_factory=CellFormat)
    paths: Array | None = None  # the file that each row's value was read from, which predictions repeat
    spelt: Array | None = None  # each row's cell as the file has it, if `ReadOptions.echoed` asked for that

    def spec(self, role: Role = "unused") -> ColumnSpec:
        span = (float(self.values.min()), float(self.values.max())) if self.kind == "array" else None
        return ColumnSpec(self.kind, role, self.format, self.values.shape[1:], span)


@dataclass(frozen=True)
class Table:
    source: str  # how messages name the file or folder
    columns: dict[str, Column]
    file: FileFormat = field(default_factory=FileFormat)
    folds: Array | None = None  # in an ensemble's own data, per row: the fold of the members that leave it out, or -1

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())).values)

    def spec(self, target: str | None = None) -> TableSpec:
        """Given back as `ReadOptions.spec`, it reads another file alike. An empty column has no kind to match."""
        columns = {name: it.spec("target" if name == target else "unused") for name, it in self.columns.items()}
        columns |= {name: replace(columns[name], kind=None) for name, it in self.columns.items() if is_empty(it)}
        return TableSpec(columns, self.file, self.file.task)


@dataclass(frozen=True)
class Source:
    """Everything at one path. Data that is not divided into splits is all `train`."""

    train: Table
    validation: Table | None = None
    test: Table | None = None
    target: str | None = None  # the column that the format itself marks as the label

    def mapped(self, change: Callable[[Table], Table]) -> Self:
        """With each of its tables changed, the training table first."""
        train = change(self.train)
        validation, test = (None if part is None else change(part) for part in (self.validation, self.test))
        return replace(self, train=train, validation=validation, test=test)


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
    photo_size: Callable[[int], tuple[int, int] | None] = lambda count: (
        None
    )  # for that many, if they share no small size
    task: str | None = None  # with `target`, tells plain text and CoNLL from tables
    target: str | None = None  # by name, or by position from 1
    ignore_columns: tuple[str, ...] = ()
    spec: TableSpec | None = None  # what training settled
    fit_tones: bool = False  # whether the depth and background of images are fitted again, in spite of `spec`
    keep_gaps: bool = False  # whether blank rows stay, as in files to score or predict, whose rows keep their positions
    echoed: tuple[str, ...] = ()  # the columns, by name or position, whose spelling is kept for predictions to repeat

    @property
    def known_task(self) -> str | None:
        return self.task or (self.spec.task if self.spec else None)

    @property
    def aligned(self) -> bool:
        """Whether the task is known to need a label for each token, as tagging does."""
        return self.known_task is not None and TASKS[self.known_task].aligned

    @property
    def causal(self) -> bool:
        """Whether the task is known to learn from running text, as a language model does."""
        return self.known_task is not None and TASKS[self.known_task].causal

    @property
    def unrepaired(self) -> bool:
        return bool(self.spec and self.spec.unrepaired)

    @property
    def file(self) -> FileFormat:
        """The training file's format."""
        return self.spec.file if self.spec else FileFormat()

    @property
    def columns(self) -> Mapping[str, ColumnSpec]:
        """The training file's columns."""
        return self.spec.columns if self.spec else {}

    def column(self, name: str) -> ColumnSpec:
        """What training settled about a column, which may be nothing."""
        return self.columns.get(name, _UNKNOWN)


def count_codes(codes: Array, levels: int) -> Array:
    """How many rows have each level. The code -1, for a missing value, is not counted."""
    return np.bincount(codes + 1, minlength=levels + 1)[1:]


def loosely(name: str) -> str:
    """A name without its case, spaces and underscores."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", name).casefold())


def find_name(wanted: str, names: Collection[str]) -> str | None:
    """The name that a flag means: itself, its position from 1, or the only one that is loosely equal."""
    if wanted in names:
        return wanted
    found = [name for position, name in enumerate(names, 1) if str(position) == wanted]
    found = found or [name for name in names if loosely(name) == loosely(wanted)]
    return found[0] if len(found) == 1 else None


def find_names(wanted: str, names: Collection[str]) -> list[str] | None:
    """As `find_name`, for a list with commas. A name that holds the commas wins."""
    if whole := find_name(wanted, names):
        return [whole]
    found = [name for part in wanted.split(",") if (name := find_name(part.strip(), names))]
    return list(dict.fromkeys(found)) if len(found) == wanted.count(",") + 1 else None


def is_empty(column: Column) -> bool:
    if column.levels is not None:
        return not len(column.levels)
    values = column.values
    return values.ndim == 1 and bool(np.isnan(values[:100]).all() and np.isnan(values).all())
