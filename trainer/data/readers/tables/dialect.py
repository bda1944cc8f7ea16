"""How a text file is cut into rows and cells."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from trainer.config.errors import InputError
from trainer.data.readers.tables import limits
from trainer.data.readers.tables.spelling import is_number

HEAD_ROWS = 200
NO_DELIMITER = "\x1f"  # for a single column
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "none": NO_DELIMITER}


@dataclass(frozen=True)
class Dialect:
    delimiter: str  # a space stands for any run of spaces and tabs
    quoted: bool = True

    def rows(self, lines: Iterable[str], strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each row with the number of its first line. A blank line is a row only in a single column."""
        csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
        if self.delimiter == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        elif self.quoted:
            padding = re.compile(f'" +(?={re.escape(self.delimiter)}|$)')
            lines = (padding.sub('"', line) if '" ' in line else line for line in lines)
        quote = '"' if self.quoted else None
        reader = csv.reader(lines, delimiter=self.delimiter, quotechar=quote, skipinitialspace=True, strict=strict)
        line = 1
        try:
            for row in reader:
                if len(row) > 1 or "".join(row).strip(" \t\x1a") or self.delimiter == NO_DELIMITER:
                    yield line, row or [""]
                line = reader.line_num + 1
        except csv.Error as error:
            raise QuoteError(line) from error

    def head(self, text: str, strict: bool = False) -> list[tuple[int, list[str]]]:
        lines = (line[0] for line in re.finditer(r".*\n|.+", text))
        return list(itertools.islice(self.rows(lines, strict), HEAD_ROWS))


class QuoteError(Exception):
    def __init__(self, line: int) -> None:
        self.line = line


def usual_width(rows: Iterable[list[str]]) -> int:
    """The commonest number of cells in a row; lone cells, which may be titles, count for less."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: counts[width] - 0.5 * (width == 1), default=0)


def _fit(dialect: Dialect, text: str) -> float:
    """The share of rows that the dialect cuts into the same number of cells, or 0 for a single column."""
    head = [row for _, row in dialect.head(text)]
    rows = [row for row in head if not row[0].startswith("#")] or head
    cut = [row for row in rows if len(row) > 1]
    if not cut or (len(rows[0]) == 1 and len(cut) <= len(rows) / 2):
        return 0
    width = usual_width(cut)
    return sum(len(row) == width for row in cut) / len(rows)


def _is_spaced(text: str, suffixes: list[str]) -> bool:
    """Tells columns separated by spaces from a single column of phrases or times."""
    rows = [row for _, row in Dialect(" ").head(text)]
    width = usual_width(rows)
    if width < 2:
        return False
    if any(sum(map(is_number, row)) > len(row) / 2 for row in rows[-2:]):
        return True
    return not {".csv", ".tsv"} & set(suffixes) and sum(len(row) == width for row in rows) > 0.7 * len(rows)


def _is_one_column_of_numbers(text: str) -> bool:
    """A name above 1,5 or 1 234, which delimiters would cut in two."""
    name, *below = (row[0].strip() for _, row in Dialect(NO_DELIMITER).head(text or "\n"))
    return name.isidentifier() and any(below) and all(map(is_number, filter(None, below)))


def choose_dialect(text: str, suffixes: list[str], delimiter: str | None) -> Dialect:
    """Chooses from the start of a file. On a tie commas lose, as they also occur within numbers and text."""
    if delimiter is None and _is_one_column_of_numbers(text):
        delimiter = NO_DELIMITER
    elif delimiter is None:
        fits = {mark: _fit(Dialect(mark, quoted=mark != "\t"), text) for mark in "\t;|," if mark in text}
        delimiter = max(fits, key=fits.__getitem__, default=",")
        fit = fits.get(delimiter, 0)
        if fit < 0.5 and _is_spaced(text, suffixes):
            delimiter = " "
        elif fit == 0:
            delimiter = NO_DELIMITER
    dialect = Dialect(_NAMED.get(delimiter, delimiter))
    if len(dialect.delimiter.encode()) != 1 or dialect.delimiter in '"\r\n':
        raise InputError(f"--delimiter={delimiter} must be one ASCII character, or tab, space or none.")
    return dialect if dialect.delimiter not in ("\t", NO_DELIMITER) else _settle_quotes(dialect, text)


def _settle_quotes(dialect: Dialect, text: str) -> Dialect:
    """Tab-separated files often hold quotation marks as ordinary text."""
    try:
        dialect.head(text, strict=True)
    except QuoteError:
        return replace(dialect, quoted=False)
    return dialect
