"""Lays the rows of a table out as series, with one row for each step of their clock."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from trainer.config.errors import InputError
from trainer.data import labels, storage
from trainer.data.forecasting.clock import DAY, HOUR, Clock, in_repeated_hour
from trainer.data.splits import Split, present
from trainer.data.table import Array, Column, Table

log = logging.getLogger(__name__)

MOST_STEPS_PER_ROW = 20  # emptier series are events, or hold a wrong date


@dataclass(frozen=True)
class Keys:
    """The columns that say which value a row holds."""

    targets: tuple[str, ...]
    groups: tuple[str, ...]
    time: str | None  # None where the rows are in order


@dataclass(frozen=True, kw_only=True)
class Panel(Table):
    """The series one after another, each in order of time. A step without a row is blank in every column."""

    keys: Keys
    clock: Clock
    original: Table
    starts: Array  # each series' first row, and then the number of rows
    ends: Array  # the row after each series' last value of a target; later rows are its future
    first_steps: Array  # of each series, on the clock
    origins: Array  # each row's position in the `original`, or -1

    @property
    def count(self) -> int:
        return len(self.ends)

    def series_of(self, rows: Array) -> Array:
        return np.searchsorted(self.starts, rows, "right") - 1

    def spread(self, per_series: Array) -> Array:
        """A value for each row."""
        return np.repeat(per_series, np.diff(self.starts))

    def release(self) -> None:
        """Hands back the pages of the columns that lie in scratch files."""
        for column in (*self.columns.values(), *self.original.columns.values()):
            storage.release(column.values)

    def has_target(self) -> Array:
        return np.asarray(np.any([present(self.columns[name]) for name in self.keys.targets], axis=0))

    def times(self) -> Array:
        """Of each row. A step without a row has the time that the clock gives it."""
        assert self.keys.time
        times = np.array(self.columns[self.keys.time].values)
        self.release()
        gaps = np.flatnonzero(self.origins < 0)
        series = self.series_of(gaps)
        firsts = self.starts[series]
        times[gaps] = self.clock.later(times[firsts], self.first_steps[series], gaps - firsts)
        return times

    def spell_times(self, series: int, rows: Array) -> list[str]:
        """Of rows of one series, or of steps past its end, as the file spells its newest time."""
        newest = self.ends[series] - 1
        step, row = int(self.first_steps[series] + newest - self.starts[series]), self.origins[newest]
        if not self.keys.time:
            return [str(number) for number in (step + 1 + rows - newest).tolist()]
        column = self.original.columns[self.keys.time]
        cell = "" if column.spelt is None else str(column.spelt[row])
        return self.clock.spell_after(float(column.values[row]), step, cell, rows - newest)

    def name(self, series: int) -> str:
        return _series_name(self.original, self.keys, self.origins[self.starts[series]])


def lay_out(table: Table, keys: Keys, names: Sequence[str], clock: Clock | None = None) -> Panel:
    """The columns `names`, the targets and the time. Without a `clock`, one is fitted."""
    rows, series, times = _in_order(table, keys)
    follows = np.append(False, series[1:] == series[:-1])
    del series
    heads = np.flatnonzero(~follows)
    sizes = np.diff(heads, append=len(rows))
    if not keys.time:
        times = (np.arange(len(rows)) - np.repeat(heads, sizes)).astype(float)
    dated = bool(keys.time and table.columns[keys.time].kind == "date")
    gaps = np.diff(times, prepend=times[0])
    repeats = np.flatnonzero(follows & (gaps == 0))
    gaps = gaps[follows & (gaps > 0)]
    if not (clock or len(gaps)):
        _refuse_repeats(table, keys, Clock("second" if dated else "number", 1), rows, times, repeats)
        raise InputError(f"{table.source}: no series has two rows, so there is no past to learn from. Check the data.")
    clock = clock or (Clock.fit(times, gaps, dated) if keys.time else Clock("number", 1))
    _check_frequency(table, clock, gaps)
    del gaps
    _refuse_repeats(table, keys, clock, rows, times, repeats[~_are_clock_changes(clock, times, repeats)])

    steps, astray = clock.steps(times, np.repeat(times[heads], sizes))
    astray[1:] |= follows[1:] & (steps[1:] == steps[:-1]) & (times[1:] != times[:-1])
    if astray.any():
        raise InputError(
            f"{table.source}: {keys.time!r} moves in {clock.describe()}, but {clock.spell(times[astray.argmax()])}"
            f"{_of(table, keys, rows[astray.argmax()])} is not on a step of its own. A forecast needs one row for each "
            "period: correct that time, or sum or average the rows of each period."
        )
    first_steps = steps[heads]
    starts = np.append(0, np.cumsum(steps[heads + sizes - 1] - first_steps + 1))
    if starts[-1] > max(MOST_STEPS_PER_ROW * len(rows), 10_000):
        widest = int(np.argmax(np.diff(steps) * follows[1:]))
        raise InputError(
            f"{table.source}: nearly all the {clock.describe()} have no row, as from {clock.spell(times[widest])} to "
            f"{clock.spell(times[widest + 1])}. Correct that time, or sum or average the rows over longer periods."
        )
    del times
    steps += np.repeat(starts[:-1] - first_steps, sizes)  # now each row's place
    origins = np.full(starts[-1], -1, np.int32)
    origins[steps] = rows
    twice = steps[repeats], rows[repeats - 1], rows[repeats]
    wanted = dict.fromkeys([*keys.targets, *names, *filter(None, [keys.time])])
    columns = {name: _placed(table.columns[name], origins, *twice) for name in wanted}
    if len(repeats):
        log.info("clock      %d local times come twice as summer time ends; their values are averaged", len(repeats))
    panel = Panel(
        table.source,
        columns,
        table.file,
        keys=keys,
        clock=clock,
        original=table,
        starts=starts,
        ends=starts[1:],
        first_steps=first_steps,
        origins=origins,
    )
    after = np.where(panel.has_target(), np.arange(1, len(origins) + 1, dtype=np.int32), 0)
    return replace(panel, ends=np.maximum(np.maximum.reduceat(after, starts[:-1]), starts[:-1]))


def _in_order(table: Table, keys: Keys) -> tuple[Array, Array, Array]:
    """The rows that have a place, by series and then by time, with their series and their time."""
    has_target = np.any([present(table.columns[name]) for name in keys.targets], axis=0)
    if not has_target.any():
        raise InputError(f"{table.source} has no value of {keys.targets[0]!r}, and a forecast needs its history.")
    placed = np.ones(len(table), bool)
    for name in filter(None, (*keys.groups, keys.time)):
        placed &= (filled := present(table.columns[name]))
        if (lost := has_target & ~filled).any():
            raise InputError(
                f"{table.source}: {lost.sum():,} row(s) have a value but no {name!r}, so they have no place in a "
                f"series. The first is data row {lost.argmax() + 1:,}. Fill them in, or remove them."
            )
    rows = np.flatnonzero(placed).astype(np.int32)
    series = _series(table, keys.groups, rows)
    times = table.columns[keys.time].values[rows] if keys.time else rows
    order = np.lexsort((times, series))
    return rows[order], series[order], times[order]


def _series(table: Table, groups: Sequence[str], rows: Array) -> Array:
    """Per row, a number that those of one series share."""
    series = np.zeros(len(rows), np.int64)
    for name in groups:
        levels = np.unique(values := table.columns[name].values[rows])
        series = series * len(levels) + np.searchsorted(levels, values)
    return series


def _placed(column: Column, origins: Array, places: Array, firsts: Array, seconds: Array) -> Column:
    """Each of the `places` has two rows."""
    values = column.values[origins]
    values[origins < 0] = np.nan if column.levels is None else -1
    if column.levels is None:
        one, other = column.values[firsts], column.values[seconds]
        values[places] = (np.fmin(one, other) + np.fmax(one, other)) / 2
    storage.release(column.values)
    return Column(column.kind, storage.kept(values, values.dtype), column.levels, column.format)


def _check_frequency(table: Table, clock: Clock, gaps: Array) -> None:
    """Daily rows would pass for hourly ones with many gaps."""
    if len(gaps) >= 10 and gaps.min() > 1.5 * clock.stride:
        raise InputError(
            f"The model goes by {clock.describe()}, but no two rows of {table.source} are that close in time. "
            "Give history at the frequency of the training data."
        )


def _are_clock_changes(clock: Clock, times: Array, repeats: Array) -> Array:
    if clock.unit != "second" or clock.stride > HOUR or not len(repeats):
        return np.zeros(len(repeats), bool)
    hours, same_day = times[repeats] // HOUR, np.diff(times[repeats] // DAY) == 0
    thrice_or_longer = (np.diff(repeats) == 1) | (same_day & (np.diff(hours) != 0) & (np.diff(repeats) == 2))
    return np.asarray(in_repeated_hour(times[repeats]) & ~np.append(False, thrice_or_longer))


def _refuse_repeats(table: Table, keys: Keys, clock: Clock, rows: Array, times: Array, repeats: Array) -> None:
    if not len(repeats):
        return
    remedy = "Remove the extra rows, or sum or average those of each period."
    if apart := _telling_apart(table, keys, rows, times):
        remedy = f"If {apart!r} tells the series apart, give --group_column={','.join([*keys.groups, apart])}."
    raise InputError(
        f"{table.source}: {keys.time!r} has {clock.spell(times[repeats[0]])} more than once"
        f"{_of(table, keys, rows[repeats[0]])}, and {len(repeats):,} row(s) in all repeat a time. {remedy}"
    )


def _telling_apart(table: Table, keys: Keys, rows: Array, times: Array) -> str | None:
    """The column of few values that leaves the fewest repeated times, among the earliest rows."""
    early = np.argsort(times, kind="stable")[:50_000]
    sample, found = Split(table, rows[early]), {}
    places = np.stack([times[early], _series(table, keys.groups, sample.rows)])
    before = np.unique(places, axis=1).shape[1]
    for name, column in table.columns.items():
        if column.values.ndim == 1 and name not in (*keys.targets, *keys.groups, keys.time):
            levels, codes = np.unique(sample.numbers(name), return_inverse=True)
            after = np.unique(np.vstack([places, codes]), axis=1).shape[1]
            if after >= 1.2 * before and len(levels) <= 3 * after / before + 1:
                found[name] = (after, column.levels is not None, -len(levels))
    return max(found, key=found.__getitem__, default=None)


def _series_name(table: Table, keys: Keys, row: int) -> str:
    cells = (f"{name}={labels.spell_cells(table.columns[name], np.array([row]))[0]}" for name in keys.groups)
    return ", ".join(cells)


def _of(table: Table, keys: Keys, row: int) -> str:
    return f" for {_series_name(table, keys, row)}" * bool(keys.groups)
