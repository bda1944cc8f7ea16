"""Reads a run's training data, and recalls which rows a run has met."""

import logging
from collections.abc import Collection
from dataclasses import replace

from trainer import terminal
from trainer.api import pretrained
from trainer.artifacts import seen
from trainer.artifacts.folder import RunFolder
from trainer.config.errors import InputError
from trainer.config.settings import Settings
from trainer.config.tasks import TASKS
from trainer.data import dataset, members, readers
from trainer.data.dataset import Dataset, Earlier
from trainer.data.forecasting import loading as forecasting
from trainer.data.readers.tables.header import settle_names
from trainer.data.spec import TableSpec
from trainer.data.splitting.overlap import History
from trainer.data.table import Source, Table

log = logging.getLogger(__name__)


def load_data(config: Settings, folder: RunFolder | None, echoed: tuple[str, ...] = ()) -> Dataset:
    """A run that has begun reads its data by its stored spec. Images for fine-tuning take the earlier run's size."""
    spec = stored = earlier = run = None
    if folder and folder.has_begun():
        run, stored = folder, folder.fitted().spec
        spec = stored
        history = seen.read(folder.path) if config.init_from else None
        earlier = Earlier(stored, history.inherited) if history else None
    elif config.init_from:
        run = RunFolder(config.init_from)
        run.record()
        theirs, history = run.fitted().spec, history_of(run)
        earlier = Earlier(theirs, [*history.train, *history.inherited])
        has_images = any(column.kind == "image" for column in theirs.columns.values())
        spec = replace(theirs, unrepaired=False) if has_images and not config.image_size else None
    choice = pretrained.Choice(config, run)
    options = replace(
        dataset.read_options(config, spec), photo_size=choice.photo_size, fit_tones=not stored, echoed=echoed
    )
    source = readers.read(config.data, options)
    if earlier and not spec:
        source = _named_as(source, earlier.spec.columns)
    data = choice.attach(divide(config, source, stored, earlier, echoed))
    return data.with_validation_in_training() if config.refit else data


def divide(
    config: Settings,
    source: Source,
    stored: TableSpec | None = None,
    earlier: Earlier | None = None,
    echoed: tuple[str, ...] = (),
) -> Dataset:
    """Into splits of rows or, for a forecast, of the steps of series."""
    if config.task and TASKS[config.task].forecasts:
        return forecasting.load(config, source, stored)
    return dataset.load(config, source, stored, earlier, echoed)


def _named_as(source: Source, known: Collection[str]) -> Source:
    """With the earlier run's name for each column whose own differs only in case, spaces or underscores."""
    own = list(source.train.columns)
    names = {old: new for old, new in zip(own, settle_names("", own, known), strict=True) if new in known}

    def renamed(table: Table) -> Table:
        file = replace(table.file, names=tuple(names.get(name, name) for name in table.file.names))
        return replace(table, columns={names.get(name, name): it for name, it in table.columns.items()}, file=file)

    return source.mapped(renamed)


def history_of(run: RunFolder) -> History:
    """Where the run has no hashes, they are taken from its original data."""
    if history := seen.read(run.path):
        return history
    record = run.record()
    try:
        with terminal.reporting(shows=lambda line: False):
            data = members.with_folds(record.config, load_data(record.config, run))
    except InputError:
        data = None
    if data and data.fingerprints(["train"])["train"] == record.fingerprints["train"]:
        return data.history()
    log.warning(
        "Whether %s was trained on these rows cannot be checked: it has no %s, and %s has moved or changed.",
        run,
        seen.SEEN,
        record.config.data,
    )
    return History()
