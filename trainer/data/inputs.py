"""Chooses the columns that a model reads, and the encoder for each."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from trainer.config.errors import InputError, some
from trainer.config.models import MODELS, model_of
from trainer.config.settings import Settings
from trainer.config.tasks import TASKS
from trainer.data import roles
from trainer.data.readers.kinds.image_paths import names_images
from trainer.data.spec import TableSpec
from trainer.data.splits import Split
from trainer.data.table import Table

log = logging.getLogger(__name__)

LEAST_SERIES_STEPS = 24


@dataclass(frozen=True)
class Inputs:
    encoders: dict[str, str]  # column -> its entry in ENCODERS
    left_out: dict[str, str]  # column -> reason
    identifiers: list[str]  # those of them that predictions repeat


def choose(
    config: Settings, train: Split, target: str, task: str, taken: Mapping[str, str], inherited: Collection[str] = ()
) -> Inputs:
    """`taken` are the columns that have another use, each with the reason. `inherited` are the inputs of the run
    in --init_from, whose weights need them even if they are constant here."""
    table = train.table
    ignored = [roles.find_column(table, name, "--ignore_columns") for name in config.ignore_columns]
    kept = [roles.find_column(table, name, "--column_types") for name in config.column_types or ()]
    possible = [table.file.input] if table.file.input else table.columns
    offered = [target] if TASKS[task].causal else [name for name in possible if name not in (target, *taken)]
    useless = {
        name: why
        for name, why in roles.useless_columns(train, [name for name in offered if name not in inherited]).items()
        if name not in kept or why == "empty"
    }
    names = [name for name in offered if name not in ignored]
    identifiers = [name for name in offered if useless.get(name) == "identifier"]

    if _as_series(config, train, task, [name for name in names if name not in identifiers]):
        encoders = {name: "series" for name in names if name not in identifiers}  # even a step that never varies
    else:
        encoders = {name: table.columns[name].kind for name in names if name not in useless}
    if TASKS[task].tokenizes_target:  # where a column of many different words is one to spell from
        sources = [
            name
            for name in names
            if name not in kept and not roles.ID_NAME.search(name) and _has_many_words(train, name)
        ]
        encoders |= dict.fromkeys(sources, "text")
    if not encoders and "file" not in identifiers:
        # Single words that never repeat, such as names, look like identifiers, but are all there is to read.
        words = [name for name in names if name in identifiers and table.columns[name].levels is not None]
        encoders = dict.fromkeys(words[-1:], "text")
    if encoder := _lone_encoder(config, table, task):
        encoders = {_lone_text(train, encoders or dict.fromkeys(names, ""), task): encoder}

    _check_lost_images(table, [name for name in names if name not in (*kept, *inherited)], encoders)

    reasons = {name: "ignored" if name in ignored else useless.get(name, "not read") for name in table.columns}
    left_out = {name: why for name, why in {**reasons, **taken}.items() if name not in (*encoders, target)}
    if not encoders:
        listed = ", ".join(f"{name} ({why})" for name, why in left_out.items()) or "there are no others"
        raise InputError(
            f"{table.source} has no column to predict {target!r} from: {listed}. "
            "To keep a column, name it in --column_types."
        )
    return Inputs(encoders, left_out, [name for name in identifiers if name in left_out])


def stored(spec: TableSpec, table: Table) -> Inputs:
    """The inputs that a run chose when it began."""
    if missing := [name for name in spec.encoders if name not in table.columns]:
        raise InputError(f"{table.source} lacks {some(map(repr, missing), 10)}, which the run was trained on.")
    identifiers = spec.named("identifier")
    roles_left_out = {name: it.role for name, it in spec.columns.items() if it.role not in ("input", "target")}
    left_out = {name: "not read" if role == "unused" else str(role) for name, role in roles_left_out.items()}
    return Inputs(spec.encoders, left_out, identifiers)


def _check_lost_images(table: Table, names: list[str], encoders: Collection[str]) -> None:
    """The names of images that were not found are no substitute for the images."""
    if any(column.values.ndim > 1 and column.kind != "vector" for column in table.columns.values()):
        return
    levels = {name: found for name in names if (found := table.columns[name].levels) is not None}
    lost = [name for name in levels if names_images(levels[name][:: len(levels[name]) // 60 or 1].tolist())]
    for name in lost:
        message = (
            f"{table.source}: column {name!r} names images, such as {levels[name][0][:60]!r}, but they are neither in "
            "the table's folder nor in just one of its subfolders. Move them there, or write out their paths."
        )
        if set(encoders) <= set(lost):
            raise InputError(f"{message} To learn from the names alone, give --column_types={name}:text.")
        log.warning("%s It is not read as images.", message)


def _has_many_words(train: Split, name: str) -> bool:
    return train.table.columns[name].kind == "category" and len(np.unique(train.values(name))) > max(
        50, len(train) / 20
    )


def _lone_encoder(config: Settings, table: Table, task: str) -> str | None:
    """The encoder of a model or a task that reads one column and nothing else."""
    chosen = model_of(config) if config.model or config.layers is not None else None
    encoder = "tree" if table.file.trees else chosen and chosen.encoder
    if not encoder:
        return TASKS[task].encoder
    if (chosen and chosen.encoder != encoder) or not TASKS[task].classes:
        models = " or ".join(name for name, model in MODELS.items() if model.encoder == encoder)
        raise InputError(f"Bracketed trees, --model={models} and --task=classification go only with one another.")
    return encoder


def _lone_text(train: Split, usable: dict[str, str], task: str) -> str:
    texts = [name for name in usable if train.table.columns[name].levels is not None]
    texts = [name for name in texts if usable[name] == "text"] or texts
    if len(texts) != 1:
        raise InputError(
            f"This {task} model reads one column of text, but {train.table.source} has "
            f"{', '.join(texts) or 'none'}. Check --data, or leave the others out with --ignore_columns."
        )
    return texts[0]


def _as_series(config: Settings, train: Split, task: str, names: list[str]) -> bool:
    if not names or any(train.table.columns[name].kind != "number" for name in names):
        return False
    if TASKS[task].tokenizes_target or (config.model is None and config.layers is None):
        return _looks_like_series(train, names)
    return not (model_of(config).own_code or model_of(config).family.dense)


def _looks_like_series(train: Split, names: list[str]) -> bool:
    """Whether a row of numbers is one quantity over time: long, and like itself a step later."""
    if len(names) < LEAST_SERIES_STEPS:
        return False
    rows = np.stack([train.values(name, most=500) for name in names], axis=1)
    if np.isnan(rows).any():
        return False
    spread = rows.std(axis=0)
    z = (rows - rows.mean(axis=0)) / np.where(spread > 0, spread, 1)
    neighbours = (z[:, 1:] * z[:, :-1]).mean(axis=0)
    return bool(np.median(neighbours) > 0.9 and np.median(spread) > 0.05 * spread.max())
