"""An ensemble's members: small MLPs that differ in how they encode numbers, and in the fold that they leave out."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

FOLDS = 5  # at most; each member leaves out one


@dataclass(frozen=True)
class Variant:
    """Every variant gets each number as a smoothly limited z-score. The values were chosen on validation data."""

    name: str
    bins: int = 0  # for each number, at most
    total_bins: int = 0  # for all the numbers, so that a wide table gets fewer for each
    bin_scale: float = 1.0  # large inputs learn fast, which suits a target without noise
    waves: int = 0  # periodic functions of each number, whose frequencies are learnt
    total_waves: int = 0
    gated: bool = False  # whether it learns a scale for each input, which silences idle ones
    dropout: bool = False


VARIANTS = (
    Variant("fine_bins", bins=128, total_bins=768, gated=True, dropout=True),
    Variant("coarse_bins", bins=12, total_bins=256, bin_scale=3.0),
    Variant("waves", waves=8, total_waves=128),
)
FULL_SIZE = FOLDS * len(VARIANTS)


class Member(NamedTuple):
    variant: int  # a position in VARIANTS
    fold: int


def folds_of(size: int) -> int:
    """Two or more, so that each row trains some member. A small ensemble has few, and several variants for each."""
    return min(max(2, size // len(VARIANTS)), FOLDS)


def members_of(size: int) -> list[Member]:
    """In the order of the model's weights."""
    folds = folds_of(size)
    return sorted(Member(number // folds % len(VARIANTS), number % folds) for number in range(size))


def variants_of(size: int) -> dict[Variant, int]:
    """Those that have members, in order, each with their number."""
    return Counter(VARIANTS[member.variant] for member in members_of(size))
