"""Loads CSV, TSV and space-separated text."""

import csv
import itertools
import re
from collections.abc import Container, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import duckdb

from trainer.config.errors import InputError
from trainer.data.readers.tables import limits
from trainer.data.readers.tables.cells import Cells, Shortcut, file_literal, literal
from trainer.data.readers.tables.clean import clean_columns
from trainer.data.readers.tables.dialect import NO_DELIMITER, Dialect, QuoteError, choose_dialect, usual_width
from trainer.data.readers.tables.header import find_heading
from trainer.data.readers.tables.parts import Part, name_columns
from trainer.data.readers.tables.text import Text
from trainer.data.spec import FileFormat
from trainer.data.table import ReadOptions


def load_delimited(cells: Cells, text: Text, options: ReadOptions) -> Part:
    path, start = text.path, text.start
    hint = re.match(r'"?sep=(.)"?\n', start)  # Excel's way to state the delimiter
    if hint:
        start = start[hint.end() - 1 :]
    delimiter = options.delimiter or (hint and hint[1])
    dialect = choose_dialect(start, [suffix.lower() for suffix in path.suffixes], delimiter)
    head = dialect.head(start)
    limits.check_width(path, max((len(row) for _, row in head), default=0))
    heading = find_heading(path, [row for _, row in head], options)
    first_rows = [row for _, row in head[heading.start :]]
    names, unnamed = name_columns(path, _fit_names(heading.names, first_rows, dialect), options)

    skipped = head[heading.start][0] - 1 if heading.start < len(head) else start.count("\n") + 1
    header = skipped == 1 and heading.header  # DuckDB can pass over that, which may save a copy of the file
    body = text.as_file(cells.scratch_file(), skipped - header)
    clean = {} if cells.sharded else clean_columns(body, header, dialect, names, first_rows, options)
    rows = _Body(path, body, header, dialect, skipped).load(cells, names, clean, padded='  "' in start)
    file = FileFormat(header=heading.header, delimiter=dialect.delimiter)
    return Part(path, names, unnamed, rows, file, spreadsheet=True)


def _fit_names(names: list[str], rows: list[list[str]], dialect: Dialect) -> list[str]:
    """Allows for a last delimiter in only the header or the rows, and for R's unnamed row names."""
    width = usual_width(rows) or len(names)
    if width < len(names):
        return names if any(names[width:]) else names[:width]
    if not any(cell for row in rows for cell in row[len(names) :]):
        return names + [""] * (width - len(names))
    row_names = all(len(row) == len(names) + 1 for row in rows) and len({row[0] for row in rows}) == len(rows)
    return ["", *names] if row_names and dialect.delimiter in " \t" and len(rows) > 1 else names


def csv_query(
    file: Path, names: list[str], dialect: Dialect, header: bool = False, numbers: Container[str] = ()
) -> str:
    columns = ", ".join(f"c{index}: '{'DOUBLE' if name in numbers else 'VARCHAR'}'" for index, name in enumerate(names))
    quote = literal('"' if dialect.quoted else "")
    return f"""FROM read_csv({file_literal(file)}, columns = {{{columns}}}, header = {header},
        delim = {literal(dialect.delimiter)}, quote = {quote}, escape = {quote}, new_line = '\\n',
        auto_detect = false, strict_mode = true, hive_partitioning = false,
        max_line_size = {limits.LINE_BYTES}, buffer_size = {limits.LINE_BYTES})"""


@dataclass(frozen=True)
class _Body:
    """The rows of data, which follow the first `skipped` lines of `path`."""

    path: Path
    file: Path  # the rows in UTF-8
    header: bool  # whether `file` has one line above them
    dialect: Dialect
    skipped: int

    def load(self, cells: Cells, names: list[str], clean: dict[str, list[str]], padded: bool) -> range:
        """DuckDB reads regular files. The others are tidied for it, which also finds the line at fault."""
        if not padded and self.dialect.delimiter not in (" ", NO_DELIMITER):
            query, parsed = (csv_query(self.file, names, self.dialect, self.header, numbers) for numbers in ((), clean))
            with suppress(duckdb.InvalidInputException, duckdb.NotImplementedException):
                with suppress(duckdb.ConversionException):
                    return cells.append(names, query, self._place, Shortcut(parsed, clean))
                return cells.append(names, query, self._place)
        tidy = cells.scratch_file()
        try:
            self._tidy(tidy, len(names))
        except QuoteError as error:
            raise InputError(
                f"{self.path}, line {self.skipped + error.line}: a quote is not closed, or text follows it. "
                'Within a quoted cell, write " as "".'
            ) from error
        return cells.append(names, csv_query(tidy, names, Dialect(",")), self._place)

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        with self.file.open(encoding="utf-8") as lines:
            yield from self.dialect.rows(itertools.islice(lines, self.header, None), strict=True)

    def _place(self, row: int) -> str:
        line, _ = next(itertools.islice(self._rows(), row, None))
        return f"{self.path}, line {self.skipped + line}"

    def _tidy(self, target: Path, width: int) -> None:
        with target.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            for line, row in self._rows():
                if len(row) != width:
                    if any(row[width:] if len(row) > width else row):
                        raise InputError(
                            f"{self.path}, line {self.skipped + line}: found {len(row)} cell(s) where the "
                            f"table has {width}, in {self.dialect.delimiter.join(row)[:60]!r}. Fix the row, "
                            f"or pass --delimiter if cells are not separated by {self.dialect.delimiter!r}."
                        )
                    row = (row + [""] * width)[:width]
                writer.writerow(row)
