"""Reads the data that a config names, divides it, and settles the target, the task and the inputs."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from trainer.config.errors import InputError, some
from trainer.config.settings import Config, ReadingSettings, settings_of
from trainer.data import inputs, readers, roles, storage
from trainer.data.inputs import Inputs
from trainer.data.spec import TableSpec
from trainer.data.splits import Split, from_the_ends, hold_out, present, strata
from trainer.data.table import ReadOptions, Source, Table

log = logging.getLogger(__name__)

SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class Dataset:
    splits: dict[str, Split]  # train and, where there are any, validation and test
    target: str
    task: str
    inputs: Inputs
    spec: TableSpec  # how to read further files for the model

    @property
    def train(self) -> Split:
        return self.splits["train"]

    def fingerprints(self, names: Sequence[str] = SPLITS) -> dict[str, str]:
        """One per split, of the values that were read, so that neither a file's name nor its format counts."""
        splits = {name: split for name, split in self.splits.items() if name in names}
        tables = {id(split.table): split.table for split in splits.values()}
        digests = {key: _digest(table, [*self.inputs.readings, self.target]) for key, table in tables.items()}
        return {
            name: hashlib.sha256(digests[id(split.table)] + split.rows.astype("<i8").tobytes()).hexdigest()[:32]
            for name, split in splits.items()
        }


def read_options(config: Config, spec: TableSpec | None = None, keep_gaps: bool = False) -> ReadOptions:
    given = {name: getattr(config, name) for name in (*settings_of(ReadingSettings), "task", "target")}
    return ReadOptions(
        **{name: value for name, value in given.items() if value is not None}, spec=spec, keep_gaps=keep_gaps
    )


def held_out_table(source: Source, wanted: str = "test") -> Table:
    """The part of a source to score or predict. That is its training split only if it has no other."""
    name = next((name for name in (wanted, "test", "validation") if getattr(source, name)), "train")
    if name != "train":
        log.info("Using the %s split: %s.", name, getattr(source, name).source)
    return cast(Table, getattr(source, name))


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


def load(config: Config, source: Source, stored: TableSpec | None = None) -> Dataset:
    """With the `stored` spec of a run, its inputs are not chosen again."""
    table = source.train
    target = _target(config, source)
    task = config.task or roles.infer_task(table, target)
    whole = labelled(table, target)
    paths = {name: getattr(config, f"{name}_data") for name in ("test", "validation")}
    own = {name: _own_split(source, name, target) for name, path in paths.items() if not path}
    splits = _divide(config, whole, target, task, [name for name, split in own.items() if split is None])
    chosen = inputs.stored(stored, table) if stored else inputs.choose(config, splits["train"], target, task)
    spec = stored or _spec(table, target, task, chosen)

    used = [*chosen.readings, target]
    options = replace(read_options(config, spec, keep_gaps=True), column_types={})
    for name, path in paths.items():
        if path:
            splits[name] = labelled(held_out_table(readers.read(path, options), name), target)
            if len(splits[name].table) == len(table) and _digest(splits[name].table, used) == _digest(table, used):
                log.warning("--%s_data holds the training rows, so its scores say nothing of new data.", name)
    splits |= {name: split for name, split in own.items() if split is not None}
    for column in table.columns.values():
        storage.release(column.values)
    return Dataset({name: splits[name] for name in SPLITS if name in splits}, target, task, chosen, spec)


def usual_target(source: Source) -> str | None:
    """The target that the format implies."""
    return source.target or source.train.file.target


def _target(config: Config, source: Source) -> str:
    if target := config.target or usual_target(source):
        return roles.find_column(source.train, target, "--target")
    names = list(source.train.columns)
    raise InputError(
        f"Say which column of {source.train.source} to predict, as in --target={names[-1]}. "
        f"Its columns are: {some(names, 30)}."
        + " For a running text, give --task=language_model."
        * (".txt" in source.train.source)
    )


def _spec(table: Table, target: str, task: str, chosen: Inputs) -> TableSpec:
    columns = {name: replace(column, kind=None) for name, column in table.spec().columns.items()}
    columns |= {name: replace(columns[name], role="identifier") for name in chosen.identifiers}
    columns |= {name: table.columns[name].spec("input") for name in chosen.readings}
    columns[target] = table.columns[target].spec("target")
    return TableSpec(columns, table.file, task, chosen.readings)


def _own_split(source: Source, name: str, target: str) -> Split | None:
    table: Table | None = getattr(source, name)
    if table is not None and not (target in table.columns and present(table.columns[target]).any()):
        log.info("%s has no labels, so it is not used as the %s split.", table.source, name)
        return None
    return None if table is None else labelled(table, target)


def _divide(config: Config, whole: Split, target: str, task: str, wanted: list[str]) -> dict[str, Split]:
    """The training split, and those `wanted` that have a share."""
    column, strings = whole.table.columns[target], ("category", "boolean", "text")
    if column.kind not in {"regression": ("number",), "classification": ("number", *strings)}.get(task, strings):
        raise InputError(
            f"{whole.table.source}: the target {target!r} is of type {column.kind}, which does not suit "
            f"{task}. Choose another --target or --task, or set its type with --column_types."
        )
    shares = {name: share for name in wanted if (share := getattr(config, f"{name}_fraction"))}
    counts = [max(1, round(share * len(whole))) for share in shares.values()]
    if len(whole) - sum(counts) < 2:
        raise InputError(
            f"{whole.table.source} has {len(whole)} usable rows, which leaves too few to train on. "
            "Add rows, or lower --validation_fraction and --test_fraction."
        )
    if task == "language_model" and column.levels is not None:
        parts = from_the_ends(np.array(list(map(len, column.levels)))[whole.values(target)], list(shares.values()))
    else:
        parts = hold_out(strata(whole.values(target), task), counts, config.split_seed)
    return {name: Split(whole.table, whole.rows[part]) for name, part in zip([*shares, "train"], parts, strict=True)}


def _digest(table: Table, names: list[str]) -> bytes:
    digest = hashlib.sha256()
    for name in names:
        if column := table.columns.get(name):
            digest.update(repr((name, column.kind, column.values.shape)).encode())
            for rows in storage.chunks(column.values):
                part = column.values[rows]
                gaps_alike = np.where(np.isnan(part), np.nan, part) if part.dtype == np.float64 else part
                digest.update(np.ascontiguousarray(gaps_alike).data)
            if column.levels is not None:
                digest.update("\0".join(column.levels).encode())
    return digest.digest()
