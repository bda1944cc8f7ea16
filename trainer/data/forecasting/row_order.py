"""Without a time column, rows are taken in their order. This refuses a table whose other columns speak against that."""

import re
from collections.abc import Sequence

import numpy as np

from trainer.config.errors import InputError
from trainer.data.forecasting.panel import Panel
from trainer.data.splits import Split
from trainer.data.table import Array

LEAST_STEPS, MOST_ROWS = 8, 100_000
_DATE = re.compile(  # a year, or a month or quarter with a year of two digits
    r"(?i)(?<![\d.])(19|20)\d\d(?!\d)|^(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|q[1-4])[a-z]*\W+\d\d$"
)


def check(panel: Panel, names: Sequence[str]) -> None:
    table, rows = panel.original, panel.origins[:MOST_ROWS]
    follows = np.diff(panel.series_of(np.arange(len(rows)))) == 0
    for name in [name for name in names if table.columns[name].values.ndim == 1]:
        column, values = table.columns[name], Split(table, rows).numbers(name)
        otherwise = f"If the rows are right as they stand, give --ignore_columns={name}."
        if column.kind == "number" and _counts_out_of_order(values, follows):
            raise InputError(
                f"{table.source}: {name!r} counts in even steps, but the rows are not in its order. "
                f"If it is the time, give --time_column={name}. {otherwise}"
            )
        if column.levels is None:
            continue
        if len(cells := column.levels[:100].tolist()) >= LEAST_STEPS and all(_DATE.search(str(it)) for it in cells):
            raise InputError(
                f"{table.source}: {name!r} holds values like {cells[0]!r}, which cannot be read as dates. "
                f"If it is the time, write dates such as 2024-01-31. {otherwise}"
            )
        if not panel.keys.groups and _is_in_blocks(values):
            raise InputError(
                f"{table.source} has no time column, and its rows come in a block for each {name!r}. If each is a "
                f"series, give --group_column={name}. If they are one series, number the rows in a column `step`."
            )


def _counts_out_of_order(values: Array, follows: Array) -> bool:
    """Whether the values are evenly spaced, never repeat within a series, and somewhere fall."""
    distinct, changes = np.unique(values), np.diff(values)[follows]
    if len(distinct) < LEAST_STEPS or not np.allclose(np.diff(distinct), distinct[1] - distinct[0]):
        return False
    places = np.stack([np.cumsum(np.append(0, ~follows)), values])
    return bool((changes < 0).any() and np.unique(places, axis=1).shape[1] == len(values))


def _is_in_blocks(values: Array) -> bool:
    """Whether each of several values has one long run of rows."""
    if np.isnan(values).any():
        return False
    runs = np.count_nonzero(np.diff(values)) + 1
    return bool(1 < runs == len(np.unique(values)) <= len(values) / LEAST_STEPS)
