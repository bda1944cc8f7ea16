"""A numeric target's marks for gaps, such as -999. They are missing targets in every split and in every later file."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from trainer.config.errors import some
from trainer.config.tasks import TASKS
from trainer.data import storage
from trainer.data.outliers import NO_LIMIT, SPARSE_DISTANCE, Extent
from trainer.data.spec import TableSpec
from trainer.data.splits import Split
from trainer.data.table import Array, Table

log = logging.getLogger(__name__)

SAMPLE_ROWS = 200_000
POSITIVE_DISTANCE = 10  # times the usual range, above that range: a mark costs a target its row, unlike an input

Extents = Mapping[str, tuple[float, ...]]  # by target


def fit(table: Table, tasks: Mapping[str, str], literal: Collection[str]) -> Extents:
    """`literal` are the columns in --column_types. Among classes, a code such as -1 or 999 may well be one of them."""
    extents = {}
    for name, task in tasks.items():
        if table.columns[name].kind == "number":
            values = Split.whole(table).values(name, SAMPLE_ROWS)
            extent = Extent.of_column(values, name in literal)
            if not TASKS[task].quantity:
                extents[name] = tuple(extent._replace(marks_above=NO_LIMIT, own_mark=0.0))
                continue
            careful = extent._replace(marks_above=max(extent.marks_above, _least_positive_mark(values, extent)))
            if len(kept := values[extent.is_mark(values) & ~careful.is_mark(values)]) > 1:
                log.warning(
                    "%s: %r is often %.10g, far above its other values, and that is taken as real. If it marks a gap, "
                    "leave those cells blank. --column_types=%s:number confirms it.", table.source, name, kept[0], name,
                )  # fmt: skip
            extents[name] = tuple(careful)
    return extents


def _least_positive_mark(values: Array, extent: Extent) -> float:
    """Among prices such as 199 and 4.99, it is no sign of a mark that 9999 is all nines."""
    usual = np.unique(values[(values >= extent.low) & (values <= extent.high)])[-100:]
    are_prices = sum(f"{value:.10g}".endswith("9") for value in usual) > len(usual) / 2
    return min(NO_LIMIT, extent.widened(SPARSE_DISTANCE if are_prices else POSITIVE_DISTANCE)[1])


def recorded(spec: TableSpec, extents: Extents) -> TableSpec:
    targets = {name: replace(spec.columns[name], extent=extent) for name, extent in extents.items()}
    return replace(spec, columns=spec.columns | targets)


def stored(spec: TableSpec) -> Extents:
    return {name: column.extent for name, column in spec.columns.items() if column.extent}


def blanked(table: Table, extents: Extents) -> Table:
    """The table with a gap in place of each mark."""
    for name, extent in extents.items():
        column = table.columns.get(name)
        if column is None or column.kind != "number" or not (marked := Extent(*extent).is_mark(column.values)).any():
            continue
        rows = np.flatnonzero(marked)
        log.warning(
            "%s: took %s for a missing %r in %s of %s rows: %s. To keep such values, train with "
            "--column_types=%s:number.",
            table.source, some((f"{mark:.10g}" for mark in np.unique(column.values[rows])), 3), name,
            f"{len(rows):,}", f"{len(table):,}", some((f"row {row + 1}" for row in rows), 3), name,
        )  # fmt: skip
        values = storage.kept(np.where(marked, np.nan, column.values), np.float64)
        table = replace(table, columns=table.columns | {name: replace(column, values=values)})
    return table
