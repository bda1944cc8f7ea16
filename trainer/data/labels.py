"""A target column as class labels, spelt as the user would."""

import numpy as np

from trainer.data.table import Array, Column


def spell_number(value: float) -> str:
    return str(int(value)) if value.is_integer() and abs(value) < 1e16 else repr(value)


def as_labels(column: Column) -> tuple[list[str], Array]:
    """The column's distinct labels, and each row's position among them (-1 where it has none)."""
    if column.levels is not None:
        return column.levels.tolist(), column.values
    distinct, codes = np.unique(column.values, return_inverse=True)
    codes[np.isnan(column.values)] = -1
    return [spell_number(value) for value in distinct[~np.isnan(distinct)].tolist()], codes


def class_counts(column: Column, rows: Array) -> dict[str, int]:
    """In natural order. In a yes-or-no column, spellings that differ only in case are one class."""
    labels, codes = as_labels(column)
    counts: dict[str, int] = {}
    spellings: dict[str, str] = {}
    for label, count in zip(labels, np.bincount(codes[rows] + 1, minlength=len(labels) + 1)[1:].tolist(), strict=True):
        if count:
            name = spellings.setdefault(label.lower(), label) if column.kind == "boolean" else label
            counts[name] = counts.get(name, 0) + count
    if all(label.isdecimal() for label in counts):
        return dict(sorted(counts.items(), key=lambda item: int(item[0])))
    return counts


def encode(column: Column, classes: list[str]) -> Array:
    """Each row's position in `classes`, or -1."""
    fold = str.lower if column.kind == "boolean" else str
    positions = {fold(label): position for position, label in enumerate(classes)}
    labels, codes = as_labels(column)
    return np.array([*(positions.get(fold(label), -1) for label in labels), -1], np.int32)[codes]


def spell_rows(column: Column) -> list[str]:
    """Each row's value as text."""
    if column.paths is not None:
        return list(column.paths)
    labels, codes = as_labels(column)
    return list(np.array([*labels, ""], object)[codes])
