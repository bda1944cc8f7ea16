"""Decides each column's kind, from the flags, the training table or the cells themselves."""

import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from trainer import terminal
from trainer.config.errors import InputError, suggest
from trainer.data.readers.tables import categories
from trainer.data.readers.tables.cells import Cells
from trainer.data.readers.tables.dates import is_date
from trainer.data.readers.tables.quantities import DATE, NUMBER, AmbiguityError, Notation, Quantities
from trainer.data.readers.tables.spelling import NOT_A_VALUE, is_code, is_number, parse_quantity
from trainer.data.spec import CellFormat, Kind
from trainer.data.storage import stored
from trainer.data.table import Column, ReadOptions, find_name

_KINDS = ("number", "date", "category", "boolean", "text")
_JUDGED_CELLS = 60
_MANY_CELLS = 2_000_000


def required_kinds(source: str, names: list[str], options: ReadOptions) -> dict[str, Kind]:
    """The kinds that training settled, or else those that --column_types gives by name or position."""
    if options.spec:
        return {name: it.kind for name, it in options.columns.items() if it.kind and it.kind in _KINDS}
    known = {name: found for name in options.column_types if (found := find_name(name, names))}
    for name, kind in options.column_types.items():
        if name not in known:
            raise InputError(f"--column_types: {source} has no column {name!r}. {suggest(name, names)}")
        if kind not in _KINDS:
            raise InputError(f"--column_types: a table's column cannot be {kind!r}. {suggest(kind, _KINDS)}")
    return {known[name]: kind for name, kind in options.column_types.items()}


class Typist:
    """Types the columns of one table."""

    def __init__(self, source: str, cells: Cells, options: ReadOptions, delimiter: str | None) -> None:
        self.source, self.cells, self.options, self.delimiter = source, cells, options, delimiter
        self.styles: dict[str, Any] = {}  # the first that a column shows, by flag
        self.samples = {
            name: _spread([word for word in sample if word not in NOT_A_VALUE])
            for name, sample in cells.samples().items()
            if options.column(name).role != "identifier"
        }
        self.guesses = {name: _guess_notation(sample) for name, sample in self.samples.items()}
        self.shown = {
            name: notation.style_of(self.samples[name]) for name, notation in self.guesses.items() if notation
        }
        for name, style in self.shown.items():
            if style and (notation := self.guesses[name]):
                self.styles.setdefault(notation.flag, style)

    def columns(self, names: Sequence[str], kinds: Mapping[str, Kind]) -> dict[str, Column]:
        columns, ambiguous = {}, []
        large = len(self.cells) * len(names) > _MANY_CELLS
        with terminal.progress("reading", len(names)) if large else nullcontext(lambda *_: None) as update:
            for done, name in enumerate(names):
                update(done, "columns")
                try:
                    columns[name] = self._column(name, kinds.get(name))
                except AmbiguityError:
                    ambiguous.append(name)  # a later column may settle it
        columns |= {name: self._column(name, kinds.get(name)) for name in ambiguous}
        return {name: self._with_styles(column) for name, column in columns.items()}

    def _with_styles(self, column: Column) -> Column:
        unknown = {flag: style for flag, style in self.styles.items() if not getattr(column.format, flag)}
        return replace(column, format=replace(column.format, **unknown))

    def _column(self, name: str, kind: Kind | None) -> Column:
        if self.options.column(name).role == "identifier":
            words = self.cells.words(name)
            words = words.only(words.spellings != "")
            return stored("text", words.codes, words.spellings)
        notes = {key: value for key, value in vars(self.options.column(name).format).items() if value}
        notation = {"number": NUMBER, "date": DATE}.get(kind) if kind else self.guesses[name]
        try:
            column = notation and self._quantities(name, notation, kind is not None, notes)
        except InputError:
            if kind or not self.options.spec:
                raise
            column = None  # the model does not use this column
        column = column or self._categories(name, kind, notes)
        return replace(column, format=CellFormat(**notes))

    def _expected_style(self, name: str, notation: Notation, notes: dict[str, Any]) -> str | None:
        """The style for cells that fit both, such as 1,234 and 01/02/2024."""
        trained = notes.get(notation.flag)
        shown = self.styles.get(notation.flag)
        style: str | None
        if len({seen for other, seen in self.shown.items() if seen and self.guesses[other] is notation}) > 1:
            style = trained  # the other columns disagree, so they settle nothing
        elif notation is DATE:
            dotted = any(re.match(r"\d\d?\.", word) for word in self.samples[name])
            style = shown or trained or ("dmy" if dotted else None)
        elif self.delimiter in (";", self.options.file.delimiter):
            style = shown or trained or (None if self.delimiter == ";" else "point")
        else:
            style = shown or "point"
        return style

    def _quantities(self, name: str, notation: Notation, required: bool, notes: dict[str, Any]) -> Column | None:
        flagged = getattr(self.options, notation.flag)
        shown = self.shown.get(name) if self.guesses[name] is notation else None
        expected = self._expected_style(name, notation, notes)
        attempt = Quantities(self.cells, name, notation, flagged or shown)
        # Whatever its text cells look like, the numbers that Parquet, JSON or Excel stores have points.
        attempt.read(expected, plain=(attempt.style or expected) if self.delimiter else "point")
        if not required and attempt.is_other_kind():
            return None
        attempt.check("as the column was in training" if self.options.spec else "which --column_types asks for")
        if attempt.style:
            self.styles.setdefault(notation.flag, attempt.style)
            notes[notation.flag] = attempt.style
        return stored(notation.kind, attempt.values)

    def _categories(self, name: str, kind: Kind | None, notes: dict[str, Any]) -> Column:
        words = self.cells.words(name)
        trained = bool(self.options.spec and kind)
        if not trained and categories.na_is_a_code(words):
            notes["keep_na"] = True
        words = categories.without_missing(words, notes.get("keep_na", False))
        if not trained and not all(map(is_number, words.spellings)):
            notes["keep_zeros"] = True  # among other codes, 250.1 and 250.10 differ
        if not notes.get("keep_zeros"):
            decimal = self.options.decimal or self.shown.get(name) or self._expected_style(name, NUMBER, notes)
            words = categories.with_plain_numbers(words, "comma" if decimal == "comma" else "point")
        final = kind or categories.infer_kind(words)
        if final == "boolean":
            words = categories.as_booleans(words, notes)
            strays = [categories.truth(word) is None for word in words.spellings]
            if any(strays) and self.options.column(name).role != "target":  # an unseen label is scored as wrong
                row = int(np.argmax(words.codes == np.argmax(strays)))
                raise InputError(
                    f"{self.cells.place(row, name)}: {words.spellings[words.codes[row]][:60]!r} is not "
                    "yes, no, true or false, in a column of booleans. Fix the cell or leave it blank."
                )
        elif final == "category" and not kind and not self.options.spec:
            categories.point_out_slips(self.source, name, words)
        return stored(final, words.codes, words.spellings)


def _spread(words: list[str]) -> list[str]:
    return words[:: len(words) // _JUDGED_CELLS or 1][:_JUDGED_CELLS]


def _guess_notation(sample: list[str]) -> Notation | None:
    """What most of a sample is. The whole column then has to bear it out."""
    if sum(map(is_code, sample)) > len(sample) / 4:
        return None
    if sum(is_number(word) or parse_quantity(word, "point") is not None for word in sample) >= len(sample) / 2:
        return NUMBER
    return DATE if sum(map(is_date, sample)) >= len(sample) / 2 else None
