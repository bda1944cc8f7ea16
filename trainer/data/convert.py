"""Writes any source as sharded TFRecords that TensorFlow reads, and that read back as the same source."""

import contextlib
import math
import os
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from trainer.config.errors import InputError, RunError
from trainer.data import framing
from trainer.data.readers.tfrecord import manifest, records
from trainer.data.scratch import scratch_folder
from trainer.data.spec import TableSpec
from trainer.data.storage import chunks
from trainer.data.table import Column, Source, Table

SHARD_BYTES = 100 << 20
ROWS_AT_ONCE = 1024
FLOAT32_MAX = float(np.finfo(np.float32).max)

Writer = Callable[[list[Any], slice], None]  # sets one column's features in the records of some rows


def write_records(source: Source, output: Path) -> list[Path]:
    """Fills the new or empty folder `output`, and returns its shards. A failure leaves nothing."""
    parts = {"train": source.train, "validation": source.validation, "test": source.test}
    tables = {name: table for name, table in parts.items() if table is not None}
    destination = output.resolve()
    new_parents = [parent for parent in destination.parents if not os.path.lexists(parent)]
    try:
        _prepare(output)
        with scratch_folder(destination.parent) as scratch:
            (partial := scratch / "records").mkdir()
            fractional = {name for table in tables.values() for name in _not_integers(table)}
            splits = {name: _write_split(table, partial, name, fractional) for name, table in tables.items()}
            manifest.write(partial, manifest.Manifest(splits, source.target))
            partial.replace(destination)
    except BaseException as error:
        for parent in new_parents:
            with contextlib.suppress(OSError):
                parent.rmdir()
        if isinstance(error, OSError):
            raise RunError(f"Cannot write {output}: {error.strerror}. Free space, or write elsewhere.") from error
        raise
    return [output / name for split in splits.values() for name in split.shards]


def _prepare(output: Path) -> None:
    try:
        if output.exists() and (not output.is_dir() or any(output.iterdir())):
            raise InputError(f"{output} already exists. Give a new or empty folder as --output.")
        output.resolve().parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create {output}: {error.strerror}. Give another --output.") from error


def _not_integers(table: Table) -> Iterator[str]:
    """The number columns that need a FloatList. A feature has one type in all splits."""
    for name, column in table.columns.items():
        if column.levels is None and column.values.ndim == 1:
            values = column.values
            if any(
                ((np.floor(values[rows]) < values[rows]) | (abs(values[rows]) >= 2**63)).any()
                for rows in chunks(values)
            ):
                yield name


def _write_split(table: Table, folder: Path, split: str, fractional: set[str]) -> manifest.SplitInfo:
    writers = [_writer(table, name, name in fractional) for name in table.columns]
    size = sum(_size(name, column) for name, column in table.columns.items())
    count = min(len(table), math.ceil(size / SHARD_BYTES))
    shards = {}
    for shard in range(count):
        name = f"{split}-{shard:05d}-of-{count:05d}.tfrecord"
        start, stop = (len(table) * edge // count for edge in (shard, shard + 1))
        with (folder / name).open("wb") as file:
            file.writelines(_records(writers, start, stop))
            file.flush()
            os.fsync(file.fileno())
        shards[name] = stop - start
    unused = {name: levels for name, column in table.columns.items() if (levels := _unused_levels(column))}
    spec = TableSpec({name: column.spec() for name, column in table.columns.items()}, table.file)
    return manifest.SplitInfo(shards, spec, unused)


def _size(name: str, column: Column) -> int:
    """Roughly, in bytes."""
    text = 0 if column.levels is None else sum(map(len, column.levels)) // max(1, len(column.levels))
    return column.values.nbytes + len(column.values) * (len(name) + text + 10)


def _unused_levels(column: Column) -> list[str]:
    if column.levels is None:
        return []
    return [str(level) for level in column.levels[~np.isin(np.arange(len(column.levels)), column.values)]]


def _records(writers: list[Writer], start: int, stop: int) -> Iterator[bytes]:
    example = records.example_class()
    for first in range(start, stop, ROWS_AT_ONCE):
        rows = slice(first, min(first + ROWS_AT_ONCE, stop))
        examples = [example() for _ in range(rows.start, rows.stop)]
        features = [each.features.feature for each in examples]
        for write in writers:
            write(features, rows)
        yield from (framing.frame(each.SerializeToString(deterministic=True)) for each in examples)


def _writer(table: Table, name: str, fractional: bool) -> Writer:
    """A missing value is an absent feature."""
    column = table.columns[name]
    values, levels = column.values, column.levels
    shape_name, exact_name = manifest.shape_feature(name), manifest.exact_feature(name)
    if taken := {shape_name, exact_name} & table.columns.keys():
        raise InputError(f"{table.source}: the records need the name {min(taken)}. Rename that column.")

    def tensors(batch: list[Any], rows: slice) -> None:
        for features, tensor in zip(batch, values[rows], strict=True):
            features[shape_name].int64_list.value.extend(tensor.shape)
            if tensor.dtype == np.uint8:
                features[name].bytes_list.value.append(tensor.tobytes())
            else:
                features[name].float_list.value.extend(tensor.ravel().tolist())

    def strings(batch: list[Any], rows: slice) -> None:
        assert levels is not None
        for features, code in zip(batch, values[rows].tolist(), strict=True):
            if code >= 0:
                features[name].bytes_list.value.append(levels[code].encode(errors="backslashreplace"))

    def integers(batch: list[Any], rows: slice) -> None:
        for features, number in zip(batch, values[rows].tolist(), strict=True):
            if not math.isnan(number):
                features[name].int64_list.value.append(int(number))

    def floats(batch: list[Any], rows: slice) -> None:
        rounded = values[rows].clip(-FLOAT32_MAX, FLOAT32_MAX).astype(np.float32).tolist()
        for features, number, nearest in zip(batch, values[rows].tolist(), rounded, strict=True):
            if not math.isnan(number):
                features[name].float_list.value.append(nearest)
                if nearest != number:
                    features[exact_name].bytes_list.value.append(struct.pack("<d", number))

    if values.ndim > 1:
        return tensors
    if levels is not None:
        return strings
    return floats if fractional else integers
