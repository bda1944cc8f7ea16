"""TFRecord files of `tf.train.Example`: table features, encoded images or raw pixels."""

import logging
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from trainer.config.errors import InputError
from trainer.data import storage
from trainer.data.readers import columns, files, tensors
from trainer.data.readers.splits import group_by_split, read_splits
from trainer.data.readers.tfrecord import manifest, records, shaping
from trainer.data.readers.tfrecord.features import Feature, Shards, gather
from trainer.data.spec import Kind
from trainer.data.table import Array, Column, ReadOptions, Source, Table

log = logging.getLogger(__name__)

NAME = re.compile(r"(tfrec(ords?)?|\.records?)(-\d+-of-\d+)?(\.(gz|z|zz|zlib))?$", re.IGNORECASE)
SHARD = re.compile(r"(?P<set>.*)-\d+-of-(?P<count>\d+)")
LABEL_NAMES = (
    *("label", "labels", "image/class/label", "image/label", "image_label", "image_class"),
    *("class", "class_id", "target", "y"),
)


def claims(file: Path) -> bool:
    named = file.name == manifest.NAME or bool(NAME.search(file.name))
    return named or (file.is_file() and records.is_tfrecord(file))


def read(path: Path, claimed: list[Path], options: ReadOptions) -> Source:
    shards = [file for file in claimed if file.name != manifest.NAME]
    if not shards:
        raise InputError(f"{path} holds no TFRecord files. Give the folder that has them.")
    described = manifest.read(shards[0].parent)
    splits = described.splits.values() if described else ()
    target = described.target if described else None
    split_of = {name: split for split in splits for name in split.shards}
    if path.is_dir():
        _note_missing_shards(path, shards)

    def read_shards(paths: list[Path], options: ReadOptions) -> Table:
        gathered = gather(paths)
        if (split := split_of.get(paths[0].name)) and all(file.name in split_of for file in paths):
            _check_counts(gathered, split)
            return _read_described(gathered, split, target, options)
        return _read_inferred(gathered, options)

    def find_target(table: Table) -> str | None:
        if options.spec and options.spec.target:
            return options.spec.target
        return target if described else _usual_label(table.columns)

    return read_splits(path, group_by_split(path, shards), read_shards, options, find_target)


def _note_missing_shards(folder: Path, shards: list[Path]) -> None:
    matches = ((file.parent, match) for file in shards if (match := SHARD.match(file.name)))
    sets = Counter((parent / match["set"], int(match["count"])) for parent, match in matches)
    for (name, count), found in sets.items():
        if found < count:
            log.warning("%s has only %d of the %d shards of %s.", folder, found, count, name.relative_to(folder))


def _check_counts(shards: Shards, split: manifest.Split) -> None:
    for path, rows in zip(shards.paths, np.diff([*shards.starts, shards.rows]), strict=True):
        if rows != split.shards.get(path.name, rows):
            raise InputError(
                f"{path} has {rows:,} records, but was written with {split.shards[path.name]:,}. "
                f"Copy it again, or delete {manifest.NAME} if it was changed on purpose."
            )


def _usual_label(names: Iterable[str]) -> str | None:
    by_lower_case = {name.lower(): name for name in names}
    if "x" in by_lower_case and "z" in by_lower_case:  # then y is a coordinate
        by_lower_case.pop("y", None)
    return next((by_lower_case[name] for name in LABEL_NAMES if name in by_lower_case), None)


def _read_described(shards: Shards, split: manifest.Split, target: str | None, options: ReadOptions) -> Table:
    """Gives back what `trainer convert` wrote; only a column wanted as another kind is typed again."""
    options = columns.with_types_by_name(split.kinds, options)
    inputs = [name for name, kind in split.kinds.items() if kind in tensors.NAMES]
    new_name = _names_in_training(list(split.kinds), inputs, target, options)
    found: dict[str, Column] = {}
    for name, kind in split.kinds.items():
        feature, new = shards.features.get(name), new_name[name]
        mismatch = InputError(f"{shards.source} no longer matches {manifest.NAME}, in {name}. Delete that file.")
        if name in inputs:
            shape = shaping.stated_shape(shards, name)
            if feature is None or shape is None or feature.length != np.prod(shape):
                raise mismatch
            values = feature.values.reshape(shards.rows, *shape)
            found[new] = tensors.named_tensor(shards.source, new, values, options)
        elif feature and (feature.kind == "bytes_list") != (kind in columns.NAMING_KINDS):
            raise mismatch
        elif columns.wanted_kind(new, options) not in (None, kind):
            values = _scalars(shards, name)
            if kind == "date" and columns.wanted_kind(new, options) in columns.NAMING_KINDS:
                values = _spell_dates(values)
            found |= columns.typed(shards.source, {new: values}, options).columns
        elif kind in columns.NAMING_KINDS:
            found[new] = _strings(shards, feature, kind, split.unused_levels.get(name, []))
        else:
            found[new] = Column(kind, _numbers(shards, name))
        if found[new].kind == kind:
            found[new] = replace(found[new], format=split.spec.columns[name].format)
    return columns.make_table(shards.source, found, options, split.spec.file)


