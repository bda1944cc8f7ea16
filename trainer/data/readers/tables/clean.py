"""Finds the columns of a text file that DuckDB may parse as it loads them, which is quicker than casting text.

DuckDB refuses a cell that is no number, and the file is then loaded as text. But it would take 007 for 7 and 1_2 for
12, so the file is searched for such cells first.
"""

import re
from pathlib import Path

import numpy as np

from trainer.data.readers.tables.dialect import Dialect
from trainer.data.table import ReadOptions

_BLOCK_BYTES = 1 << 17
_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?([eE][-+]?[0-9]+)?")


def clean_columns(
    file: Path, header: bool, dialect: Dialect, names: list[str], head: list[list[str]], options: ReadOptions
) -> dict[str, list[str]]:
    """Each with its cells in `head`, which are the file's first rows. A `header` is one line above them."""
    if dialect.delimiter == ";" or "comma" in (
        options.decimal,
        *(it.format.decimal for it in options.columns.values()),
    ):
        return {}
    kinds = {**options.column_types, **{name: column.kind for name, column in options.columns.items()}}
    found = {
        name: cells
        for name, *column in zip(names, *head, strict=False)
        if kinds.get(name) in (None, "number") and options.column(name).role != "identifier"
        if (cells := list(filter(None, map(str.strip, column)))) and all(map(_NUMBER.fullmatch, cells))
    }
    return {} if not found or _may_hold_codes(file, header, dialect.delimiter) else found


def _may_hold_codes(file: Path, header: bool, delimiter: str) -> bool:
    """Whether any cell or word starts with a zero and another digit, or has an underscore between digits."""
    with file.open("rb") as stream:
        if header:
            stream.readline()
        block = b"\n"
        while fresh := stream.read(_BLOCK_BYTES):
            block = block[-2:] + fresh
            text = np.frombuffer(block, np.uint8)
            digit = text - ord("0") < 10
            before, middle = text[:-2], text[1:-1]
            found = (middle == ord("0")) & ((before <= ord('"')) | (before == ord(delimiter)))
            if b"_" in block:
                found |= (middle == ord("_")) & digit[:-2]
            if (found & digit[2:]).any():
                return True
    return False
