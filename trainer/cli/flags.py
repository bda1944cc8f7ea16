"""Reads a command line with absl, into a registry of our own so that absl's flags (--log_dir) are not in it."""

import itertools
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any

from absl import flags

from trainer.config import slim
from trainer.config.commands import REPEATED
from trainer.config.errors import InputError, suggest
from trainer.config.kinds import BOOLEAN, PATH
from trainer.config.request import parse
from trainer.config.settings import Setting


class _Flag(flags.Flag):  # type: ignore[type-arg]
    """Notes each use, so that the order of flags is known."""

    def __init__(self, name: str, setting: Setting, uses: list[tuple[str, Any]]) -> None:
        parser: Any = flags.ArgumentParser()
        super().__init__(parser, None, name, None, setting.help, boolean=setting.kind is BOOLEAN)
        self._uses = uses

    def parse(self, argument: Any) -> None:
        self._uses.append((self.name, argument))


ANY_COMMAND = {
    "flagfile": Setting(None, PATH, "Read more flags from a file, one per line."),
    "help": Setting(False, BOOLEAN, "Print the command's flags."),
    "version": Setting(False, BOOLEAN, "Print the version."),
}


def flags_of(command: ModuleType) -> dict[str, Setting]:
    return {name: setting for group in command.FLAGS.values() for name, setting in group.items()}


def read(arguments: Sequence[str], table: Mapping[str, Setting]) -> tuple[dict[str, Any], list[str]]:
    """The flags that were given, checked and in the order of their last use, and the other words."""
    registry = flags.FlagValues()  # type: ignore[no-untyped-call]
    uses: list[tuple[str, Any]] = []
    for name, setting in table.items():
        registry[name] = _Flag(name, setting, uses)
    try:
        expanded = registry.read_flags_from_files(arguments, force_gnu=True)
        words = registry(["trainer", *expanded])[1:]
    except flags.UnrecognizedFlagError as error:
        name = error.flagname.replace("-", "_")
        hint = slim.advice(name, table) or suggest(name, table, "--", otherwise="See --help for the flags.")
        raise InputError(f"--{error.flagname} is not a flag of this command. {hint}") from None
    except (flags.Error, UnicodeError) as error:
        raise InputError(f"{str(error).removeprefix('ERROR:: ')}. See --help.") from None

    for before, word in itertools.pairwise(expanded):
        name = before.lstrip("-")
        if word in words and name in table and table[name].kind is BOOLEAN and word.lower() in ("true", "false"):
            raise InputError(f"{before} takes no separate value. Write {before}={word}, or --no{name} for false.")
    given: dict[str, Any] = {}
    for name, argument in uses:
        if str(argument).startswith("--"):
            raise InputError(f"--{name} needs a value, but is followed by {argument}. Write --{name}=VALUE.")
        earlier, value = given.pop(name, ()), parse(name, argument, table)
        given[name] = earlier + value if table[name].kind is REPEATED else value
    return given, words
