"""One module per command. Each has a docstring for --help, USAGE, FLAGS by group, and run(**flags).

One that sets WORDS, to PATH or to its choices, gets the words that are not flags too: run(*words, **flags).
One that sets LISTS_COMMANDS gets this table first.
"""

from types import ModuleType

from trainer.cli.commands import (
    compare,
    completion,
    convert,
    evaluate,
    explain,
    export,
    generate,
    inspect,
    predict,
    sweep,
    train,
)

COMMANDS: dict[str, ModuleType] = {
    module.__name__.rpartition(".")[2]: module
    for module in (train, evaluate, predict, explain, generate, export, inspect, convert, sweep, compare, completion)
}
