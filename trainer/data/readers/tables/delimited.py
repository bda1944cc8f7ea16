"""Loads CSV, TSV and space-separated text."""

import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import duckdb

from trainer.config.errors import InputError
from trainer.data.readers.tables.cells import Cells, csv_query
from trainer.data.readers.tables.clean import clean_columns
from trainer.data.readers.tables.dialect import (
    NO_DELIMITER,
    Dialect,
    find_delimiter,
    given_delimiter,
    usual_width,
)
from trainer.data.readers.tables.header import find_heading
from trainer.data.readers.tables.parts import Part, name_columns
from trainer.data.readers.tables.quotes import settle_quotes
from trainer.data.readers.tables.text import TextFile, open_text
from trainer.data.spec import FileFormat
from trainer.data.table import ReadOptions

_SMALL_CHARACTERS = 100_000  # Python cuts this much in the time that DuckDB takes to start on a file


def load_delimited(cells: Cells, paths: Iterable[Path], options: ReadOptions) -> None:
    """DuckDB reads regular files. Python reads small shards, all into one query, and the files that DuckDB refuses."""
    files = (_File(cells, open_text(path, options), options) for path in paths)
    for (_, small), group in itertools.groupby(files, lambda file: (file.part.names, file.small and cells.sharded)):
        if small:
            cells.append_rows((file.part, file.even_rows()) for file in group)
        else:
            for file in group:
                file.load(cells, options)


def _fit_names(names: list[str], rows: list[list[str]], dialect: Dialect) -> list[str]:
    """Allows for a last delimiter in only the header or the rows, and for R's unnamed row names."""
    width = usual_width(rows) or len(names)
    if width < len(names):
        return names if any(names[width:]) else names[:width]
    if not any(cell for row in rows for cell in row[len(names) :]):
        return names + [""] * (width - len(names))
    row_names = all(len(row) == len(names) + 1 for row in rows) and len({row[0] for row in rows}) == len(rows)
    return ["", *names] if row_names and dialect.delimiter in " \t" and len(rows) > 1 else names


class _File:
    """Its rows of data follow the first `skipped` lines."""

    def __init__(self, cells: Cells, text: TextFile, options: ReadOptions) -> None:
        path, start, self.copy = text.path, text.start, text.as_file(cells.scratch_file())
        if hint := re.match(r'"?sep=(.)"?\n', start):  # Excel's way to state the delimiter
            start = start[hint.end() - 1 :]
        given = options.delimiter or (hint and hint[1])
        delimiter = given_delimiter(given) if given else find_delimiter(path, start, options.file)
        self.dialect = settle_quotes(path, self.copy, start, delimiter, options.unrepaired)
        head = self.dialect.head(start)
        heading = find_heading(path, [row for _, row in head], options)
        first_rows = [row for _, row in head[heading.start :]]
        self.skipped = head[heading.start][0] - 1 if first_rows else start.count("\n") + 1
        names = name_columns(path, _fit_names(heading.names, first_rows, self.dialect), options)
        found = FileFormat(header=heading.header, delimiter=delimiter, encoding=text.encoding)
        self.part = Part(path, names, self._place, found)
        padded = '  "' in start and re.search(f'(?m)(^|{re.escape(delimiter)})  +"', start)  # DuckDB allows one space
        self.regular = delimiter not in (" ", NO_DELIMITER) and not padded
        self.first_rows = [] if cells.sharded else first_rows  # which choose the columns that load as numbers
        self.small = len(start) < _SMALL_CHARACTERS

    def load(self, cells: Cells, options: ReadOptions) -> None:
        if self.regular:
            names, file, header = self.part.names, self.copy, self.skipped == 1 and bool(self.part.file.header)
            if self.skipped and not header:
                file = cells.scratch_file()
                with file.open("w", encoding="utf-8", newline="") as copy:
                    copy.writelines(self._lines())
            clean = clean_columns(file, header, self.dialect, names, self.first_rows, options)
            for numbers in [clean, {}] if clean else [{}]:
                with suppress(duckdb.InvalidInputException, duckdb.NotImplementedException, duckdb.ConversionException):
                    cells.append(csv_query(file, names, self.dialect, header, numbers), [self.part])
                    cells.parsed, cells.text_query = numbers, csv_query(file, names, self.dialect, header)
                    return
        cells.append_rows([(self.part, self.even_rows())])

    def _lines(self) -> Iterator[str]:
        return itertools.islice(TextFile(self.copy, "utf_8").lines(), self.skipped, None)

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        return self.dialect.rows(self._lines(), self.part.path, self.skipped + 1)

    def _place(self, row: int) -> str:
        line, _ = next(itertools.islice(self._rows(), row, None))
        return f"{self.part.path}, line {line}"

    def even_rows(self) -> Iterator[list[str]]:
        width, delimiter = len(self.part.names), self.dialect.delimiter
        for line, row in self._rows():
            if len(row) != width:
                if any(row[width:] if len(row) > width else row):
                    raise InputError(
                        f"{self.part.path}, line {line}: found {len(row)} cell(s) where the "
                        f"table has {width}, in {delimiter.join(row)[:60]!r}. Fix the row, "
                        f"or pass --delimiter if cells are not separated by {delimiter!r}."
                    )
                row = (row + [""] * width)[:width]
            yield row
