"""How a text file is cut into rows and cells."""

import csv
import functools
import itertools
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import duckdb

from trainer.config.errors import InputError
from trainer.data.readers.files import suffix_of
from trainer.data.readers.tables import limits
from trainer.data.readers.tables.spelling import is_number
from trainer.data.spec import FileFormat

HEAD_ROWS = 200
NO_DELIMITER = "\x1f"  # for a single column
_PREFERRED = "\t;|,"  # on a tie, as commas also occur within numbers and phrases
_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "none": NO_DELIMITER}


@dataclass(frozen=True)
class Dialect:
    delimiter: str  # a space stands for any run of spaces and tabs
    quoted: bool = True

    def rows(self, lines: Iterable[str], path: Path | None = None, first: int = 1) -> Iterator[tuple[int, list[str]]]:
        """Each row with the number of its first line. A blank line is a row only in a single column.

        With the `path` to name, a misplaced quote is an error.
        """
        csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_BYTES))
        line = first
        if self.delimiter == " ":
            lines = (text.replace("\t", " ").strip() + "\n" for text in lines)
        elif self.quoted:
            lines = (
                self._unpadded(text, number > line) if '" ' in text else text
                for number, text in enumerate(lines, first)
            )
        quote = '"' if self.quoted else None
        reader = csv.reader(lines, delimiter=self.delimiter, quotechar=quote, skipinitialspace=True, strict=bool(path))
        try:
            for row in reader:
                if len(row) > 1 or "".join(row).strip(" \t\x1a") or self.delimiter == NO_DELIMITER:
                    yield line, row or [""]
                line = first + reader.line_num
        except csv.Error as error:
            raise InputError(
                f'{path}, line {line}: a quote is not closed, or text follows it. Within a quoted cell, write " as "".'
            ) from error

    def _unpadded(self, text: str, in_quotes: bool) -> str:
        """Without the spaces after closing quotes, which Python refuses. A line may start within a quoted cell."""
        mark = re.escape(self.delimiter)
        quoted_cell = rf'(?<![^{mark}])( *"(?:[^"]|"")*+"?)(?: +(?={mark}|$))?'
        return re.sub(quoted_cell, r"\1", '"' * in_quotes + text)[in_quotes:]

    def head(self, text: str) -> list[tuple[int, list[str]]]:
        return list(itertools.islice(self.rows(_lines(text)), HEAD_ROWS))


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in re.finditer(r".*\n|.+", text))


def usual_width(rows: Iterable[list[str]]) -> int:
    """The commonest number of cells in a row. Single cells, which may be titles, lose a tie."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width > 1), default=0)


def evenness(delimiter: str, text: str) -> tuple[float, int]:
    """The share of rows that the delimiter cuts into the same number of cells, and that number. 0 for one column."""
    dialects = [Dialect(delimiter), Dialect(delimiter, quoted=False)] if delimiter == "\t" else [Dialect(delimiter)]
    return max(_evenness([row for _, row in dialect.head(text)]) for dialect in dialects)


def _evenness(head: list[list[str]]) -> tuple[float, int]:
    rows = [row for row in head if not row[0].startswith("#")] or head
    cut = [row for row in rows if len(row) > 1]
    if not cut or (len(rows[0]) == 1 and len(cut) <= len(rows) / 2):
        return 0, 1
    width = usual_width(cut)
    return sum(len(row) == width for row in cut) / len(rows), width


@functools.cache
def _sniffer() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1, "autoload_known_extensions": False})


def _sniff(sample: str) -> str:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file, _sniffer().cursor() as cursor:
        print(sample, end="", file=file, flush=True)
        query = "SELECT Delimiter FROM sniff_csv(?, all_varchar = true, null_padding = true, ignore_errors = true)"
        try:
            return str(cursor.execute(query, [file.name]).fetchall()[0][0])
        except duckdb.InvalidInputException:
            return ","


def sniff(text: str) -> list[str]:
    """The delimiters that DuckDB finds in the first lines, the most even first.

    It may take the commas of 1,5 or the bars of red|gold, so each is hidden in turn and it is asked again.
    """
    sample, found = "".join(itertools.islice(_lines(text), HEAD_ROWS)), []
    while any(mark in sample for mark in _PREFERRED) and (mark := _sniff(sample)) in sample:
        found.append(mark)
        sample = sample.replace(mark, "_")
    return sorted(found, key=lambda mark: (-evenness(mark, text)[0], _PREFERRED.find(mark))) or [","]


def find_delimiter(path: Path, text: str, trained: FileFormat) -> str:
    """The training file's if it gives that file's columns, with or without the target. Otherwise it is sniffed."""
    usual = trained.delimiter or " "
    if usual != " " and evenness(usual, text) in [(1, len(trained.names)), (1, len(trained.names) - 1)]:
        return usual
    name, *below = (row[0].strip() for _, row in Dialect(NO_DELIMITER).head(text or "\n"))
    if name in trained.names or (name.isidentifier() and any(below) and all(map(is_number, filter(None, below)))):
        return NO_DELIMITER  # one column, whose cells may be 1,5 or 1 234
    best, *others = sniff(text)
    share, _ = evenness(best, text)
    rivals = [mark for mark in others if best != "\t" and evenness(mark, text)[0] == 1]
    if rivals and (rivals != [","] or re.search(r"[^\d\s],\S|,[^\d\s]", text)):  # unlike those of 1,5 and "a, b"
        raise InputError(f"{path}: both {best!r} and {rivals[0]!r} cut every row alike. Choose one with --delimiter.")
    return " " if share < 0.5 and _is_spaced(path, text) else best if share else NO_DELIMITER


def _is_spaced(path: Path, text: str) -> bool:
    """Tells columns separated by spaces, which DuckDB does not look for, from one column of phrases or times."""
    share, width = evenness(" ", text)
    numeric = any(sum(map(is_number, row)) > len(row) / 2 for _, row in Dialect(" ").head(text)[-2:])
    return width > 1 and (numeric or (share > 0.7 and suffix_of(path) not in (".csv", ".tsv")))


def given_delimiter(given: str) -> str:
    delimiter = _NAMED.get(given, given)
    if len(delimiter.encode()) != 1 or delimiter in '"\r\n':
        raise InputError(f"--delimiter={given} must be one ASCII character, or tab, space or none.")
    return delimiter
