"""Reads the data that a config names, divides it, and settles the target, the task and the inputs."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from trainer.config import models
from trainer.config.defaults import DataShape
from trainer.config.errors import InputError
from trainer.config.settings import Config, ReadingSettings
from trainer.data import readers, roles, storage
from trainer.data.splits import Split, hold_out, present, strata
from trainer.data.table import ReadOptions, Source, Table

log = logging.getLogger(__name__)

SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class Dataset:
    splits: dict[str, Split]  # train and, where there are any, validation and test
    target: str
    task: str
    inputs: list[str]
    left_out: dict[str, str]  # column -> reason
    series: bool  # whether the input columns are the steps of one series

    @property
    def train(self) -> Split:
        return self.splits["train"]

    def shape(self) -> DataShape:
        columns = [self.train.table.columns[name] for name in self.inputs]
        tensor = next((column.values for column in columns if column.values.ndim > 1), None)
        kind: str
        sides: tuple[int, ...]
        if tensor is not None and tensor.ndim > 2:
            kind, sides = "image" if tensor.ndim == 4 else "series", tensor.shape[1:-1]
        else:
            kind, sides = ("series", (len(columns),)) if self.series else ("table", ())
        return DataShape(kind, sides, len(self.train), "validation" in self.splits)

    def layout(self) -> dict[str, Any]:
        return _layout(self.train.table, self.target, self.inputs)

    def fingerprints(self, names: Sequence[str] = SPLITS) -> dict[str, str]:
        """One per split, of the values that were read, so that neither a file's name nor its format counts."""
        splits = {name: split for name, split in self.splits.items() if name in names}
        tables = {id(split.table): split.table for split in splits.values()}
        digests = {key: _digest(table, [*self.inputs, self.target]) for key, table in tables.items()}
        return {
            name: hashlib.sha256(digests[id(split.table)] + split.rows.astype("<i8").tobytes()).hexdigest()[:32]
            for name, split in splits.items()
        }


def read_options(config: Config, like: Mapping[str, Any] | None = None) -> ReadOptions:
    given = {item.name: getattr(config, item.name) for item in fields(ReadingSettings)}
    return ReadOptions(**{name: value for name, value in given.items() if value is not None}, like=like)


def held_out_table(source: Source, split: str = "test") -> Table:
    """The part of a source to score or predict: that split where it has one, else all of it."""
    table: Table = getattr(source, split) or source.train
    if source.test or source.validation:
        log.info("Using the %s split of %s.", split if getattr(source, split) else "training", table.source)
    return table


def labelled(table: Table, target: str) -> Split:
    """The rows that have a target."""
    if target not in table.columns:
        raise InputError(
            f"{table.source} has no column {target!r}, so it cannot be scored. "
            "For data without labels, use `trainer predict`."
        )
    rows = np.flatnonzero(present(table.columns[target]))
    if not len(rows):
        raise InputError(f"{table.source}: the target {target!r} is empty in every row.")
    if missing := len(table) - len(rows):
        log.warning("%s: left out %s of %s rows with no %r.", table.source, missing, len(table), target)
    return Split(table, rows)


def load(config: Config, source: Source) -> Dataset:
    table = source.train
    target = _target(config, source)
    task = config.task or roles.infer_task(table, target)
    ignored = [roles.find_column(table, name, "--ignore_columns") for name in config.ignore_columns]
    kept = [roles.find_column(table, name, "--column_types") for name in config.column_types or ()]
    candidates = [name for name in table.columns if name != target and name not in ignored]

    given = {name: _given_split(config, source, name, target) for name in ("test", "validation")}
    splits = _divide(config, labelled(table, target), target, task, given)
    train = splits["train"]
    useless = roles.useless_columns(train, candidates)
    useless = {name: why for name, why in useless.items() if name not in kept or why in ("empty", "free text")}
    series = _as_series(config, train, [name for name in candidates if useless.get(name) != "identifier"])
    if series:  # a step that never varies is still a step
        useless = {name: why for name, why in useless.items() if why == "identifier"}
    inputs = [name for name in candidates if name not in useless]
    left_out = dict.fromkeys(ignored, "ignored") | useless
    if not inputs:
        reasons = ", ".join(f"{name} ({why})" for name, why in left_out.items()) or "there are no others"
        raise InputError(
            f"{table.source} has no column to predict {target!r} from: {reasons}. "
            "To keep a column, name it in --column_types."
        )
    for column in table.columns.values():
        storage.release(column.values)
    return Dataset(splits, target, task, inputs, left_out, series)


