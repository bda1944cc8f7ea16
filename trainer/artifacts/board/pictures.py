"""Draws sheets of images and the confusion matrix."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from trainer.data.table import Array

TILE, CAPTION, CELL = 84, 28, 34  # pixels
BLUE = np.array([24, 90, 170])


def _font() -> ImageFont.ImageFont | ImageFont.FreeTypeFont:
    return ImageFont.load_default(11)


def legible(labels: Sequence[str]) -> dict[str, str]:
    """A label is drawn as its number if the built-in font lacks its letters, or if cutting it makes it ambiguous."""
    starts = Counter(label[:12] for label in labels)
    return {
        label: label[:12] if label.isascii() and label.isprintable() and starts[label[:12]] == 1 else f"#{number}"
        for number, label in enumerate(labels, 1)
    }


def _tile(pixels: Array, side: int) -> Image.Image:
    picture = Image.fromarray(pixels[..., 0] if pixels.shape[-1] < 3 else pixels[..., :3])
    return picture.resize((side, side), Image.Resampling.NEAREST if side >= len(pixels) else Image.Resampling.BOX)


def stretched(values: Array) -> Array:
    """Any numbers as pixels, from black at the least to white at the greatest."""
    values = np.nan_to_num(np.asarray(values, np.float32))
    return np.asarray((values - values.min()) / (np.ptp(values) or 1) * 255, np.uint8)


def sheet(images: Array, captions: Sequence[str] = ()) -> Image.Image:
    """Four to a row. A caption has up to two lines."""
    width, height = TILE + 6, TILE + 6 + CAPTION * bool(captions)
    picture = Image.new("RGB", (4 * width, math.ceil(len(images) / 4) * height), "white")
    draw, font = ImageDraw.Draw(picture), _font()
    for position, pixels in enumerate(images):
        left, top = position % 4 * width + 3, position // 4 * height + 3
        picture.paste(_tile(pixels, TILE), (left, top))
        if captions:
            draw.text((left, top + TILE + 1), captions[position], "black", font, spacing=1)
    return picture


def sprite(images: Array, side: int) -> Image.Image:
    """A square of thumbnails, row by row, as the projector takes them."""
    count = math.ceil(math.sqrt(len(images)))
    picture = Image.new("L" if images.shape[-1] < 3 else "RGB", (count * side, count * side))
    for position, pixels in enumerate(images):
        picture.paste(_tile(pixels, side), (position % count * side, position // count * side))
    return picture


def confusion(counts: Array, names: Sequence[str]) -> Image.Image:
    """A row for each true class, shaded by each cell's share of the row."""
    font = _font()
    margin, side = 22 + math.ceil(max(map(font.getlength, names))), CELL * len(names)
    shade = np.sqrt(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    cells = Image.fromarray((255 + shade[..., None] * (BLUE - 255)).astype(np.uint8))
    picture = Image.new("RGB", (margin + side, margin + side), "white")
    picture.paste(cells.resize((side, side), Image.Resampling.NEAREST), (margin, margin))
    rows, columns, title = (Image.new("RGB", size, "white") for size in [(margin, side)] * 2 + [(side, 14)])
    for position, name in enumerate(names):
        ImageDraw.Draw(rows).text((margin - 4, CELL * (position + 0.5)), name, "black", font, "rm")
        ImageDraw.Draw(columns).text((4, CELL * (position + 0.5)), name, "black", font, "lm")
    ImageDraw.Draw(title).text((side / 2, 7), "true", "grey", font, "mm")
    picture.paste(rows, (0, margin))
    picture.paste(columns.rotate(90, expand=True), (margin, 0))
    picture.paste(title.rotate(90, expand=True), (0, margin))
    draw = ImageDraw.Draw(picture)
    draw.text((margin + side / 2, 7), "predicted", "grey", font, "mm")
    for row, column in np.argwhere(counts):
        count, centre = counts[row, column], (margin + CELL * (column + 0.5), margin + CELL * (row + 0.5))
        label = str(count) if count < 10_000 else f"{count / 1000:.0f}k"
        draw.text(centre, label, "white" if shade[row, column] > 0.6 else "black", font, "mm")
    return picture
