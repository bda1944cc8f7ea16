"""Makes a table of columns of text."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers.columns import coded
from trainer.data.spec import FileFormat
from trainer.data.table import Column, Table

Lines = Iterable[tuple[str, str]]  # (its place in a message, the line without its end)


def text_column(texts: Sequence[str]) -> Column:
    return coded(np.arange(len(texts)), texts, "text", trim=False)


def table(
    source: str, columns: dict[str, Column], text: str, task: str | None, target: str | None, **file: Any
) -> Table:
    """The column `text` is the input."""
    if not (columns[text].values >= 0).any():
        raise InputError(f"{source} holds no text. Check the file.")
    return Table(source, columns, FileFormat(task=task, input=text, target=target, **file))
