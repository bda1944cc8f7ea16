"""Prints a script with which bash, zsh or fish completes commands, flags and their values."""

from collections.abc import Mapping
from types import ModuleType

from trainer.config.errors import InputError, suggest
from trainer.config.settings import Setting

WORDS = ("bash", "zsh", "fish")
LISTS_COMMANDS = True
USAGE = f"trainer completion {'|'.join(WORDS)}"
FLAGS: dict[str, dict[str, Setting]] = {}


def run(commands: Mapping[str, ModuleType], *shells: str) -> None:
    from trainer.cli import shells as scripts  # which loads NumPy, so not at every start

    if len(shells) != 1:
        raise InputError(f"Name one shell: {USAGE}")
    if shells[0] not in WORDS:
        raise InputError(f"There is no completion for {shells[0]!r}. {suggest(shells[0], WORDS)}")
    print(getattr(scripts, shells[0])(commands))
