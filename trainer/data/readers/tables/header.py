"""Finds where a table starts among its first rows, and what its columns are called."""

import itertools
import logging
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from trainer.config.errors import InputError
from trainer.data.readers.tables.dates import is_date
from trainer.data.readers.tables.dialect import usual_width
from trainer.data.readers.tables.spelling import BOOLEANS, MISSING, NOT_A_VALUE, SPREADSHEET_ERRORS, is_number
from trainer.data.spec import TableSpec
from trainer.data.table import ReadOptions, loosely

logger = logging.getLogger(__name__)

Row = list[str]
_JUDGED_COLUMNS = 100
_TITLE_ROWS = 20


@dataclass(frozen=True)
class Heading:
    start: int  # the position of the first row of data
    names: list[str]  # "" where a header leaves a column unnamed
    header: bool


def find_heading(source: object, rows: Sequence[Row], options: ReadOptions) -> Heading:
    rows = [[" ".join(cell.split()) for cell in row] for row in rows]
    filled = [index for index, row in enumerate(rows) if any(row)]
    if not filled:
        raise InputError(f"{source} is empty.")
    spec = options.spec
    titles = _count_titles([rows[index] for index in filled], spec, options.keep_gaps)
    if titles:
        title = " ".join(filter(None, rows[filled[0]]))
        logger.info("%s: skipped %d line(s) above the table, from %.60r.", source, titles, title)
    first, *below = (rows[index] for index in filled[titles:])
    header = _has_header(source, first, below, spec) if options.header is None else options.header
    if header:
        return Heading(filled[titles] + 1, first, True)
    if options.header is None and not spec:
        logger.info("%s has no header, so its columns are named 1, 2, ... (--header overrides).", source)
    start = filled[titles] if titles or not options.keep_gaps else 0
    return Heading(start, _training_names(source, [first, *below], spec), False)


