"""Gathering each feature's values from all the records, on disk once they are large."""

import bisect
import itertools
import mmap
import tempfile
from array import array
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from trainer.config.errors import InputError
from trainer.data import storage
from trainer.data.readers import files
from trainer.data.readers.tensors import MAX_COLUMNS
from trainer.data.readers.tfrecord import records
from trainer.data.scratch import cache_folder
from trainer.data.table import Array

TYPECODES = {"bytes_list": "B", "float_list": "f", "int64_list": "q"}
BUFFER_BYTES = 1 << 20


class GrowingArray:
    """An array of unknown length: `buffer` grows, and `spill` moves it to a scratch file."""

    def __init__(self, typecode: str) -> None:
        self.buffer = array(typecode)
        self.limit = BUFFER_BYTES // self.buffer.itemsize
        self._file: Any = None

    def spill(self) -> None:
        self._file = self._file or tempfile.TemporaryFile(dir=cache_folder())  # noqa: SIM115
        self._file.write(self.buffer)
        self._file.flush()
        del self.buffer[:]

    def finish(self) -> Array:
        if self._file is None:
            return np.asarray(self.buffer)
        self.spill()
        with self._file as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return np.ndarray(len(mapped) // self.buffer.itemsize, self.buffer.typecode, mapped)


class RaggedFeature:
    """The values of one feature, end to end, and how many each record has."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.has_many_strings = False
        self._values, self._lengths = GrowingArray(TYPECODES[kind]), GrowingArray("i")
        self._rows = 0

    def append(self, row: int, values: Any) -> None:
        buffer, lengths = self._values.buffer, self._lengths.buffer
        if self.kind == "bytes_list":
            self.has_many_strings |= len(values) > 1
            buffer.frombytes(values := values[0])
        elif len(values) == 1:
            buffer.append(values[0])
        else:
            buffer.frombytes(np.array(values, buffer.typecode).tobytes())
        if self._rows < row:
            lengths.extend(itertools.repeat(0, row - self._rows))
        lengths.append(len(values))
        self._rows = row + 1
        if len(buffer) > self._values.limit:
            self._values.spill()
        if len(lengths) > self._lengths.limit:
            self._lengths.spill()

    def finish(self, rows: int) -> None:
        """Sets `values`, and `lengths` for each row: its number of values or bytes, 0 if it has none."""
        self._lengths.buffer.extend(itertools.repeat(0, rows - self._rows))
        self.values, self.lengths = self._values.finish(), self._lengths.finish()

    def release(self) -> None:
        storage.release(self.values)
        storage.release(self.lengths)

    @property
    def length(self) -> int | None:
        """The length that all rows share, if they do."""
        return int(self.lengths[0]) if (self.lengths == self.lengths[0]).all() else None

    def as_matrix(self) -> Array:
        return self.values.reshape(len(self.lengths), -1)

    def offsets(self) -> Array:
        return np.concatenate([[0], np.cumsum(self.lengths, dtype=np.int64)])

    def numbers(self) -> Array:
        """Each row's single number, or NaN."""
        column = storage.allocate(self.lengths.shape, np.float64)
        column[:] = np.nan
        column[self.lengths > 0] = self.values
        self.release()
        return column

    def strings(self) -> tuple[Array, list[str]]:
        """Each row's position in the list of distinct strings, where "" stands for none."""
        content, seen = self.values.data, dict[bytes, int]()
        texts = (content[start:stop].tobytes() for start, stop in itertools.pairwise(self.offsets()))
        codes = np.fromiter((seen.setdefault(text, len(seen)) for text in texts), np.int32)
        self.release()
        return codes, [text.decode(errors="backslashreplace") for text in seen]


@dataclass
class Shards:
    """The records of some files. A feature that never has a value is None."""

    paths: list[Path]
    starts: list[int] = field(default_factory=list)  # each file's first row
    features: dict[str, RaggedFeature | None] = field(default_factory=dict)
    rows: int = 0

    @property
    def source(self) -> str:
        return files.source_of(self.paths)

    def place(self, row: int) -> str:
        shard = bisect.bisect_right(self.starts, row) - 1
        return f"{self.paths[shard]}: record {row - self.starts[shard] + 1:,}"


def gather(paths: list[Path]) -> Shards:
    shards = Shards(paths)
    for path in paths:
        shards.starts.append(shards.rows)
        for example in records.examples(path):
            _add(shards, example)
            shards.rows += 1
    if not shards.rows:
        raise InputError(f"There are no records in {shards.source}. Check that the writer was closed.")
    for name, feature in shards.features.items():
        if feature:
            feature.finish(shards.rows)
            _check_finite(shards, name, feature)
            feature.release()
    return shards


def _add(shards: Shards, example: Any) -> None:
    for name in example:
        entry = example[name]
        feature = shards.features.setdefault(name, None)
        if not (kind := entry.WhichOneof("kind")) or not (values := getattr(entry, kind).value):
            continue
        if feature is None:
            feature = shards.features[name] = RaggedFeature(kind)
        if feature.kind != kind:
            raise InputError(
                f"{shards.place(shards.rows)} holds {name} as {kind}, where earlier records have "
                f"{feature.kind}. Write each feature with one type."
            )
        feature.append(shards.rows, values)
    if len(shards.features) > MAX_COLUMNS:
        raise InputError(
            f"{shards.place(shards.rows)} passes the limit of {MAX_COLUMNS:,} features. Join them into lists."
        )


def _check_finite(shards: Shards, name: str, feature: RaggedFeature) -> None:
    values = feature.values
    if feature.kind == "float_list" and np.isinf([np.fmin.reduce(values), np.fmax.reduce(values)]).any():
        row = int(np.searchsorted(feature.offsets(), np.isinf(values).argmax(), "right")) - 1
        raise InputError(f"{shards.place(row)} has an infinite value in {name}. Replace it or leave it out.")
