"""Reads a table as series to forecast: settles its columns' roles, and divides it in time."""

import logging
import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self, cast

import numpy as np

from trainer.config.defaults import DataShape
from trainer.config.errors import InputError, some
from trainer.config.settings import Settings
from trainer.config.tasks import FORECAST
from trainer.data import marks, roles
from trainer.data.dataset import SPLITS, Dataset
from trainer.data.forecasting import origins, row_order, seasons
from trainer.data.forecasting.clock import Clock
from trainer.data.forecasting.origins import Origins
from trainer.data.forecasting.panel import Keys, Panel, lay_out
from trainer.data.inputs import Inputs
from trainer.data.spec import Role, Splitter, TableSpec
from trainer.data.splits import HELD_OUT, Split, present
from trainer.data.splitting import given
from trainer.data.splitting.overlap import History
from trainer.data.table import Array, Source, Table

log = logging.getLogger(__name__)

KINDS = ("number", "category", "boolean")  # that a forecast reads
PATCHES = 32  # the most steps that the hidden layers get; a longer window is folded
_STEP = re.compile(r"(?i)t|ds|date|year|(time|step|period|day|week|month|hour)[\W_]?(step|stamp|idx|index|number|no)?")


@dataclass(frozen=True, kw_only=True)
class Series(Dataset):
    """Its splits are `Origins` in one panel."""

    horizon: int
    season: int
    window: int  # the default

    @property
    def panel(self) -> Panel:
        return cast(Panel, self.train.table)

    @property
    def used(self) -> list[str]:
        return [*super().used, *self.spec.splitter.time]

    def with_validation_in_training(self) -> Self:
        """And the test split too, unless the user gave it."""
        kept = {name: split for name, split in self.splits.items() if name == "test" and name in self.given}
        stops = cast(Origins, kept["test"]).starts if kept else self.panel.ends
        train = origins.thinned(origins.for_training(self.panel, stops, self.horizon), self.window)
        return replace(self, splits={"train": train} | kept)

    def history(self) -> History:
        return History()

    def shape(self) -> DataShape:
        size, validated = len(self.train) * len(self.targets), "validation" in self.splits
        return DataShape("series", (PATCHES,), size, validated, season=self.season, window=self.window)

    def describe_split(self) -> str:
        parts = [
            f"{cast(Origins, split).usual_length:,} steps for {name}{' as given' * (name in self.given)}"
            for name, split in self.splits.items()
            if name != "train"
        ]
        return f"by time: the newest {', then '.join(parts)}" if parts else "none: every step trains"

    def announce(self) -> None:
        panel = self.panel
        sizes = ", ".join(f"{len(split):,} {name}" for name, split in self.splits.items())
        log.info("data       %s: %s series; forecast origins: %s", Path(panel.source).name, f"{panel.count:,}", sizes)
        time = panel.keys.time or "the order of the rows (no --time_column)"
        log.info("time       %s: %s; a season of %d", time, panel.clock.describe(), self.season)
        log.info("split      %s", self.describe_split())
        note_gaps(panel)
        for entry in dict.fromkeys(self.inputs.encoders.values()):
            log.info("%-10s %s", entry, some((n for n, own in self.inputs.encoders.items() if own == entry), 8))
        if left_out := [f"{n} ({why})" for n, why in self.inputs.left_out.items() if why not in ("time", "group")]:
            log.info("left out   %s", some(left_out, 30))
        if (held := self.splits.get("validation")) and (steps := cast(Origins, held).usual_length) < self.horizon:
            log.warning(
                "The series are short, so the backtests reach only %d of the %d steps ahead. Scores and bounds say "
                "little of the later ones.",
                *(steps, self.horizon),
            )


def note_gaps(panel: Panel) -> None:
    steps = int((panel.ends - panel.starts[:-1]).sum())
    for name in panel.keys.targets:
        if missing := steps - np.count_nonzero(present(panel.columns[name])):
            log.info("gaps       %s of %s steps have no %s, and are masked", f"{missing:,}", f"{steps:,}", name)


