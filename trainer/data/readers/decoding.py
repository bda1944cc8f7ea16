"""Decoding image files, or their bytes, into one array."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from trainer.config.errors import InputError
from trainer.data import storage
from trainer.data.readers import pixels
from trainer.data.readers.tensors import CHANNELS, Input, conform
from trainer.data.table import Column, ReadOptions

MAX_PIXELS = 150_000_000
LARGEST_KEPT_SIDE = 128
DEFAULT_SIZE = (64, 64)
FORMATS = [name for suffix, name in Image.registered_extensions().items() if suffix in pixels.SUFFIXES]
SIDEWAYS = (5, 6, 7, 8)  # the EXIF orientations that swap height and width

Picture = tuple[str, Path | bytes]  # how messages name it, and its file or content

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS is checked instead


def decode_all(
    source: str, rows: int, picture: Callable[[int], Picture], trained: Input | None, options: ReadOptions
) -> Column:
    shape = _trained_shape(source, trained) if trained else _choose_shape(rows, picture, options)
    images = storage.allocate((rows, *shape), np.uint8)

    def decode(row: int) -> None:
        with _opened(*picture(row)) as image:
            image.draft(None, (max(shape[:2]),) * 2)  # a JPEG then decodes at as little as an eighth
            ImageOps.exif_transpose(image, in_place=True)
            images[row] = pixels.fit(_opaque_bytes(image), shape)

    pixels.on_all_cores("decoding", decode, rows)
    return conform(source, images, trained) if trained else Column("image", images)


@contextmanager
def _opened(name: str, content: Path | bytes) -> Iterator[Image.Image]:
    too_large = f"{name} is larger than the limit of {MAX_PIXELS:,} pixels. Scale it down."
    try:
        # Given a path, Pillow maps an uncompressed TIFF into memory, and scrambles one that is rotated.
        file = io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")
        with file, Image.open(file, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise InputError(too_large)
            yield image
    except Image.DecompressionBombError as error:
        raise InputError(too_large) from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        cause = "its format is unknown" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(f"{name} is not a readable image: {cause}. Replace or remove it.") from error


def _opaque_bytes(image: Image.Image) -> Image.Image:
    """8 bits a channel, with white behind whatever is transparent."""
    if image.mode[0] in "IF":
        values = np.asarray(image)
        top = 1 if image.mode == "F" else 65535
        if not 0 <= values.min() <= values.max() <= top:
            raise ValueError(f"its values run from {values.min():g} to {values.max():g}, not 0 to {top}")
        return Image.fromarray((np.rint(values * 255) if top == 1 else values >> 8).astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image


def _choose_shape(rows: int, picture: Callable[[int], Picture], options: ReadOptions) -> pixels.Shape:
    """From the headers: the common size if it is small, and one channel if all are grey."""
    sizes: set[tuple[int, int]] = set()
    channels: set[int] = set()

    def survey(row: int) -> None:
        if 3 in channels and (options.image_size or DEFAULT_SIZE in sizes or len(sizes) > 1):
            return  # no further image can change the answer
        with _opened(*picture(row)) as image:
            sizes.add(_kept_size(image))
            channels.add(1 if _is_grey(image) else 3)

    pixels.on_all_cores("measuring", survey, rows)
    return (*(options.image_size or (sizes.pop() if len(sizes) == 1 else DEFAULT_SIZE)), max(channels))


def _kept_size(image: Image.Image) -> tuple[int, int]:
    width, height = image.size
    if max(width, height) > LARGEST_KEPT_SIDE:
        return DEFAULT_SIZE
    if width != height:
        image.load()  # a TIFF turns itself upright as it loads
        width, height = image.size
        if image.getexif().get(ExifTags.Base.Orientation) in SIDEWAYS:
            return width, height
    return height, width


def _is_grey(image: Image.Image) -> bool:
    if image.mode in ("P", "PA"):
        palette = image.getpalette() or []
        return palette[0::3] == palette[1::3] == palette[2::3]
    return Image.getmodebase(image.mode) == "L"


def _trained_shape(source: str, trained: Input) -> pixels.Shape:
    """A model of arrays takes pictures only if the arrays were plainly pixels."""
    shape = (*trained.shape, 1)[:3] if len(trained.shape) == 2 else trained.shape
    low, high = trained.range
    if len(shape) != 3 or shape[2] not in CHANNELS or low < 0 or 1 < high < 128 or high > 255:
        raise InputError(
            f"{source} holds images, but the model was trained on {trained} with values from {low:g} to "
            f"{high:g}. Give arrays that are scaled in the same way."
        )
    return shape
