"""The kinds of value that a setting can have. Each reads a flag's text and a YAML or Python value alike."""

import math
import os
import re
import reprlib
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trainer.config.errors import suggest


@dataclass(frozen=True)
class Kind:
    """`parse` raises ValueError with the rest of a sentence that starts with the setting's name."""

    parse: Callable[[Any], Any]
    metavar: str
    choices: tuple[str, ...] = ()


IN_MEMORY = "in-memory"


class InMemory(str):
    """A frame, a dict or an array as the value of a setting. It is stored and compared as the word IN_MEMORY."""

    value: Any

    @classmethod
    def of(cls, value: Any) -> "InMemory":
        held = cls(IN_MEMORY)
        held.value = value
        return held

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (IN_MEMORY,)


def _text(value: Any) -> str:
    if value is None:
        raise ValueError("has an entry with no value. Fill it in, or remove it.")
    if isinstance(value, Mapping | list | tuple):
        raise ValueError(f"takes one value, not {reprlib.repr(value)}.")
    return str(value)


def _boolean(value: Any) -> bool:
    word = _text(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError(f"must be true or false, not {word!r}.")
    return word in ("true", "yes", "on", "1")


def _path(value: Any) -> str:
    if not (name := _text(value)):
        raise ValueError("needs a path.")
    return os.path.normpath(Path(os.path.expanduser(name)).absolute())  # noqa: PTH111 - keeps an unknown ~user


TEXT = Kind(_text, "TEXT")
BOOLEAN = Kind(_boolean, "")
PATH = Kind(_path, "PATH")


def number(
    least: float = -math.inf, most: float = math.inf, *, above: float = -math.inf, below: float = math.inf
) -> Kind:
    bounds = {"at least": least, "above": above, "at most": most, "below": below}
    rule = " and ".join(f"{words} {bound:,}" for words, bound in bounds.items() if math.isfinite(bound))

    def parse(value: Any) -> float:
        text = _text(value)
        try:
            result = float(text)
        except ValueError:
            raise ValueError(f"must be a number such as 500, 0.5 or 1e-3, not {text!r}.") from None
        if not (least <= result <= most and above < result < below):
            raise ValueError(f"must be {rule or 'finite'}, not {text}.")
        return result

    return Kind(parse, "X")


def integer(least: int, most: int = 10**15) -> Kind:
    def parse(value: Any) -> int:
        result: float = number().parse(value)
        if not result.is_integer():
            raise ValueError(f"must be a whole number, not {value}.")
        if not least <= result <= most:
            bound = f"at least {least:,}" if result < least else f"at most {most:,}"
            raise ValueError(f"must be {bound}, not {value}.")
        return int(result)

    return Kind(parse, "N")


COUNT = integer(1)
SHARE = number(0, below=1)


def _fraction(kind: Kind, rule: str) -> Kind:
    """Says how to write one that was given in percent."""

    def parse(value: Any) -> Any:
        try:
            return kind.parse(value)
        except ValueError:
            percent = re.fullmatch(r"([0-9]{1,2}(?:\.[0-9]+)?) ?(%?)", text := _text(value))
            meant = percent and (percent[2] or float(percent[1]) > 1) and float(percent[1])
            hint = f" For {meant:g}%, write {meant / 100:g}." if meant else ""
            raise ValueError(f"must be a number {rule}, not {text!r}.{hint}") from None

    return Kind(parse, kind.metavar)


PROBABILITY = _fraction(number(0, 1), "from 0 to 1")
LEVEL = _fraction(number(above=0, below=1), "above 0 and below 1")


def choice(names: Collection[str]) -> Kind:
    def parse(value: Any) -> str:
        name = _text(value).strip()
        if name.lower() not in names:
            raise ValueError(f"cannot be {name!r}. {suggest(name, names)}")
        return name.lower()

    return Kind(parse, "NAME", tuple(names))


def _items(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    return [item.strip() for item in _text(value).split(",") if item.strip()]


def several(kind: Kind) -> Kind:
    return Kind(lambda value: tuple(map(kind.parse, _items(value))), f"{kind.metavar},...", kind.choices)


NAMES = Kind(lambda value: ",".join(map(_text, value)) if isinstance(value, list | tuple) else _text(value), "TEXT")


def pairs(kind: Kind) -> Kind:
    """`a:x,b:y`, or a mapping."""

    def parse(value: Any) -> dict[str, Any]:
        if isinstance(value, Mapping):
            return {str(name): kind.parse(item) for name, item in value.items()}
        parts = [_text(item).rpartition(":") for item in _items(value)]
        if not all(name for name, _, _ in parts):
            raise ValueError(f"takes NAME:VALUE pairs, not {value!r}.")
        return {name.strip(): kind.parse(item) for name, _, item in parts}

    return Kind(parse, f"NAME:{kind.metavar},...", kind.choices)


def _renamed(value: Any) -> dict[str, str]:
    """`a,NEW=b`, a list of such items, or a mapping from each new name to the old one."""
    if isinstance(value, Mapping):
        named = [(_text(name), _text(source)) for name, source in value.items()]
    else:
        parts = (_text(item).partition("=") for item in _items(value))
        named = [(name.strip(), (source if equals else name).strip()) for name, equals, source in parts]
    if not named or not all(name and source for name, source in named):
        raise ValueError(f"takes names and NEW=NAME pairs, such as id,label=prediction, not {value!r}.")
    if repeated := [name for name, count in Counter(name for name, _ in named).items() if count > 1]:
        raise ValueError(f"has two columns called {repeated[0]!r}. Rename one, as NEW={repeated[0]}.")
    return dict(named)


RENAMED = Kind(_renamed, "[NEW=]NAME,...")


def _size(value: Any) -> tuple[int, int]:
    sides = several(integer(1, 4096)).parse(re.sub("[xX]", ",", value) if isinstance(value, str) else value)
    if len(sides) not in (1, 2):
        raise ValueError(f"must be one side or HEIGHTxWIDTH, not {value!r}.")
    return sides[0], sides[-1]


def _device(value: Any) -> str:
    name = _text(value).strip().lower().removeprefix("/").removeprefix("device:")
    if not re.fullmatch(r"auto|(cpu|gpu)(:(0|[1-9][0-9]{0,3}))?", name):
        raise ValueError(f"must be auto, cpu, gpu or a numbered device such as gpu:1, not {value!r}.")
    return name


SIZE = Kind(_size, "HxW")
DEVICE = Kind(_device, "DEVICE")


def parse_keys(given: Mapping[str, Any], kinds: Mapping[str, Kind]) -> dict[str, Any]:
    """The parameters of one layer or initializer."""
    parsed = {}
    for key, value in given.items():
        if key not in kinds:
            raise ValueError(f"has no parameter {key!r}. {suggest(str(key), kinds) if kinds else ''}".strip())
        try:
            parsed[key] = kinds[key].parse(value)
        except ValueError as error:
            raise ValueError(f"has a bad parameter: {key} {error}") from None
    return parsed


def variant(parameters: Mapping[str, Mapping[str, Kind]]) -> Kind:
    """A name with parameters: `normal`, `normal:mean=0,stddev=0.1` or `{type: normal, stddev: 0.1}`."""
    names = choice(parameters)

    def parse(value: Any) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            name, _, rest = _text(value).partition(":")
            value = {"type": name} | dict(item.partition("=")[::2] for item in _items(rest))
        given = dict(value)
        if "type" not in given:
            raise ValueError(f"needs a `type`. {suggest('', parameters)}")
        name = names.parse(given.pop("type"))
        try:
            return {"type": name, **parse_keys(given, parameters[name])}
        except ValueError as error:
            raise ValueError(f"({name}) {error}") from None

    return Kind(parse, "NAME[:KEY=X,...]", names.choices)
