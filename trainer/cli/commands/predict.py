"""Writes one prediction per row of --data, in order, or a forecast of each series."""

import sys
from typing import Any

import trainer
from trainer import terminal
from trainer.cli import chart, output
from trainer.cli.commands import common
from trainer.config.commands import PREDICTION
from trainer.config.kinds import PATH
from trainer.config.settings import Setting

USAGE = "trainer predict --logdir=RUN (--data=FILE | --on=SPLIT) [--output=FILE]"
FLAGS = {
    "Flags": {
        **common.LOGDIR,
        **common.data("A table, text, arrays, IDX files, TFRecords, an image or a folder of images."),
        "output": Setting(None, PATH, "A .csv, .tsv, .jsonl or .json file; CSV on standard output if unset."),
        **PREDICTION,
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
    for series in getattr(columns, "charts", ()) if sys.stdout.isatty() else ():
        _draw(series)


def _draw(series: Any) -> None:
    """A forecast after its history."""
    curves = [[(step, value) for step, value in enumerate(series.history) if value == value]]
    curves += [list(enumerate(values, len(series.history))) for values in series.answer.values()]
    legend = "  ".join(chart.coloured(f"{n} {name}", n) for n, name in enumerate(["history", *series.answer], 1))
    numbered = {number: curve for number, curve in enumerate(curves, 1) if curve}
    print(f"\n{output.printable(series.title)}:  {legend}")
    print(chart.draw(numbered, lambda value: output.number("", value), series.times))
