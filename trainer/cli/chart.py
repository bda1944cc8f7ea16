"""Curves drawn in Braille dots, each marked with its number so that colour is not needed."""

import itertools
import os
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence

Curve = Sequence[tuple[int, float]]

HEIGHT = 12  # lines, of four dots each; a column has two
DOTS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))
COLOURS = (32, 34, 35, 36, 33, 31, 92, 94, 95)
MARKS = 6  # on each curve


def coloured(text: str, number: int) -> str:
    wanted = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"\x1b[{COLOURS[(number - 1) % len(COLOURS)]}m{text}\x1b[0m" if wanted else text


def _span(curves: Sequence[Curve], whole: bool) -> tuple[float, float]:
    """Leaves out the first tenth of each curve, whose poor scores would flatten the rest."""
    values = [value for curve in curves for _, value in curve[0 if whole else len(curve) // 10 :]]
    low, high = min(values), max(values)
    margin = 0 if high > low else abs(low) / 10 or 1
    return low - margin, high + margin


def draw(curves: Mapping[int, Curve], spell: Callable[[float], str], times: tuple[str, str] | None = None) -> str:
    """`curves` go by their one-digit number, and the lowest is drawn on top. `spell` writes a value.

    With the first and last of their `times`, they are a series and not a run's scores, and are shown whole."""
    low, high = _span(list(curves.values()), whole=bool(times))
    last = max(curve[-1][0] for curve in curves.values()) or 1
    ticks = {line: spell(high - (high - low) * line / (HEIGHT - 1)) for line in (0, HEIGHT // 2, HEIGHT - 1)}
    margin = max(map(len, ticks.values()))
    width = max(20, min(shutil.get_terminal_size().columns, 100) - margin - 2)
    dots: dict[tuple[int, int], int] = {}
    owners: dict[tuple[int, int], int] = {}
    marks: dict[tuple[int, int], int] = {}
    for number, curve in sorted(curves.items(), reverse=True):
        corners = [(step / last * (2 * width - 1), (high - y) / (high - low) * (4 * HEIGHT - 1)) for step, y in curve]
        trail = [(x, y) for x, y in _trail(corners) if 0 <= y < 4 * HEIGHT]
        for x, y in trail:
            dots[y // 4, x // 2] = dots.get((y // 4, x // 2), 0) | DOTS[y % 4][x % 2]
            owners[y // 4, x // 2] = number
        stride = max(1, len(trail) // MARKS)  # from the end, and staggered, since curves tend to meet
        for x, y in trail[::-1][(number - 1) * stride // max(curves) :: stride]:
            marks[y // 4, x // 2] = number

    def cell(place: tuple[int, int]) -> str:
        if place in marks:
            return coloured(str(marks[place]), marks[place])
        return coloured(chr(0x2800 + dots[place]), owners[place]) if place in dots else " "

    lines = [
        f"{ticks.get(line, ''):>{margin}} {'┤' if line in ticks else '│'}"
        + "".join(cell((line, column)) for column in range(width)).rstrip()
        for line in range(HEIGHT)
    ]
    start, end = times or ("0", f"step {last:,}")
    return "\n".join(
        [*lines, f"{'':{margin}} └{'─' * width}", f"{'':{margin}}  {start}{end.rjust(width - len(start))}"]
    )


def _trail(corners: Sequence[tuple[float, float]]) -> list[tuple[int, int]]:
    """The dots on the straight lines between the corners."""
    trail = list(corners[:1])
    for (x0, y0), (x1, y1) in itertools.pairwise(corners):
        count = min(round(max(x1 - x0, abs(y1 - y0))) + 1, 1000)  # one far off the chart need not be followed closely
        trail += [(x0 + (x1 - x0) * i / count, y0 + (y1 - y0) * i / count) for i in range(1, count + 1)]
    return [(round(x), round(y)) for x, y in trail]