def _target(config: Config, source: Source) -> str:
    if config.target is not None:
        return roles.find_column(source.train, config.target, "--target")
    if source.target is None:
        names = list(source.train.columns)
        raise InputError(
            f"Say which column of {source.train.source} to predict, as in --target={names[-1]}. "
            f"Its columns are: {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}."
        )
    return source.target


def _layout(table: Table, target: str, inputs: list[str]) -> dict[str, Any]:
    used = {*inputs, target}
    kinds = {name: column.kind if name in used else None for name, column in table.columns.items()}
    return table.layout | {"kinds": kinds, "target": target}


def _given_split(config: Config, source: Source, name: str, target: str) -> Split | None:
    if path := getattr(config, f"{name}_data"):
        options = read_options(config, _layout(source.train, target, list(source.train.columns)))
        return labelled(held_out_table(readers.read(path, replace(options, column_types={})), name), target)
    table: Table | None = getattr(source, name)
    if table is not None and not (target in table.columns and present(table.columns[target]).any()):
        log.info("%s has no labels, so it is not used as the %s split.", table.source, name)
        return None
    return None if table is None else labelled(table, target)


def _divide(
    config: Config, whole: Split, target: str, task: str, given: Mapping[str, Split | None]
) -> dict[str, Split]:
    column = whole.table.columns[target]
    wanted = ("number",) if task == "regression" else ("number", "category", "boolean", "text")
    if column.kind not in wanted:
        raise InputError(
            f"{whole.table.source}: the target {target!r} is of type {column.kind}, which does not suit "
            f"{task}. Choose another --target or --task, or set its type with --column_types."
        )
    shares = {name: getattr(config, f"{name}_fraction") for name, split in given.items() if split is None}
    counts = {name: max(1, round(share * len(whole))) for name, share in shares.items() if share}
    if len(whole) - sum(counts.values()) < 2:
        raise InputError(
            f"{whole.table.source} has {len(whole)} usable rows, which leaves too few to train on. "
            "Add rows, or lower --validation_fraction and --test_fraction."
        )
    parts = hold_out(strata(whole.values(target), task), list(counts.values()), config.split_seed)
    drawn = {name: Split(whole.table, whole.rows[part]) for name, part in zip([*counts, "train"], parts, strict=True)}
    found = {name: drawn.get(name) or given.get(name) for name in SPLITS}
    return {name: split for name, split in found.items() if split is not None}


def _as_series(config: Config, train: Split, names: list[str]) -> bool:
    if config.model is None and config.layers is None:
        return roles.is_series(train, names)
    reads_steps = not models.is_code(config.model) and models.family(config) != "dense"
    return reads_steps and all(train.table.columns[name].kind == "number" for name in names)


def _digest(table: Table, names: list[str]) -> bytes:
    digest = hashlib.sha256()
    for name in names:
        if column := table.columns.get(name):
            digest.update(repr((name, column.kind, column.values.shape)).encode())
            for part in storage.chunks(column.values):
                gaps_alike = np.where(np.isnan(part), np.nan, part) if part.dtype == np.float64 else part
                digest.update(np.ascontiguousarray(gaps_alike).data)
            if column.levels is not None:
                digest.update("\0".join(column.levels).encode())
    return digest.digest()
