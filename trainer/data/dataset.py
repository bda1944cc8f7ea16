"""Reads the data that a config names, divides it, and settles the target, the task and the inputs."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np

from trainer.config.errors import InputError
from trainer.config.finetuning import Workload
from trainer.config.kinds import IN_MEMORY
from trainer.config.settings import ReadingSettings, Settings, settings_of
from trainer.config.tasks import MULTITARGET, TASKS
from trainer.data import inputs, labelling, marks, readers, roles, storage
from trainer.data.inputs import Inputs
from trainer.data.pretrained.folder import ModelFolder
from trainer.data.roles import Roles
from trainer.data.spec import Role, Splitter, TableSpec
from trainer.data.splits import HELD_OUT, Split
from trainer.data.splitting import detection, given, overlap, splitter
from trainer.data.splitting.merging import merged
from trainer.data.splitting.overlap import History, Seen
from trainer.data.table import Array, ReadOptions, Source, Table

log = logging.getLogger(__name__)

SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class Earlier:
    """The run in --init_from."""

    spec: TableSpec
    trained: Sequence[Seen]  # by it or its ancestors


@dataclass(frozen=True)
class Dataset:
    splits: dict[str, Split]  # train and, where there are any, validation and test
    targets: tuple[str, ...]  # every row of a split has at least one
    task: str
    inputs: Inputs
    spec: TableSpec  # how to read further files for the model, and how this one was split
    drawn: tuple[str, ...]  # the held-out splits that were drawn, and not given
    inherited: Sequence[Seen] = ()  # the rows that the model's first weights were trained on
    given: tuple[str, ...] = ()  # the held-out splits that were given, even if --refit now trains on one
    pretrained: ModelFolder | None = None  # reads some of the inputs
    workload: Workload | None = None  # what that costs

    @property
    def target(self) -> str:
        return self.targets[0]

    @property
    def tasks(self) -> dict[str, str]:
        """Each target's own."""
        return self.spec.tasks or {self.target: self.task}

    @property
    def split(self) -> str:
        """random, group, time or given. A group or time split is named as such, even beside a given one."""
        kind = self.spec.splitter.kind
        return "given" if self.given and (kind == "random" or not self.drawn) else kind

    @property
    def train(self) -> Split:
        return self.splits["train"]

    @property
    def out_of_fold(self) -> bool:
        """Whether the validation rows are training rows too, each left out by some members of an ensemble."""
        return self.train.table.folds is not None

    @property
    def used(self) -> list[str]:
        """The columns that training reads."""
        return [*self.inputs.encoders, *self.targets, *self.spec.named("weight")]

    def with_validation_in_training(self) -> Self:
        if "validation" not in self.splits:
            raise InputError(
                "--refit chooses the length on validation data. Raise --validation_fraction, or remove it."
            )
        others = {name: split for name, split in self.splits.items() if name != "validation"}
        return replace(self, splits=others | {"train": merged(self.train, self.splits["validation"], self.used)})

    def history(self) -> History:
        """The rows that a run on this data meets. The lines of a running text repeat by nature, and are left out."""
        met = ["train"] if self.out_of_fold else ["train", "validation"]
        names = [name for name in met if name in self.splits and not TASKS[self.task].causal]
        return History(**{name: [Seen.of(self.splits[name], self.spec)] for name in names}, inherited=self.inherited)

    def fingerprints(self, names: Sequence[str] = SPLITS, columns: Sequence[str] = ()) -> dict[str, str]:
        """One per split, of the values that were read, so that neither a file's name nor its format counts."""
        splits = {name: split for name, split in self.splits.items() if name in names}
        tables = {id(split.table): split.table for split in splits.values()}
        digests = {key: _digest(table, columns or self.used) for key, table in tables.items()}
        return {
            name: hashlib.sha256(digests[id(split.table)] + split.rows.astype("<i8").tobytes()).hexdigest()[:32]
            for name, split in splits.items()
        }

    def aliases(self, config: Settings, fingerprints: Mapping[str, str]) -> dict[str, list[str]]:
        """Per split, two marks by which `compare` knows its examples: their fingerprint, and one of just their file
        and their targets, which other inputs do not change."""
        labels = self.fingerprints(columns=[*self.targets, *self.spec.named("weight")])
        paths = {name: getattr(config, f"{name}_data", None) or config.data for name in labels}
        return {
            name: [fingerprints[name], *[f"{labels[name]} {path}"] * (path != IN_MEMORY)]
            for name, path in paths.items()
        }


def read_options(config: Settings, spec: TableSpec | None = None, keep_gaps: bool = False) -> ReadOptions:
    given = {
        name: getattr(config, name) for name in (*settings_of(ReadingSettings), "task", "target", "ignore_columns")
    }
    return ReadOptions(
        **{name: value for name, value in given.items() if value is not None}, spec=spec, keep_gaps=keep_gaps
    )


