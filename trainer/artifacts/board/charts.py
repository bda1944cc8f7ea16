"""Draws explanations: bars with intervals, curves, and the regions of images."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from trainer.data.table import Array

# In pixels. TensorBoard shows an image 350 wide, and drawing at twice that size smooths the lines.
WIDTH, CURVE_HEIGHT, LINE, MARGIN = 700, 440, 34, 16
COLOURS, GRID, INK = ("#185aaa", "#d9730d", "#2a9158", "#a03b9c"), "#e2e2e2", "#333333"
BAND = "#f9e0c7"  # between a forecast's bounds
MOST_LETTERS, LEGEND_LETTERS, DIMMEST = 22, 44, 0.2
MOST_STEPS = 5  # between the ticks of an axis


class _Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.picture = Image.new("RGB", (width, height), "white")
        self.draw, self.font = ImageDraw.Draw(self.picture), ImageFont.load_default(22)

    def text(self, x: float, y: float, text: str, anchor: str = "lm", colour: str = INK) -> None:
        self.draw.text((x, y), text, colour, self.font, anchor)

    def dot(self, x: float, y: float, colour: str) -> None:
        self.draw.circle((x, y), 7, colour)

    def widest(self, texts: Sequence[str]) -> float:
        return max(map(self.font.getlength, texts))

    def finished(self) -> Image.Image:
        return self.picture.reduce(2)


def _legible(text: str, number: int, most: int = MOST_LETTERS) -> str:
    """The built-in font has only ASCII. Other text is drawn as its number in the table that goes with the chart."""
    if not (text.isascii() and text.isprintable()):
        return f"#{number}"
    return text if len(text) <= most else text[: most - 3] + "..."


def _axis(values: Sequence[float], start: float, end: float) -> tuple[Callable[[float], float], dict[float, str]]:
    """Where a value lies between two pixels, and a few round values with their spelling."""
    low, high = min(values), max(values)
    margin = (high - low) / 25 or abs(low) / 10 or 1
    low, high = low - margin, high + margin
    power = 10.0 ** math.floor(math.log10((high - low) / MOST_STEPS))
    step = next(power * size for size in (1, 2, 5, 10) if (high - low) / (power * size) <= MOST_STEPS)
    ticks = {n * step: f"{n * step:,.12g}" for n in range(math.ceil(low / step), math.floor(high / step) + 1)}
    return lambda value: start + (value - low) / (high - low) * (end - start), ticks


def _rows(canvas: _Canvas, names: Sequence[str], values: Sequence[float]) -> tuple[Callable[[float], float], Array]:
    """Draws a name for each row below the title, and a grid. Returns the axis, and each row's middle."""
    names = [_legible(name, number) for number, name in enumerate(names, 1)]
    left, middles = 2 * MARGIN + canvas.widest(names), MARGIN + LINE * (np.arange(len(names)) + 1.5)
    place, ticks = _axis(values, left, WIDTH - 3 * MARGIN)
    for tick, spelt in ticks.items():
        canvas.draw.line([place(tick), middles[0] - LINE / 2, place(tick), middles[-1] + LINE / 2], GRID, 2)
        canvas.text(place(tick), middles[-1] + LINE, spelt, "mm")
    for name, middle in zip(names, middles, strict=True):
        canvas.text(left - MARGIN / 2, middle, name, "rm")
    return place, middles


def bars(title: str, rows: Sequence[tuple[str, float, float, float]]) -> Image.Image:
    """Each row is a name, a value and the ends of its interval."""
    canvas = _Canvas(WIDTH, 2 * MARGIN + LINE * (len(rows) + 2))
    canvas.text(MARGIN, MARGIN + LINE / 4, title)
    place, middles = _rows(
        canvas, [row[0] for row in rows], [0, *(x for row in rows for x in row[1:] if math.isfinite(x))]
    )
    for (_, value, *ends), y in zip(rows, middles, strict=True):
        canvas.draw.line([place(0), y, place(value), y], "#7fa9dc", LINE - 12)
        if all(map(math.isfinite, ends)):
            canvas.draw.line([place(ends[0]), y, place(ends[1]), y], INK, 2)
            for end in ends:
                canvas.draw.line([place(end), y - 6, place(end), y + 6], INK, 2)
    return canvas.finished()


