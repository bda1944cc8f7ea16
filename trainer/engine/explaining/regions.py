"""Which regions of an image its answer rests on: each is covered in turn (Zeiler and Fergus 2014)."""

import itertools

import numpy as np

from trainer.data.table import Array
from trainer.engine.explaining.variants import Swap, Variants, column_like

CELLS, COVER = 8, 2  # along each side of the image, and of the square that covers a part of it
CORNERS = list(itertools.product(range(CELLS - COVER + 1), repeat=2))


def regions(variants: Variants, name: str, row: int) -> Array:
    """[cells, cells, targets]: by how much each strength falls where a cell is covered in the image's median colour."""
    column = variants.rows.table.columns[name]
    image = column.values[row]
    ys, xs = (np.linspace(0, side, CELLS + 1).round().astype(int) for side in image.shape[:2])
    covered, colour = np.repeat(image[None], len(CORNERS), axis=0), np.median(image, axis=(0, 1))
    for copy, (y, x) in zip(covered, CORNERS, strict=True):
        copy[ys[y] : ys[y + COVER], xs[x] : xs[x + COVER]] = colour
    source = variants.model.encode({name: column_like(column, covered)})
    [after] = variants.strengths_after([Swap([name], np.full(len(covered), row), np.arange(len(covered)), source)])
    sums, counts = np.zeros((CELLS, CELLS, after.shape[1])), np.zeros((CELLS, CELLS, 1))
    for fall, (y, x) in zip(variants.strengths[row] - after, CORNERS, strict=True):
        sums[y : y + COVER, x : x + COVER] += fall
        counts[y : y + COVER, x : x + COVER] += 1
    return sums / counts
