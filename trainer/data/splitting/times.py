"""Finds the time of a log, whose rows near in time have like targets, and tells it from a date that is an attribute."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from trainer.data.readers.tables.dates import MONTHS
from trainer.data.splits import Split
from trainer.data.splitting import likeness
from trainer.data.splitting.likeness import Pairs
from trainer.data.splitting.wandering import Course
from trainer.data.table import Array, Column

LEAST_LIKENESS = 0.15
LEAST_MOMENTS = 10
MOST_SERIES_COLUMNS = 6
MOST_NUMBERS_TRIED = 10
_SAMPLE = 4000
_CYCLES = (7 * 86_400, 365.2425 * 86_400)  # seconds
_BIRTH = re.compile(r"birth|\bborn\b|\bdob\b")
_STAMP = re.compile(r"time|date|\b(ts|epoch|at)\b")
_STEP = re.compile(r"\b(t|time|step|timestep|tick|period|year|quarter|month|week|day|hour)\b")
_DURATION = re.compile(r"\w time\b")  # as in cure_time
_CALENDAR = {"hour|hr": 24, "day": 31, "week": 53, "month": 12, "quarter": 4, "day ?of ?year|doy": 366}  # the largest
_PARTS = {r"year|\byr\b": (1800, 2200), r"month|\b(mon?|mnth)\b": (1, 12), r"\bday\b": (1, 31), r"hour|\bhr\b": (0, 24)}


def moments(split: Split, names: Sequence[str]) -> Array:
    """A number per row that rises with time. Several columns are its parts, the largest first."""
    times = _numbers(split, names[0])
    for name in names[1:]:
        part = _numbers(split, name)
        times = times * (np.nanmax(part) - np.nanmin(part) + 1) + part
    return times


def candidates(split: Split, names: Sequence[str]) -> list[tuple[str, ...]]:
    """The dates among these columns: typed as such, in parts, or as numbers such as Unix times."""
    columns = split.table.columns
    numbers = [name for name in names if columns[name].kind == "number"]
    dates = [name for name in names if columns[name].kind == "date"]
    stamps = [name for name in numbers if _is_stamp(split, name)]
    parts = [name for name in names if columns[name].kind == "number" or _holds_month_names(columns[name])]
    return [*((name,) for name in dates + stamps), *_dates_in_parts(split, parts)]


def find(split: Split, names: Sequence[str], target: str, numeric: bool) -> tuple[str, ...]:
    """The column or columns that hold the log's time; none if the table is no log."""
    dates = [time for time in candidates(split, names) if not _BIRTH.search(_words(time[0]))]
    numbers = [name for name in names if split.table.columns[name].kind == "number"]
    steps = [name for name in numbers if _STEP.search(_words(name))]
    rising = [name for name in numbers if _is_sorted_by(split, name) and not _BIRTH.search(_words(name))]
    clocks = [(name,) for name in dict.fromkeys(steps + rising) if not _is_calendar_part(split, name)]
    for time in dict.fromkeys(dates + clocks[:MOST_NUMBERS_TRIED]):
        others = [name for name in names if name not in time]
        if any(_is_log(sample, time, others, target, numeric, time in dates) for sample in _samples(split, time)):
            return time
    return ()


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()


def _holds_month_names(column: Column) -> bool:
    levels = column.levels
    return levels is not None and 0 < len(levels) <= len(MONTHS) and all(level.lower() in MONTHS for level in levels)


def _numbers(split: Split, name: str, most: int | None = None) -> Array:
    """The values of a column of numbers, dates or names of months."""
    levels, values = split.table.columns[name].levels, split.values(name, most)
    return values if levels is None else np.array([*(MONTHS.get(it.lower(), np.nan) for it in levels), np.nan])[values]


def _lies_in(split: Split, name: str, least: float, most: float) -> bool:
    values = _numbers(split, name, 200)
    return bool(np.mean((least <= values) & (values <= most)) > 0.9)


def _is_calendar_part(split: Split, name: str) -> bool:
    """Whether the number is an hour of the day, a month of the year or the like, whose values all come round again."""
    spans = [most for part, most in _CALENDAR.items() if re.search(rf"\b({part})\b", _words(name))]
    return bool(spans) and not (split.values(name, _SAMPLE) > max(spans)).any()


def _is_sorted_by(split: Split, name: str) -> bool:
    """Whether the column nearly always moves one way, judged by its last rows. Equal categories must be adjacent."""
    column = split.table.columns[name]
    values = column.values[split.rows[-_SAMPLE:]]
    if column.kind == "category":
        return bool(0 < np.count_nonzero(np.diff(values)) < min(len(np.unique(values)), len(values) / 2))
    return column.kind in ("number", "date") and _go_one_way(np.diff(values))


