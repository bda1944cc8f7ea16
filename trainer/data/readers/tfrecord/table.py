"""Turns the features of records into a table's columns."""

import logging
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from trainer.config.errors import InputError
from trainer.data import storage
from trainer.data.readers import columns, files, tensors
from trainer.data.readers.tfrecord import manifest, shaping
from trainer.data.readers.tfrecord.features import Shards
from trainer.data.spec import CellFormat, Kind
from trainer.data.table import Array, Column, ReadOptions, Table

log = logging.getLogger(__name__)

LABEL_NAMES = (
    *("label", "labels", "image/class/label", "image/label", "image_label", "image_class"),
    *("class", "class_id", "target", "y"),
)


def usual_label(names: Iterable[str]) -> str | None:
    by_lower_case = {name.lower(): name for name in names}
    if "x" in by_lower_case and "z" in by_lower_case:  # then y is a coordinate
        by_lower_case.pop("y", None)
    return next((by_lower_case[name] for name in LABEL_NAMES if name in by_lower_case), None)


def to_table(shards: Shards, written: manifest.Manifest | None, options: ReadOptions) -> Table:
    """Gives back what `trainer convert` wrote, if `written` lists these shards. Otherwise it infers the columns."""
    if written and (split := written.split_of(shards.paths)):
        return _restore(shards, split, written.target, options)
    companions = {*map(manifest.shape_feature, shards.features), *map(manifest.exact_feature, shards.features)}
    names = sorted(shards.features.keys() - companions)
    target = columns.target_name(options)
    label = target if target in names else usual_label(names)
    lists = [name for name in names if shaping.is_list(shards, name)]
    found = {name: column for name in lists if (column := _list_column(shards, name, name == label, options))}
    if unusable := [name for name in lists if name not in found]:
        message = "%s: leaving out %s. Only lists of numbers of one length, text and images can be read."
        log.warning(message, shards.source, files.describe(unusable, "feature"))
    if any(column.values.ndim > 2 for column in found.values()):
        lists += filter(shaping.GEOMETRY.fullmatch, names)
    singles = [name for name in names if name not in lists]
    if not (found or singles):
        raise InputError(f"{shards.source} has no feature that can be read. Write numbers, strings or images.")
    new_name = _renamed(names, {name: column.kind for name, column in found.items()}, label, options)
    options = columns.with_types_by_name([new_name[name] for name in (*found, *singles)], options)
    typed = columns.typed(shards.source, {new_name[name]: _cells(shards, name) for name in singles}, options)
    return columns.make_table(shards.source, {new_name[name]: found[name] for name in found} | typed.columns, options)


def _list_column(shards: Shards, name: str, is_label: bool, options: ReadOptions) -> Column | None:
    feature = shards.features[name]
    if feature is None or feature.has_many_strings:
        return None
    if is_label and feature.length and (classes := columns.one_hot_classes(feature.as_matrix())) is not None:
        return columns.class_labels(shards.source, classes, options)
    trained = tensors.trained_inputs(options)
    only = next(iter(trained.values())) if len(trained) == 1 else None
    return shaping.read(shards, name, feature, trained.get(name, only), options)


def _renamed(names: list[str], kinds: dict[str, Kind], label: str | None, options: ReadOptions) -> dict[str, str]:
    """Each feature's column name. A lone image or array, and its label, take the names that the model knows."""
    inputs, trained = [name for name in kinds if kinds[name] in tensors.NAMES], list(tensors.trained_inputs(options))
    renames = {}
    if len(inputs) == 1 and not options.spec:
        renames[inputs[0]] = tensors.NAMES[kinds[inputs[0]]]
    elif len(inputs) == 1 == len(trained):
        renames[inputs[0]] = trained[0]
        if label and label not in options.columns:
            renames[label] = columns.target_name(options)
    return {name: new if (new := renames.get(name, name)) not in names else name for name in names}


def _restore(shards: Shards, split: manifest.SplitInfo, target: str | None, options: ReadOptions) -> Table:
    for path, rows in zip(shards.paths, np.diff([*shards.starts, shards.rows]), strict=True):
        if rows != split.shards[path.name]:
            raise InputError(
                f"{path} has {rows:,} records, but was written with {split.shards[path.name]:,}. "
                f"Copy it again, or delete {manifest.NAME} if it was changed on purpose."
            )
    kinds = split.kinds
    options = columns.with_types_by_name(kinds, options)
    new_name = _renamed(list(kinds), kinds, target, options) if options.spec else {name: name for name in kinds}
    found = {new: _restore_column(shards, split, name, new, options) for name, new in new_name.items()}
    return columns.make_table(shards.source, found, options, split.spec.file)


def _restore_column(shards: Shards, split: manifest.SplitInfo, name: str, new: str, options: ReadOptions) -> Column:
    """A column is typed again only if it is wanted as another kind."""
    feature, written, wanted = shards.features.get(name), split.spec.columns[name], columns.wanted_kind(new, options)
    mismatch = InputError(f"{shards.source} no longer matches {manifest.NAME}, in {name}. Delete that file.")
    assert written.kind
    if written.shape:
        shape = shaping.stated_shape(shards, name)
        if feature is None or shape is None or feature.length != np.prod(shape):
            raise mismatch
        trained = options.column(new)
        if trained.kind and not options.fit_tones and written.format not in (CellFormat(), trained.format):
            raise InputError(
                f"{shards.source}: {name} was converted with other 16-bit levels or another background than the "
                "training images. Give the image files, or convert all the splits in one command."
            )
        values = feature.values.reshape(-1, *shape)
        if written.kind in tensors.NAMES or options.column(new).shape not in ((), written.shape):
            column = tensors.named_tensor(shards.source, new, values, options)
        else:
            column = Column(written.kind, values)
    elif feature and (feature.kind == "bytes_list") != (written.kind in columns.NAMING_KINDS):
        raise mismatch
    elif wanted not in (None, written.kind):
        cells = _cells(shards, name)
        if written.kind == "date" and wanted in columns.NAMING_KINDS:
            spelt = np.datetime_as_string(np.rint(cells * 1000).astype("datetime64[ms]"), unit="auto")
            cells = np.where(np.isnan(cells), "", spelt)
        return columns.typed(shards.source, {new: cells}, options).columns[new]
    elif written.kind in columns.NAMING_KINDS:
        codes, texts = feature.strings() if feature else (np.zeros(shards.rows, np.int32), [""])
        column = columns.coded(codes, [*texts, *split.unused_levels.get(name, [])], written.kind, trim=False)
    else:
        column = Column(written.kind, _cells(shards, name))
    return replace(column, format=written.format)


def _cells(shards: Shards, name: str) -> Array:
    """Each record's string or number, with None or NaN where it has none."""
    feature, exact = shards.features.get(name), shards.features.get(manifest.exact_feature(name))
    if feature and feature.kind == "bytes_list":
        codes, texts = feature.strings()
        return np.array([text or None for text in texts], object)[codes]
    numbers = feature.numbers() if feature else np.full(shards.rows, np.nan)
    if exact and np.isin(exact.lengths, (0, 8)).all():
        numbers[exact.lengths > 0] = exact.values.view("<f8")
        exact.release()
    storage.release(numbers)
    return numbers
