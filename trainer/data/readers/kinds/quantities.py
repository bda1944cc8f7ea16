"""What numbers and dates share: two styles that can give one cell two values, as in 1.234 and 01/02/2024."""

import functools
import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers.kinds.raw import Context, Distinct, RawColumn, spread
from trainer.data.readers.tables.spelling import NOT_A_VALUE
from trainer.data.table import Array

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Notation:
    kind: str
    flag: str  # which chooses between the styles
    styles: tuple[str, str]
    parse: Callable[[str, str], float | None]  # a cell, in a style
    # The likely style of a column that fits both, if it has one, from its ambiguous cells and its other values.
    guess: Callable[[Array, Array], str | None]
    usual: str  # a guess of the other style holds only if another column plainly has it

    def other(self, style: str) -> str:
        return self.styles[style == self.styles[0]]

    def style_of(self, cells: list[str]) -> str | None:
        """The style that reads more of the cells, if either does."""
        first, second = (sum(self.parse(cell, style) is not None for cell in cells) for style in self.styles)
        return None if first == second else self.styles[second > first]


class Quantities:
    """A column read in a notation. Training finds its style from its own cells.

    After training, a cell is read in the training style, or in the other if only that fits it. So its value never
    depends on another cell: the rest of the file can only cast doubt on the style, which is an error.
    """

    def __init__(self, raw: RawColumn, notation: Notation, context: Context, expected: str | None) -> None:
        """`expected` is the style to assume where the cells show none."""
        self.raw, self.notation, self.context = raw, notation, context
        self.trained = context.is_trained(raw.name)
        self.flagged: str | None = getattr(context.options, notation.flag)
        self.shown = None if self.flagged or self.trained else notation.style_of(spread(raw.sample))
        self.style = self.flagged or self.shown or expected
        self.doubt: str | None = None  # a cell that has two values
        if not self.style:
            self.read_both_ways()
            return
        self.values, self.cells = raw.plain_values(notation.kind, self.style)  # `cells` are those that are not plain
        self._fill(self._parsed(self.cells, self.style))
        if not self.flagged and self._has_other_style():
            self.read_both_ways()

    def _parsed(self, cells: Distinct, style: str) -> Array:
        return np.array([self.notation.parse(cell, style) for cell in cells.levels], np.float64)

    def _fill(self, parsed: Array) -> None:
        """`strays` marks the levels that are neither a value nor missing."""
        self.strays = [
            value != value and cell not in NOT_A_VALUE
            for cell, value in zip(self.cells.levels, parsed.tolist(), strict=True)
        ]
        if len(parsed):
            rows = self.cells.codes >= 0
            self.values[rows] = parsed[self.cells.codes[rows]]

    def _has_other_style(self) -> bool:
        if not (self.style and any(self.strays)):
            return False
        other = self.notation.other(self.style)
        return any(self.notation.parse(cell, other) is not None for cell in self.cells.levels[self.strays])

    def read_both_ways(self) -> None:
        styles, expected = self.notation.styles, self.style
        self.values, self.cells = self.raw.plain_values(self.notation.kind, None)
        first, second = (self._parsed(self.cells, style) for style in styles)
        ambiguous = (first != second) & ~np.isnan(first + second)
        if not self.trained:
            lead = np.count_nonzero(np.isnan(second)) - np.count_nonzero(np.isnan(first))
            self.shown = self.style = styles[int(lead < 0)] if lead else None
        elif expected:
            self.shown, self.style = self.notation.other(expected), None
        if ambiguous.any() and not self.style:
            others = np.append(self.values, first[~ambiguous])
            self.style = (
                None if self.trained and expected else self.notation.guess(self.cells.levels[ambiguous], others)
            )
            self.doubt = self.raw.quote(self.cells, ambiguous)
        own, other = (second, first) if self.style == styles[1] else (first, second)
        self._fill(np.where(np.isnan(own), other, own) if self.trained else own)

    def is_other_kind(self) -> bool:
        """Whether the column is words after all. Raises if it is values with a few stray words."""
        if not any(self.strays):
            return False
        remedy = f"or pass --column_types={self.raw.name}:category."
        stray = f"{self.raw.quote(self.cells, self.strays)} is not a {self.notation.kind}"
        if all(self.notation.style_of([cell]) for cell in self.cells.levels[self.strays]):
            raise InputError(f"{stray} in the style of the other cells. Write them all one way, {remedy}")
        strays, values = int(self.cells.counts()[self.strays].sum()), self.values[~np.isnan(self.values)]
        if strays >= len(values):
            return True
        few_words = sum(self.strays) <= 5
        rare = strays <= max(1, 0.02 * len(values)) and len(values) > 2
        if rare or ((few_words or strays <= 0.1 * len(values)) and len(np.unique(values)) > 20):
            raise InputError(
                f"{stray}, unlike most of the column. Fix or blank such cells ({strays:,} in all), {remedy}"
            )
        if few_words:
            message = "%s, so the column is read as categories (--column_types=%s:category confirms it)."
            logger.warning(message, stray, self.raw.name)
        return True

    def checked(self) -> Array:
        """The values, if every cell is missing or has exactly one finite value."""
        raw, notation = self.raw, self.notation
        if any(self.strays):
            style = f" with --{notation.flag}={self.style}" if self._has_other_style() else ""
            raise self.context.misfit(raw.quote(self.cells, self.strays), raw.name, f"a {notation.kind}{style}")
        if self.doubt and not self.style:
            raise _ambiguity(self.doubt, notation)
        if (infinite := np.isinf(self.values)).any():
            row = int(infinite.argmax())
            cell = self.cells.levels[code][:60] if (code := self.cells.codes[row]) >= 0 else str(self.values[row])
            raise InputError(f"{raw.place(row)}: {cell!r} is infinite. Fix the cell or leave it blank.")
        if self.shown:
            self.context.styles.add(self.shown)
        elif self.style and not self.flagged:
            self.context.checks.append(functools.partial(_check, raw, notation, self.context, self.style, self.doubt))
        return self.values


def _check(raw: RawColumn, notation: Notation, context: Context, style: str, doubt: str | None) -> None:
    """A guess must agree with the other columns. An assumed style that they oppose needs the column's own cells."""
    opposed = notation.other(style) in context.styles
    if doubt and (opposed or style not in {notation.usual, *context.styles}):
        raise _ambiguity(doubt, notation)
    if opposed:
        again = Quantities(raw, notation, context, style)
        again.read_both_ways()
        if again.doubt and again.style != style:
            raise _ambiguity(again.doubt, notation)


def _ambiguity(cell: str, notation: Notation) -> InputError:
    choices = " or ".join(f"--{notation.flag}={style}" for style in notation.styles)
    return InputError(f"{cell} can be read in two ways. Pass {choices}.")
