"""Writes any data that can be read as TFRecords."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from trainer import terminal
from trainer.api.pretrained import Choice
from trainer.config.errors import InputError
from trainer.config.request import parse, settings_from
from trainer.data import dataset, readers
from trainer.data.convert import write_records


def convert(data: Any, output: str | Path, **settings: Any) -> list[str]:
    """Returns the files written. `settings` say how to read the data."""
    if data is None or not output:
        raise InputError("Give the data as --data, and the folder to write as --output.")
    with terminal.reporting():
        config = settings_from(settings | {"data": data})
        options = replace(dataset.read_options(config), photo_size=Choice(config, None).photo_size)  # as in training
        source = readers.read(config.data, options)
        return [str(path) for path in write_records(source, Path(parse("logdir", output)))]
