"""Images as bytes of one size. Every reader resizes here, so equal pictures give equal pixels."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import numpy as np

from trainer import terminal
from trainer.config.errors import InputError
from trainer.data import storage
from trainer.data.table import Array

if TYPE_CHECKING:
    from PIL.Image import Image

Shape = tuple[int, ...]
ROWS_PER_TASK = 32
SUFFIXES = {
    *(".jpg", ".jpeg", ".jfif", ".png", ".gif", ".webp", ".avif"),
    *(".bmp", ".tif", ".tiff", ".pbm", ".pgm", ".ppm", ".pnm"),
}


def on_all_cores(label: str, work: Callable[[int], object], rows: int) -> None:
    """Calls `work` for each row. The failure of the earliest row is raised, and stops the rest."""

    def run(start: int) -> None:
        for row in range(start, min(start + size, rows)):
            work(row)

    cores = os.cpu_count() or 1
    size = max(1, min(ROWS_PER_TASK, rows // cores))
    with ThreadPoolExecutor(cores) as pool, terminal.progress(label, rows) as update:
        for finished, _ in enumerate(pool.map(run, range(0, rows, size)), 1):
            update(min(finished * size, rows), "images")


def fit(image: "Image", shape: Shape) -> Array:
    """Stretches a grey or RGB image to `shape`, which is height, width and channels."""
    from PIL.Image import Resampling

    height, width, channels = shape
    image = image.convert("L" if channels == 1 else "RGB").resize((width, height), Resampling.BILINEAR)
    return np.asarray(image).reshape(shape)


def resize(images: Array, shape: Shape) -> Array:
    """Bytes of [rows, height, width, channels] as [rows, *shape]."""
    if images.shape[1:] == shape:
        return images
    from PIL.Image import fromarray

    resized = storage.allocate((len(images), *shape), np.uint8)
    planes = images[..., 0] if images.shape[3] == 1 else images

    def work(row: int) -> None:
        resized[row] = fit(fromarray(planes[row]), shape)

    on_all_cores("resizing", work, len(images))
    return resized


def as_bytes(source: str, values: Array) -> Array:
    """Pixels from 0 to 1, or from 0 to 255, as bytes. Any other scale is refused."""
    if values.dtype == np.uint8:
        return values
    low, high = float(values.min()), float(values.max())
    whole = all((values[rows] % 1 == 0).all() for rows in storage.chunks(values))
    # Fractions that reach only a little above 1 are more likely standardized than nearly black.
    if not (low >= 0 and (high <= 1 or (high <= 255 and (whole or high >= 32)))):
        raise InputError(
            f"{source} holds {values.dtype} values from {low:g} to {high:g}, but the model was trained on "
            "images. Give pixels from 0 to 255, or from 0 to 1, with no other scaling."
        )
    return storage.map_rows(values, np.uint8, lambda rows: np.rint(rows * np.where(in_0_to_1(rows), 255.0, 1.0)))


def in_0_to_1(images: Array) -> Array:
    """For each image on its own, so that its scale does not depend on the others."""
    return np.asarray(images.max(axis=tuple(range(1, images.ndim)), keepdims=True) <= 1)
