"""Finds stray quotation marks, which would join many rows into one cell."""

import itertools
import logging
import re
from collections.abc import Iterator
from pathlib import Path

from trainer.config.errors import InputError
from trainer.data.readers.tables.dialect import NO_DELIMITER, Dialect, evenness

logger = logging.getLogger(__name__)

_BLOCK_BYTES = 1 << 18
_OTHERS = bytes(set(range(256)) - set(b'"\n'))
_MANY_LINES = 5  # fewer may look like rows by chance


def settle_quotes(path: Path, file: Path, start: str, delimiter: str, unrepaired: bool) -> Dialect:
    """Tab-separated files and single columns often hold quotes as ordinary text. Elsewhere a stray one is an error."""
    optional, unquoted = delimiter in ("\t", NO_DELIMITER), Dialect(delimiter, quoted=False)
    try:
        spanning = list(_spanning_rows(path, file, delimiter)) if optional or _has_odd_quotes(file) else []
    except InputError:
        if optional:
            return unquoted
        raise
    width = evenness(delimiter, start)[1] if spanning else 0
    suspects = [(first, len(widths)) for first, widths in spanning if set(widths) == {width}]
    if suspects and not unrepaired:
        first, count = max(suspects, key=lambda suspect: suspect[1])
        problem = f"{path}, line {first}: quotes join {count:,} lines that each look like a row."
        stray = len(suspects) == len(spanning) and width > 1  # as no cell clearly has line breaks of its own
        if stray and optional:
            logger.warning("%s Reading all quotes as ordinary text.", problem)
            return unquoted
        if stray and count >= _MANY_LINES:
            raise InputError(f'{problem} If a quote is part of a cell, quote that cell and write " as "".')
        if stray or count >= _MANY_LINES:
            logger.warning("%s Check that line for a stray quote.", problem)
    return Dialect(delimiter)


def _has_odd_quotes(file: Path) -> bool:
    """Whether any line has an odd number of quotes."""
    with file.open("rb") as stream:
        blocks = iter(lambda: stream.read(_BLOCK_BYTES) + stream.readline(), b"")
        return any(b'"' in block and b'"' in block.translate(None, _OTHERS).replace(b'""', b"") for block in blocks)


def _spanning_rows(path: Path, file: Path, delimiter: str) -> Iterator[tuple[int, list[int]]]:
    """For each row that takes several lines: its first line, and how many cells each line would have alone."""
    mark = re.escape(delimiter)
    # A quote that starts a cell, and does not close at a cell's end on the same line.
    irregular = re.compile(rf'"(?<![^{mark}\n ]")(?![^"\n]*+(?:""[^"\n]*+)*+"(?![^{mark}\n]))')
    with file.open(encoding="utf-8") as stream:
        numbered = enumerate(stream, 1)
        for number, line in numbered:
            if '"' in line and irregular.search(line):
                lines = itertools.chain([line], (following for _, following in numbered))
                _, row = next(Dialect(delimiter).rows(lines, path, number), (0, []))
                if "\n" in (joined := delimiter.join(row)):
                    yield number, [part.count(delimiter) + 1 for part in joined.split("\n")]
