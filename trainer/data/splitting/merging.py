"""Makes one split of two."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trainer.data import storage
from trainer.data.splits import Split
from trainer.data.table import Column


def merged(first: Split, second: Split, names: Sequence[str]) -> Split:
    """The rows of both. Where they are of two tables, the new table has only the named columns."""
    if first.table is second.table:
        return replace(first, rows=np.union1d(first.rows, second.rows))
    unweighted = Column("number", np.ones(len(second.table)))  # only the weights may be missing there
    columns = {name: _stacked(first.table.columns[name], second.table.columns.get(name, unweighted)) for name in names}
    rows = np.append(first.rows, len(first.table) + second.rows)
    return replace(first, table=replace(first.table, columns=columns), rows=rows)


def _stacked(first: Column, second: Column) -> Column:
    if first.levels is None or second.levels is None:
        return replace(first, values=storage.stacked([first.values, second.values]))
    levels, codes = np.unique(np.append(first.levels, second.levels), return_inverse=True)
    recodings = np.split(codes, [len(first.levels)])
    parts = [np.append(new, -1).astype(np.int32)[it.values] for new, it in zip(recodings, (first, second), strict=True)]
    return replace(first, values=storage.stacked(parts), levels=levels)
