"""Cells that name image files. Relative paths start from the table's folder, or for a frame the current one."""

import logging
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers import pixels
from trainer.data.readers.kinds.raw import Context, RawColumn, spread
from trainer.data.table import Column

logger = logging.getLogger(__name__)


def parse(raw: RawColumn, context: Context) -> Column:
    from trainer.data.readers.decoding import Picture, decode_all

    cells = raw.distinct
    if (blank := cells.codes < 0).any():
        raise InputError(f"{raw.place(int(blank.argmax()))} names no image. Fill in the cell, or remove the row.")
    files = [_file(context, cell) for cell in cells.levels]
    if any(missing := [not os.path.isfile(file) for file in files]):  # noqa: PTH113 - false for any bad name
        raise InputError(
            f"{raw.quote(cells, missing)} is not a file. Paths start from {context.folder.absolute()}. "
            "Fix the cell, or remove the row."
        )

    def picture(row: int) -> Picture:
        return str(file := files[cells.codes[row]]), file

    trained = context.options.column(raw.name)
    column = decode_all(context.source, len(cells.codes), picture, trained if trained.kind else None, context.options)
    return replace(column, paths=cells.levels[cells.codes])


def infer(raw: RawColumn, context: Context) -> Column | None:
    sample = spread(raw.sample)
    named = [cell for cell in sample if f".{cell.rpartition('.')[2].lower()}" in pixels.SUFFIXES]
    if len(named) <= len(sample) / 2 or raw.name in context.targets or context.unused:
        return None
    if np.mean([os.path.isfile(_file(context, cell)) for cell in named]) > 0.5:  # noqa: PTH113
        return parse(raw, context)
    message = "%s: column %r names images, such as %r, but they are not in %s. So it is not read as images."
    logger.warning(message, context.source, raw.name, named[0][:60], context.folder.absolute())
    return None


def _file(context: Context, cell: str) -> Path:
    """A table from Windows has backslashes."""
    return context.folder / cell.replace("\\", "/")
