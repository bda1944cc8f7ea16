"""Turns the features of records into a table's columns, as a manifest describes them or as they are inferred."""

import math
from dataclasses import replace

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers import columns, kinds, pixels, tensors
from trainer.data.readers.tfrecord import inference
from trainer.data.readers.tfrecord.features import Shards
from trainer.data.readers.tfrecord.manifest import SplitInfo
from trainer.data.spec import CellFormat, ColumnSpec
from trainer.data.table import Column, ReadOptions, Table


def to_table(shards: Shards, written: SplitInfo | None, label: str | None, options: ReadOptions) -> Table:
    """Single values are typed as a table's are, unless they were `written` in the kind that is wanted."""
    described = written.spec.columns if written else inference.describe(shards, tensors.trained_inputs(options))
    inputs = [name for name, column in described.items() if column.kind in tensors.NAMES and name != label]
    renames = _names_in_training(inputs, label, options)
    features = {name if renames.get(name, name) in described else renames[name]: name for name in described}
    options = kinds.with_names(shards.source, features, options)
    found, cells = {}, {}
    for name, feature in features.items():
        column, wanted = described[feature], columns.wanted_kind(name, options)
        if column.shape or column.kind == "image":
            found[name] = _tensor(shards, feature, column, name, feature == label, options)
        elif written and wanted in (None, column.kind):
            found[name] = _as_written(shards, feature, column, written.unused_levels.get(feature, []))
        elif column.kind == "date" and wanted in columns.NAMING_KINDS:
            cells[name] = np.rint(shards.cells(feature) * 1000).astype("datetime64[ms]")
        else:
            cells[name] = shards.cells(feature)
    found |= columns.typed(shards.source, cells, options).columns
    if written:
        return columns.make_table(shards.source, {name: found[name] for name in features}, options, written.spec.file)
    if len(inputs) == 1 and not options.spec and (usual := tensors.NAMES[found[inputs[0]].kind]) not in found:
        found = {usual: found.pop(inputs[0])} | found
    return columns.make_table(shards.source, found, options)


def _names_in_training(inputs: list[str], label: str | None, options: ReadOptions) -> dict[str, str]:
    """A lone image or array, and its label, take the names that the model knows."""
    trained = list(tensors.trained_inputs(options))
    if not len(inputs) == 1 == len(trained):
        return {}
    renames = {label: columns.target_name(options)} if label and label not in options.columns else {}
    return renames | {inputs[0]: trained[0]}


def _tensor(
    shards: Shards, feature: str, column: ColumnSpec, name: str, is_label: bool, options: ReadOptions
) -> Column:
    trained = tensors.trained_inputs(options).get(name)
    if not column.shape:
        return _decoded(shards, feature, trained, options)
    values = shards.features[feature].values
    if values.size != shards.rows * math.prod(column.shape):  # four bytes for each value
        values = values.view("<f4")
    values = values.reshape(shards.rows, *column.shape)
    if column.kind == "vector" and (not trained or trained.shape == column.shape):
        return Column("vector", values)  # which may have gaps, unlike an array
    if is_label and columns.is_one_hot(values):
        return columns.label_column(shards.source, values, options)
    if column.kind == "image" and not trained:
        values = pixels.as_bytes(shards.source, values)
    found = tensors.named_tensor(shards.source, name, values, options)
    if column.format == CellFormat():
        return found
    if trained and not options.fit_tones and column.format != trained.format:
        raise InputError(
            f"{shards.source}: {feature} was converted with other 16-bit levels or another background than the "
            "training images. Give the image files, or convert all the splits in one command."
        )
    return replace(found, format=column.format)


def _decoded(shards: Shards, feature: str, trained: ColumnSpec | None, options: ReadOptions) -> Column:
    from trainer.data.readers.decoding import Picture, decode_all

    content, offsets = shards.features[feature].values, shards.features[feature].offsets()

    def picture(row: int) -> Picture:
        return f"{shards.place(row)} ({feature})", content[offsets[row] : offsets[row + 1]].tobytes()

    return decode_all(shards.source, shards.rows, picture, trained, options)


def _as_written(shards: Shards, feature: str, column: ColumnSpec, unused_levels: list[str]) -> Column:
    assert column.kind
    if column.kind not in columns.NAMING_KINDS:
        return Column(column.kind, shards.cells(feature), format=column.format)
    codes, texts = shards.features[feature].strings()
    return replace(columns.coded(codes, [*texts, *unused_levels], column.kind, trim=False), format=column.format)
