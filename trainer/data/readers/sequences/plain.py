"""Plain text: one running text for a language model, or one text per line to predict from."""

import csv
import re
from collections import Counter

from trainer.data.readers.sequences import rows
from trainer.data.spec import TableSpec
from trainer.data.table import ReadOptions, Table

PIECE = 200  # characters; splits fall between rows, so a longer line makes several


def _usual_width(lines: list[str], delimiter: str) -> int:
    """The number of cells that nearly all lines have, or 0."""
    widths = Counter(map(len, csv.reader(filter(None, map(str.strip, lines)), delimiter=delimiter)))
    return next((width for width, seen in widths.items() if seen > 0.8 * widths.total()), 0)


def looks_like(head: list[str]) -> bool:
    """Mostly letters, with no delimiter that cuts most lines alike, and no fastText labels."""
    text = "".join(head).replace(" ", "")
    columns = len(head) > 1 and any(_usual_width(head, delimiter) > 1 for delimiter in "\t,;| ")
    return not columns and not text.startswith("__label__") and sum(map(str.isalpha, text)) > 0.6 * len(text)


def has_columns(head: list[str], name: str | None, spec: TableSpec | None) -> bool:
    """Whether the first line is a header with that column, or the lines are cut as the training table's were."""
    for delimiter in "\t,;|":
        width = _usual_width(head, delimiter)
        first = [cell.strip() for cell in next(csv.reader(head[:1], delimiter=delimiter), [])]
        if name in first and (len(first) == width or first == [name]):
            return True
        if width > 1 and (
            delimiter == "\t" or (spec and (delimiter, width) == (spec.file.delimiter, len(spec.columns)))
        ):
            return spec is not None and not spec.file.running
    return False


def read_running(source: str, lines: rows.Lines, options: ReadOptions) -> Table:
    """The rows, joined with nothing between them, are the text."""
    pieces = [piece for _, line in lines for piece in re.findall(rf"(?s).{{1,{PIECE}}}\S{{0,{PIECE}}}", line + "\n")]
    return rows.table(source, {"text": rows.text_column(pieces)}, "text", "language_model", "text", running=True)


def read_lines(source: str, lines: rows.Lines, options: ReadOptions) -> Table:
    """A blank line is an empty text, so that answers line up with lines."""
    assert options.spec
    [name] = options.spec.readings
    return Table(source, {name: rows.text_column([line for _, line in lines])})