def _spell_dates(seconds: Array) -> Array:
    spelt = np.datetime_as_string(np.rint(seconds * 1000).astype("datetime64[ms]"), unit="auto")
    return np.where(np.isnan(seconds), "", spelt)


def _names_in_training(names: list[str], inputs: list[str], label: str | None, options: ReadOptions) -> dict[str, str]:
    """A lone image or array, and its label, are the model's input and target whatever they are called."""
    renames = {}
    if len(inputs) == 1 and (trained := _trained(inputs[0], options)):
        renames[inputs[0]] = trained
        if label and label not in options.columns:
            renames[label] = columns.target_name(options)
    return {name: new if (new := renames.get(name, name)) not in names else name for name in names}


def _strings(shards: Shards, feature: Feature | None, kind: Kind, unused: list[str]) -> Column:
    codes, texts = feature.strings() if feature else (np.zeros(shards.rows, np.int32), [""])
    return columns.coded(codes, [*texts, *unused], kind, trim=False)


def _read_inferred(shards: Shards, options: ReadOptions) -> Table:
    companions = {
        *map(manifest.shape_feature, shards.features),
        *map(manifest.exact_feature, shards.features),
    }
    names = sorted(shards.features.keys() - companions)
    target = columns.target_name(options)
    label = target if target in names else _usual_label(names)
    found, unread = _read_lists(shards, names, label, options)
    inputs = [name for name, column in found.items() if column.kind in tensors.NAMES]
    has_images = any(found[name].values.ndim > 2 for name in inputs)
    new_name = _names_in_training(names, inputs, label, options)
    if len(inputs) == 1 and not options.spec and (usual := tensors.NAMES[found[inputs[0]].kind]) not in names:
        new_name[inputs[0]] = usual
    kept = [name for name in unread if not (has_images and shaping.GEOMETRY.fullmatch(name))]
    options = columns.with_types_by_name([new_name[name] for name in (*found, *kept)], options)
    typed = columns.typed(shards.source, {new_name[name]: _scalars(shards, name) for name in kept}, options)
    found = {new_name[name]: column for name, column in found.items()} | typed.columns
    if not found:
        raise InputError(f"{shards.source} has no feature that can be read. Write numbers, strings or images.")
    return columns.make_table(shards.source, found, options)


def _read_lists(
    shards: Shards, names: list[str], label: str | None, options: ReadOptions
) -> tuple[dict[str, Column], list[str]]:
    """The columns of images, arrays and one-hot labels, and the names of the features of single values."""
    found, scalars, unusable = {}, [], []
    for name in names:
        feature = shards.features[name]
        if feature and feature.has_many_strings:
            unusable.append(name)
        elif feature is None or not shaping.is_tensor(shards, name, feature):
            scalars.append(name)
        elif name == label and (positions := _one_hot(shards, feature)) is not None:
            found[name] = columns.class_labels(shards.source, positions, options)
        elif column := shaping.read(shards, name, feature, options.columns.get(_trained(name, options) or ""), options):
            found[name] = column
        else:
            unusable.append(name)
    if unusable:
        message = "%s: leaving out %s. Only lists of numbers of one length, text and images can be read."
        log.warning(message, shards.source, files.describe(unusable, "feature"))
    return found, scalars


def _one_hot(shards: Shards, feature: Feature) -> Array | None:
    return columns.one_hot_classes(feature.values.reshape(shards.rows, -1)) if feature.length else None


def _trained(name: str, options: ReadOptions) -> str | None:
    inputs = tensors.trained_inputs(options)
    return name if name in inputs else tensors.trained_input(options) if len(inputs) == 1 else None


def _scalars(shards: Shards, name: str) -> Array:
    feature = shards.features.get(name)
    if feature is None or feature.kind != "bytes_list":
        return _numbers(shards, name)
    codes, texts = feature.strings()
    return np.array([text or None for text in texts], object)[codes]


def _numbers(shards: Shards, name: str) -> Array:
    feature, exact = shards.features.get(name), shards.features.get(manifest.exact_feature(name))
    column = feature.numbers() if feature else np.full(shards.rows, np.nan)
    if exact and np.isin(exact.lengths, (0, 8)).all():
        column[exact.lengths > 0] = exact.values.view("<f8")
        exact.release()
    storage.release(column)
    return column
