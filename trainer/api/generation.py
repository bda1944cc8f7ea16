"""Samples text from a language model."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from trainer import terminal
from trainer.api.loading import predictor_of
from trainer.api.stored_run import StoredRun
from trainer.config.commands import SAMPLING
from trainer.config.request import parse


def generate(
    logdir: str | Path, prompt: str = "", *, on_text: Callable[[str], Any] = lambda text: None, **settings: Any
) -> str:
    """The prompt and what follows it. `on_text` gets each piece as it is drawn.

    `settings` may hold `length`, `temperature`, `top_k` and `seed`.
    """
    with terminal.reporting():
        sampling = {name: parse(name, settings.pop(name, None), SAMPLING) for name in SAMPLING}
        run = StoredRun(logdir, settings)
        run.check_generation()
        return predictor_of(run).generate(prompt, on_text=on_text, **sampling)