def effect(column: str, names: Sequence[str], places: Sequence[Any], answers: Mapping[str, list[float]]) -> Image.Image:
    """The answers at each of a column's values: curves if the `places` are numbers, else a row for each name."""
    numeric = sum(isinstance(place, float) for place in places) > 2
    canvas = _Canvas(WIDTH, CURVE_HEIGHT if numeric else 2 * MARGIN + LINE * (len(names) + 2))
    labels = [_legible(label, number, LEGEND_LETTERS // len(answers)) for number, label in enumerate(answers, 1)]
    x: float = MARGIN
    for label, colour in zip(labels, COLOURS, strict=False):
        canvas.text(x, MARGIN + LINE / 4, label, colour=colour)
        x += canvas.widest([label + "  "])
    if column.isascii() and x + canvas.widest([f"by {column}"]) < WIDTH:
        canvas.text(x, MARGIN + LINE / 4, f"by {column}")
    if numeric:
        _curves(canvas, places, list(answers.values()))
    else:
        place, middles = _rows(canvas, names, [value for own in answers.values() for value in own])
        for own, colour in zip(answers.values(), COLOURS, strict=False):
            for value, y in zip(own, middles, strict=True):
                canvas.dot(place(value), y, colour)
    return canvas.finished()


def _curves(canvas: _Canvas, places: Sequence[float | None], curves: Sequence[Sequence[float]]) -> None:
    """A last place of None is a missing value, which gets a dot to the right."""
    known = [place for place in places if place is not None]
    top, bottom, gap = MARGIN + LINE, CURVE_HEIGHT - MARGIN - LINE, WIDTH - 3 * MARGIN
    to_y, y_ticks = _axis([value for curve in curves for value in curve], bottom, top)
    left, right = 2 * MARGIN + canvas.widest(list(y_ticks.values())), gap - 6 * MARGIN * (len(known) < len(places))
    to_x, x_ticks = _axis(known, left, right)
    for tick, spelt in y_ticks.items():
        canvas.draw.line([left, to_y(tick), gap, to_y(tick)], GRID, 2)
        canvas.text(left - MARGIN / 2, to_y(tick), spelt, "rm")
    for x, spelt in [*((to_x(t), x_ticks[t]) for t in x_ticks), *[(gap, "missing")] * (len(known) < len(places))]:
        canvas.draw.line([x, top, x, bottom], GRID, 2)
        canvas.text(x, bottom + LINE / 2, spelt, "mm")
    for curve, colour in zip(curves, COLOURS, strict=False):
        points = [(gap if x is None else to_x(x), to_y(y)) for x, y in zip(places, curve, strict=True)]
        canvas.draw.line(points[: len(known)], colour, 4)
        for point in points:
            canvas.dot(*point, colour)


def forecast(history: Array, target: Array, prediction: Array, lower: Array, upper: Array) -> Image.Image:
    """A series before and after an origin, which is step 0, and its forecast within a band. Gaps are NaN."""
    canvas, truth = _Canvas(WIDTH, CURVE_HEIGHT), np.append(history, target)
    steps, bottom = np.arange(len(truth)) - len(history) + 1, CURVE_HEIGHT - MARGIN - LINE
    to_y, y_ticks = _axis([*truth[~np.isnan(truth)], *lower, *upper], bottom, MARGIN + LINE)
    left, right = 2 * MARGIN + canvas.widest(list(y_ticks.values())), WIDTH - MARGIN
    to_x, x_ticks = _axis(steps.tolist(), left, right)

    def points(values: Array) -> list[tuple[float, float]]:
        return [(to_x(x), to_y(y)) for x, y in zip(steps[-len(values) :], values, strict=True) if y == y]

    for tick, spelt in y_ticks.items():
        canvas.draw.line([left, to_y(tick), right, to_y(tick)], GRID, 2)
        canvas.text(left - MARGIN / 2, to_y(tick), spelt, "rm")
    for tick, spelt in x_ticks.items():
        canvas.text(to_x(tick), bottom + LINE / 2, spelt, "mm")
    canvas.draw.polygon(points(lower) + points(upper)[::-1], BAND)
    for place, (label, values) in enumerate({"truth": truth, "forecast and bounds": prediction}.items()):
        canvas.draw.line(points(values), COLOURS[place], 4)
        canvas.text(left + 6 * MARGIN * place, MARGIN + LINE / 4, label, colour=COLOURS[place])
    return canvas.finished()


def regions(pixels: Array, falls: Array, label: str, answer: str) -> Image.Image:
    """An image, and beside it a copy that is bright where its `falls` are greatest."""
    side, canvas = WIDTH // 2, _Canvas(WIDTH, WIDTH // 2 + LINE + MARGIN // 2)
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] < 3 else pixels).convert("RGB").resize((side, side))
    shares = (falls.clip(0) / (falls.max() if falls.max() > 0 else 1) * 255).astype(np.uint8)
    mask = Image.fromarray(shares).resize(image.size, Image.Resampling.BICUBIC)
    dim, lit = image.point(lambda x: x * DIMMEST), Image.blend(image, Image.new("RGB", image.size, "orange"), 0.3)
    canvas.picture.paste(image)
    canvas.picture.paste(Image.composite(lit, dim, mask), (side, 0))
    canvas.text(MARGIN, side + (LINE + MARGIN) / 2, f"{label}: {answer}" if label.isascii() else answer)
    return canvas.finished()
