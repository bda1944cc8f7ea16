"""The IDX format of MNIST: a magic number, the size of each axis, then big-endian values."""

import gzip
import math
import re
import struct
from pathlib import Path

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers import files
from trainer.data.readers.columns import class_labels
from trainer.data.readers.splits import group_by_split, read_splits
from trainer.data.readers.tensors import tensor_table
from trainer.data.table import Array, ReadOptions, Source, Table

MAX_BYTES = 8 << 30
TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
NAME = re.compile(r"(?P<set>.*)(?P<role>images|labels)[-._]idx\d[-._][a-z]+(\.gz)?", re.IGNORECASE)
IMAGES_MAGIC = b"\0\0\x08\x03"


def claims(path: Path) -> bool:
    if path.is_dir():
        return bool(_named(path, "images") or _named(path, "labels"))
    return bool(NAME.fullmatch(path.name)) or files.head(path, 4) == IMAGES_MAGIC


def read(path: Path, options: ReadOptions) -> Source:
    if not path.is_dir():
        return read_splits(path, {"train": path}, _read_pair, options)
    groups = group_by_split(path, _named(path, "images").values())
    if not groups:
        raise InputError(f"{path} has IDX labels but no images. Add train-images-idx3-ubyte, gzipped or not.")
    for paths in groups.values():
        if len(paths) > 1:
            raise InputError(
                f"{path} holds more than one IDX data set: {paths[0].name} and {paths[1].name}. "
                "Keep each in its own folder, or give one images file as --data."
            )
    return read_splits(path, {split: paths[0] for split, paths in groups.items()}, _read_pair, options)


def _named(folder: Path, role: str) -> dict[str, Path]:
    """The images or labels files by what their names start with; an unpacked copy wins over its `.gz`."""
    return {
        match["set"]: path
        for path in reversed(files.entries(folder))
        if (match := NAME.fullmatch(path.name)) and match["role"].lower() == role and path.is_file()
    }


def _read_pair(path: Path, options: ReadOptions) -> Table:
    images = _read_array(path)
    if images.ndim < 2:
        raise InputError(f"{path} holds labels, not images. Give the images file, or the folder with both.")
    match = NAME.fullmatch(path.name)
    labels_path = _named(path.parent, "labels").get(match["set"]) if match else None
    if labels_path is None:
        return tensor_table(str(path), images, None, options)
    labels = _read_array(labels_path)
    if labels.ndim != 1:
        raise InputError(f"{labels_path} has the shape {labels.shape}, not one label per image. Replace it.")
    if len(labels) != len(images):
        raise InputError(
            f"{path} has {len(images):,} images, but {labels_path.name} has {len(labels):,} labels. "
            "Use the two files of the same split."
        )
    return tensor_table(str(path), images, class_labels(str(labels_path), labels, options), options)


def _read_array(path: Path) -> Array:
    dtype, shape = _read_header(path)
    start, size = 4 + 4 * len(shape), math.prod(shape) * dtype.itemsize
    if size > MAX_BYTES:
        raise InputError(
            f"{path} declares {size / 2**30:,.1f} GiB of values; the limit for IDX is {MAX_BYTES >> 30} GiB. "
            "If the file is not damaged, save the data as .npy or TFRecord."
        )
    content = path.read_bytes()
    if content.startswith(files.GZIP_MAGIC):
        # In one call: a stream would wait for the interpreter lock after each small block.
        with files.naming_damage(path):
            content = gzip.decompress(content)
    if (found := len(content) - start) != size:
        raise InputError(
            f"{path} is {'truncated' if found < size else 'too long'}: its header promises {size:,} bytes "
            f"of values ({'x'.join(map(str, shape))}), and {found:,} follow. Copy or download it again."
        )
    return np.frombuffer(content, dtype, offset=start).reshape(shape)


def _read_header(path: Path) -> tuple[np.dtype[np.generic], tuple[int, ...]]:
    header = files.head(path, 20)
    if len(header) >= 4 and (header[:2] != b"\0\0" or header[2] not in TYPES or not 1 <= header[3] <= 4):
        raise InputError(
            f"{path} is not an IDX file: its magic number is 0x{header[:4].hex()}, where images have "
            "0x00000803 and labels 0x00000801. Copy or download it again."
        )
    if len(header) < 4 or len(header) < 4 + 4 * header[3]:
        raise InputError(f"{path} is truncated: it ends inside its header. Copy or download it again.")
    return np.dtype(TYPES[header[2]]), struct.unpack_from(f">{header[3]}I", header, 4)
