"""Writes one prediction per row of --data, in order."""

import sys
from typing import Any

import trainer
from trainer import terminal
from trainer.cli.commands import common
from trainer.config.kinds import BOOLEAN, PATH
from trainer.config.settings import Setting

USAGE = "trainer predict --logdir=RUN --data=FILE [--output=FILE]"
FLAGS = {
    "Flags": {
        **common.LOGDIR,
        **common.data("A table, text, arrays, IDX files, TFRecords, an image or a folder of images."),
        "output": Setting(None, PATH, "A .csv, .tsv, .jsonl or .json file; CSV on standard output if unset."),
        "probabilities": Setting(False, BOOLEAN, "Add a column with each class's probability."),
        **common.OVERWRITE,
        **common.USE,
    }
}


def run(logdir: str = "", data: str | None = None, **flags: Any) -> None:
    from trainer.artifacts import predictions

    columns = trainer.predict(logdir, data, **flags)
    if "output" in flags:
        print(f"Wrote {len(next(iter(columns.values()))):,} predictions to {flags['output']}", file=sys.stderr)
    else:
        with terminal.reporting():
            predictions.dump(columns, sys.stdout)
