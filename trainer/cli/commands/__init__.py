"""One module per command. Each has a docstring for --help, USAGE, FLAGS by group, and run(**flags).

One that sets WORDS, to PATH or to its choices, gets the words that are not flags too: run(*words, **flags).
"""

from types import ModuleType

from trainer.cli.commands import (
    compare,
    completion,
    convert,
    evaluate,
    export,
    generate,
    inspect,
    predict,
    sweep,
    train,
)
from trainer.config.settings import Setting

COMMANDS: dict[str, ModuleType] = {
    module.__name__.rpartition(".")[2]: module
    for module in (train, evaluate, predict, generate, export, inspect, convert, sweep, compare, completion)
}


def flags_of(command: str) -> dict[str, Setting]:
    return {name: setting for group in COMMANDS[command].FLAGS.values() for name, setting in group.items()}
