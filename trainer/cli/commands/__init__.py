"""One module per command. Each has a docstring for --help, USAGE, FLAGS by group, and run(**flags)."""

from types import ModuleType

from trainer.cli.commands import convert, evaluate, export, generate, inspect, predict, train

COMMANDS: dict[str, ModuleType] = {
    module.__name__.rpartition(".")[2]: module
    for module in (train, evaluate, predict, generate, export, inspect, convert)
}