def load(config: Settings, source: Source, stored: TableSpec | None = None) -> Series:
    table, horizon = source.train, config.horizon
    if source.validation or source.test:
        raise InputError(
            f"{config.data} is divided into splits, and a forecast needs each series whole. Give one table as --data, "
            "with a --split_column if you want to choose the splits."
        )
    named = roles.named_by(replace(config, group_column=None), source)
    keys = _keys(config, table, named)
    free = [name for name in named.free(table) if name not in (*keys.groups, keys.time)]
    column = named.split or given.find_split_column(table, replace(named, kept=(*named.kept, *keys.groups)))
    known = [roles.find_column(table, name, "--known_columns") for name in config.known_columns]
    offered = [name for name in free if table.columns[name].kind in KINDS and name != column]
    if unfit := [name for name in known if name not in offered]:
        raise InputError(
            f"--known_columns: {unfit[0]!r} has another role, or is not a number or a category. Remove it."
        )
    splits, marked = _divide(config, lay_out(table, keys, offered), column)
    if not (keys.time or stored):
        row_order.check(splits["train"].panel, [name for name in free if name not in (column, *known)])
    extents = marks.stored(stored) if stored else _marks(splits["train"], [*keys.targets, *offered], named.kept)
    if (blanked := marks.blanked(table, extents)) is not table:
        splits, marked = _divide(config, lay_out(blanked, keys, offered), column)
    train, panel = splits["train"], splits["train"].panel
    season = config.season or seasons.season(train)
    window = seasons.window(horizon, season, train.usual_length)
    splits["train"] = origins.thinned(train, window)

    encoders = stored.encoders if stored else _encoders(train, offered, known, named.kept)
    uses: dict[str, Role] = dict.fromkeys(encoders, "input")
    uses |= dict.fromkeys(keys.groups, "group")
    uses |= dict.fromkeys(keys.targets, "target")
    uses |= dict.fromkeys(filter(None, [keys.time]), "time")
    uses |= dict.fromkeys(filter(None, [column]), "split")
    reasons = dict.fromkeys(table.columns, "not a number or a category") | dict.fromkeys(named.ignored, "ignored")
    reasons |= dict.fromkeys(offered, "constant, empty or an identifier") | uses
    left_out = {name: why for name, why in reasons.items() if why not in ("input", "target")}
    panel.release()
    return Series(
        {name: splits[name] for name in SPLITS if name in splits},
        keys.targets,
        FORECAST,
        Inputs(encoders, left_out, []),
        stored or marks.recorded(_spec(panel, uses, encoders), {n: it for n, it in extents.items() if n in uses}),
        tuple(name for name in HELD_OUT if name in splits and name not in marked),
        given=marked,
        horizon=horizon,
        season=season,
        window=window,
    )


def _divide(config: Settings, panel: Panel, column: str | None) -> tuple[dict[str, Origins], tuple[str, ...]]:
    """The splits, and the names of those that the `column` gives."""
    cuts = origins.given_cuts(panel, given.marked_rows(panel.original, column), column) if column else {}
    marked = tuple(cuts)
    shares = {name: share for name in HELD_OUT if name not in cuts and (share := getattr(config, f"{name}_fraction"))}
    if "validation" not in marked:  # else a drawn test split would have to lie inside it
        cuts |= origins.drawn_cuts(panel, config.horizon, shares, cuts.get("test", panel.ends))
    splits, stops = {}, panel.ends
    for name, starts in cuts.items():
        splits[name], stops = origins.for_backtest(panel, name, starts, stops, config.horizon), starts
    splits["train"] = origins.for_training(panel, stops, config.horizon)
    if len(splits["train"]) < 2 or not all(splits.values()):
        raise InputError(
            f"{panel.source} has too little history to train on and to backtest: its longest series has "
            f"{(panel.ends - panel.starts[:-1]).max():,} steps. Add history, or hold less out."
        )
    return splits, marked


def _marks(train: Origins, names: list[str], literal: tuple[str, ...]) -> marks.Extents:
    """What tells a mark for a gap, such as -999, from the training steps of each column of numbers."""
    sample = Split(train.table, np.flatnonzero(train.stretch())).sample(marks.SAMPLE_ROWS)
    return marks.fit(sample.taken(names), dict.fromkeys(names, "regression"), literal)


