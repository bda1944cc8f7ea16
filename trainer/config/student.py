"""Student's t distribution, without a numerical library."""

import functools
import math

LEVEL = 0.95  # of every score's interval
MOST_DEGREES = 1000  # beyond this, the quantiles change by less than 0.2%


def multiplier(degrees: float, level: float = LEVEL) -> float:
    """How many standard errors an interval reaches to each side. Infinite without a degree of freedom."""
    return _multiplier(round(min(degrees, MOST_DEGREES)), level)


@functools.cache
def _multiplier(degrees: int, level: float) -> float:
    if degrees < 1:
        return math.inf
    low, high = 0.0, math.pi / 2
    for _ in range(40):
        angle = (low + high) / 2
        low, high = (angle, high) if _within(angle, degrees) < level else (low, angle)
    return math.sqrt(degrees) * math.tan(angle)


def _within(angle: float, degrees: int) -> float:
    """The probability that |t| is below sqrt(degrees) * tan(angle), which is a finite series in the cosine."""
    cosine, odd = math.cos(angle), degrees % 2
    total, term = 0.0, cosine**odd
    for power in range(odd, degrees - 1, 2):
        total += term
        term *= cosine * cosine * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if odd else math.sin(angle) * total
