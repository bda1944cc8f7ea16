"""Writes --data as sharded TFRecords."""

from typing import Any

import trainer
from trainer.cli.commands import common
from trainer.config.kinds import PATH
from trainer.config.settings import ReadingSettings, Setting, settings_of

USAGE = "trainer convert --data=FILE --output=DIR"
FLAGS = {
    "Flags": common.data("The data to convert.") | {"output": Setting(None, PATH, "A new or empty folder.")},
    "Reading files": settings_of(ReadingSettings),
}


def run(data: str = "", output: str = "", **flags: Any) -> None:
    print("\n".join(trainer.convert(data, output, **flags)))
