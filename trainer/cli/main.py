"""The entry point: picks the command, and turns failures into a message and an exit status."""

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import trainer
from trainer.cli import flags, help, streams
from trainer.cli.commands import COMMANDS
from trainer.config.errors import InputError, Interrupted, TrainerError, suggest
from trainer.data import scratch


def main(arguments: Sequence[str]) -> int:
    try:
        _dispatch(list(arguments))
        sys.stdout.flush()
    except TrainerError as error:
        print(error if isinstance(error, Interrupted) else f"error: {error}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        return 0
    except OSError as error:  # such as standard output on a full disk
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


def _dispatch(arguments: list[str]) -> None:
    if arguments[:1] == ["help"]:
        arguments = [*arguments[1:], "--help"]
    name = arguments.pop(0) if arguments and not arguments[0].startswith("-") else "train"
    if name not in COMMANDS:
        raise InputError(f"{name!r} is not a command. {suggest(name, COMMANDS)}")
    command = COMMANDS[name]
    if {"-h", "--help", "--helpfull", "--helpshort"} & set(arguments):
        print(help.text(name))
    elif "--version" in arguments:
        print(f"trainer {trainer.__version__}")
    else:
        given, words = flags.read(arguments, flags.flags_of(command))
        if words and not hasattr(command, "WORDS"):
            raise InputError(
                f"Unexpected word {words[0]!r}. The command comes first, and flags take the form "
                f"--name=value: {command.USAGE}"
            )
        scratch.sweep(scratch.cache_path())
        command.run(*[COMMANDS] * hasattr(command, "LISTS_COMMANDS"), *words, **given)


def run() -> NoReturn:
    """Leaves without Python's teardown, which takes most of a second once TensorFlow is loaded."""
    signal.signal(signal.SIGTERM, _terminate)
    streams.prepare()
    status = main(sys.argv[1:])
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(status)


def _terminate(number: int, frame: object) -> NoReturn:
    """Outside the training loop there is nothing to save, but temporary files are still removed."""
    raise SystemExit(128 + number)
