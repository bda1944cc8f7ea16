"""Images and arrays in records: encoded files, raw bytes, or lists of numbers."""

import math
import re

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers import pixels, tensors
from trainer.data.readers.pixels import Shape
from trainer.data.readers.tfrecord import manifest
from trainer.data.readers.tfrecord.features import RaggedFeature, Shards
from trainer.data.spec import ColumnSpec
from trainer.data.table import Array, Column, ReadOptions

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


def is_list(shards: Shards, name: str) -> bool:
    """Whether the feature holds anything other than one number or one string in each record."""
    if (feature := shards.features[name]) is None:
        return False
    if feature.has_many_strings or manifest.shape_feature(name) in shards.features or _is_encoded(feature):
        return True
    if feature.kind != "bytes_list":
        return bool(feature.lengths.max() > 1)
    sample = feature.values[: 1 << 16]
    is_binary = (sample < ord("\t")).mean() > 0.005 or (sample >= 0xF8).mean() > 0.1
    return bool(is_binary or (IMAGE_NAME.search(name) and (feature.length or 0) >= 192 and sample.max() >= 0x80))


def read(
    shards: Shards, name: str, feature: RaggedFeature, trained: ColumnSpec | None, options: ReadOptions
) -> Column | None:
    """None for a feature that is neither images nor of one shape."""
    source, stated = f"{shards.source} ({name})", stated_shape(shards, name)
    if _is_encoded(feature) and not (stated and feature.length == math.prod(stated)):
        return _decode(shards, name, feature, trained, options)
    if feature.length is None:
        usual = np.median(feature.lengths)
        if stated or IMAGE_NAME.search(name) or (trained and usual == math.prod(trained.shape)):
            row = int(np.argmax(feature.lengths != usual))
            raise InputError(
                f"{shards.place(row)} has {feature.lengths[row]:,} values of {name}, unlike other records. "
                "Give all the same shape, or store images as PNG or JPEG."
            )
        return None
    if (values := _shaped(feature.as_matrix(), name, stated, trained)) is None:
        return None
    if trained:
        return tensors.conform(source, values, trained)
    if values.dtype.kind == "i" and values.ndim == 4 and values.min() >= 0 and 1 < values.max() <= 255:
        values = pixels.as_bytes(source, values)
    return tensors.infer(source, values, options)


def _is_encoded(feature: RaggedFeature) -> bool:
    return feature.kind == "bytes_list" and bool(ENCODED.match(feature.values[:12].tobytes()))


def _decode(
    shards: Shards, name: str, feature: RaggedFeature, trained: ColumnSpec | None, options: ReadOptions
) -> Column:
    from trainer.data.readers.decoding import Picture, decode_all

    offsets = feature.offsets()

    def picture(row: int) -> Picture:
        return f"{shards.place(row)} ({name})", feature.values[offsets[row] : offsets[row + 1]].tobytes()

    return decode_all(shards.source, shards.rows, picture, trained, options)


def stated_shape(shards: Shards, name: str) -> Shape | None:
    """From a `NAME/shape` list, or from features such as height and width, where all records agree."""
    if shape := _constant(shards, manifest.shape_feature(name)):
        return shape
    sizes = {
        match.lastgroup: size
        for other in shards.features
        if (match := GEOMETRY.fullmatch(other)) and (size := _constant(shards, other))
    }
    if IMAGE_NAME.search(name) and "height" in sizes and "width" in sizes:
        return (*sizes["height"], *sizes["width"], *sizes.get("channels", ()))
    return None


def _constant(shards: Shards, name: str) -> Shape | None:
    feature = shards.features.get(name)
    if feature is None or feature.kind != "int64_list" or feature.length is None:
        return None
    rows = feature.as_matrix()
    return tuple(rows[0].tolist()) if (rows == rows[0]).all() else None


def _shaped(flat: Array, name: str, stated: Shape | None, trained: ColumnSpec | None) -> Array | None:
    """Rows of values in their shape. Numbers are a vector unless a shape is stated or the name is an image's."""
    if flat.dtype == np.uint8 and not (stated and flat.shape[1] == math.prod(stated)) and _holds_floats(flat):
        flat = flat.view("<f4")
    size = flat.shape[1]
    if stated:
        shapes = [stated, (*stated, 3)]
    elif PIXELS_NAME.search(name) or flat.dtype == np.uint8:
        sides = {channels: math.isqrt(size // channels) for channels in tensors.CHANNELS}
        shapes = [(side, side, channels) for channels, side in sides.items() if side >= SMALLEST_GUESSED_SIDE]
    else:
        shapes = []
    if trained and not stated:
        shapes.insert(0, trained.shape)
    if shape := next((shape for shape in shapes if math.prod(shape) == size), None):
        is_plane = len(shape) == 2 and IMAGE_NAME.search(name) and flat.dtype.kind == "i"
        return flat.reshape(len(flat), *shape, *([1] if is_plane else []))
    return None if flat.dtype == np.uint8 else flat


def _holds_floats(flat: Array) -> bool:
    """Whether raw bytes are float32 numbers. Pixels that are read as such give some tiny or huge values."""
    if flat.shape[1] % 4:
        return False
    sample = flat[:64].view("<f4")
    with np.errstate(invalid="ignore"):
        sizes = np.abs(sample[sample != 0])
        return bool(sizes.size and (sizes > 1e-12).all() and (sizes < 1e6).all())
