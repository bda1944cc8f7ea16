"""Loads one sheet of a workbook."""

import datetime
import logging
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import python_calamine as calamine

from trainer.config.errors import InputError, suggest
from trainer.data.readers.tables import limits
from trainer.data.readers.tables.cells import Cells
from trainer.data.readers.tables.dialect import HEAD_ROWS
from trainer.data.readers.tables.header import find_heading
from trainer.data.readers.tables.parts import Part, name_columns
from trainer.data.spec import FileFormat
from trainer.data.table import ReadOptions, find_name

logger = logging.getLogger(__name__)

_DAY_ZERO = datetime.datetime(1899, 12, 31)
_Range = tuple[tuple[int, int], tuple[int, int]]  # its first and last cell, each as (row, column)


def load_excel(cells: Cells, paths: Iterable[Path], options: ReadOptions) -> None:
    for path in paths:
        cells.append_rows([_read_sheet(path, options)])


def _read_sheet(path: Path, options: ReadOptions) -> tuple[Part, Iterable[list[str]]]:
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                limits.check_unpacked(path, sum(member.file_size for member in archive.infolist()))
        with path.open("rb") as file:  # given a path, calamine would go by its suffix
            book = calamine.load_workbook(file)
        sheet, merged = _choose_sheet(path, book, options), []
        with suppress(calamine.MergedCellsNotSupported):  # in .ods files
            merged = book.get_sheet_by_name(sheet.name, load_merged_cells=True).merged_cell_ranges
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a valid workbook: {error}. Save it again, or as CSV.") from error
    limits.check_width(path, sheet.width)
    grid, (top, left) = sheet.to_python(), sheet.start or (0, 0)
    heading = find_heading(path, [list(map(_spell, row)) for row in grid[:HEAD_ROWS]], options)
    names = name_columns(path, heading.names, options)
    if not options.unrepaired:
        _fill_merged(grid[heading.start :], merged, top + heading.start, left)
    dated = [(options.column(name).kind or options.column_types.get(name)) == "date" for name in names]
    found, first = FileFormat(header=heading.header, sheet=sheet.name), top + heading.start + 1
    part = Part(path, names, lambda row: f"{path}, sheet {found.sheet!r}, row {first + row}", found)
    return part, (list(map(_spell, row, dated)) for row in grid[heading.start :])


def _spell(value: Any, dated: bool = False) -> str:
    """A time of day or a duration is its seconds, unless its column is known to hold dates."""
    match value:
        case bool():
            return str(value).lower()
        case float():
            return str(value).removesuffix(".0")
        case datetime.time():
            return _spell(datetime.datetime.combine(_DAY_ZERO, value) - _DAY_ZERO, dated)
        case datetime.timedelta():
            return _spell(_DAY_ZERO + value if dated else value.total_seconds())
        case datetime.date() if not isinstance(value, datetime.datetime):
            return f"{value} 00:00:00"
    return str(value)


def _fill_merged(rows: list[list[Any]], merged: list[_Range], top: int, left: int) -> None:
    """Gives each merged cell its range's value. A range that is as wide as the table is a note, and stays one cell."""
    for (first_row, first_column), (last_row, last_column) in merged:
        columns = slice(first_column - left, last_column - left + 1)
        if first_row >= top and first_column >= left:
            for row in rows[first_row - top : last_row - top + 1]:
                if (width := len(row[columns])) and (width == 1 or width < len(row)):
                    row[columns] = [rows[first_row - top][columns.start]] * width


def _choose_sheet(path: Path, book: calamine.CalamineWorkbook, options: ReadOptions) -> calamine.CalamineSheet:
    """The sheet asked for, by name or position, or the training file's, or the first visible one that holds a table."""
    names = book.sheet_names
    if options.sheet is not None:
        if not (found := find_name(options.sheet, names)):
            raise InputError(f"--sheet: {path} has no sheet {options.sheet!r}. {suggest(options.sheet, names)}")
        names = [found]
    sheets = [sheet for name in names if (sheet := book.get_sheet_by_name(name, load_merged_cells=False)).width]
    if not sheets:
        raise InputError(f"{path} is empty." if options.sheet is None else f"{path}: that --sheet is empty.")
    hidden = {sheet.name for sheet in book.sheets_metadata if sheet.visible != calamine.SheetVisibleEnum.Visible}
    chosen = min(sheets, key=lambda s: (s.name != options.file.sheet, s.name in hidden, min(s.width, s.height) < 2))
    if others := [sheet.name for sheet in sheets if sheet is not chosen]:
        logger.warning("%s: read the sheet %r. --sheet chooses among %s.", path, chosen.name, ", ".join(others))
    return chosen
