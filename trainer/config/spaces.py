"""What --search=NAME=SPACE means, and which settings may be searched."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from trainer.config.errors import InputError, suggest
from trainer.config.request import spell
from trainer.config.settings import SETTINGS, DataSettings, DeviceSettings, ReadingSettings, settings_of

Point = dict[str, Any]  # one value of each space, as a flag would take it

_DATA = {**settings_of(DataSettings), **settings_of(ReadingSettings)}
# Why a setting is the same in every trial.
UNSEARCHABLE = {
    **{
        name: "scores on different data cannot be compared. Run one sweep for each value"
        for name in (*_DATA, "init_from", "folds")
        if not name.startswith(("augment", "standardize"))
    },
    **{
        name: "trials share a process, and with it its devices and threads. Give it as a plain flag"
        for name in settings_of(DeviceSettings)
        if name not in ("precision", "xla", "shards")
    },
    **dict.fromkeys(
        ("log_every", "save_every", "save_interval_secs", "keep_checkpoints", "test_every", "profile", "summaries"),
        "it changes no score. Give it as a plain flag",
    ),
    "pretrained": "trials share their data, which is read as one model needs it. Run one sweep for each model",
    "best_metric": "all trials are ranked by one score. Give it as a plain flag",
    "logdir": "each trial gets a folder inside the sweep's. Give it as a plain flag",
    "layers": "a stack of layers does not fit in a flag. Search --model or --hidden_units, or run one sweep for each",
}


@dataclass(frozen=True)
class Choices:
    values: tuple[str, ...]
    separator: str

    def __str__(self) -> str:
        return self.separator.join(self.values)

    @property
    def extremes(self) -> Sequence[Any]:
        return self.values


@dataclass(frozen=True)
class Range:
    """Both ends are included."""

    low: float
    high: float
    log: bool

    def __str__(self) -> str:
        return f"{self.low}:{self.high}{':log' * self.log}"

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int)

    @property
    def extremes(self) -> Sequence[Any]:
        return self.low, self.high

    @property
    def values(self) -> Sequence[int] | None:
        """None where they cannot be listed."""
        return range(int(self.low), int(self.high) + 1) if self.whole else None

    def rounded(self, value: float) -> float:
        """With few enough digits to read and type, and enough for hundreds of values in the range."""
        if self.whole:
            return value
        width = min(self.high - self.low, 3 * value if self.log else math.inf)
        return min(max(round(value, -math.floor(math.log10(width) - 2.5)), self.low), self.high)


Space = Choices | Range


def parse_search(search: str | Iterable[str] | Mapping[str, Any]) -> dict[str, Space]:
    """From NAME=SPACE texts, or a mapping from each name to its SPACE or to a list of values."""
    if isinstance(search, Mapping):
        pairs = list(search.items())
    else:
        pairs = [text.partition("=")[::2] for text in ([search] if isinstance(search, str) else search)]
    spaces: dict[str, Space] = {}
    for written, space in pairs:
        name = written.strip().removeprefix("--")
        if name not in SETTINGS:
            hint = suggest(name, [other for other in SETTINGS if other not in UNSEARCHABLE])
            raise InputError(f"--search takes NAME=SPACE, and {name!r} is not a setting. {hint}")
        if name in UNSEARCHABLE:
            raise InputError(f"--search cannot vary {name}: {UNSEARCHABLE[name]}.")
        if name in spaces:
            raise InputError(f"--search names {name} twice. Give all its values in one.")
        try:
            spaces[name] = _space(name, space)
        except ValueError as error:
            raise InputError(f"--search={name}={space}: {name} {error}") from None
    return spaces


def label(name: str, value: Any) -> str:
    """A parsed value, as it stands after the = of a flag."""
    return str(value).lower() if isinstance(value, bool) else spell(name, value).partition("=")[2]


def _space(name: str, space: Any) -> Space:
    kind = SETTINGS[name].kind
    separator = "/" if ",..." in kind.metavar else ","
    listed = kind.metavar.endswith(",...")
    if isinstance(space, list | tuple | range):
        return _choices(name, list(space), separator)
    text = str(space).strip()
    if ":" in text and kind.metavar in ("N", "X", "N,..."):
        return _range(name, text)
    if listed and text and "/" not in text:
        raise ValueError(
            f"is a list, so this is one value. Put / between the values to try, as in {text.replace(',', '/')}"
            f"{'' if ',' in text else '/...'}, or give it as a plain flag."
        )
    if separator in text:
        return _choices(name, text.split(separator), separator)
    return _choices(name, re.split(r",(?![^,:]*=)", text), separator)  # not inside normal:mean=0,stddev=1


def _choices(name: str, items: Sequence[Any], separator: str) -> Choices:
    if not items or not all(str(item).strip(", ") for item in items):
        raise ValueError("lacks a value. Write a,b,c, or for a number LOW:HIGH or LOW:HIGH:log.")
    values = [label(name, SETTINGS[name].kind.parse(item.strip() if isinstance(item, str) else item)) for item in items]
    if twice := [value for value in values if values.count(value) > 1]:
        raise ValueError(f"has the value {twice[0]} twice. Remove one; to repeat trials, search seed.")
    return Choices(tuple(values), separator)


def _range(name: str, text: str) -> Range:
    parts = [part.strip() for part in text.split(":")]
    if [part.lower() for part in parts[2:]] not in ([], ["log"]) or not all(parts) or set(",/") & set(text):
        raise ValueError("takes a range as LOW:HIGH or LOW:HIGH:log.")
    ends = map(SETTINGS[name].kind.parse, parts[:2])
    low, high = (end[0] if isinstance(end, tuple) else end for end in ends)  # a list's range is of one entry
    if low >= high:
        raise ValueError("needs a range that rises. Put the lower end first.")
    if parts[2:] and low <= 0:
        raise ValueError("needs a log range to lie above 0. Raise its lower end, or remove :log.")
    return Range(low, high, log=bool(parts[2:]))
