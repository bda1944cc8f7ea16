"""Where arrays live: in memory when small, else in a scratch file that is mapped into memory."""

import math
import mmap
import os
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import numpy.typing as npt

from trainer.config.errors import WriteError
from trainer.data.scratch import cache_folder
from trainer.data.spec import CellFormat, Kind
from trainer.data.table import Array, Column, Table

IN_MEMORY_BYTES = 16 << 20


def allocate(shape: tuple[int, ...], dtype: npt.DTypeLike) -> Array:
    """An array to fill. Its file has no name, so the system removes it when the process ends."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= IN_MEMORY_BYTES:
        return np.empty(shape, dtype)
    try:
        with tempfile.TemporaryFile(dir=cache_folder()) as file:
            if hasattr(os, "posix_fallocate"):  # a full disk is then an error here, not SIGBUS later
                os.posix_fallocate(file.fileno(), 0, size)
            file.truncate(size)
            return np.ndarray(shape, dtype, mmap.mmap(file.fileno(), size))
    except OSError as error:
        raise WriteError(
            f"Cannot keep {size / 1e6:,.0f} MB of data in the cache folder: {error}. "
            "Free some space, or set TRAINER_CACHE to another folder."
        ) from error


def zeros(shape: tuple[int, ...], dtype: npt.DTypeLike) -> Array:
    """A new scratch file holds zeros already."""
    small = math.prod(shape) * np.dtype(dtype).itemsize <= IN_MEMORY_BYTES
    return np.zeros(shape, dtype) if small else allocate(shape, dtype)


def kept(values: Array, dtype: npt.DTypeLike) -> Array:
    """`values` as `dtype`, moved to a scratch file if they are large."""
    if values.size * np.dtype(dtype).itemsize <= IN_MEMORY_BYTES:
        return np.ascontiguousarray(values, dtype)
    array = allocate(values.shape, dtype)
    array[:] = values
    release(array)
    return array


def release(array: Array) -> None:
    """Hands a mapped array's pages back to the system. Its contents stay, and are read again on demand."""
    if isinstance(array.base, mmap.mmap):
        array.base.madvise(mmap.MADV_DONTNEED)


def release_under(view: Array) -> None:
    """As `release`, for the whole array that a slice or a view of windows looks into."""
    owner: Any = view
    while not isinstance(owner, mmap.mmap | None):
        owner = getattr(owner, "base", None)
    if owner:
        owner.madvise(mmap.MADV_DONTNEED)


def release_table(table: Table) -> None:
    for column in table.columns.values():
        release(column.values)


def chunks(array: Array) -> Iterator[slice]:
    """Consecutive runs of rows, each small enough to copy as float64. A mapped array is released after each."""
    rows = max(1, IN_MEMORY_BYTES // max(1, array[:1].size * 8))
    for start in range(0, len(array), rows):
        yield slice(start, start + rows)
        release(array)


def map_rows(array: Array, dtype: npt.DTypeLike, function: Callable[[Array], Array]) -> Array:
    """Applies `function` to a chunk of rows at a time."""
    result = allocate(array.shape, dtype)
    for rows in chunks(array):
        result[rows] = function(array[rows])
        release(result)
    return result


def where(array: Array, chosen: Array) -> Array:
    """The rows that a mask chooses, copied a chunk at a time."""
    result, filled = allocate((int(chosen.sum()), *array.shape[1:]), array.dtype), 0
    for rows in chunks(array):
        part = array[rows][chosen[rows]]
        result[filled : filled + len(part)] = part
        filled += len(part)
        release(result)
    return result


def stacked(parts: list[Array]) -> Array:
    """The parts' rows in one array. Where they are sequences of different widths, zeros fill the narrower."""
    whole = allocate((sum(map(len, parts)), *max(part.shape[1:] for part in parts)), parts[0].dtype)
    whole[...], start = 0, 0
    for part in parts:
        whole[(slice(start, start + len(part)), *map(slice, part.shape[1:]))] = part
        start += len(part)
    return whole


def stored(kind: Kind, values: Array, levels: Array | None = None, format: CellFormat | None = None) -> Column:
    """A column of single values, or of positions in `levels`, in a scratch file if it is large."""
    return Column(kind, kept(values, np.float64 if levels is None else np.int32), levels, format or CellFormat())
