"""Writes any source as sharded TFRecords that TensorFlow reads, and that read back as the same source."""

import math
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from trainer.config.errors import InputError, RunError
from trainer.data import framing
from trainer.data.readers.tfrecord import manifest, records
from trainer.data.readers.tfrecord.features import exact_feature, shape_feature
from trainer.data.scratch import scratch_folder
from trainer.data.spec import TableSpec
from trainer.data.storage import chunks
from trainer.data.table import Array, Column, Source, Table

SHARD_BYTES = 100 << 20
ROWS_AT_ONCE = 1024
FLOAT32_MAX = float(np.finfo(np.float32).max)


def write_records(source: Source, output: Path) -> list[Path]:
    """Fills the new or empty folder `output`, and returns its shards. A failure leaves nothing."""
    parts = {"train": source.train, "validation": source.validation, "test": source.test}
    tables = {name: table for name, table in parts.items() if table is not None}
    destination = output.resolve()
    try:
        existing = next(folder for folder in (destination, *destination.parents) if folder.exists())
        if not existing.is_dir() or (existing == destination and any(existing.iterdir())):
            raise InputError(f"{existing} already exists. Give a new or empty folder as --output.")
        with scratch_folder(destination.parent if existing == destination else existing) as scratch:
            (partial := scratch / "records").mkdir()
            # A feature has one type in all splits.
            floats = {name for table in tables.values() for name, it in table.columns.items() if _needs_floats(it)}
            splits = {name: _write_split(table, partial, name, floats) for name, table in tables.items()}
            manifest.write(partial, splits, source.target)
            destination.parent.mkdir(parents=True, exist_ok=True)
            partial.replace(destination)
    except OSError as error:
        raise RunError(f"Cannot write {output}: {error.strerror}. Free space, or give another --output.") from error
    return [output / name for split in splits.values() for name in split.shards]


def _needs_floats(column: Column) -> bool:
    """Whether it has single numbers that an Int64List cannot hold."""
    parts = (column.values[rows] for rows in chunks(column.values))
    return column.values.ndim == 1 and any(((np.floor(part) < part) | (abs(part) >= 2**63)).any() for part in parts)


def _write_split(table: Table, folder: Path, split: str, floats: set[str]) -> manifest.SplitInfo:
    if taken := {*map(shape_feature, table.columns), *map(exact_feature, table.columns)} & table.columns.keys():
        raise InputError(f"{table.source}: the records need the name {min(taken)}. Rename that column.")
    size = sum(_size(name, column) for name, column in table.columns.items())
    count = min(len(table), math.ceil(size / SHARD_BYTES))
    shards = {}
    for shard in range(count):
        name = f"{split}-{shard:05d}-of-{count:05d}.tfrecord"
        start, stop = (len(table) * edge // count for edge in (shard, shard + 1))
        with (folder / name).open("wb") as file:
            for first in range(start, stop, ROWS_AT_ONCE):
                file.writelines(_records(table, slice(first, min(first + ROWS_AT_ONCE, stop)), floats))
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


def _records(table: Table, rows: slice, floats: set[str]) -> Iterator[bytes]:
    """A missing value is an absent feature."""
    examples = [records.example_class()() for _ in range(rows.start, rows.stop)]
    batch = [example.features.feature for example in examples]
    for name, column in table.columns.items():
        values, levels = column.values[rows], column.levels
        for features, value in zip(batch, values if values.ndim > 1 else values.tolist(), strict=True):
            if values.ndim > 1:
                _set_tensor(features, name, value)
            elif levels is not None:
                if value >= 0:
                    features[name].bytes_list.value.append(levels[value].encode(errors="backslashreplace"))
            elif not math.isnan(value):
                _set_number(features, name, value, name in floats)
    return (framing.frame(example.SerializeToString(deterministic=True)) for example in examples)


def _set_tensor(features: Any, name: str, tensor: Array) -> None:
    features[shape_feature(name)].int64_list.value.extend(tensor.shape)
    if tensor.dtype == np.uint8:
        features[name].bytes_list.value.append(tensor.tobytes())
    else:
        features[name].float_list.value.extend(tensor.ravel().tolist())


def _set_number(features: Any, name: str, number: float, as_float: bool) -> None:
    if not as_float:
        features[name].int64_list.value.append(int(number))
        return
    rounded = features[name].float_list.value
    rounded.append(number if abs(number) < FLOAT32_MAX else math.copysign(FLOAT32_MAX, number))
    if rounded[0] != number:
        features[exact_feature(name)].bytes_list.value.append(struct.pack("<d", number))
