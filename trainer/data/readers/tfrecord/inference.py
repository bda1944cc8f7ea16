"""What the features of records hold, where no manifest says: single values, encoded images, or values in a shape."""

import logging
import math
import re
from collections.abc import Mapping

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers import files, tensors
from trainer.data.readers.pixels import Shape
from trainer.data.readers.tfrecord.features import Feature, Shards, exact_feature, shape_feature
from trainer.data.spec import ColumnSpec

log = logging.getLogger(__name__)

ENCODED = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*|....ftypavif", re.DOTALL
)
IMAGE_NAME = re.compile(r"image|img|pixel", re.IGNORECASE)
# Numbers with such a name are pixels: image_floats and train/pixels, but not image_embedding.
PIXELS_NAME = re.compile(r"(image|img|pixel)s?([/_]?(raw|bytes|data|array|values|floats?|ints?))?\d*$", re.IGNORECASE)
# Features that describe an image's storage, and say nothing about what it shows.
GEOMETRY = re.compile(
    r"(?:(?:image|img)[/_])?(?:(?P<height>height|rows)|(?P<width>width|cols)|"
    r"(?P<channels>depth|channels|num_channels)|format|colorspace)",
    re.IGNORECASE,
)
SMALLEST_GUESSED_SIDE = 8


def describe(shards: Shards, trained: Mapping[str, ColumnSpec]) -> dict[str, ColumnSpec]:
    """Images and arrays, then single values, whose kind is left open. An encoded image has no shape yet."""
    companions = {*map(shape_feature, shards.features), *map(exact_feature, shards.features)}
    names = sorted(shards.features.keys() - companions)
    lists = [name for name in names if _is_list(shards, name)]
    found = {name: column for name in lists if (column := _tensor(shards, name, trained))}
    if unusable := [name for name in lists if name not in found]:
        message = "%s: leaving out %s. Only lists of numbers of one length, text and images can be read."
        log.warning(message, shards.source, files.describe(unusable, "feature"))
    if any(len(column.shape) != 1 for column in found.values()):
        names = [name for name in names if not GEOMETRY.fullmatch(name)]
    found |= {name: ColumnSpec(None) for name in names if name not in lists}
    if not found:
        raise InputError(f"{shards.source} has no feature that can be read. Write numbers, strings or images.")
    return found


def _is_list(shards: Shards, name: str) -> bool:
    """Whether the feature holds anything other than one number or one string in each record."""
    feature = shards.features[name]
    if feature.has_many_strings or shape_feature(name) in shards.features or _is_encoded(feature):
        return True
    if not feature.is_bytes:
        return bool(feature.lengths.max() > 1)
    sample = feature.values[: 1 << 16]
    is_binary = (sample < ord("\t")).mean() > 0.005 or (sample >= 0xF8).mean() > 0.1
    return bool(is_binary or (IMAGE_NAME.search(name) and (feature.length or 0) >= 192 and sample.max() >= 0x80))


def _is_encoded(feature: Feature) -> bool:
    return feature.is_bytes and bool(ENCODED.match(feature.values[:12].tobytes()))


def _tensor(shards: Shards, name: str, trained: Mapping[str, ColumnSpec]) -> ColumnSpec | None:
    """Its shape is the first that fits: a stated one, that of training, a square for pixels, or else a vector's."""
    if (feature := shards.features[name]).has_many_strings:
        return None
    stated = _stated_shapes(shards, name)
    shapes = stated or [column.shape for column in ([trained[name]] if name in trained else trained.values())]
    fits_stated = any(math.prod(shape) == feature.length for shape in stated)
    if _is_encoded(feature) and not fits_stated:
        return ColumnSpec("image")
    if (size := feature.length) is None:
        usual = np.median(feature.lengths)
        if stated or IMAGE_NAME.search(name) or usual in map(math.prod, shapes):
            row = int(np.argmax(feature.lengths != usual))
            raise InputError(
                f"{shards.place(row)} has {feature.lengths[row]:,} values of {name}, unlike other records. "
                "Give all the same shape, or store images as PNG or JPEG."
            )
        return None
    raw = feature.is_bytes and (fits_stated or not _holds_floats(feature))
    size = size // 4 if feature.is_bytes and not raw else size
    if not stated and (raw or PIXELS_NAME.search(name)):
        sides = {channels: math.isqrt(size // channels) for channels in tensors.CHANNELS}
        shapes += [(side, side, channels) for channels, side in sides.items() if side >= SMALLEST_GUESSED_SIDE]
    shape = next((shape for shape in shapes if math.prod(shape) == size), None if raw else (size,))
    if not shape:
        return None
    values, is_picture = feature.values, len(shape) == 3 or (len(shape) == 2 and IMAGE_NAME.search(name))
    are_pixels = is_picture and feature.kind == "int64_list" and values.min() >= 0 and 1 < values.max() <= 255
    return ColumnSpec("image" if are_pixels else "array", shape=shape)


def _stated_shapes(shards: Shards, name: str) -> list[Shape]:
    """From a `NAME/shape` list, or from features such as height and width. Three channels may go unstated."""
    shape = _constant(shards, shape_feature(name))
    matches = filter(None, map(GEOMETRY.fullmatch, shards.features))
    sizes = {match.lastgroup: size for match in matches if (size := _constant(shards, match[0]))}
    if not shape and IMAGE_NAME.search(name) and "height" in sizes and "width" in sizes:
        shape = (*sizes["height"], *sizes["width"], *sizes.get("channels", ()))
    return [shape, (*shape, 3)] if shape else []


def _constant(shards: Shards, name: str) -> Shape | None:
    """A feature's integers, if all records have the same."""
    feature = shards.features.get(name)
    if feature is None or feature.kind != "int64_list" or feature.length is None:
        return None
    rows = feature.values.reshape(shards.rows, -1)
    return tuple(rows[0].tolist()) if (rows == rows[0]).all() else None


def _holds_floats(feature: Feature) -> bool:
    """Whether raw bytes are float32 numbers. Pixels that are read as such give some tiny or huge values."""
    if (length := feature.lengths[0]) % 4:
        return False
    sample = feature.values[: 64 * int(length)].view("<f4")
    with np.errstate(invalid="ignore"):
        sizes = np.abs(sample[sample != 0])
        return bool(sizes.size and (sizes > 1e-12).all() and (sizes < 1e6).all())
