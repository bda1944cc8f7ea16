"""Loads one sheet of a workbook."""

import logging
import zipfile
from pathlib import Path

import fastexcel

from trainer.config.errors import InputError, suggest
from trainer.data.readers.tables import limits
from trainer.data.readers.tables.cells import Cells
from trainer.data.readers.tables.dialect import HEAD_ROWS
from trainer.data.readers.tables.header import find_heading
from trainer.data.readers.tables.parts import Part, name_columns
from trainer.data.spec import FileFormat
from trainer.data.table import ReadOptions, find_name

logger = logging.getLogger(__name__)


def load_excel(cells: Cells, path: Path, options: ReadOptions) -> Part:
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                limits.check_unpacked(path, sum(member.file_size for member in archive.infolist()))
        book = fastexcel.read_excel(path.read_bytes())
        sheet = _choose_sheet(path, book, options)
        limits.check_width(path, sheet.width)
        floats = book.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes="float")
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a sound workbook: {str(error).splitlines()[0]}") from error
    for view, columns in [("texts", sheet), ("floats", floats)]:
        cells.database.from_arrow(columns).create_view(view)
    # As text, numbers are rounded to nine decimals; as floats, the text 007 loses its zeros.
    exact = ", ".join(
        f"CASE WHEN TRY_CAST(#{text} AS DOUBLE) <> #{number} THEN #{number}::VARCHAR ELSE #{text} END"
        for text, number in enumerate(range(sheet.width + 1, 2 * sheet.width + 1), 1)
    )
    query = f"SELECT {exact} FROM texts POSITIONAL JOIN floats"
    head = [[cell or "" for cell in row] for row in cells.fetch(f"{query} LIMIT {HEAD_ROWS}")]
    heading = find_heading(path, head, options)
    names, unnamed = name_columns(path, heading.names, options)
    rows = cells.append(
        names,
        f"{query} OFFSET {heading.start}",
        lambda row: f"{path}, sheet {sheet.name!r}, row {heading.start + row + 1}",
    )
    return Part(path, names, unnamed, rows, FileFormat(header=heading.header, sheet=sheet.name), spreadsheet=True)


def _choose_sheet(path: Path, book: fastexcel.ExcelReader, options: ReadOptions) -> fastexcel.ExcelSheet:
    """The sheet asked for, by name or position, or else the first visible one that holds a table."""
    names = book.sheet_names
    if options.sheet is not None:
        if not (found := find_name(options.sheet, names)):
            raise InputError(f"--sheet: {path} has no sheet {options.sheet!r}. {suggest(options.sheet, names)}")
        names = [found]
    sheets = [book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in names]
    sheets = [sheet for sheet in sheets if sheet.width]
    if not sheets:
        raise InputError(f"{path} is empty." if options.sheet is None else f"{path}: that --sheet is empty.")
    trained_on = options.file.sheet
    chosen = min(sheets, key=lambda s: (s.name != trained_on, s.visible != "visible", min(s.width, s.height) < 2))
    if others := [sheet.name for sheet in sheets if sheet is not chosen]:
        logger.warning("%s: read the sheet %r. --sheet chooses among %s.", path, chosen.name, ", ".join(others))
    return chosen
