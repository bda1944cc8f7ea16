"""Deciding what an array of examples is (images, a table or a tensor), and fitting it to a model's input."""

import logging
import math

import numpy as np

from trainer.config.errors import InputError
from trainer.data import storage
from trainer.data.readers import files, pixels
from trainer.data.readers.columns import make_table, numbers, target_name, wanted_kind
from trainer.data.spec import ColumnSpec
from trainer.data.table import Array, Column, ReadOptions, Table

log = logging.getLogger(__name__)

MAX_COLUMNS = 20_000
CHANNELS = (1, 3)
NAMES = {"image": "image", "array": "features"}  # of a lone input, by its kind


def describe(trained: ColumnSpec) -> str:
    return f"{trained.kind}s of {'x'.join(map(str, trained.shape))}"


def trained_inputs(options: ReadOptions) -> dict[str, ColumnSpec]:
    """The training data's image and array columns."""
    return {name: column for name, column in options.columns.items() if column.kind and column.shape}


def trained_input(options: ReadOptions) -> str | None:
    """The name of the first of them."""
    return next(iter(trained_inputs(options)), None)


def tensor_table(source: str, values: Array, labels: Column | None, options: ReadOptions) -> Table:
    """A table of `values`, whose first axis counts the examples, and their labels."""
    if values.dtype.kind not in "biuf":
        raise InputError(f"{source} holds {values.dtype} values, not numbers. Give text as a table or a frame.")
    if values.ndim == 0 or values.size == 0:
        raise InputError(f"{source} holds no examples: its shape is {values.shape}.")
    if name := trained_input(options):
        columns = {name: conform(source, values, options.column(name))}
    elif values.ndim <= 2 or options.spec:
        columns = _matrix(source, values, options)
    else:
        column = infer(source, values, options)
        columns = {NAMES[column.kind]: column}
    if labels is not None:
        rows = len(next(iter(columns.values())).values)
        if rows != len(labels.values):
            raise InputError(
                f"{source} has {rows:,} examples but {len(labels.values):,} labels. "
                "Check that they belong together, and that the first axis counts the examples."
            )
        columns[target_name(options)] = labels
    return make_table(source, columns, options)


def named_tensor(source: str, name: str, values: Array, options: ReadOptions) -> Column:
    """One of several columns. It is fitted to the model's input of the same name, if there is one."""
    trained = trained_inputs(options).get(name)
    source = f"{source} ({name})"
    return conform(source, values, trained) if trained else infer(source, values, options)


def infer(source: str, values: Array, options: ReadOptions) -> Column:
    """Bytes in the shape of images are images; any other tensor is an array."""
    images = _channels_last(values)
    if images is not None and (values.dtype == np.uint8 or options.image_size):
        shape = (*(options.image_size or images.shape[1:3]), images.shape[3])
        return Column("image", pixels.resize(pixels.as_bytes(source, images), shape))
    return Column("array", _floats(source, values))


def conform(source: str, values: Array, trained: ColumnSpec) -> Column:
    """Gives `values` the shape and scale that the model was trained on."""
    rows = _reshape(values, trained)
    if rows is None and trained.kind == "image":
        one_image = values.ndim == 3 and values.shape[2] in CHANNELS
        rows = _channels_last(values[None] if one_image else values)
    if rows is None:
        raise InputError(
            f"{source} has the shape {values.shape}, but the model was trained on {describe(trained)}. "
            f"Give an array of (examples, {', '.join(map(str, trained.shape))})."
        )
    if trained.kind == "image":
        return Column("image", pixels.resize(pixels.as_bytes(source, rows), trained.shape), format=trained.format)
    values = _floats(source, _scaled_like(source, rows, trained) if trained.range else rows)
    return Column(trained.kind or "array", values, format=trained.format)


def _reshape(values: Array, trained: ColumnSpec) -> Array | None:
    """`values` as [rows, *shape], if they differ only by axes of length 1, or are flat, or one example."""
    axes = [size for size in trained.shape if size != 1]
    forms = [axes]
    if trained.kind != "image" or trained.shape[2] == 1:  # flat colour could be RGBRGB... or RR...GG...BB...
        forms.append([math.prod(axes)])
    for example in (values.shape[1:], values.shape):
        if [size for size in example if size != 1] in forms:
            return values.reshape(-1, *trained.shape)
    if trained.kind == "image" and values.shape == (trained.shape[2], *trained.shape[:2]):
        return np.moveaxis(values, 0, 2)[None]
    return None


def _channels_last(values: Array) -> Array | None:
    if values.ndim == 3:
        return values[..., None]
    if values.ndim == 4 and values.shape[3] in CHANNELS:
        return values
    if values.ndim == 4 and values.shape[1] in CHANNELS:
        return np.moveaxis(values, 1, 3)
    return None


def _scaled_like(source: str, values: Array, trained: ColumnSpec) -> Array:
    """Divides pixels by 255 for a model of values from 0 to 1, and warns of any other change of scale."""
    low, high = trained.range or (0, 255)
    largest = float(values.max())
    if low >= 0 and high <= 1 < largest and values.dtype == np.uint8:
        log.info("%s: dividing by 255, as the model was trained on values from 0 to 1.", source)
        return storage.map_rows(values, np.float32, lambda rows: rows / np.where(pixels.in_0_to_1(rows), 1, 255))
    if largest > high + 5 * (high - low) or (0 < largest <= 1 and (low, high) == (0, 255)):
        message = "%s has values up to %g, but the model was trained on %g to %g. Is it scaled the same way?"
        log.warning(message, source, largest, low, high)
    return values


def _floats(source: str, values: Array) -> Array:
    with np.errstate(over="ignore"):
        floats = values if values.dtype == np.float32 else storage.map_rows(values, np.float32, np.asarray)
    for rows in storage.chunks(floats):
        if not (finite := np.isfinite(floats[rows])).all():
            row, *place = np.argwhere(~finite)[0].tolist()
            index = [rows.start + row, *place]
            raise InputError(
                f"{source}: the value at {index} is {values[tuple(index)]}. "
                "Replace it with a finite number that fits in float32."
            )
    return floats


def _matrix(source: str, values: Array, options: ReadOptions) -> dict[str, Column]:
    """Columns named by position from 1, as in a table with no header."""
    if options.spec:
        values, names = _match_columns(source, values, options)
    else:
        values = values.reshape(len(values), -1)
        names = [str(position + 1) for position in range(values.shape[1])]
    if len(names) > MAX_COLUMNS:
        raise InputError(
            f"{source} has {len(names):,} columns; the limit is {MAX_COLUMNS:,}. "
            "If each row is an image or a series, save it as (examples, steps, values)."
        )
    values = values.view(np.uint8) if values.dtype == bool else values
    return {
        name: numbers(source, name, values[:, position], wanted_kind(name, options))
        for position, name in enumerate(names)
    }


def _match_columns(source: str, values: Array, options: ReadOptions) -> tuple[Array, list[str]]:
    """Names the columns as in training, where the target's column may be absent."""
    known = list(options.columns)
    features = [name for name in known if name != target_name(options)]
    one_example = values.ndim == 1 and len(features) > 1
    matrix = values.reshape(1 if one_example else len(values), -1)
    for names in (features, [name for name in known if name.isdecimal()]):
        if matrix.shape[1] == len(names) and all(map(str.isdecimal, features)):
            return matrix, sorted(names, key=int)
    raise InputError(
        f"{source} has the shape {values.shape} and no column names, but the model was trained on "
        f"{files.describe(features, 'column')}. Give those columns."
    )
