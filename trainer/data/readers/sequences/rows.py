"""Makes a table of columns of text."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers.columns import coded
from trainer.data.spec import FileFormat
from trainer.data.table import Column, Table

Lines = Iterable[tuple[str, str]]  # (its place in a message, the line without its end)


def text_column(texts: Sequence[str]) -> Column:
    return coded(np.arange(len(texts)), texts, "text", trim=False)


def spaced(tokens: Sequence[str]) -> str:
    """A space inside a token becomes a no-break space, at which nothing splits a tagger's text."""
    text = " ".join(tokens)
    return text if text.count(" ") < len(tokens) else " ".join(token.replace(" ", "\xa0") for token in tokens)


def with_lists_joined(table: Table) -> Table:
    """Turns cells such as ["a", "dog"], as JSON Lines holds tokens and tags, into `a dog`."""
    columns = dict(table.columns)
    for name, column in table.columns.items():
        if column.levels is not None and all(level[:1] + level[-1:] == "[]" for level in column.levels):
            try:
                texts = [*(spaced(list(map(str, json.loads(level)))) for level in column.levels), ""]
            except ValueError:
                raise InputError(
                    f"{table.source}: write the lists in {name!r} as JSON, or with spaces between."
                ) from None
            columns[name] = text_column([texts[code] for code in column.values])
    return replace(table, columns=columns)


def table(
    source: str, columns: dict[str, Column], text: str, task: str | None, target: str | None, **file: Any
) -> Table:
    """The column `text` is the input."""
    if not (columns[text].values >= 0).any():
        raise InputError(f"{source} holds no text. Check the file.")
    return Table(source, columns, FileFormat(task=task, input=text, target=target, **file))