def held_out_table(source: Source, wanted: str = "test") -> Table:
    """The part of a source to score or predict. That is its training split only if it has no other."""
    name = next((name for name in (wanted, "test", "validation") if getattr(source, name)), "train")
    if name != "train":
        log.info("Using the %s split: %s.", name, getattr(source, name).source)
    return cast(Table, getattr(source, name))


def scored_rows(table: Table, spec: TableSpec, rows: Array | None = None) -> Split:
    """The rows of a table that a run with this spec can score, with their weights."""
    table = marks.blanked(table, marks.stored(spec))
    return labelling.labelled(table, spec.named("target"), next(iter(spec.named("weight")), None), rows)


def load(
    config: Settings,
    source: Source,
    stored: TableSpec | None = None,
    earlier: Earlier | None = None,
    echoed: tuple[str, ...] = (),
) -> Dataset:
    """With the `stored` spec of a run, neither its splitter nor its inputs are chosen again."""
    table = source.train
    named = roles.named_by(config, source)
    tasks = (stored and stored.tasks) or roles.tasks_of(table, named.targets, config.task)
    task = tasks[named.target]  # the first target guides the draw
    extents = marks.stored(stored) if stored else marks.fit(table, tasks, named.kept)
    source = source.mapped(lambda part: marks.blanked(part, extents))
    table = source.train
    if earlier:
        named = named.following(earlier.spec, table)
    if stored:
        named = replace(named, split=next(iter(stored.named("split")), None))
    elif not named.split:
        named = replace(named, split=given.find_split_column(table, named))
    trained = earlier.trained if earlier else ()

    whole, own, unlabelled = given.splits(config, source, named, task, stored.splitter if stored else None)
    paths = {name: path for name in HELD_OUT if (path := getattr(config, f"{name}_data"))}
    shares = {name: getattr(config, f"{name}_fraction") for name in HELD_OUT if name not in {*own, *paths}}
    shares = {name: share for name, share in shares.items() if share}
    if not stored:
        given.warn_of_idle_settings(config, [*own, *paths], shares)

    asked = config.split if shares else "auto"
    choice = detection.Choice(stored.splitter) if stored else detection.choose(asked, whole, named, tasks)
    barred = overlap.among_any(trained, whole) if trained else None
    drawn = splitter.draw(
        choice.splitter, whole, named.target, task, shares, config.split_seed, barred, choice.originals
    )
    if stored:
        chosen, spec = inputs.stored(stored, table), stored
    else:
        inherited = earlier.spec.encoders if earlier else ()
        chosen = inputs.choose(config, drawn["train"], named.target, _overall(tasks), choice.left_out, inherited)
        chosen = replace(chosen, left_out={n: why for n, why in chosen.left_out.items() if n not in named.targets})
        spec = _spec(table, named, tasks, chosen, replace(choice.splitter, unlabelled=unlabelled))
        spec = marks.recorded(spec, extents)

    options = replace(read_options(config, spec, keep_gaps=True), column_types={}, echoed=echoed)
    for name, path in paths.items():
        own[name] = scored_rows(held_out_table(readers.read(path, options), name), spec)
        if not stored:
            labelling.check_no_placeholder(own[name], whole, named.target, task)
    splits = {name: split for name in SPLITS if (split := (drawn | own).get(name)) is not None}
    for name, split in splits.items():
        labelling.check_weighs_something(split, name)
    if not TASKS[task].causal:
        apart = () if config.split == "random" and overlap.has_equal_rows(whole, spec) else drawn
        splits = overlap.marked(splits, spec, apart, trained)
    splits |= {name: splitter.with_units(spec.splitter, splits[name]) for name in HELD_OUT if name in splits}
    storage.release_table(table)
    return Dataset(splits, named.targets, _overall(tasks), chosen, spec, tuple(shares), trained, tuple(own))


def _overall(tasks: Mapping[str, str]) -> str:
    return MULTITARGET if len(tasks) > 1 else next(iter(tasks.values()))


def _spec(table: Table, named: Roles, tasks: dict[str, str], chosen: Inputs, how: Splitter) -> TableSpec:
    uses: dict[str, Role] = {name: "identifier" for name, why in chosen.left_out.items() if why == "identifier"}
    uses |= dict.fromkeys(chosen.identifiers, "identifier")
    # An identifier is read as it is spelt. One that the splitter reads must be read as it was the first time.
    uses |= {name: "group" for name in table.columns if name == how.group or (name in how.copies and name in uses)}
    uses |= dict.fromkeys(how.time, "time")
    uses |= dict.fromkeys(chosen.encoders, "input")
    uses |= named.taken()
    columns = {name: column.spec(uses.get(name, "unused")) for name, column in table.columns.items()}
    untyped = {name: it for name, it in columns.items() if it.role not in ("input", "target", "weight")}
    columns |= {name: replace(column, kind=None) for name, column in untyped.items()}
    return TableSpec(columns, table.file, _overall(tasks), chosen.encoders, how, tasks if len(tasks) > 1 else {})


def _digest(table: Table, names: Sequence[str]) -> bytes:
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
