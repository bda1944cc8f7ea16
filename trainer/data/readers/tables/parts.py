"""What loading one file of a table yields, and which of its rows are not data."""

import logging
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers.tables import limits
from trainer.data.readers.tables.cells import Cells
from trainer.data.readers.tables.header import settle_names
from trainer.data.readers.tables.spelling import is_number, parse_number
from trainer.data.spec import FileFormat
from trainer.data.table import ReadOptions

logger = logging.getLogger(__name__)

_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|合计|总计|合計|итого):?", re.IGNORECASE)


@dataclass(frozen=True)
class Part:
    path: Path
    names: list[str]
    unnamed: set[str]  # columns that are known by position only, and are dropped if empty
    rows: range
    file: FileFormat = field(default_factory=FileFormat)
    spreadsheet: bool = False  # it may have empty rows and a row of totals
    sparse: bool = False  # it names only the columns that it has values for


def name_columns(source: object, given: Sequence[str], options: ReadOptions) -> tuple[list[str], set[str]]:
    """The columns' names, and those among them that the file left blank."""
    if not given:
        raise InputError(f"{source} is empty.")
    limits.check_width(source, len(given))
    known = options.columns
    names = settle_names(source, given, known)
    return names, {name for name, own in zip(names, given, strict=True) if not own and name not in known}


def drop_filler(cells: Cells, part: Part, keep_gaps: bool) -> None:
    """Drops a spreadsheet's empty rows and its totals. With `keep_gaps`, rows keep their positions."""
    blank = cells.blank_rows(part.rows)
    filled = np.flatnonzero(~blank)
    if len(filled) > 2 and _is_totals(cells, part, int(filled[-1])):
        logger.warning("%s: left out the last row, which holds totals.", part.path)
        cells.drop(part.rows.start + filled[-1:])
        filled = filled[:-1]
    if keep_gaps:
        blank[: filled[-1] if len(filled) else None] = False
        if blank.any():
            logger.info("%s: left out %d empty row(s) at the end.", part.path, blank.sum())
    cells.drop(part.rows.start + np.flatnonzero(blank))


def _is_totals(cells: Cells, part: Part, row: int) -> bool:
    """Whether the row is a label such as Total, which no other row has, followed by the sums of their columns."""
    pairs = [pair for pair in zip(cells.columns, cells.row(part.rows[row]), strict=True) if pair[1]]
    (name, label), *rest = pairs or [("", "")]
    if not _TOTAL.fullmatch(label) or not all(is_number(cell) for _, cell in rest):
        return False
    words = cells.words(name)
    if np.count_nonzero(words.spellings[(codes := words.codes[-len(part.rows) :])[codes >= 0]] == label) > 1:
        return False
    if rest and all(_is_sum(cells, part, row, *pair) for pair in rest):
        return True
    logger.warning("%s: kept the last row, %r, as it does not hold the sums of the columns.", part.path, label)
    return False


def _is_sum(cells: Cells, part: Part, row: int, name: str, cell: str) -> bool:
    """Allows for cells that were rounded after they were added up."""
    words = cells.words(name)
    above = words.codes[-len(part.rows) :][:row]
    for decimal in ("point", "comma"):
        values = np.array([*(parse_number(word, decimal) or 0 for word in words.spellings), 0])
        total = parse_number(cell, decimal)
        if total is not None and math.isclose(total, values[above].sum(), rel_tol=0.005, abs_tol=1e-6):
            return True
    return False
