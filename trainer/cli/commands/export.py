"""Writes a run's model as a SavedModel, ONNX or LiteRT file, and checks it."""

from typing import Any

import trainer
from trainer.cli import output as show
from trainer.cli.commands import common
from trainer.config.commands import EXPORT_FORMAT
from trainer.config.kinds import PATH
from trainer.config.settings import Setting

USAGE = "trainer export --logdir=RUN --output=PATH [--format=saved_model|onnx|litert]"
FLAGS = {
    "Flags": {
        **common.LOGDIR,
        "output": Setting(None, PATH, "Where to write. A SavedModel goes in PATH/1, unless PATH ends in a number."),
        "format": EXPORT_FORMAT,
        **common.OVERWRITE,
        **{name: common.USE[name] for name in ("model", "weights", "threshold", "beam_size")},
    }
}


def run(logdir: str = "", output: str = "", **flags: Any) -> None:
    model = trainer.export(logdir, output, **flags)
    print(
        f"Wrote {model['path']}. Loaded again, it agrees with step {model['step']:,} within {model['difference']:.1e}."
    )
    rows = [[name, about["column"], about["dtype"], str(about["shape"])] for name, about in model["inputs"].items()]
    print(show.table(["input", "column", "type", "shape"], rows, text_columns=4))
    print(f"outputs: {', '.join(model['outputs'])}")
