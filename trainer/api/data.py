"""Reads a run's training data."""

from trainer.artifacts.folder import RunFolder
from trainer.config.settings import Settings
from trainer.data import dataset, readers


def load_data(config: Settings, folder: RunFolder | None) -> dataset.Dataset:
    """A run that has begun reads its data by its stored spec. Images for fine-tuning take the earlier run's size."""
    spec = stored = folder.fitted().spec if folder and folder.checkpoints.whole else None
    if config.init_from and not stored and not config.image_size:
        earlier = RunFolder(config.init_from)
        earlier.record()
        theirs = earlier.fitted().spec
        spec = theirs if any(column.kind == "image" for column in theirs.columns.values()) else None
    return dataset.load(config, readers.read(config.data, dataset.read_options(config, spec)), stored)
