"""Samples text from a language model."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from trainer import terminal
from trainer.api.trained import Trained
from trainer.config.commands import SAMPLING
from trainer.config.errors import InputError
from trainer.config.request import parse


def generate(
    logdir: str | Path, prompt: str = "", *, on_text: Callable[[str], Any] = lambda text: None, **settings: Any
) -> str:
    """The prompt and what follows it. `on_text` gets each piece as it is drawn.

    `settings` may hold `length`, `temperature`, `top_k` and `seed`.
    """
    with terminal.reporting():
        sampling = {name: parse(name, settings.pop(name, None), SAMPLING) for name in SAMPLING}
        run = Trained(logdir, settings)
        if run.config.task != "language_model":
            raise InputError(f"{run.folder} is a {run.config.task} run, not a language model. Use `trainer predict`.")
        with run.model() as model:
            from trainer.tasks.language_model import LanguageModel

            assert isinstance(model.task, LanguageModel)
            length, pieces = sampling.pop("length"), []
            prompt = prompt if model.config.tokenizer == "char" else prompt.rstrip(" ")  # a word brings its own
            drawn = model.task.generate(model.network, {}, prompt, **sampling)
            for piece in itertools.chain([prompt], itertools.islice(drawn, length)):
                on_text(piece)
                pieces.append(piece)
        return "".join(pieces)
