"""Makes a table of columns of text."""

from collections.abc import Mapping, Sequence

import numpy as np

from trainer.config.errors import InputError
from trainer.data.table import Column, Table


def text_column(texts: Sequence[str]) -> Column:
    levels = sorted(set(texts) - {""})
    position = {level: index for index, level in enumerate(levels)}
    return Column("text", np.array([position.get(text, -1) for text in texts], np.int32), np.array(levels, object))


def table(source: str, columns: Mapping[str, Column], task: str, target: str | None) -> Table:
    """The first column is the input."""
    first = next(iter(columns))
    if not (columns[first].values >= 0).any():
        raise InputError(f"{source} holds no text. Check the file.")
    kinds = {name: column.kind for name, column in columns.items()}
    return Table(source, dict(columns), {"kinds": kinds, "task": task, "inputs": [first], "usual_target": target})
