"""What a sweep is asked to search: each point's settings, and the checks that come before any trial."""

import itertools
import math
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from trainer.api.settings import gather
from trainer.config.defaults import derive_without_data
from trainer.config.errors import InputError
from trainer.config.request import RIVALS, parse, resolve, why_inapplicable
from trainer.config.settings import SETTINGS, Config, Settings, TextSettings, settings_of
from trainer.config.spaces import Point, Space
from trainer.config.tasks import TASKS

MOST_GRID_POINTS = 5000
MOST_PROBES = 300
RANKED = {"refit": False}  # a trial keeps its validation data out, even where the task would refit
_CHOOSERS = {"model", *(chooser for setting in SETTINGS.values() for chooser in setting.only)}
_TEXT = settings_of(TextSettings).keys()


@dataclass(frozen=True)
class Search:
    spaces: dict[str, Space]
    config: dict[str, Any]  # the settings from a config file
    flags: dict[str, Any]
    derive: Callable[[Settings], Settings] = derive_without_data

    @cached_property
    def _inherited(self) -> list[tuple[str, Mapping[str, Any]]]:
        """The model of --init_from."""
        if not (earlier := (self.config | self.flags).get("init_from")):
            return []
        model = {"model": self.flags["model"]} if "model" in self.flags else {}
        given = vars(gather(None, {"init_from": earlier} | model)[0].given)
        return [(earlier, {name: value for name, value in given.items() if value != parse(name, None)})]

    def settle(self, point: Point) -> Settings:
        """A trial's settings. Raises InputError if they do not go together."""
        values = self.config | self.flags | point
        # Only the choices go in as flags, so that what they make inapplicable is dropped without a word.
        choices = {name: value for name, value in values.items() if name in _CHOOSERS and value is not None}
        rest = {name: value for name, value in values.items() if name not in _CHOOSERS}
        request = resolve([*self._inherited, ("the sweep", rest | RANKED)], choices)
        return request.checked(self.derive(request.given))

    def _why_inapplicable(self, name: str, config: Settings) -> str | None:
        derived = config if isinstance(config, Config) else None  # once the data has been seen
        if derived and name in _TEXT and not (derived.text_input if name == "tokenizer" else derived.variable_length):
            return "applies to text, and this data has none"
        return why_inapplicable(name, config)

    def effective(self, point: Point) -> Point | None:
        """The values that have an effect, or None if they do not go together."""
        try:
            config = self.settle(point)
        except InputError:
            return None
        return {name: value for name, value in point.items() if not self._why_inapplicable(name, config)}

    def trial_flags(self, point: Point) -> dict[str, Any]:
        config = self.settle(point)
        flags = self.flags | point | RANKED
        return {name: value for name, value in flags.items() if not self._why_inapplicable(name, config)}

    @cached_property
    def size(self) -> float:
        return math.prod(len(space.values) if space.values else math.inf for space in self.spaces.values())

    @cached_property
    def grid(self) -> list[Point] | None:
        """Every distinct trial, in the order given; None where they are too many."""
        if self.size > MOST_GRID_POINTS:
            return None
        rows = itertools.product(*(space.values or () for space in self.spaces.values()))
        points = (self.effective(dict(zip(self.spaces, row, strict=True))) for row in rows)
        return list({tuple(point.items()): point for point in points if point is not None}.values())

    def _probes(self) -> list[Point]:
        """The corners of the space or, of very many, a sample that has every value."""
        extremes = [space.extremes for space in self.spaces.values()]
        rows: Any = itertools.product(*extremes)
        if math.prod(map(len, extremes)) > MOST_PROBES:
            count, draw = max(MOST_PROBES, *map(len, extremes)), random.Random(0)
            columns = [draw.sample([values[i % len(values)] for i in range(count)], count) for values in extremes]
            rows = zip(*columns, strict=True)
        return [dict(zip(self.spaces, row, strict=True)) for row in rows]

    def check(self) -> Settings:
        """Refuses a value that no trial could have, and a setting that none would use. Returns one trial's settings."""
        if all((self.config | self.flags).get(name) is not None for name in ("model", "layers")):
            raise InputError("The sweep is given both `model` and `layers`. Keep one of them.")
        for name in self.spaces:
            if name in self.flags:
                raise InputError(f"--{name} is both given and searched. Remove one of them.")
            if RIVALS.get(name) in (*self.flags, *self.spaces):
                raise InputError(f"--search={name} would replace {RIVALS[name]}. Remove one of them.")
        configs: list[Settings] = []
        worked: set[tuple[str, Any]] = set()
        errors: dict[tuple[str, Any], InputError] = {}
        for point in self._probes():
            try:
                configs.append(self.settle(point))
                worked |= point.items()
            except InputError as error:
                errors |= dict.fromkeys(point.items(), error)
        for (name, value), reason in errors.items():
            if (name, value) not in worked:
                raise InputError(f"No trial can have {name}={value}: {reason}") if configs else reason
        for name in (*self.spaces, *self.flags):
            if all(self._why_inapplicable(name, config) for config in configs):
                raise InputError(
                    f"No trial would use --{name}: it {self._why_inapplicable(name, configs[0])}. "
                    "Remove it, or change that choice."
                )
        self._check_scoring(configs[0])
        return configs[0]

    def _check_scoring(self, config: Settings) -> None:
        if config.strategy == "multi_worker":
            raise InputError(
                "A sweep cannot use --strategy=multi_worker. To use several machines, start the same sweep on "
                "each, with one shared --logdir."
            )
        if self.flags.get("test_every"):
            raise InputError("A sweep scores the test split once, for its winner. Remove --test_every.")
        if not (task := TASKS.get(config.task)):
            return
        by_loss = task.loss_scored_on if config.best_metric in ("loss", "perplexity") else ()
        for name in self.spaces.keys() & {*task.scored_on, *by_loss}:
            remedy = f"Add --best_metric={task.metrics[-1]}" if name in by_loss else "Give it as a plain flag"
            raise InputError(
                f"--search cannot vary {name} here: it changes the tokens that {config.task} is scored on. {remedy}."
            )