def panel_of(table: Table, spec: TableSpec) -> Panel:
    """Further history, on the clock of the run with this spec."""
    keys = Keys(tuple(spec.tasks), tuple(spec.named("group")), next(iter(spec.splitter.time), None))
    needed = [*keys.targets, *keys.groups, *spec.splitter.time, *spec.encoders]
    if missing := [name for name in needed if name not in table.columns]:
        raise InputError(
            f"{table.source} lacks {some(map(repr, missing), 10)}, which the forecast needs. "
            f"Its columns are: {some(table.columns, 30)}."
        )
    return lay_out(marks.blanked(table, marks.stored(spec)), keys, list(spec.encoders), Clock(**spec.clock))


def _keys(config: Settings, table: Table, named: roles.Roles) -> Keys:
    for name in named.targets:
        if (kind := table.columns[name].kind) != "number":
            raise InputError(
                f"{table.source}: the target {name!r} is of type {kind}, and only numbers can be forecast. "
                "Choose another --target, or set its type with --column_types."
            )
    groups = roles.find_columns(table, config.group_column, "--group_column") if config.group_column else ()
    if taken := [name for name in groups if name in (*named.targets, *named.time)]:
        raise InputError(f"--group_column names {taken[0]!r}, which is the target or the time. Change one.")
    free = [name for name in named.free(table) if name not in groups]
    times = (
        named.time
        or [name for name in free if table.columns[name].kind == "date"]
        or [name for name in free if _STEP.fullmatch(name)]
    )
    if len(named.time) > 1:
        raise InputError("A forecast takes one --time_column. Join the parts into dates, such as 2024-01.")
    if len(times) > 1:
        raise InputError(
            f"Any of {some(times, 5)} may be the time of {table.source}. Name one with --time_column or, if they are "
            "the parts of a date, join them into dates such as 2024-01."
        )
    if times:
        _check_time(table, times[0])
    return Keys(named.targets, groups, next(iter(times), None))


def _check_time(table: Table, name: str) -> None:
    column = table.columns[name]
    if column.kind not in ("date", "number"):
        raise InputError(
            f"{table.source}: {name!r} holds neither dates nor step numbers. Write dates such as 2024-01-31, or give "
            f"--ignore_columns={name} to take the rows in their order."
        )
    values = np.unique(column.values[:100_000])
    values = values[~np.isnan(values)]
    for digits in (100, 10_000) if column.kind == "number" and len(values) > 1 else ():
        years, parts = values // digits, values % digits // (digits // 100)
        if ((years > 1800) & (years < 2200) & (parts >= 1) & (parts <= (53 if digits == 100 else 12))).all():
            remedy = f"Give --column_types={name}:date." if digits > 100 else "Write them as 2024-01, or 2024-W01."
            raise InputError(f"{table.source}: {name!r} holds dates written as numbers, like {values[0]:.0f}. {remedy}")


def _encoders(train: Origins, offered: list[str], known: list[str], kept: tuple[str, ...]) -> dict[str, str]:
    """How each column is read, judged by the training steps alone."""
    if not offered:
        return {}
    rows = Split(train.table, np.flatnonzero(train.stretch() & (train.panel.origins >= 0)))
    series, useless = train.panel.series_of(rows.rows), roles.useless_columns(rows, offered)
    return {
        name: "known" if name in known else "static" if _is_static(rows.numbers(name), series) else "past"
        for name in offered
        if name in known or name not in useless or (name in kept and useless[name] != "empty")
    }


def _is_static(values: Array, series: Array) -> bool:
    values, series = values[~np.isnan(values)], series[~np.isnan(values)]
    return bool(np.ptp(values) and not ((np.diff(values) != 0) & (np.diff(series) == 0)).any())


def _spec(panel: Panel, uses: dict[str, Role], encoders: dict[str, str]) -> TableSpec:
    columns = {name: column.spec(uses.get(name, "unused")) for name, column in panel.original.columns.items()}
    columns |= {n: replace(it, kind=None) for n, it in columns.items() if it.role in ("unused", "split")}
    how = Splitter("time", time=tuple(filter(None, [panel.keys.time])), reason="a forecast")
    tasks = dict.fromkeys(panel.keys.targets, FORECAST)
    return TableSpec(columns, panel.file, FORECAST, encoders, how, tasks, clock=asdict(panel.clock))
