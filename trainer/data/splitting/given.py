"""The splits that the data itself gives: as files of its own, or in a column that names each row's split."""

import logging
import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from trainer.config.errors import InputError, some
from trainer.config.settings import SETTINGS, Settings
from trainer.data import labelling, labels
from trainer.data.readers.splits import SPLITS
from trainer.data.readers.tables.spelling import truth
from trainer.data.roles import Roles
from trainer.data.spec import Splitter
from trainer.data.splits import HELD_OUT, Split, present
from trainer.data.table import Array, Source, Table

log = logging.getLogger(__name__)

_HOLDOUT = re.compile(r"h[oe]ld[-_ ]?out")


def splits(
    config: Settings, source: Source, named: Roles, task: str, stored: Splitter | None
) -> tuple[Split, dict[str, Split], tuple[str, ...]]:
    """The rows left to draw from, the given splits, and the names of those that have a placeholder for a target."""
    is_declared = config.split_column or config.split != "random"
    marked = marked_rows(source.train, named.split) if named.split and is_declared else {}
    whole = labelling.labelled(source.train, named.targets, named.weight, marked.pop("train", None))
    parts = {name: Split(source.train, rows) for name, rows in marked.items()}
    parts |= {name: Split.whole(table) for name in HELD_OUT if (table := getattr(source, name)) is not None}
    given, unlabelled = {}, []
    for name, part in parts.items():
        if getattr(config, f"{name}_data") or (stored and name in stored.unlabelled):
            continue
        place = f"The {name} part of " * (part.table is source.train) + part.table.source
        if not labelling.has_target(part.table, named.targets, part.rows)[part.rows].any():
            log.info("%s has no labels, so it is not used as the %s split.", place, name)
        elif not stored and (value := labelling.placeholder(part, whole, named.target, task)):
            log.info(
                "%s has no labels but the placeholder %s, so it is not the %s split. If these are true labels, give "
                "the rows as --%s_data.",
                *(place, value, name, name),
            )
            unlabelled.append(name)
        else:
            given[name] = labelling.labelled(part.table, named.targets, named.weight, part.rows)
    return whole, given, tuple(unlabelled)


def warn_of_idle_settings(config: Settings, given: Collection[str], drawn: Collection[str]) -> None:
    """Names the settings that have no effect on these splits."""
    for name in given:
        if getattr(config, setting := f"{name}_fraction") not in (0, SETTINGS[setting].default):
            log.warning("--%s has no effect, because the %s split is given.", setting, name)
    if config.time_column and (not drawn or config.split in ("random", "group")):
        cause = f"of --split={config.split}" if drawn else "no split is drawn"
        log.warning("--time_column has no effect, because %s.", cause)


def find_split_column(table: Table, named: Roles) -> str | None:
    """The first column that holds only names of splits: train, and at least one other."""
    for name in named.free(table):
        levels = table.columns[name].levels
        if name not in named.kept and levels is not None and len(levels) <= 3 * len(SPLITS):
            found = set(_splits_of(levels.tolist()))
            if None not in found and {"train"} < found:
                return name
    return None


def _splits_of(words: list[str]) -> list[str | None]:
    """The split that each word names. A holdout is the test split, unless another word names that."""
    has_test = any(SPLITS.get(word.lower()) == "test" for word in words)
    holdout = "validation" if has_test else "test"
    return [holdout if _HOLDOUT.fullmatch(word.lower()) else SPLITS.get(word.lower()) for word in words]


def _splits_of_truths(name: str, words: list[str]) -> list[str | None]:
    """In a column such as is_train or is_test, true means the split that the name gives."""
    meant = set(_splits_of(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name))) - {None}
    if len(meant) != 1:
        return [None] * len(words)
    [split] = meant
    meanings: dict[bool | None, str | None] = {True: split, False: "test" if split == "train" else "train"}
    return [meanings.get(truth(word)) for word in words]


def marked_rows(table: Table, name: str) -> dict[str, Array]:
    """The rows of each split that the column names. A row with a blank cell is a training row."""
    column = table.columns[name]
    filled = present(column)
    values = np.unique(column.values[filled])
    words = labels.spell_rows(replace(column, values=values))
    named = [one or other for one, other in zip(_splits_of(words), _splits_of_truths(name, words), strict=True)]
    if None in named or not named:
        strays = [repr(word) for word, split in zip(words, named, strict=True) if not split]
        raise InputError(
            f"--split_column: {name!r} of {table.source} holds {some(strays, 5) or 'nothing'}, where train, "
            "validation or test is expected, or true and false under a name such as is_train. To keep rows with one "
            "value together, use --group_column."
        )
    if "train" not in named:
        raise InputError(f"--split_column: {name!r} of {table.source} marks no row as train. Mark the training rows.")
    if blank := np.count_nonzero(~filled):
        log.warning("%s: %s rows have no %r, and count as training rows.", table.source, f"{blank:,}", name)
    return {
        split: np.flatnonzero(np.isin(column.values, values[np.array(named) == split]) | (~filled & (split == "train")))
        for split in dict.fromkeys(filter(None, named))
    }
