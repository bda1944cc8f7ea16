"""The IDX format of MNIST: a magic number, the size of each axis, then big-endian values."""

import gzip
import math
import re
import struct
from pathlib import Path

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers import files
from trainer.data.readers.columns import label_column
from trainer.data.readers.splits import group_by_split, read_splits
from trainer.data.readers.tensors import tensor_table
from trainer.data.table import Array, ReadOptions, Source, Table

MAX_BYTES = 8 << 30
TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
NAME = re.compile(r"(?P<set>.*)(?P<role>images|labels)[-._]idx\d[-._][a-z]+(\.gz)?", re.IGNORECASE)
HEADER = re.compile(rb"\0\0[\x08\x09\x0b-\x0e][\x01-\x04]")  # the type, and the number of axes
IMAGES_MAGIC = b"\0\0\x08\x03"


def claims(file: Path) -> bool:
    return bool(NAME.fullmatch(file.name)) or files.head(file, 4) == IMAGES_MAGIC


def read(path: Path, claimed: list[Path], options: ReadOptions) -> Source:
    images = [file for file in claimed if not _is_labels(file)] or claimed  # labels alone are refused as they are read
    return read_splits(path, group_by_split(path, images), _read_pair, options)


def _is_labels(file: Path) -> bool:
    match = NAME.fullmatch(file.name)
    return match is not None and match["role"].lower() == "labels"


def _pair_of(file: Path) -> tuple[Path, str]:
    """The folder and prefix that images and their labels share. Some tools unpack name.gz to name/name."""
    match = NAME.fullmatch(file.name)
    return file.parent.parent if NAME.fullmatch(file.parent.name) else file.parent, match["set"] if match else file.name


def _read_pair(copies: list[Path], options: ReadOptions) -> Table:
    path = min(copies, key=lambda file: (len(file.parts), file.name))
    folder, _ = pair = _pair_of(path)
    if other := next((file for file in copies if _pair_of(file) != pair), None):
        raise InputError(
            f"There is more than one IDX data set: {path} and {other}. Give a folder with just one, or one images file."
        )
    if (images := _read_array(path)).ndim < 2:
        raise InputError(f"{path} holds labels, not images. Give the images file, or the folder with both.")
    for file in (*files.entries(folder), *folder.glob("*labels*/*")):
        if _is_labels(file) and file.is_file() and _pair_of(file) == pair:
            labels = label_column(str(file), _read_array(file), options, "category")
            return tensor_table(str(path), images, labels, options)
    return tensor_table(str(path), images, None, options)


def _read_array(path: Path) -> Array:
    header = files.head(path, 20)
    if not HEADER.match(header) or len(header) < (start := 4 + 4 * header[3]):
        raise InputError(f"{path} does not start with the header of an IDX file. Copy or download it again.")
    dtype, shape = np.dtype(TYPES[header[2]]), struct.unpack(f">{header[3]}I", header[4:start])
    if (size := math.prod(shape) * dtype.itemsize) > MAX_BYTES:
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
