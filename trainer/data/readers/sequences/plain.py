"""Plain text: one running text for a language model, or one text per line to predict from."""

import re

from trainer.data.readers.memory import type_columns
from trainer.data.readers.sequences import rows
from trainer.data.spec import TableSpec
from trainer.data.table import ReadOptions, Table

PIECE = 200  # characters in a row; a longer line is cut up, so that splits can fall within it
_EVEN = 0.8  # a delimiter that cuts more than this share of the lines alike makes them a table


def looks_like(head: list[str]) -> bool:
    """Mostly letters, in lines that no delimiter cuts alike."""
    from trainer.data.readers.tables.dialect import evenness, sniff

    text, marks = "\n".join(head), "".join(head).replace(" ", "")
    if sum(map(str.isalpha, marks)) <= 0.6 * len(marks):
        return False
    return len(head) == 1 or all(evenness(delimiter, text)[0] <= _EVEN for delimiter in (*sniff(text), " "))


def has_columns(head: list[str], name: str | None, spec: TableSpec | None) -> bool:
    """Whether the first line is a header with that column, or the lines are cut as the training table's were."""
    from trainer.data.readers.tables.dialect import Dialect, evenness, sniff

    text = "\n".join(head)
    delimiter = sniff(text)[0]
    share, width = evenness(delimiter, text)
    first = [cell.strip() for _, row in Dialect(delimiter).head(text)[:1] for cell in row]
    if first == [name] or (name in first and share > _EVEN and len(first) == width):
        return True
    if not spec or spec.file.running or share <= _EVEN:
        return False
    return delimiter == "\t" or (delimiter, width) == (spec.file.delimiter, len(spec.columns))


def read_running(source: str, lines: rows.Lines, options: ReadOptions) -> Table:
    """The rows, joined with nothing between them, are the text."""
    pieces = [piece for _, line in lines for piece in re.findall(rf"(?s).{{1,{PIECE}}}\S{{0,{PIECE}}}", line + "\n")]
    return rows.table(source, {"text": rows.text_column(pieces)}, "text", "language_model", "text", running=True)


def read_lines(source: str, lines: rows.Lines, options: ReadOptions) -> Table:
    """A blank line is an empty text, so that answers line up with lines."""
    assert options.spec
    [name] = options.spec.encoders
    return type_columns(source, {name: [line for _, line in lines]}, options)
