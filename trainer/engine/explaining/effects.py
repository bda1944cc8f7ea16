"""Partial dependence (Friedman 2001): the mean answer when every row is given the same value in one column."""

from typing import Any

import numpy as np

from trainer.data import labels
from trainer.data.table import Array, Column
from trainer.engine.explaining.variants import Swap, Variants

MOST_VALUES, MOST_LABELS = 10, 4
LEAST_ROWS, MOST_ROWS = 20, 1000


def has_values(column: Column) -> bool:
    """Whether its cells can be listed along an axis."""
    return column.values.ndim == 1 and column.kind != "text"


def effect(variants: Variants, name: str, weights: Array, target: int, passes: int) -> dict[str, Any]:
    """Some of the column's `values`, their `unit` if they have one, and the mean `answers` at each.

    Of many labels, those that move most.
    """
    column, outcome = variants.rows.table.columns[name], variants.outcomes[target]
    donors = _donors(column)
    count = int(np.clip(passes // len(donors), LEAST_ROWS, MOST_ROWS))
    rows = np.random.default_rng(0).permutation(variants.count)[:count]

    def own(number: int, values: Array, rows: Array) -> Array:
        return values if number == target else values[:, :0]

    swaps = [Swap([name], rows, np.full(len(rows), donor)) for donor in donors]
    means = np.array([np.average(values, 0, weights[rows]) for values in variants.measure(swaps, own)])
    moving = np.argsort(-np.ptp(means, axis=0), kind="stable")[:MOST_LABELS]
    shown = np.sort(moving) if outcome.subject is None else [outcome.subject]
    unit, cells = column.format.unit, labels.spell_cells(column, donors)
    values = [(float(cell.removesuffix("%")) if column.kind == "number" else cell) if cell else None for cell in cells]
    return {
        "values": values,
        **({"unit": unit} if unit else {}),
        "answers": {outcome.labels[n]: means[:, n].tolist() for n in shown},
    }


def _donors(column: Column) -> Array:
    """A row for each value to try: the commonest levels, or a number's quantiles. A gap comes last."""
    gaps = column.values < 0 if column.levels is not None else np.isnan(column.values)
    known = np.flatnonzero(~gaps)
    _, firsts, counts = np.unique(column.values[known], return_index=True, return_counts=True)
    if len(counts) > MOST_VALUES and column.levels is not None:
        firsts = firsts[np.sort(np.argsort(-counts, kind="stable")[:MOST_VALUES])]
    elif len(counts) > MOST_VALUES:
        # A value counts for no more than its own place, or a column that is nearly always 0 would show little else.
        shares = np.minimum(counts, max(1, (counts.sum() - counts.max()) // MOST_VALUES)).cumsum()
        firsts = firsts[np.unique(np.searchsorted(shares, (np.arange(MOST_VALUES) + 0.5) / MOST_VALUES * shares[-1]))]
    return np.append(known[firsts], np.flatnonzero(gaps)[:1])
