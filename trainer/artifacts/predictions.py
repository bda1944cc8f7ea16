"""Predictions as CSV, TSV or JSON Lines."""

import csv
import functools
import json
import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from trainer.artifacts import files
from trainer.config.errors import InputError
from trainer.data.scratch import scratch_folder
from trainer.data.table import Array

log = logging.getLogger(__name__)

Columns = Mapping[str, list[Any]]
_FORMULA = re.compile(r"(?![-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\Z)[=+\-@\t\r][\s\S]")


def plain(column: Array) -> list[Any]:
    """As Python values. A float32 keeps the 8 digits that it has, without the noise of widening it."""
    if column.dtype == object and isinstance(column[0], bytes):
        return list(map(functools.lru_cache(10_000)(bytes.decode), column))  # one string for each label
    if column.dtype == np.float32:
        scale = 10.0 ** np.clip(7 - np.floor(np.log10(np.abs(column, dtype=float) + 1e-30)), 0, 22)
        column = np.round(column * scale) / scale
    return list(column.tolist())


def check_destination(path: Path, source: Path | None, overwrite: bool) -> None:
    if path.suffix.lower() in (".xlsx", ".xls", ".parquet", ".npy", ".npz", ".gz", ".zip"):
        raise InputError(f"--output={path}: predictions are written as .csv, .tsv or .jsonl. Choose one of those.")
    if not path.exists():
        files.check_writable(path.parent, "--output")
        return
    if path.is_dir():
        raise InputError(f"--output={path} is a folder. Name a file, such as {path / 'predictions.csv'}.")
    if source and source.exists() and any(place.samefile(source) for place in (path, *path.resolve().parents)):
        raise InputError(f"--output={path} would overwrite the input, {source}. Name another file.")
    if path.is_file() and not overwrite:
        raise InputError(f"{path} already exists. Name another file, or add --overwrite.")


def dump(columns: Columns, file: TextIO, suffix: str = ".csv") -> None:
    if suffix in (".jsonl", ".ndjson", ".json"):
        rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
        file.writelines(
            json.dumps(row, ensure_ascii=False) + "\n" for row in ([list(rows)] if suffix == ".json" else rows)
        )
        return
    # A spreadsheet would run text that starts like a formula. An apostrophe before it keeps it text.
    texts = {*columns, *(text for column in columns.values() if isinstance(column[0], str) for text in set(column))}
    inert = {text: f"'{text}" for text in texts if _FORMULA.match(text)}
    if inert:
        log.warning(
            "Text such as %r gets a ' before it, so that no spreadsheet runs it. A .jsonl --output has none.",
            min(inert),
        )
    cells = [map(inert.get, column, column) if inert else column for column in columns.values()]
    writer = csv.writer(file, delimiter="\t" if suffix == ".tsv" else ",", lineterminator="\n")
    writer.writerow(map(inert.get, columns, columns))
    writer.writerows(zip(*cells, strict=True))


def write(columns: Columns, path: Path) -> None:
    """A file appears whole or not at all. A pipe or a device is written to directly."""

    def dump_to(destination: Path) -> Path:
        with destination.open("w", encoding="utf-8", newline="") as file:
            dump(columns, file, path.suffix.lower())
        return destination

    with files.writing(path):
        if path.exists() and not path.is_file():
            dump_to(path)
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(path.parent) as scratch:
            dump_to(scratch / "partial").replace(path)
