"""One module per command. Each has a docstring for --help, USAGE, FLAGS by group, and run(**flags).

One that sets TAKES_WORDS gets the words that are not flags too: run(*words, **flags).
"""

from types import ModuleType

from trainer.cli.commands import compare, convert, evaluate, export, generate, inspect, predict, sweep, train

COMMANDS: dict[str, ModuleType] = {
    module.__name__.rpartition(".")[2]: module
    for module in (train, evaluate, predict, generate, export, inspect, convert, sweep, compare)
}
