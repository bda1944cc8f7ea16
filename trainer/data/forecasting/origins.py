"""Divides series in time, and chooses the steps from which forecasts are made."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self, cast

import numpy as np

from trainer.config.errors import InputError, some
from trainer.data.forecasting.panel import Panel
from trainer.data.splits import Split
from trainer.data.table import Array

MOST_VALUES = {"validation": 300_000, "test": 2_000_000}  # that a backtest forecasts; past it, origins are sampled
MOST_ORIGINS = 20_000
YOUNG_SHARE = 0.1  # of the origins with less than a window before them, which teach the model short histories


@dataclass(frozen=True, kw_only=True)
class Origins(Split):
    """Each row is the first step of a forecast. It may see all that lies before it in its series."""

    name: str | None  # of the run's own split; None for other data
    starts: Array  # per series, the first row of the stretch that these forecasts are compared with
    stops: Array  # and the row after its last
    series: Array  # of each origin; one that follows the end of its series has the row number of the next one's start

    @property
    def panel(self) -> Panel:
        return cast(Panel, self.table)

    @property
    def usual_length(self) -> int:
        return _usual(self.stops - self.starts)

    def stretch(self) -> Array:
        """Whether each row of the panel is in the stretch."""
        edges = np.zeros(len(self.panel) + 1, np.int8)
        filled = self.stops > self.starts
        edges[self.starts[filled]] += 1
        edges[self.stops[filled]] -= 1
        return np.cumsum(edges[:-1], dtype=np.int8) > 0

    @classmethod
    def within(cls, panel: Panel, name: str | None, starts: Array, stops: Array, last: Array, horizon: int) -> Self:
        """The rows from `starts` to `last` that have a value before them, and one to compare with."""
        counts = np.maximum(last - starts + 1, 0)
        series = np.repeat(np.arange(panel.count, dtype=np.int32), counts)
        rows = np.arange(counts.sum(), dtype=np.int32) + (starts - np.cumsum(counts) + counts).astype(np.int32)[series]
        seen = np.append(np.int32(0), np.cumsum(panel.has_target(), dtype=np.int32))
        usable = seen[rows] > seen[panel.starts[:-1]][series]
        usable &= seen[np.minimum(rows + horizon, stops.astype(np.int32)[series])] > seen[rows]
        return cls(panel, rows[usable], name=name, starts=starts, stops=stops, series=series[usable])

    def only(self, chosen: Array) -> Self:
        rows, series = self.rows[chosen], self.series[chosen]
        return type(self)(self.table, rows, name=self.name, starts=self.starts, stops=self.stops, series=series)


def _usual(lengths: Array) -> int:
    return int(np.median(lengths[lengths > 0])) if lengths.any() else 0


def drawn_cuts(panel: Panel, horizon: int, shares: Mapping[str, float], stops: Array) -> dict[str, Array]:
    """For each of the `shares`, newest first, the row of each series at which that split begins.

    Dated series are all cut at one time, since what happens to one may show in another. Step numbers name no shared
    time, so each series gives its own newest steps.
    """
    starts, cuts = panel.starts[:-1], {}
    length, lengths = _usual(stops - starts), stops - starts
    if panel.clock.dated:
        lengths = (panel.first_steps + lengths)[lengths > 0].max() - panel.first_steps
    for name, share in shares.items():
        least = min(2 * horizon - 1 if name == "validation" else horizon, length // 4)
        lengths = lengths - max(round(share * length), least, 1)
        stops = cuts[name] = np.clip(starts + lengths, starts, stops)
    return cuts


def given_cuts(panel: Panel, marked: Mapping[str, Array], column: str) -> dict[str, Array]:
    """As `drawn_cuts`, from the rows of the original table that a column marks for each split."""
    order = ("train", "validation", "test")
    ranks = np.zeros(len(panel.original), np.int8)
    for name, rows in marked.items():
        ranks[rows] = order.index(name)
    rows = np.flatnonzero(panel.has_target())
    ranks, series = ranks[panel.origins[rows]], panel.series_of(rows)
    if (back := (np.diff(ranks) < 0) & (np.diff(series) == 0)).any():
        at = int(back.argmax()) + 1
        raise InputError(
            f"{panel.source}: {column!r} marks {panel.spell_times(series[at], rows[at : at + 1])[0]} as "
            f"{order[ranks[at]]}, after a {order[ranks[at - 1]]} row. In each series, train must come before "
            "validation, and validation before test."
        )
    cuts = {}
    for name in [name for name in ("test", "validation") if order.index(name) in ranks]:
        cuts[name], later = panel.ends.copy(), ranks >= order.index(name)
        np.minimum.at(cuts[name], series[later], rows[later])
    return cuts


def for_training(panel: Panel, stops: Array, horizon: int) -> Origins:
    return Origins.within(panel, "train", panel.starts[:-1], stops, stops - 1, horizon)


def thinned(train: Origins, window: int) -> Origins:
    """With few of the origins that lack a whole window, where their series has enough others."""
    enough = (train.starts + np.minimum(window, (train.stops - train.starts) // 2)).astype(np.int32)
    drawn = np.random.default_rng(0).random(len(train), np.float32) < YOUNG_SHARE
    return train.only(drawn | (train.rows >= enough[train.series]))


def for_backtest(panel: Panel, name: str, starts: Array, stops: Array, horizon: int) -> Origins:
    """Every origin whose horizon fits in the stretch, or all of them if it fits in none."""
    fits = (stops - starts).max() >= horizon
    origins = Origins.within(panel, name, starts, stops, stops - (horizon if fits else 1), horizon)
    most = np.clip(MOST_VALUES[name] // (horizon * len(panel.keys.targets)), 100, MOST_ORIGINS)
    return origins.only(np.sort(np.random.default_rng(0).permutation(len(origins))[:most]))


def newest(panel: Panel, horizon: int) -> Origins:
    """One forecast for each series, of its last values."""
    starts = np.maximum(panel.ends - horizon, panel.starts[:-1])
    origins = Origins.within(panel, None, starts, panel.ends, starts, horizon)
    if not len(origins):
        raise InputError(
            f"{panel.source} has no series of more than {horizon} steps. The last {horizon} of each are scored, "
            "so give the history before them too."
        )
    return origins


def future(panel: Panel, horizon: int, known: list[str]) -> Origins:
    """One forecast for each series that has a value, from the step after its last."""
    series = np.flatnonzero(panel.ends > panel.starts[:-1])
    rows = panel.ends[series, None] + np.arange(horizon)
    no_row = (rows >= panel.starts[series + 1, None]) | (panel.origins[rows.clip(max=len(panel) - 1)] < 0)
    for name in known:
        column = Split(panel, rows.clip(max=len(panel) - 1).ravel()).numbers(name).reshape(rows.shape)
        lacks = no_row | (np.isnan(column) & (panel.columns[name].levels is None))
        if (short := np.flatnonzero(lacks.any(axis=1))).size:
            time = panel.spell_times(series[short[0]], rows[short[0]][lacks[short[0]]][:1])[0]
            which = f" for {some(map(panel.name, series[short[:4]]), 3)}" * bool(panel.keys.groups)
            raise InputError(
                f"{panel.source} lacks the known column {name!r} at {time}{which}. After each series' history, add "
                f"{horizon} rows that have it, with {panel.keys.targets[0]!r} left blank."
            )
    return Origins(panel, panel.ends[series], name=None, starts=panel.ends, stops=panel.ends, series=series)
