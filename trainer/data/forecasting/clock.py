"""The frequency of a series: which step a time is, and which time a step is."""

import re
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from trainer.data.labels import spell_number
from trainer.data.table import Array

MINUTE, HOUR, DAY, WEEK, YEAR = 60, 3600, 86_400, 604_800, 31_556_952  # seconds
MONTH = YEAR // 12
LONGEST_SEASON = 1440  # steps
MOST_GAPS = 100_000  # that the frequency goes by
LEAST_WEEKS = 3  # to tell that some days or hours never have a row
_UNITS = {"year": YEAR, "quarter": 3 * MONTH, "month": MONTH, "week": WEEK, "day": DAY, "hour": HOUR, "minute": MINUTE}
_ZONE = re.compile(r":\d\d(?:[.,]\d+)? ?(?:utc|gmt)?(?P<zone>z|(?P<sign>[-+])(?P<hours>\d\d):?(?P<minutes>\d\d)?)$")


@dataclass(frozen=True)
class Clock:
    """Its fields are JSON values, stored with the run."""

    unit: Literal["number", "second", "month"]
    stride: float  # in numbers or seconds; for months, their mean length
    phase: float = 0.0  # the time of any one step
    open_slots: tuple[int, ...] = ()  # the steps of a week that exist, if some never do
    month_end: bool = False  # whether a month is named by its last day
    business_day: Literal["first", "last"] | None = None  # the one that names a month, if any does

    @classmethod
    def fit(cls, times: Array, gaps: Array, dated: bool) -> Self:
        """`gaps` are the positive differences between neighbours in a series."""
        if len(gaps) > MOST_GAPS:  # every fifth gap of business days could be a weekend
            gaps = np.random.default_rng(0).choice(gaps, MOST_GAPS)
        distinct, counts = np.unique(gaps, return_counts=True)
        usual = float(distinct[counts >= counts.max() / 4].min())
        if not dated:
            return cls("number", float(f"{usual:.9g}"), float(times[0]))
        if (months := round(usual / MONTH)) and abs(usual - months * MONTH) < 3.5 * DAY and (gaps % WEEK).any():
            # East of Greenwich, a local midnight lies in the day before in UTC.
            month_end = any(_ends_month(_days(times[:1000] + offset)).all() for offset in (0, 14 * HOUR))
            business_day = _usual_business_day(_days(times[:1000]))
            return cls("month", months * MONTH, float(times[0]), month_end=month_end, business_day=business_day)
        if usual >= DAY - HOUR:  # a day with a clock change is an hour longer or shorter
            usual = round(usual / DAY) * DAY if abs(usual - round(usual / DAY) * DAY) <= HOUR else usual
        clock = cls("second", round(usual, 3) if usual < 10 else round(usual), float(times[0]))
        return replace(clock, open_slots=clock._open_slots(times))

    def _open_slots(self, times: Array) -> tuple[int, ...]:
        """Business days, or opening hours."""
        if self.stride < MINUTE or DAY % self.stride or np.ptp(times) < LEAST_WEEKS * WEEK:
            return ()
        ticks = np.unique(np.rint((times - self.phase) / self.stride)).astype(int)
        counts = np.bincount(ticks % self._week, minlength=self._week)
        is_regular = np.median(counts[counts > 0]) >= max(LEAST_WEEKS, 0.75 * np.ptp(times) / WEEK)
        return tuple(np.flatnonzero(counts).tolist()) if is_regular and np.mean(counts == 0) > 0.1 else ()

    @property
    def _week(self) -> int:
        return round(WEEK / self.stride)

    @property
    def dated(self) -> bool:
        return self.unit != "number"

    def steps(self, times: Array, firsts: Array) -> tuple[Array, Array]:
        """Each time's step, and whether it lies between steps. `firsts` is the first time of each one's series,
        since series may keep different days of the week."""
        ticks = (times - firsts) / self.stride
        steps = np.rint(ticks)
        astray = np.abs(ticks - steps) > (0.2 if self.dated else 0.01)
        steps += np.rint((firsts - self.phase) / self.stride)
        if not self.open_slots:
            return steps.astype(np.int64), astray
        weeks, slots = np.divmod(steps.astype(np.int64), self._week)
        astray |= ~np.isin(slots, self.open_slots)
        return weeks * len(self.open_slots) + np.searchsorted(self.open_slots, slots), astray

    def later(self, times: Array, steps: Array, by: Array) -> Array:
        """The times that are `by` steps after `times`, which are those of `steps`."""
        if self.unit != "month":
            return np.asarray(times + (self._ticks(steps + by) - self._ticks(steps)) * self.stride)
        days = _days(times)
        months = _months(days) + by * round(self.stride / MONTH)
        last = (months + 1).astype("M8[D]") - 1
        same_day = np.minimum(months.astype("M8[D]") + (days - _months(days)), last)
        moved = np.where(self.month_end & _ends_month(days), last, same_day)
        if self.business_day:
            moved = _business_days(months, self.business_day)
        return np.asarray(times + (moved - days).astype(float) * DAY)

    def _ticks(self, steps: Array) -> Array:
        if not self.open_slots:
            return steps
        weeks, slots = np.divmod(steps, len(self.open_slots))
        return np.asarray(weeks * self._week + np.array(self.open_slots)[slots])

    @property
    def cycles(self) -> list[int]:
        """The calendar's periods that are longer than a step, in seconds."""
        return [cycle for cycle in (DAY, WEEK, YEAR) if self.dated and cycle > 1.5 * self.stride]

    @property
    def seasons(self) -> list[int]:
        """The usual lengths of a season at this frequency, the likeliest first."""
        if not self.dated:
            return []
        if self.open_slots:
            days = len(np.unique((self.phase + np.array(self.open_slots) * self.stride) // DAY % 7))
            week = len(self.open_slots)
            return [week // days if week > days and not week % days else week]
        lengths = [cycle / self.stride for cycle in (DAY, HOUR, MINUTE, WEEK)]
        whole = [round(length) for length in lengths if length > 1 and not length % 1] or [round(YEAR / self.stride)]
        return [length for length in whole if 1 < length <= LONGEST_SEASON]

    def describe(self) -> str:
        if not self.dated:
            return f"steps of {spell_number(float(self.stride))}"
        name, size = next(((name, size) for name, size in _UNITS.items() if not self.stride % size), ("second", 1))
        count = f"{self.stride / size:g} " * (self.stride != size)
        return f"steps of {count or 'one '}{name}{'s' * bool(count)}" + (
            f", {len(self.open_slots)} to a week" * bool(self.open_slots)
        )

    def spell(self, time: float) -> str:
        """For a message."""
        return _iso(np.array([time]), " ", whole_days=True)[0] if self.dated else spell_number(float(time))

    def spell_after(self, time: float, step: int, cell: str, by: Array) -> list[str]:
        """The times that are `by` steps after one that a file spelt as `cell`, in the same zone."""
        zone = _ZONE.search(cell.strip().lower())
        offset = HOUR * int(zone["hours"] or 0) + MINUTE * int(zone["minutes"] or 0) if zone else 0
        local = time + (-offset if zone and zone["sign"] == "-" else offset)
        times = self.later(np.array([local]), np.array([step]), by)
        if not self.dated:
            return [spell_number(float(f"{each:.15g}")) for each in times.tolist()]
        spelt = _iso(times, "T" if re.search(r"\dT\d", cell) else " ", self.stride >= DAY and ":" not in cell)
        if re.fullmatch(r"\d{4}-\d\d", cell):
            return [each[:7] for each in spelt]
        if quarter := re.fullmatch(r"\d{4}([- ]?[qQ])\d", cell):
            return [f"{each[:4]}{quarter[1]}{(int(each[5:7]) + 2) // 3}" for each in spelt]
        return [each + zone["zone"].upper() for each in spelt] if zone else spelt


def in_repeated_hour(times: Array) -> Array:
    """Whether each local time may come twice, as summer time ends in Europe, North America or Australasia."""
    days = _days(times)
    month, day = _months(days).astype(int) % 12 + 1, (days - _months(days)).astype(int) + 1
    weekend = (np.isin(month, (4, 11)) & (day <= 7)) | ((month == 10) & (day >= 25)) | ((month == 9) & (day >= 24))
    is_sunday = days.astype(int) % 7 == 3
    return np.asarray(weekend & is_sunday & np.isin(times % DAY // HOUR, (1, 2, 3)))


def _days(times: Array) -> Array:
    return np.asarray(times // DAY).astype(np.int64).astype("M8[D]")


def _months(days: Array) -> Array:
    return days.astype("M8[M]")


def _ends_month(days: Array) -> Array:
    return np.asarray(days + 1 == _months(days + 1))


def _business_days(months: Array, which: str) -> Array:
    """The first or the last of each month."""
    if which == "first":
        return np.asarray(np.busday_offset(months.astype("M8[D]"), 0, roll="forward"))
    return np.asarray(np.busday_offset((months + 1).astype("M8[D]") - 1, 0, roll="backward"))


def _usual_business_day(days: Array) -> Literal["first", "last"] | None:
    """Most of the days must be it, since holidays move some. Days that fit the plain calendar as well do not count."""
    if not np.is_busday(days).all() or _ends_month(days).all() or (days == _months(days)).all():
        return None
    if np.mean(days == _business_days(_months(days), "first")) > 0.75:
        return "first"
    return "last" if np.mean(days == _business_days(_months(days), "last")) > 0.75 else None


def _iso(times: Array, separator: str, whole_days: bool) -> list[str]:
    unit = "D" if whole_days and not (times % DAY).any() else "ms" if (times % 1).any() else "s"
    moments = np.rint(times * 1000).astype(np.int64).astype("M8[ms]").astype(f"M8[{unit}]")
    return [str(moment).replace("T", separator) for moment in moments]
