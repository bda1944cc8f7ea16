"""A column before it has a kind. Files and data in memory both give one, so that the same rules read them."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers.tables.spelling import NOT_A_VALUE, clean
from trainer.data.table import Array, ReadOptions, count_codes

SAMPLE_ROWS = 1000
Declared = Literal["string", "category"]


@dataclass(frozen=True)
class Distinct:
    """A column's cells as its distinct strings, and each row's position among them."""

    levels: Array  # sorted
    codes: Array  # int32 [rows], or -1

    @classmethod
    def of(cls, strings: list[str], codes: Array | None = None) -> "Distinct":
        """From each row's string, or its position in `strings`. These may repeat, and an empty one is missing."""
        levels = sorted(set(strings) - {""})
        position = {level: index for index, level in enumerate(levels)}
        recode = np.array([*(position.get(string, -1) for string in strings), -1], np.int32)
        return cls(np.array(levels, object), recode[:-1] if codes is None else recode[codes])

    @classmethod
    def none(cls, rows: int) -> "Distinct":
        return cls(np.empty(0, object), np.full(rows, -1, np.int32))

    def mapped(self, respell: Callable[[str], str]) -> "Distinct":
        if all(level and respell(level) == level for level in self.levels):
            return self
        return Distinct.of(list(map(respell, self.levels)), self.codes)

    def only(self, kept: Iterable[bool]) -> "Distinct":
        """With the cells of all other levels missing."""
        if all(chosen := list(kept)):
            return self
        recode = np.where(chosen, np.cumsum(chosen, dtype=np.int32) - 1, -1)
        return Distinct(self.levels[chosen], np.append(recode, -1).astype(np.int32)[self.codes])

    def without(self, missing: Container[str]) -> "Distinct":
        return self.only(level not in missing for level in self.levels)

    def counts(self) -> Array:
        return count_codes(self.codes, len(self.levels))

    def rows(self, among: Array | list[bool]) -> Array:
        """Whether each row's level is one of those marked."""
        return np.append(np.asarray(among, bool), False)[self.codes]

    def first_row(self, among: Array | list[bool]) -> int:
        return int(self.rows(among).argmax())


class RawColumn(ABC):
    def __init__(self, name: str, declared: Declared | None) -> None:
        self.name = name
        self.declared = declared  # what a schema says of its strings

    @abstractmethod
    def place(self, row: int) -> str:
        """How a message names one of its cells."""

    @abstractmethod
    def some_cells(self) -> list[str]:
        """Cells from all over the column."""

    @abstractmethod
    def strings(self, tidy: Callable[[str], str]) -> Distinct:
        """What `tidy` makes of each cell."""

    @abstractmethod
    def plain_values(self, kind: str, style: str | None) -> tuple[Array, Distinct]:
        """The numbers or dates that need no parser, NaN in the other rows, and those rows' cells.

        With no `style`, only cells that mean the same in every style are plain.
        """

    def matrix(self) -> Array | None:
        """The cells as [rows, width], if they are held as lists of numbers of one length."""
        return None

    @functools.cached_property
    def sample(self) -> list[str]:
        return [cell for cell in map(clean, self.some_cells()) if cell not in NOT_A_VALUE]

    @functools.cached_property
    def distinct(self) -> Distinct:
        return self.strings(clean)

    def quote(self, cells: Distinct, among: Array | list[bool]) -> str:
        """The place and the content of the first cell whose level is one of those marked."""
        row = cells.first_row(among)
        return f"{self.place(row)}: {cells.levels[cells.codes[row]][:60]!r}"


@dataclass
class Context:
    """What the columns of one table share."""

    source: str
    options: ReadOptions
    delimiter: str | None = None
    folder: Path = Path()  # from which its relative paths lead
    targets: frozenset[str] = frozenset()
    unused: bool = False  # whether the column in hand is one that the model does not read
    # Decimal marks and date orders that some column plainly has, and the checks that wait until all are known.
    styles: set[str] = field(default_factory=set)
    checks: list[Callable[[], None]] = field(default_factory=list)

    def is_trained(self, name: str) -> bool:
        """Whether training settled the column's kind and format."""
        return self.options.column(name).kind is not None

    def misfit(self, cell: str, name: str, expected: str) -> InputError:
        reason = "as the column was in training" if self.is_trained(name) else "which --column_types asks for"
        return InputError(f"{cell} is not {expected}, {reason}. Fix the cell or leave it blank.")


def sample_rows(rows: int, most: int) -> Array:
    return np.sort(np.random.default_rng(0).choice(rows, min(rows, most), replace=False))


def spread(cells: list[str], most: int = 60) -> list[str]:
    return cells[:: len(cells) // most or 1][:most]
