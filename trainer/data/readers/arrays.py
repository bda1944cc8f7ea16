"""NumPy's `.npy` and `.npz` files, and arrays given from Python. Nothing is ever unpickled."""

import logging
import re
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trainer.config.errors import InputError
from trainer.data import storage
from trainer.data.readers import columns, named_columns
from trainer.data.readers.files import describe
from trainer.data.readers.splits import SPLITS, group_by_split, read_splits
from trainer.data.readers.tensors import NAMES, tensor_table, trained_input
from trainer.data.table import Array, ReadOptions, Source, Table

log = logging.getLogger(__name__)

MAX_UNPACKED_BYTES = 16 << 30
INPUT_NAMES = {"x", "xs", "image", "images", "imgs", "features", "data", "input", "inputs", "arr_0"}
LABEL_NAMES = {"y", "ys", "label", "labels", "target", "targets", "arr_1"}

Arrays = Mapping[str, Any]  # each an array or a list


def claims(file: Path) -> bool:
    return file.suffix.lower() in (".npy", ".npz")


def read(path: Path, claimed: list[Path], options: ReadOptions) -> Source:
    if not path.is_dir():
        return read_arrays(_load(path), options, str(path))
    groups = group_by_split(path, claimed)
    arrays: dict[str, Array] = {}
    for split, paths in groups.items():
        for file in paths:
            content = _load(file)
            named = content if isinstance(content, dict) else {file.stem if len(paths) > 1 else "x": content}
            for name, values in named.items():
                key = name if len(groups) == 1 or _parse(name)[0] else f"{split}/{name}"
                if arrays.setdefault(key, values) is not values:
                    raise InputError(f"{path} holds {key} twice, again in {file.name}. Join them into one file.")
    return read_arrays(arrays, options, str(path))


def read_arrays(data: Array | Arrays | Sequence[Any], options: ReadOptions, source: str = "the data") -> Source:
    """Reads one array of examples, inputs and labels under their usual names, or columns by name."""
    if not isinstance(data, Mapping):
        data = _as_array(source, data)
        if data.dtype.names is None:
            return Source(tensor_table(source, data, None, options))
        data = {name: data[name] for name in data.dtype.names}
    if _is_table(data, options):
        return Source(named_columns.read(source, data, options))
    arrays = {str(name): _as_array(f"{source} ({name})", values) for name, values in data.items()}

    def read_pair(keys: dict[str, str], options: ReadOptions) -> Table:
        inputs, key = keys["inputs"], keys.get("labels")
        labels = columns.label_column(f"{source} ({key})", arrays[key], options) if key else None
        return tensor_table(f"{source} ({inputs})", arrays[inputs], labels, options)

    return read_splits(source, _pair_up(source, arrays, options), read_pair, options)


def _load(path: Path) -> Array | dict[str, Array]:
    try:
        large = path.stat().st_size > storage.IN_MEMORY_BYTES
        content = np.load(path, mmap_mode="r" if large else None, allow_pickle=False)
        if isinstance(content, np.ndarray):
            return content
        with content:
            if sum(member.file_size for member in content.zip.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(
                    f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB. "
                    "Save each array as a .npy file in one folder; those are read as they are needed."
                )
            return dict(content)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        if re.search(r"pickle|Python objects", str(error)):
            raise InputError(
                f"{path} holds pickled Python objects, or is not a NumPy file. Pickles can run code and are "
                "never loaded: save arrays of numbers or strings, with astype(float) or astype(str)."
            ) from error
        raise InputError(f"{path} is cut short or damaged ({error}). Save or copy it again.") from error


def _as_array(source: str, values: Any) -> Array:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{source} has rows of different lengths. Pad them to one shape.") from error
    # NumPy would spell a NaN among strings as "nan".
    return np.array(values, object) if array.dtype.kind == "U" and isinstance(values, list) else array


def _parse(key: str) -> tuple[str | None, str]:
    """A key's split and the rest of it: `x_train`, `trainX` and `train/x` are all ("train", "x")."""
    for word in sorted(SPLITS, key=len, reverse=True):
        if match := re.fullmatch(rf"{word}[-_/ ]?(.*)|(.+?)[-_ ]?{word}", key.lower()):
            return SPLITS[word], match[1] or match[2] or "x"
    return None, key.lower()


def _is_table(data: Arrays, options: ReadOptions) -> bool:
    """Whether the keys are the names of columns, not roles such as x and y."""
    needed = [name for name, column in options.columns.items() if column.kind and column.role != "target"]
    if needed and all(name in data for name in needed):
        return len(needed) > 1 or getattr(data[needed[0]], "ndim", 1) < 2 or options.column(needed[0]).kind not in NAMES
    are_roles = all(_parse(str(key))[1] in INPUT_NAMES | LABEL_NAMES for key in data)
    if not options.spec and options.target in data and not (are_roles and options.target == columns.LABEL):
        return True
    return not are_roles and not any(getattr(values, "ndim", 1) > 1 for values in data.values())


def _pair_up(source: str, arrays: dict[str, Array], options: ReadOptions) -> dict[str, dict[str, str]]:
    """For each split, the key of its inputs and that of its labels."""
    roles = dict.fromkeys(INPUT_NAMES, "inputs") | dict.fromkeys(LABEL_NAMES, "labels")
    roles[columns.target_name(options).lower()] = "labels"
    if trained := trained_input(options):
        roles[trained.lower()] = "inputs"
    pairs: dict[str, dict[str, str]] = {}
    unused, plain = [], "arr_2" not in arrays  # four arrays by position could be in any order
    for key in arrays:
        split, name = _parse(key)
        if role := "inputs" if len(arrays) == 1 else roles.get(name):
            plain &= pairs.setdefault(split or "train", {}).setdefault(role, key) == key
        else:
            unused.append(key)
    if not (plain and pairs and all("inputs" in pair for pair in pairs.values())):
        listed = ", ".join(f"{key} {values.shape}" for key, values in arrays.items()) or "none"
        raise InputError(
            f"Cannot tell the inputs and labels of {source} from the names of its arrays: {listed}. "
            "Name them x and y, or x_train, y_train, x_val, y_val, x_test and y_test."
        )
    if unused:
        log.warning("%s: leaving out %s. Inputs are named x, and labels y.", source, describe(unused, "array"))
    return pairs
