"""Reads a column as numbers or dates, settling the decimal mark and the order of day and month."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers.tables.cells import Cells, Words
from trainer.data.readers.tables.dates import parse_date, plain_date_sql
from trainer.data.readers.tables.spelling import NOT_A_VALUE, is_code, parse_quantity, plain_number_sql
from trainer.data.spec import Kind
from trainer.data.table import Array

logger = logging.getLogger(__name__)

_SHARE_OF_CODES = 0.1


@dataclass(frozen=True)
class Notation:
    """A kind of value that can be written in two styles, and the flag that chooses between them."""

    kind: Kind
    flag: str
    styles: tuple[str, str]
    parse: Callable[[str, str], float | None]
    plain_sql: Callable[[str, str | None], str]

    def style_of(self, words: list[str]) -> str | None:
        """The style that reads more of the words, if either does."""
        first, second = (sum(self.parse(word, style) is not None for word in words) for style in self.styles)
        return None if first == second else self.styles[second > first]


NUMBER = Notation("number", "decimal", ("point", "comma"), parse_quantity, plain_number_sql)
DATE = Notation("date", "date_order", ("dmy", "mdy"), parse_date, lambda cell, _: plain_date_sql(cell))


class AmbiguityError(InputError):
    """Both styles read the column, to different values."""


@dataclass
class Quantities:
    """One attempt to read a column in a notation."""

    cells: Cells
    name: str
    notation: Notation
    style: str | None  # None while nothing shows it
    values: Array = field(init=False)
    words: Words = field(init=False)  # the cells that are not plain values
    strays: Array = field(init=False)  # by word: it is neither a value nor missing
    doubts: Array = field(init=False)  # by word: its value depends on a style that is not known

    def read(self, fallback: str | None, plain: str | None) -> None:
        """With no `style` yet, the cells may show one, or else `fallback` serves. SQL reads `plain`."""
        notation = self.notation
        self.values, self.words = self.cells.values(self.name, lambda cell: notation.plain_sql(cell, plain))
        present = np.array([word not in NOT_A_VALUE for word in self.words.spellings], bool)
        if self.style:
            parsed = self._parse(self.style)
            self.doubts = np.zeros(len(parsed), bool)
        else:
            first, second = map(self._parse, notation.styles)
            lead = np.isnan(second).sum() - np.isnan(first).sum()
            self.style = notation.styles[int(lead < 0)] if lead else fallback
            parsed = second if self.style == notation.styles[1] else first
            self.doubts = (first != second) & ~np.isnan(first + second) & (self.style is None)
        self.strays = present & np.isnan(parsed)
        if len(parsed):
            rows = np.flatnonzero(self.words.codes >= 0)
            self.values[rows] = parsed[self.words.codes[rows]]

    def _parse(self, style: str) -> Array:
        return np.array([self.notation.parse(word, style) for word in self.words.spellings], np.float64)

    def is_other_kind(self) -> bool:
        """Whether the column is codes or words after all. Raises if it is values with a few stray words."""
        if self.notation is NUMBER and self._are_codes():
            return True
        if not self.strays.any():
            return False
        if all(self.notation.style_of([word]) for word in self.words.spellings[self.strays]):
            raise InputError(
                f"{self._stray()}, as the cells differ in style. Write them all one way, "
                f"or pass --column_types={self.name}:category."
            )
        strays = int(self.words.counts()[self.strays].sum())
        values = self.values[~np.isnan(self.values)]
        few_words = np.count_nonzero(self.strays) <= 5
        if strays >= len(values):
            return True
        rare = strays <= max(1, 0.02 * len(values)) and len(values) > 2
        if rare or ((few_words or strays <= 0.1 * len(values)) and len(np.unique(values)) > 20):
            raise InputError(
                f"{self._stray()}, unlike most of the column. Fix or blank such cells ({strays:,} in all), "
                f"or pass --column_types={self.name}:category."
            )
        if few_words:
            logger.warning(
                "%s, so the column is read as categories (--column_types=%s:category confirms it).",
                self._stray(),
                self.name,
            )
        return True

    def _are_codes(self) -> bool:
        """One 0450 among prices is a slip. Codes show in a fair share of such cells, or in one width for all."""
        coded = np.array([is_code(word) for word in self.words.spellings], bool)
        if not coded.any():
            return False
        rows = np.append(coded, False)[self.words.codes]
        others = self.values[~rows & ~np.isnan(self.values)]
        if rows.sum() >= _SHARE_OF_CODES * (rows.sum() + len(others)):
            return True
        width, *more = {len(word) for word in self.words.spellings[coded]}
        if more or others.min() < 1 or (others % 1).any() or (np.log10(others) // 1 != width - 1).any():
            return False
        logger.info(
            "%s is as wide as the other cells, so they are read as codes (--column_types=%s:number overrides).",
            self._cell(self._first(coded)),
            self.name,
        )
        return True

    def check(self, reason: str) -> None:
        """Raises unless every cell is missing or has one finite value."""
        if self.strays.any():
            raise InputError(f"{self._stray()}, {reason}. Fix the cell or leave it blank.")
        if self.doubts.any():
            choices = " or ".join(f"--{self.notation.flag}={style}" for style in self.notation.styles)
            raise AmbiguityError(f"{self._cell(self._first(self.doubts))} can be read in two ways. Pass {choices}.")
        colons = np.array([word.count(":") for word in self.words.spellings] if self.notation is NUMBER else [])
        if (colons == 1).any() and (colons == 2).any():
            raise InputError(
                f"{self._cell(self._first(colons == 1))} may be hours or minutes, among times with seconds. "
                f"Write them all as 0:05:11, or pass --column_types={self.name}:category."
            )
        if (infinite := np.isinf(self.values)).any():
            raise InputError(f"{self._cell(int(infinite.argmax()))} is infinite. Fix the cell or leave it blank.")

    def _first(self, among: Array) -> int:
        return int(np.append(among, False)[self.words.codes].argmax())

    def _cell(self, row: int) -> str:
        return f"{self.cells.place(row, self.name)}: {self.words.spellings[self.words.codes[row]][:60]!r}"

    def _stray(self) -> str:
        row = self._first(self.strays)
        word = self.words.spellings[self.words.codes[row]]
        other_style = self.style and self.notation.style_of([word])
        style = f" with --{self.notation.flag}={self.style}" if other_style else ""
        return f"{self._cell(row)} is not a {self.notation.kind}{style}"
