"""Decoding image files, or their bytes, into one column."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from trainer.config.errors import InputError
from trainer.data import storage
from trainer.data.readers import pixels, tensors, tones
from trainer.data.spec import CellFormat, ColumnSpec
from trainer.data.table import Column, ReadOptions

MAX_PIXELS = 150_000_000
LARGEST_KEPT_SIDE = 128
DEFAULT_SIZE = (64, 64)
SAMPLE_IMAGES = 256
FORMATS = [name for suffix, name in Image.registered_extensions().items() if suffix in pixels.SUFFIXES]

Picture = tuple[str, Path | bytes]  # how messages name it, and its file or content

# Pillow warns of damaged metadata, which is not used, and of large images, for which MAX_PIXELS is checked.
warnings.filterwarnings("ignore", module=r"PIL\.")


def decode_all(
    source: str, rows: int, picture: Callable[[int], Picture], trained: ColumnSpec | None, options: ReadOptions
) -> Column:
    """The images `picture(0)` to `picture(rows - 1)`. Their size and tones are those of `trained`, or else fitted."""
    shape = _trained_shape(source, trained) if trained else _fit_shape(rows, picture, options)
    format = trained.format if trained and not options.fit_tones else _fit_tones(rows, picture)
    images = storage.allocate((rows, *shape), np.uint8)

    def decode(row: int) -> None:
        with _opened(*picture(row)) as image:
            image.draft(None, (max(shape[:2]),) * 2)  # a JPEG then decodes at as little as an eighth
            images[row] = pixels.fit(_upright(tones.as_8_bits(image, format), image), shape)

    pixels.on_all_cores("decoding", decode, rows)
    return replace(tensors.conform(source, images, trained) if trained else Column("image", images), format=format)


@contextmanager
def _opened(name: str, content: Path | bytes) -> Iterator[ImageFile]:
    try:
        # Given a path, Pillow maps an uncompressed TIFF into memory, and scrambles one that is rotated.
        file = io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")
        with file, Image.open(file, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        raise InputError(f"{name} is larger than the limit of {MAX_PIXELS:,} pixels. Scale it down.") from error
    except Exception as error:  # Pillow's decoders raise errors of many types
        cause = "its format is unknown" if isinstance(error, UnidentifiedImageError) else error
        raise InputError(f"{name} is not a readable image: {cause}. Replace or remove it.") from error


def _upright(image: Image.Image, file: ImageFile) -> Image.Image:
    """Turns `image`, which is `file` or was made from it, by the file's EXIF orientation."""
    file.load()  # a TIFF turns itself upright as it loads
    image.info = file.info
    with suppress(Exception):  # Pillow turns the image, then writes the tags back, which fails if any is mistyped
        ImageOps.exif_transpose(image, in_place=True)
    return image


def _fit_shape(rows: int, picture: Callable[[int], Picture], options: ReadOptions) -> pixels.Shape:
    """The common size if it is small, and one channel if all are grey."""
    sizes: set[tuple[int, int] | None] = set()  # None for any that is too large to keep
    channels: set[int] = set()

    def measure(row: int) -> None:
        if 3 in channels and (options.image_size or None in sizes or len(sizes) > 1):
            return  # no further image can change the answer
        with _opened(*picture(row)) as image:
            width, height = image.size
            if width != height and max(width, height) <= LARGEST_KEPT_SIDE:
                width, height = _upright(image, image).size
            sizes.add((height, width) if max(width, height) <= LARGEST_KEPT_SIDE else None)
            channels.add(1 if _is_grey(image) else 3)

    pixels.on_all_cores("measuring", measure, rows)
    size = options.image_size or (next(iter(sizes)) if len(sizes) == 1 else None)
    if not size and (3 in channels or None in sizes):
        size = options.photo_size(rows)
    return (*(size or DEFAULT_SIZE), max(channels))


def _fit_tones(rows: int, picture: Callable[[int], Picture]) -> CellFormat:
    sample = tones.Sample()
    for row in np.random.default_rng(0).choice(rows, min(rows, SAMPLE_IMAGES), replace=False):
        with _opened(*picture(int(row))) as image:
            sample.add(image)
    return sample.fit()


def _is_grey(image: Image.Image) -> bool:
    if image.mode in ("P", "PA"):
        palette = image.getpalette() or []
        return palette[0::3] == palette[1::3] == palette[2::3]
    return Image.getmodebase(image.mode) == "L"


def _trained_shape(source: str, trained: ColumnSpec) -> pixels.Shape:
    """A model of arrays takes image files only if its arrays had the shape and range of pixels."""
    shape = (*trained.shape, 1)[:3] if len(trained.shape) == 2 else trained.shape
    low, high = trained.range or (0, 255)
    if len(shape) != 3 or shape[2] not in tensors.CHANNELS or low < 0 or 1 < high < 128 or high > 255:
        raise InputError(
            f"{source} holds images, but the model was trained on {tensors.describe(trained)} with values from "
            f"{low:g} to {high:g}. Give arrays that are scaled in the same way."
        )
    return shape
