"""Plain text: one running text for a language model, or one text per line to predict from."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from trainer.data.readers.sequences import rows
from trainer.data.table import ReadOptions, Table

PIECE = 1000  # characters; splits fall between rows, so a longer line makes several


def looks_like(head: list[str]) -> bool:
    """Mostly letters, with no delimiter that cuts most lines alike."""
    lines, text = [line for line in head if line.strip()], "".join(head).replace(" ", "")
    for delimiter in "\t,;| ":
        counts = Counter(line.strip().count(delimiter) for line in lines)
        if len(lines) > 1 and any(cuts and seen > 0.8 * len(lines) for cuts, seen in counts.items()):
            return False
    return sum(map(str.isalpha, text)) > 0.6 * len(text)


def has_columns(head: list[str], like: Mapping[str, Any]) -> bool:
    """Whether a file to predict from is a table after all: it has tabs, or starts with the training header."""
    names = {name.strip(' "') for name in re.split("[,;|]", head[0])} if head else set()
    return any("\t" in line for line in head[:1]) or like["one_text"] in names


def read_running(source: str, lines: Iterable[tuple[str, str]], options: ReadOptions) -> Table:
    """The rows, joined with nothing between them, are the text."""
    pieces = [piece for _, line in lines for piece in re.findall(rf"(?s).{{1,{PIECE}}}\S{{0,{PIECE}}}\s?", line + "\n")]
    table = rows.table(source, {"text": rows.text_column(pieces)}, "language_model", "text")
    return Table(source, table.columns, table.layout | {"running": True})


def read_lines(source: str, lines: Iterable[tuple[str, str]], options: ReadOptions) -> Table:
    """A blank line is an empty text, so that answers line up with lines."""
    name = (options.like or {})["one_text"]
    return Table(source, {name: rows.text_column([line for _, line in lines])}, {"kinds": {name: "text"}})
