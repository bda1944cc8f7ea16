"""A target column as class labels, spelt as the user would."""

import re
from collections.abc import Callable, Iterable

import numpy as np

from trainer.data.table import Array, Column, count_codes

PADDED_NUMBER = r"0*([0-9]+)(?:\.0)?"  # TensorFlow takes this pattern too


def loose_spelling(level: str) -> str:
    """Without its case and a number's leading zeros, which pandas and spreadsheets drop."""
    match = re.fullmatch(PADDED_NUMBER, level) if level[-1:].isdigit() and not level[0].isalpha() else None
    return match[1] if match else level.lower()


def unique_positions(levels: Iterable[str], key: Callable[[str], str]) -> dict[str, int]:
    """Each level's position by its key, unless another level has the same key."""
    positions: dict[str, int] = {}
    for position, found in enumerate(map(key, levels)):
        positions[found] = -1 if found in positions else position
    return {found: position for found, position in positions.items() if position >= 0}


def _is_short_code(label: str) -> bool:
    """Case tells such labels apart, as in a and A, or Co and CO."""
    return len(label) <= 2 and not label.isdecimal() and label.lower() != "no"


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
    """In natural order. Words that differ only in case are one class, with the commonest spelling."""
    labels, codes = as_labels(column)
    spellings: dict[tuple[bool, str], dict[str, int]] = {}
    for label, count in zip(labels, count_codes(codes[rows], len(labels)).tolist(), strict=True):
        if count:
            exact = column.kind != "boolean" and _is_short_code(label)
            spellings.setdefault((exact, label if exact else label.lower()), {})[label] = count
    counts = {max(found, key=found.__getitem__): sum(found.values()) for found in spellings.values()}
    if all(label.isdecimal() for label in counts):
        return dict(sorted(counts.items(), key=lambda item: int(item[0])))
    return counts


def encode(column: Column, classes: list[str]) -> Array:
    """Each row's position in `classes`, or -1. A label that is no class takes the only one that is loosely equal."""

    def key(label: str) -> str:
        return label if column.kind != "boolean" and _is_short_code(label) else loose_spelling(label)

    exact, loose = unique_positions(classes, str), unique_positions(classes, key)
    labels, codes = as_labels(column)
    return np.array([*(exact.get(label, loose.get(key(label), -1)) for label in labels), -1], np.int32)[codes]


def spell_cells(column: Column, rows: Array) -> list[str]:
    """Those rows' values as text, with dates and percentages as such."""
    values = column.values[rows]
    if column.kind == "date":
        return [str(date).replace("NaT", "").removesuffix("T00:00:00") for date in values.astype("datetime64[s]")]
    if column.levels is not None:
        return [column.levels[code] if code >= 0 else "" for code in values.tolist()]
    if column.format.unit == "%":
        return [f"{100 * share:.12g}%" if share == share else "" for share in values.tolist()]
    return spell_rows(Column(column.kind, values))


def spell_rows(column: Column) -> list[str]:
    """Each row's value as text."""
    if column.paths is not None:
        return list(column.paths)
    labels, codes = as_labels(column)
    return list(np.array([*labels, ""], object)[codes])
