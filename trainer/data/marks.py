"""A numeric target's marks for gaps, such as -999. They are missing targets in every split and in every later file."""

import logging
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from trainer.config.errors import some
from trainer.config.tasks import TASKS
from trainer.data import storage
from trainer.data.outliers import NO_LIMIT, Extent
from trainer.data.spec import TableSpec
from trainer.data.splits import Split
from trainer.data.table import Source, Table

log = logging.getLogger(__name__)

SAMPLE_ROWS = 200_000

Extents = Mapping[str, tuple[float, ...]]  # by target


def fit(table: Table, tasks: Mapping[str, str]) -> Extents:
    """Among classes, a code such as 999 may well be one of them, so only a negative number is a mark."""
    extents = {}
    for name, task in tasks.items():
        if table.columns[name].kind == "number":
            extent = Extent.fit(Split.whole(table).values(name, SAMPLE_ROWS))
            extents[name] = tuple(extent if TASKS[task].quantity else extent._replace(marks_above=NO_LIMIT))
    return extents


def recorded(spec: TableSpec, extents: Extents) -> TableSpec:
    targets = {name: replace(spec.columns[name], extent=extent) for name, extent in extents.items()}
    return replace(spec, columns=spec.columns | targets)


def stored(spec: TableSpec) -> Extents:
    return {name: column.extent for name, column in spec.columns.items() if column.extent}


def blanked_source(source: Source, extents: Extents) -> Source:
    train = blanked(source.train, extents)
    validation, test = (None if part is None else blanked(part, extents) for part in (source.validation, source.test))
    return replace(source, train=train, validation=validation, test=test)


def blanked(table: Table, extents: Extents) -> Table:
    """The table with a gap in place of each mark."""
    for name, extent in extents.items():
        column = table.columns.get(name)
        if column is None or column.kind != "number" or not (marked := Extent(*extent).is_mark(column.values)).any():
            continue
        rows = np.flatnonzero(marked)
        log.warning(
            "%s: took %s for a missing %r in %s of %s rows: %s.",
            table.source, some((f"{mark:.10g}" for mark in np.unique(column.values[rows])), 3), name,
            f"{len(rows):,}", f"{len(table):,}", some((f"row {row + 1}" for row in rows), 3),
        )  # fmt: skip
        values = storage.kept(np.where(marked, np.nan, column.values), np.float64)
        table = replace(table, columns=table.columns | {name: replace(column, values=values)})
    return table
