"""Reads a run's training data, and recalls which rows a run has met."""

import logging
from dataclasses import replace

from trainer import terminal
from trainer.artifacts import seen
from trainer.artifacts.folder import RunFolder
from trainer.config.errors import InputError
from trainer.config.settings import Settings
from trainer.data import dataset, readers
from trainer.data.dataset import Dataset, Earlier
from trainer.data.splitting.overlap import History

log = logging.getLogger(__name__)


def load_data(config: Settings, folder: RunFolder | None) -> Dataset:
    """A run that has begun reads its data by its stored spec. Images for fine-tuning take the earlier run's size."""
    spec = stored = earlier = None
    if folder and folder.has_begun():
        spec = stored = folder.fitted().spec
        history = seen.read(folder.path) if config.init_from else None
        earlier = Earlier(stored, history.inherited) if history else None
    elif config.init_from:
        run = RunFolder(config.init_from)
        run.record()
        theirs, history = run.fitted().spec, history_of(run)
        earlier = Earlier(theirs, [*history.train, *history.inherited])
        has_images = any(column.kind == "image" for column in theirs.columns.values())
        spec = replace(theirs, every_file=False) if has_images and not config.image_size else None
    options = replace(dataset.read_options(config, spec), fit_tones=not stored)
    data = dataset.load(config, readers.read(config.data, options), stored, earlier)
    return data.with_validation_in_training() if config.refit else data


def history_of(run: RunFolder) -> History:
    """Where the run has no hashes, they are taken from its original data."""
    if history := seen.read(run.path):
        return history
    record = run.record()
    try:
        with terminal.reporting(shows=lambda line: False):
            data = load_data(record.config, run)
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
