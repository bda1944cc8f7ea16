"""Yes and no, each spelt one way: as in training, or else as in most cells."""

from dataclasses import replace

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers.kinds import categories
from trainer.data.readers.kinds.raw import Context, RawColumn
from trainer.data.readers.tables.spelling import BOOLEANS, truth
from trainer.data.storage import stored
from trainer.data.table import Column


def parse(raw: RawColumn, context: Context) -> Column:
    cells, format = categories.levels(raw, context)
    if not (format.true and format.false):
        commonest = {truth(level): level for level in cells.levels[np.argsort(-cells.counts(), kind="stable")[::-1]]}
        format = replace(format, true=format.true or commonest.get(True), false=format.false or commonest.get(False))
    spellings: dict[bool | None, str | None] = {True: format.true, False: format.false}
    strays = [truth(level) is None for level in cells.levels]
    if any(strays) and context.options.column(raw.name).role != "target":  # an unseen label is scored as wrong
        raise InputError(
            f"{raw.quote(cells, strays)} is not yes, no, true or false, in a column of booleans. "
            "Fix the cell or leave it blank."
        )
    cells = cells.mapped(lambda level: spellings.get(truth(level)) or level)
    return stored("boolean", cells.codes, cells.levels, format)


def infer(raw: RawColumn, context: Context) -> Column | None:
    if not all(cell.lower() in BOOLEANS for cell in raw.sample):
        return None
    found = categories.levels(raw, context)[0].levels
    return parse(raw, context) if len(found) and all(level.lower() in BOOLEANS for level in found) else None
