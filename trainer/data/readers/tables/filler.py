"""The rows of a spreadsheet that are not data: empty ones, and a last row of totals."""

import functools
import logging
import math
import re
from collections.abc import Iterator

import numpy as np

from trainer.data.readers.tables.cells import Cells
from trainer.data.readers.tables.column import distinct
from trainer.data.readers.tables.parts import Part
from trainer.data.readers.tables.spelling import CELL, clean, is_number, parse_number
from trainer.data.table import Array

logger = logging.getLogger(__name__)

_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|合计|总计|合計|итого):?", re.IGNORECASE)


def drop_filler(cells: Cells, keep_gaps: bool) -> None:
    """With `keep_gaps`, empty rows above a file's last row of data stay, so that rows keep their positions."""
    filled, live = _filled_rows(cells), cells.live.copy()
    sheets = [(part, part.rows.start + np.flatnonzero(filled[part.rows])) for part in cells.parts if part.spreadsheet]
    totals = set(_totals(cells, [(part, rows) for part, rows in sheets if len(rows) > 2]))
    for part, rows in sheets:
        end = next((row for row in rows[::-1] if row not in totals), part.rows.stop)
        dropped = slice(end, part.rows.stop) if keep_gaps else part.rows
        live[dropped] = filled[dropped]
        if keep_gaps and (count := np.count_nonzero(~live[dropped])):
            logger.info("%s: left out %d empty row(s) at the end.", part.path, count)
    live[list(totals)] = False
    cells.live = live


def _filled_rows(cells: Cells) -> Array:
    """Which rows hold anything. Most tables settle that in their first column."""
    filled = np.zeros(len(cells.live), bool)
    has_text = f"if({CELL} >= ' !', true, coalesce(trim({CELL}), '') <> '')"  # trimming is slow
    for name in cells.columns:
        filled |= cells.select(name, f"{CELL} NOT NULL" if name in cells.parsed else has_text)
        if filled.all():
            break
    return filled


def _totals(cells: Cells, filled: list[tuple[Part, Array]]) -> Iterator[int]:
    """Those of the parts' last rows that are a label such as Total, and the sums of the columns."""

    @functools.cache
    def values(name: str, decimal: str) -> Array:
        found = distinct(cells, name).mapped(clean)
        return np.array([*(parse_number(cell, decimal) or 0 for cell in found.levels), 0])[found.codes]

    def is_sum(name: str, cell: str, above: Array, decimal: str) -> bool:
        total = parse_number(cell, decimal)  # the cells above may have been rounded since
        return total is not None and math.isclose(
            total, values(name, decimal)[above].sum(), rel_tol=0.005, abs_tol=1e-6
        )

    for (part, rows), row in zip(filled, cells.rows([rows[-1] for _, rows in filled]), strict=True):
        label = next(filter(None, row), "")
        sums = {name: cell for name, cell in zip(cells.columns, row, strict=True) if cell not in ("", label)}
        if _TOTAL.fullmatch(label) and all(map(is_number, sums.values())):
            if sums and all(any(is_sum(*it, rows[:-1], mark) for mark in ("point", "comma")) for it in sums.items()):
                logger.warning("%s: left out the last row, which holds totals.", part.path)
                yield rows[-1]
            else:
                logger.warning("%s: kept the last row, %r, as it does not hold the columns' sums.", part.path, label)