def _kind(cell: str) -> str | None:
    """None for an ordinary word."""
    if is_number(cell):
        return "number"
    return "boolean" if cell.lower() in BOOLEANS else "date" if is_date(cell) else None


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _count_titles(rows: list[Row], spec: TableSpec | None, keep_gaps: bool) -> int:
    """Comments and single cells are always titles. Other short rows are titles only if a header follows them."""
    table = [row for row in rows if not row[0].startswith("#")] or rows
    width = usual_width(table[len(table) // 2 :]) if len(table) > 3 else max(map(len, table))
    sparse = max(1, max(map(_filled, table)) // 2)

    def is_remark(row: Row) -> bool:
        if row[0].startswith("#") and (len(row) != width or _filled(row) == 1):
            return True
        # A spreadsheet pads a title with empty cells. In a file for prediction, that may be a row of data.
        padded = _filled(row) == 1 and not keep_gaps and (sparse > 1 or " " in row[0])
        return (len(row) == 1 or padded) and not any(map(is_number, row)) and not _names_known(row, spec)

    def is_header(index: int) -> bool:
        unlike, alike = _votes(rows[index], rows[index + 1 :]) if index < len(rows) else (0, 0)
        return unlike > 0 and not alike

    remarks = next((index for index, row in enumerate(rows) if width == 1 or not is_remark(row)), 0)
    for index, row in enumerate(rows[remarks : remarks + _TITLE_ROWS], remarks):
        if _names_known(row, spec):
            return index
        if is_number(row[0]):
            break
        if _filled(row) > sparse and (len(row) >= width or not is_header(index + 1)):
            return index if is_header(index) else remarks
    return remarks


def _votes(first: Row, below: list[Row]) -> tuple[int, int]:
    """How many cells of the first row are unlike the column below them, and how many are like it."""
    unlike = alike = 0
    for index, cell in enumerate(first[:_JUDGED_COLUMNS]):
        column = [row[index] for row in below if index < len(row) and row[index] not in NOT_A_VALUE]
        if cell in NOT_A_VALUE:
            continue
        kind, kinds = _kind(cell), [_kind(other) for other in column[:10]]
        if (kind and (kind in kinds or not kinds)) or column.count(cell) > 1:
            alike += 1
        elif kinds.count(None) < len(kinds) / 2:
            unlike += 1
    return unlike, alike


def _names_known(row: Row, spec: TableSpec | None) -> bool:
    if not spec:
        return False
    known = {loosely(name) for name in spec.columns}
    if spec.file.header and tuple(row) == spec.file.names:
        return True
    found = [cell for cell in row if cell and loosely(cell) in known and not is_number(cell)]
    return len(found) >= max(1, min(len(known), len(row)) / 2)


def _has_numbered_columns(first: Row, below: list[Row]) -> bool:
    """Whether the row's numbers label the columns, as years or 0, 1, 2, ... do, and no other row's do."""

    def step(row: Row) -> int | None:
        numbers = [cell for cell in row if is_number(cell)]
        if not all(re.fullmatch(r"[0-9]{1,9}", cell) for cell in numbers):
            return None
        years = len(numbers) > 1 and all(1900 <= int(cell) <= 2100 for cell in numbers)
        steps = {int(b) - int(a) for a, b in itertools.pairwise(numbers)}
        return steps.pop() if len(steps) == 1 and (years or len(numbers) > 10) else None

    if len(first) > 2 and first == [str(position) for position in range(len(first))]:
        return len(first) > 10 or not all(cell.isdecimal() for row in below[:5] for cell in row)
    return (step(first) or 0) > 0 and bool(below) and all(step(row) is None for row in below[:5])


def _has_header(source: object, first: Row, below: list[Row], spec: TableSpec | None) -> bool:
    may_be_numbered = not spec or spec.file.header or (spec.file.header is None and {*first} <= {*spec.columns})
    if _names_known(first, spec) or (may_be_numbered and _has_numbered_columns(first, below)):
        return True
    unlike, alike = _votes(first, below)
    if 0 < unlike <= 2 * alike:
        if spec:  # a header would have the training file's names
            return False
        raise InputError(
            f"{source}: cannot tell whether the first row ({', '.join(first)[:80]}) names the columns, "
            "as it mixes words and values. Pass --header or --noheader."
        )
    if unlike or alike:
        return unlike > alike
    if spec:
        return spec.file.header is not False
    header = max(map(len, first)) <= 60 and (MISSING | SPREADSHEET_ERRORS).isdisjoint(filter(None, first))
    if header and below:
        logger.info("%s: took the first row as the header (--noheader overrides).", source)
    return header


def _training_names(source: object, rows: list[Row], spec: TableSpec | None) -> list[str]:
    """A file with no header has the training file's columns, with or without the target."""
    width = usual_width(rows)
    if not spec:
        return [""] * width
    names = list(spec.file.names or spec.columns)
    used = width
    while names and names[-1] not in spec.columns:  # empty columns at the end, as a last comma leaves
        names.pop()
        used -= not any(cell for row in rows for cell in row[used - 1 : used])
    if used == len(names) - 1 and spec.target in names:
        names.remove(spec.target)
    if used < len(names):
        raise InputError(
            f"{source} has no header and {used} column(s), but {len(names)} are expected. "
            "Add a header, so that columns can be matched by name."
        )
    if names and any(cell for row in rows for cell in row[len(names) :]):
        logger.warning("%s has no header; its first %d columns are matched by position.", source, len(names))
    return names + [""] * (width - len(names))


def settle_names(source: object, names: Sequence[str], known: Iterable[str]) -> list[str]:
    """Distinct names: positions for blanks, a_2 for a second a, and a known name for its near spelling."""
    names = [unicodedata.normalize("NFC", " ".join(name.split())) for name in names]
    taken = set(names)
    absent = {loosely(name): name for name in known if name not in taken}
    settled: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        wanted = absent.pop(loosely(name), name) or str(position)
        unique, copy = wanted, 1
        while unique in settled or (unique != name and unique in taken):
            copy += 1
            unique = f"{wanted}_{copy}"
        if name and copy > 1:
            logger.warning("%s: column %d repeats the name %r, and is called %r.", source, position, name, unique)
        settled[unique] = None
    return list(settled)
