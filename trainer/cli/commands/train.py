"""Trains a model, or resumes the run in --logdir."""

import shlex
import sys
from pathlib import Path
from typing import Any

import trainer
from trainer import terminal
from trainer.cli import output
from trainer.cli.commands import common
from trainer.config.defaults import derive_without_data
from trainer.config.kinds import BOOLEAN
from trainer.config.settings import GROUPS, Setting, settings_of

USAGE = "trainer [COMMAND] [--name=value ...]"
FLAGS = {
    "Config": common.CONFIG | {"print_config": Setting(False, BOOLEAN, "Print the settings as YAML, and stop.")},
    **{str(group.__doc__): settings_of(group) for group in GROUPS},
}


def run(config: str | None = None, print_config: bool = False, **flags: Any) -> None:
    if print_config:
        from trainer.api.settings import gather

        with terminal.reporting():
            request, _ = gather(config, flags)
        print(request.as_yaml(request.checked(derive_without_data(request.given))), end="")
        return
    results = trainer.train(config, **flags)
    print(output.results(results))
    if results["logdir"]:  # a worker other than the chief may have none
        print(f"To see the run: {tensorboard_command(results['logdir'])}")


def tensorboard_command(logdir: str) -> str:
    """With this environment's own program, so that it works where the environment is not activated."""
    program = Path(sys.executable).with_name("tensorboard")
    start = [str(program)] if program.exists() else [sys.executable, "-m", "tensorboard.main"]
    return shlex.join([*start, "--logdir", str(Path(logdir).absolute())])
