"""A list of numbers of one length in each row, such as an embedding: `[0.1, 0.2]`, `0.1, 0.2` or `0.1 0.2`."""

import numpy as np

from trainer.config.errors import InputError
from trainer.data import storage
from trainer.data.readers.kinds.raw import Context, RawColumn, spread
from trainer.data.readers.tables.spelling import NOT_A_VALUE, parse_list
from trainer.data.table import Array, Column

_MISSING = NOT_A_VALUE | {"[]"}


def parse(raw: RawColumn, context: Context) -> Column:
    """A missing vector is all NaN."""
    [width] = context.options.column(raw.name).shape or [None]
    values = raw.matrix()
    if values is None or width not in (None, values.shape[1]):
        values = _from_cells(raw, context, width)
    with np.errstate(over="ignore"):
        values = storage.kept(values, np.float32)
    if (infinite := np.isinf(values).any(axis=1)).any():
        raise InputError(f"{raw.place(int(infinite.argmax()))} has a number too large for float32. Fix the cell.")
    return Column("vector", values)


def infer(raw: RawColumn, context: Context) -> Column | None:
    """Lists of whole numbers that differ in length are tokens, and so are all lists of a tagger."""
    lists = [parse_list(cell) or [""] for cell in spread(raw.sample)]
    items = {type(item) for found in lists for item in found}
    if not items or str in items or raw.name in context.targets or context.options.aligned:
        return None
    if float not in items and raw.matrix() is None:
        lengths = {cell.count(",") for cell in raw.distinct.without(_MISSING).levels}
        return parse(raw, context) if len(lengths) == 1 else None
    return parse(raw, context) if len(set(map(len, lists))) == 1 else None


def _from_cells(raw: RawColumn, context: Context, width: int | None) -> Array:
    cells = raw.distinct.without(_MISSING)
    if not (width or len(cells.levels)):
        raise InputError(f"{context.source}: column {raw.name!r} is empty, so it cannot be read as vectors.")
    vectors = [_numbers(cell) for cell in cells.levels]
    if any(strays := [not len(vector) for vector in vectors]):
        raise context.misfit(raw.quote(cells, strays), raw.name, "a list of numbers")
    lengths = np.array(list(map(len, vectors)))
    width = width or int(np.bincount(lengths).argmax())
    if (lengths != width).any():
        raise InputError(
            f"{raw.quote(cells, lengths != width)} does not have {width} numbers, as this column's vectors do. "
            "Fix the cell or leave it blank."
        )
    return np.stack([*vectors, np.full(width, np.nan, np.float32)])[cells.codes]


def _numbers(cell: str) -> Array:
    """Empty if the cell is not a list of numbers."""
    text = cell.strip("[](){}").replace("null", "nan").replace("None", "nan")
    try:
        with np.errstate(over="ignore"):
            return np.array(text.split(",") if "," in text else text.replace(";", " ").split(), np.float32)
    except ValueError:
        return np.empty(0, np.float32)
