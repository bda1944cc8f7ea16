"""64-bit hashes of rows. They depend on the values alone, so they compare rows across files and across runs."""

import hashlib
from collections.abc import Sequence

import numpy as np

from trainer.data import storage
from trainer.data.splits import Split
from trainer.data.table import Array, Column

_BLOCK = 1 << 15  # rows hashed together, so that the work stays in the processor's cache


def of_rows(split: Split, names: Sequence[str], start: Array | None = None) -> Array:
    """One hash per row, of the named columns. `start` holds the hashes of earlier columns."""
    hashes = np.zeros(len(split), np.uint64) if start is None else start.copy()
    for name in names:
        cells = of_cells(split.table.columns[name], split.rows)
        storage.release(split.table.columns[name].values)
        for first in range(0, len(hashes), _BLOCK):
            block = hashes[first : first + _BLOCK]
            block ^= cells[first : first + _BLOCK]
            _scramble(block)
    return hashes


def of_cells(column: Column, rows: Array) -> Array:
    """64 bits per row, equal where the cells are, whatever their case and spacing. `rows` are rising."""
    if column.values.ndim > 1:
        return _of_tensors(column.values, rows)
    values = column.values if len(rows) == len(column.values) else column.values[rows]
    if column.levels is None:
        numbers = values + 0.0  # turns -0.0 into 0.0
        numbers[np.isnan(numbers)] = np.nan
        bits: Array = numbers.view(np.uint64)
        return bits
    is_used = np.zeros(len(column.levels) + 1, bool)
    is_used[values] = True
    used = np.flatnonzero(is_used[:-1])
    texts = (level.lower().encode().translate(None, b" \t\r\n") for level in column.levels[used])
    digests = (hashlib.blake2b(text, digest_size=8).digest() for text in texts)
    of_level = np.zeros(len(is_used), np.uint64)  # the last is for a missing cell
    of_level[used] = np.frombuffer(b"".join(digests), "<u8")
    return of_level[values]


def _of_tensors(values: Array, rows: Array) -> Array:
    """A sum of each row's 32-bit words, each with a factor of its own."""
    size = values[:1].nbytes
    factors = _scramble(np.arange(1, (size + 3) // 4 + 1, dtype=np.uint64)) | np.uint64(1)
    hashes = np.empty(len(rows), np.uint64)
    for chunk in storage.chunks(values):
        first, last = np.searchsorted(rows, [chunk.start, chunk.stop])
        octets = values[rows[first:last]].reshape(last - first, size // values.itemsize).view(np.uint8)
        words = (np.pad(octets, [(0, 0), (0, -size % 4)]) if size % 4 else octets).view("<u4")
        hashes[first:last] = np.einsum("rw,w->r", words, factors)
    return hashes


def _scramble(bits: Array) -> Array:
    """In place, makes every bit depend on every other: the last step of SplitMix64 (Steele et al. 2014)."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits


def among(hashes: Array, known: Array) -> Array:
    """Whether each hash is one of `known`, which are sorted. A table of their low bits rules most out at once."""
    mask = np.uint64((1 << min(24, len(known).bit_length() + 6)) - 1)
    is_possible = np.zeros(int(mask) + 1, bool)
    is_possible[(known & mask).view(np.int64)] = True
    found: Array = is_possible[(hashes & mask).view(np.int64)]
    possible = hashes[found]
    found[found] = known[np.searchsorted(known, possible) % max(1, len(known))] == possible
    return found
