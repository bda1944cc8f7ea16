"""Streams text from a language model."""

from typing import Any

import trainer
from trainer.cli.commands import common
from trainer.config.commands import SAMPLING
from trainer.config.kinds import TEXT
from trainer.config.settings import Setting

USAGE = "trainer generate --logdir=RUN [--prompt=TEXT]"
FLAGS = {
    "Flags": {
        **common.LOGDIR,
        "prompt": Setting(None, TEXT, "The text to go on from."),
        **SAMPLING,
        **{name: common.USE[name] for name in ("weights", "device", "threads")},
    }
}


def run(logdir: str = "", **flags: Any) -> None:
    trainer.generate(logdir, on_text=lambda text: print(text, end="", flush=True), **flags)
    print()