def _is_stamp(split: Split, name: str) -> bool:
    """Whether the numbers are Unix times, or dates such as 20240131. Without a telling name, their digits must show."""
    if not _lies_in(split, name, 1e7, np.inf):
        return False
    values = split.values(name, 200)
    are_dates = (
        (values // 10_000 < 2200) & (values // 10_000 > 1800) & (values // 100 % 100 <= 12) & (values % 100 <= 31)
    )
    are_minutes = (values > 3e8) & (values % 60 == 0)
    return bool(_STAMP.search(_words(name)) or are_dates.all() or are_minutes.all())


def _dates_in_parts(split: Split, numbers: list[str]) -> Iterator[tuple[str, ...]]:
    """A year with a month, and any day and hour. Each part has its name, or stands next to the part before."""

    def next_part(parts: list[str], pattern: str, least: int, most: int) -> str | None:
        named = [name for name in numbers if re.search(pattern, _words(name))]
        beside = [name for name in numbers if abs(numbers.index(parts[-1]) - numbers.index(name)) == 1]
        for name in named + beside:
            values = np.unique(_numbers(split, name, _SAMPLE))
            fills_range = name in named or len(values) > 0.8 * (most - least)
            if name not in parts and _lies_in(split, name, least, most) and fills_range and not (values % 1 > 0).any():
                return name
        return None

    (_, years), *smaller = _PARTS.items()
    for year in [name for name in numbers if _lies_in(split, name, *years)][:3]:
        parts = [year]
        for pattern, span in smaller:
            if not (part := next_part(parts, pattern, *span)):
                break
            parts.append(part)
        if len(parts) > 1:
            yield tuple(parts)


def _samples(split: Split, time: Sequence[str]) -> Iterator[Split]:
    """Small parts of a large table. A random one shows slow change; its last rows, and its newest, show fast change."""
    yield split.sample(_SAMPLE)
    if len(split) > _SAMPLE:
        yield Split(split.table, split.rows[-_SAMPLE:])
        times = moments(split, time)
        newest = np.flatnonzero(times >= np.sort(np.nan_to_num(times[::50], nan=-np.inf))[-_SAMPLE // 50])
        yield Split(split.table, split.rows[newest[-_SAMPLE:]])


def _is_log(sample: Split, time: Sequence[str], others: list[str], target: str, numeric: bool, is_date: bool) -> bool:
    """An attribute, such as the day a house was built, may also give like targets to near dates. So a log must show
    more than that."""
    if not len(sample) or np.isnan(times := moments(sample, time)).mean() > 0.1:
        return False
    sample, times = Split(sample.table, sample.rows[~np.isnan(times)]), times[~np.isnan(times)]
    if len(np.unique(times)) < LEAST_MOMENTS:
        return False
    truth = sample.values(target)
    values = likeness.ranks(truth) if numeric else truth
    for series in _series(sample, times, others, is_date):
        course, pairs = Course(truth, times, series, numeric), likeness.neighbours(series, by=times)
        if (alike := likeness.likeness(values, pairs, numeric, within=series)) < LEAST_LIKENESS:
            continue
        if not is_date:
            if _is_clock(sample, time[0], others, course, pairs):
                return True
        elif _is_steady(times, pairs) or _go_one_way(_steps(times, series)):
            return True
        elif course.wanders():
            # The calendar may explain that: then dates a whole number of weeks or years apart are as alike.
            phases = (likeness.neighbours(series, by=times % cycle) for cycle in _CYCLES if np.ptp(times) > 2 * cycle)
            if all(likeness.likeness(values, pairs, numeric, within=series) < 0.7 * alike for pairs in phases):
                return True
    return False


def _is_clock(sample: Split, name: str, others: list[str], course: Course, pairs: Pairs) -> bool:
    """Whether a plain number is a time. With a step's name a steady pace is enough, and else the target must wander."""
    times, gaps = course.times, _steps(course.times, course.series)
    in_order = abs(gaps.sum()) > 0.9 * np.abs(gaps).sum()  # so it never starts again
    if not in_order and np.mean(times[pairs[0]] == times[pairs[1]]) > 0.05:
        return False  # it repeats within a series, as the levels of an experiment do
    is_named = bool(_STEP.search(_words(name)))
    if is_named and not _DURATION.search(_words(name)) and _is_steady(times, pairs):
        return True
    if not (in_order or is_named) or _go_one_way(_steps(course.truth, course.series)):
        return False
    if not course.is_rough():
        return False
    # In a table that is sorted by an input, the target also wanders along the row number. That input explains it.
    inputs = [replace(course, times=sample.numbers(other)) for other in others if _is_sorted_by(sample, other)]
    limit = 1.15 * course.bends([1])[0]
    return all(it.is_rough() for it in inputs if it.bends([1])[0] <= limit)


def _series(sample: Split, times: Array, others: list[str], is_date: bool) -> Iterator[Array]:
    """The ways in which the rows may form several series, as those of shops or sensors do: a number per row."""
    yield np.zeros(len(sample), np.int8)
    steps = np.sign(np.diff(times))
    restarts = np.append(0, np.cumsum(steps == (-1 if steps.sum() >= 0 else 1)))
    if is_date and 0 < restarts[-1] < len(sample) / 8:  # one series after another, with no column of series
        yield restarts
    keys = []
    for name in others:
        if sample.table.columns[name].kind in ("category", "number") and not (sample.values(name, 200) % 1 > 0).any():
            levels, key = np.unique(sample.values(name), return_inverse=True)
            keys += [key] if 1 < len(levels) < len(sample) / 8 else []
        if len(keys) == MOST_SERIES_COLUMNS:
            break
    yield from keys
    if len(keys) > 1:
        yield keys[0] * len(sample) + keys[1]


def _is_steady(times: Array, pairs: Pairs) -> bool:
    """As many rows at each tick of a clock. Months differ in length, and weekends may be missing."""
    gaps = times[pairs[1]] - times[pairs[0]]
    if len(ticks := np.flatnonzero(gaps)) < 2:
        return False
    rows, usual = np.diff(ticks), np.median(gaps[ticks])
    return bool(np.mean(rows == np.median(rows)) > 0.95 and np.mean(np.abs(gaps[ticks] - usual) < 0.15 * usual) > 0.7)


def _steps(values: Array, series: Array) -> Array:
    """The change from each row to the next of its series, in the order of the file."""
    first, second = likeness.neighbours(series, by=np.arange(len(values)))
    changes: Array = values[second] - values[first]
    return changes


def _go_one_way(steps: Array) -> bool:
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(abs(rises - falls) > 0.9 * (rises + falls) >= LEAST_MOMENTS)
