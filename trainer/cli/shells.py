"""Completion scripts, from the tables of settings. Each holds every answer, so pressing Tab starts no Python."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import ModuleType

from trainer.cli.flags import ANY_COMMAND, flags_of
from trainer.config.commands import REPEATED
from trainer.config.kinds import BOOLEAN
from trainer.config.models import MODEL
from trainer.config.settings import DATA, Setting
from trainer.data.readers import NAMED

Commands = Mapping[str, ModuleType]


@dataclass(frozen=True)
class Offer:
    """What may be typed for a flag's value, or as a command's word."""

    choices: tuple[str, ...] = ()
    paths: bool = False


def _offer(setting: Setting) -> Offer | None:
    kind = setting.kind
    if kind is BOOLEAN:
        return None
    if kind is DATA:
        return Offer(tuple(NAMED), paths=True)
    pairs = kind.metavar.startswith("NAME:")  # the choices come only after a name of the user's
    return Offer(() if pairs else kind.choices, paths=kind is MODEL or kind.metavar == "PATH")


def _flags(command: ModuleType) -> Iterator[tuple[str, Setting, Offer | None]]:
    for name, setting in (flags_of(command) | ANY_COMMAND).items():
        yield name, setting, _offer(setting)
        if setting.kind is BOOLEAN and setting.default is not False:
            yield f"no{name}", Setting(False, BOOLEAN, f"Turn --{name} off."), None


def _words(command: ModuleType) -> Offer:
    words = getattr(command, "WORDS", ())
    return Offer(words) if isinstance(words, tuple) else Offer(paths=True)


_BASH = """\
_trainer() {{
    local word=$2 line=${{COMP_LINE:0:COMP_POINT}} command=train flag= flags= choices= paths=
    ((COMP_CWORD > 1)) && [[ ${{COMP_WORDS[1]}} != -* ]] && command=${{COMP_WORDS[1]}}
    [[ ${{line%"$word"}} =~ \\ --([a-z0-9_]+)(=|\\ +)[\\"\\']?$ ]] && flag=${{BASH_REMATCH[1]}}
    case $command:$flag in
{cases}
    esac
    ((COMP_CWORD == 1)) && choices='{commands}'
    [[ $flags && ($word == -* || -z $choices$paths) ]] && choices=$flags paths=
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word"; [[ $paths ]] && compgen -f -- "$word")
    [[ $paths ]] && compopt -o filenames
    [[ ${{COMPREPLY[0]-}} == *= ]] && compopt -o nospace
    return 0
}}
complete -F _trainer trainer"""


def bash(commands: Commands) -> str:
    def assign(offer: Offer) -> str:
        return f"choices={shlex.quote(' '.join(offer.choices))}" + " paths=1" * offer.paths

    cases = []
    for command, module in commands.items():
        alike = defaultdict(list)
        for name, _, offer in _flags(module):
            if offer:
                alike[offer].append(f"{command}:{name}")
        cases += [f"{'|'.join(patterns)}) {assign(offer)} ;;" for offer, patterns in alike.items()]
        flags = " ".join(f"--{name}{'=' if offer else ''}" for name, _, offer in _flags(module))
        cases.append(f"{command}:*) flags='{flags}' {assign(_words(module))} ;;")
    return _BASH.format(cases="\n".join(" " * 8 + case for case in cases), commands=" ".join(commands))


_ZSH = """\
#compdef trainer
_trainer() {{
    local command=train
    local -a commands=({commands})
    if [[ $words[2] != -* ]]; then
        ((CURRENT == 2)) && {{ _describe command commands; return }}
        command=$words[2]
        shift words
        ((CURRENT--))
    fi
    case $command in
{cases}
    esac
}}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then _trainer "$@"; else compdef _trainer trainer; fi"""


def zsh(commands: Commands) -> str:
    def action(offer: Offer) -> str:
        choices = " ".join(offer.choices)
        if offer.paths:
            return f"{{compadd {choices}; _files}}" if choices else "_files"
        return f"({choices})" if choices else " "

    cases = []
    for command, module in commands.items():
        specs = [f"*:word:{action(words)}"] if (words := _words(module)) != Offer() else []
        for name, setting, offer in _flags(module):
            about = re.sub(r"[][\\]", r"\\\g<0>", setting.help)
            flag = f"{'*' * (setting.kind is REPEATED)}--{name}"
            specs.append(f"{flag}=[{about}]:{name}:{action(offer)}" if offer else f"{flag}[{about}]")
        cases.append(" \\\n            ".join([f"        {command}) _arguments", *map(shlex.quote, specs)]) + " ;;")
    listed = shlex.join(f"{name}:{module.__doc__}" for name, module in commands.items())
    return _ZSH.format(cases="\n".join(cases), commands=listed)


_FISH = """\
function __trainer_runs
    set -l words (commandline -opc)
    string match -qr '^[^-]' -- "$words[2]"; or set words[2] train
    test $words[2] = $argv[1]
end
complete -c trainer -e
complete -c trainer -f"""


def fish(commands: Commands) -> str:
    def complete(condition: str, offer: Offer | None, *options: str) -> str:
        options += ("-F" if offer.paths else "-f", "-a", " ".join(offer.choices)) if offer else ()
        return shlex.join(["complete", "-c", "trainer", "-n", condition, *options])

    lines = [_FISH]
    for command, module in commands.items():
        lines.append(complete("test (count (commandline -opc)) = 1", Offer((command,)), "-d", module.__doc__ or ""))
        condition = f"__trainer_runs {command}"
        lines.append(complete(condition, _words(module)))
        for name, setting, offer in _flags(module):
            lines.append(complete(condition, offer, "-l", name, "-d", setting.help, *["-r"] * bool(offer)))
    return "\n".join(lines)
