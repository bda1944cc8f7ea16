"""--help, from the tables of settings."""

import shutil
import textwrap
from collections.abc import Mapping

from trainer.cli.commands import COMMANDS
from trainer.cli.flags import ANY_COMMAND
from trainer.config.kinds import BOOLEAN
from trainer.config.request import spell
from trainer.config.settings import Setting

INDENT = 34


def usage(name: str, setting: Setting) -> str:
    if setting.kind is BOOLEAN:
        return f"--{name}" if setting.default is False else f"--[no]{name}"
    return f"--{name}={setting.kind.metavar}"


def explanation(name: str, setting: Setting) -> str:
    parts = [setting.help]
    if setting.kind.choices:
        parts.append(f"One of: {', '.join(setting.kind.choices)}.")
    for chooser, choices in setting.only.items():
        parts.append(f"With {spell(chooser, True) if choices == (True,) else f'--{chooser}=' + '|'.join(choices)}.")
    if setting.default is not None and setting.default is not False and setting.default != ():
        parts.append(f"Default: {'on' if setting.default is True else setting.default}.")
    return " ".join(parts)


def _rows(rows: Mapping[str, str], indent: int) -> list[str]:
    width = min(max(shutil.get_terminal_size().columns, 70), 120)
    lines = []
    for left, right in rows.items():
        first = f"  {left}  ".ljust(indent)
        if len(first) > indent:
            lines.append(first.rstrip())
            first = " " * indent
        lines += textwrap.wrap(right, width, initial_indent=first, subsequent_indent=" " * indent)
    return lines


def text(name: str) -> str:
    command = COMMANDS[name]
    lines = [f"Usage: {command.USAGE}", "", command.__doc__ or ""]
    if name == "train":
        lines += ["A setting with no default follows from the others and from the data.", "", "Commands"]
        lines += _rows({other: module.__doc__ or "" for other, module in COMMANDS.items()}, 14)
    for title, settings in (command.FLAGS | {"Any command": ANY_COMMAND}).items():
        rows = {usage(flag, setting): explanation(flag, setting) for flag, setting in settings.items()}
        lines += ["", title, *_rows(rows, INDENT)]
    return "\n".join(lines)
