"""How 16-bit and transparent images become opaque 8-bit ones. It is fitted on training images, and stored."""

import re
from typing import IO, Any, cast

import numpy as np
from PIL import Image
from PIL.ImageFile import ImageFile

from trainer.data.spec import CellFormat
from trainer.data.table import Array

MIN_CONTRAST = 64  # in 8-bit steps: between a drawing and its background, and across a 16-bit image


def as_8_bits(file: ImageFile, format: CellFormat) -> Image.Image:
    image: Image.Image = file
    if (values := _deep_values(file)) is not None:
        scale = np.float32(256 / (format.white_level - format.black_level + 1))
        image = Image.fromarray(((values - np.float32(format.black_level)) * scale).clip(0, 255).astype(np.uint8))
        if file.mode == "RGBA":
            image.putalpha(file.getchannel("A"))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, (format.background,) * 3), image.convert("RGBA"))
    return image


class Sample:
    """Measurements of some training images."""

    def __init__(self) -> None:
        self._ranges: list[tuple[float, float]] = []  # of each 16-bit image, without its hot and dead pixels
        self._inks: list[float] = []  # the mean brightness of what is visible in each transparent image

    def add(self, file: ImageFile) -> None:
        if (values := _deep_values(file)) is not None:
            channels = np.atleast_3d(values)
            self._ranges.append(_inner_range(channels.min(2), channels.max(2), 0.001))
        if file.has_transparency_data:
            grey, alpha = np.moveaxis(np.asarray(file.convert("RGBA").convert("LA")), 2, 0)
            if alpha.any() and alpha.min() < 255:
                self._inks.append(np.average(grey, weights=alpha))

    def fit(self) -> CellFormat:
        """White and the top 8 bits, unless that would hide what the images show."""
        contrasting = (grey for grey in (255, 0) if all(abs(ink - grey) >= MIN_CONTRAST for ink in self._inks))
        background = next(contrasting, 128)
        lows, highs = np.transpose(self._ranges or [(0, 65535)])
        low, high = _inner_range(lows, highs, 0.02)
        if high - low >= MIN_CONTRAST << 8:
            return CellFormat(background=background)
        margin = max((high - low) / 4, 32)
        return CellFormat(background=background, black_level=int(low - margin), white_level=int(high + margin))


def _inner_range(lows: Array, highs: Array, share: float) -> tuple[float, float]:
    """The least and the greatest, leaving out a share at each end, and at least one value if there are twenty."""
    skipped = int(lows.size * share + (lows.size >= 20))
    return float(np.partition(lows, skipped, None)[skipped]), float(np.partition(highs, ~skipped, None)[~skipped])


def _deep_values(file: ImageFile) -> Array | None:
    """From 0 to 65535, for an image of more than 8 bits."""
    if file.mode[0] not in "IF":
        return _deep_colour(file)
    values, top = np.asarray(file), 1 if file.mode == "F" else 65535
    if not 0 <= values.min() <= values.max() <= top:
        raise ValueError(f"its values run from {values.min():g} to {values.max():g}, not 0 to {top}")
    return values * (255 * 256) + 128 if file.mode == "F" else values  # whose top 8 bits are 255 x, rounded


def _deep_colour(file: ImageFile) -> Array | None:
    """Pillow keeps only the high bytes of 16-bit colour. Told the other byte order, it decodes the low ones."""
    arguments: list[Any] = [tile.args for tile in file.tile]  # each is a raw mode, or a tuple that starts with one
    if not (match := re.search(r"(RGBA?;16)([BLN])", str(arguments[:1]))):
        return None
    swapped = match[1] + ("L" if match[2] == "B" else "B")
    low = Image.open(cast(IO[bytes], file.fp))
    low.tile = [
        tile._replace(args=swapped if isinstance(given, str) else (swapped, *given[1:]))
        for tile, given in zip(file.tile, arguments, strict=True)
    ]
    return np.asarray(np.asarray(file, np.uint16) << 8 | np.asarray(low))[..., :3]
