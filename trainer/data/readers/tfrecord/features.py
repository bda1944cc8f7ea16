"""Gathering each feature's values from all the records, on disk once they are large."""

import bisect
import itertools
import mmap
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Iterable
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


def shape_feature(name: str) -> str:
    """Holds the shape of an image or array."""
    return f"{name}/shape"


def exact_feature(name: str) -> str:
    """Holds a number's eight bytes, in the records where float32 has rounded it."""
    return f"{name}/float64"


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


class Feature:
    """The values of one feature, end to end, and how many each record has."""

    def __init__(self) -> None:
        self.kind: str | None = None  # until a record has a value
        self.has_many_strings = False
        self._values, self._lengths = GrowingArray("f"), GrowingArray("i")
        self._rows = 0

    def append(self, row: int, kind: str, values: Any) -> None:
        if not self.kind:
            self.kind, self._values = kind, GrowingArray(TYPECODES[kind])
        buffer, lengths = self._values.buffer, self._lengths.buffer
        if kind == "bytes_list":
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

    @property
    def is_bytes(self) -> bool:
        return self.kind == "bytes_list"

    @property
    def length(self) -> int | None:
        """The length that all rows share, if they do."""
        return int(self.lengths[0]) if (self.lengths == self.lengths[0]).all() else None

    def offsets(self) -> Array:
        return np.concatenate([[0], np.cumsum(self.lengths, dtype=np.int64)])

    def strings(self) -> tuple[Array, list[str]]:
        """Each row's position in the list of distinct strings, where "" stands for none."""
        content, seen = self.values.data, dict[bytes, int]()
        texts = (content[start:stop].tobytes() for start, stop in itertools.pairwise(self.offsets()))
        codes = np.fromiter((seen.setdefault(text, len(seen)) for text in texts), np.int32)
        storage.release(self.values)
        return codes, [text.decode(errors="backslashreplace") for text in seen]


class Shards:
    """The records of some files. The `expected` features are there even if no record has them."""

    def __init__(self, paths: list[Path], expected: Iterable[str] = ()) -> None:
        self.paths, self.source, self.rows = paths, files.source_of(paths), 0
        self.starts: list[int] = []  # each file's first row
        self.features = defaultdict(Feature, {name: Feature() for name in expected})
        for path in paths:
            self.starts.append(self.rows)
            for example in records.examples(path):
                self._add(example)
        if not self.rows:
            raise InputError(f"There are no records in {self.source}. Check that the writer was closed.")
        for feature in self.features.values():
            feature.finish(self.rows)

    def _add(self, example: Any) -> None:
        for name in example:
            entry, feature = example[name], self.features[name]
            if (kind := entry.WhichOneof("kind")) and (values := getattr(entry, kind).value):
                if feature.kind not in (kind, None):
                    raise InputError(
                        f"{self.place(self.rows)} holds {name} as {kind}, where earlier records have "
                        f"{feature.kind}. Write each feature with one type."
                    )
                feature.append(self.rows, kind, values)
        if len(self.features) > MAX_COLUMNS:
            raise InputError(f"{self.place(self.rows)} has more than {MAX_COLUMNS:,} features. Join them into lists.")
        self.rows += 1

    def place(self, row: int) -> str:
        shard = bisect.bisect_right(self.starts, row) - 1
        return f"{self.paths[shard]}: record {row - self.starts[shard] + 1:,}"

    def cells(self, name: str) -> Array:
        """Each record's single string or number, with None or NaN where it has none."""
        feature, exact = self.features[name], self.features.get(exact_feature(name))
        if feature.is_bytes:
            codes, texts = feature.strings()
            return np.array([text or None for text in texts], object)[codes]
        numbers = np.full(self.rows, np.nan)
        numbers[feature.lengths > 0] = feature.values
        if exact and np.isin(exact.lengths, (0, 8)).all():
            numbers[exact.lengths > 0] = exact.values.view("<f8")
        storage.release(feature.values)
        storage.release(feature.lengths)
        return storage.kept(numbers, np.float64)
