"""Puts the input's columns beside the answer's, as `predict` returns them."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from trainer.artifacts import predictions
from trainer.config.errors import InputError, some, suggest
from trainer.data import labels
from trainer.data.splits import Split
from trainer.data.table import Array, find_name

CHUNK = 100_000  # rows turned into Python values at once
# The columns of an answer that come only with a flag, by how their names start.
ON_REQUEST = {
    "reason_": "--reasons=3",
    "probability_": "--probabilities",
    "lower": "--interval=0.9",
    "upper": "--interval=0.9",
}

Columns = dict[str, list[Any]]


@dataclass(frozen=True)
class Chart:
    """The end of one series, and its forecast."""

    title: str
    times: tuple[str, str]  # the first and the last
    history: list[float]  # NaN at a gap
    answer: Columns


class Forecasts(Columns):
    """A forecast's columns, with charts of the first few series."""

    charts: Sequence[Chart] = ()


def usual(split: Split, echoed: Sequence[str], answer: Mapping[str, Array]) -> Columns:
    """Those of the `echoed` columns that the input has, and then the answer."""
    shown = [name for name in echoed if name in split.table.columns and name not in answer]
    return {name: _cells(split, name) for name in shown} | {name: _plain(values) for name, values in answer.items()}


def chosen(split: Split, wanted: Mapping[str, str], answer: Mapping[str, Array]) -> Columns:
    """`wanted` gives each column's source. A name that both the answer and the input have means the answer's."""
    available = list(dict.fromkeys([*split.table.columns, *answer]))
    columns = {}
    for name, source in wanted.items():
        if not (found := find_name(source, available)):
            raise InputError(f"--output_columns: there is no column {source!r}. {_remedy(name, source, split, answer)}")
        name = found if name == source and source.isdecimal() else name  # a position is no name
        columns[name] = _plain(answer[found]) if found in answer else _cells(split, found)
    return columns


def _remedy(name: str, source: str, split: Split, answer: Mapping[str, Array]) -> str:
    inputs = split.table.columns
    known = f"The answer has {some(answer, 20)}, and {split.table.source} has {some(inputs, 30)}."
    if name in answer:
        return f"The new name comes first: {source}={name}."
    if ":" in source and source.rpartition(":")[2] in (*inputs, *answer):
        return f"To rename a column, write {'='.join(source.rsplit(':', 1))}."
    if flag := next((flag for start, flag in ON_REQUEST.items() if source.startswith(start)), None):
        return f"{known} Columns such as this one come with {flag}."
    naming = f"To give the prediction that name, write {source}=prediction."
    return f"{suggest(source, [*inputs, *answer], otherwise=naming)} {known}"


def _cells(split: Split, name: str) -> list[str]:
    """As the file spelt them, or as they were read from a format that stores no text."""
    column = split.table.columns[name]
    if column.spelt is not None:
        return list(column.spelt[split.rows])
    if column.paths is None and column.values.ndim > 1:
        raise InputError(f"--output_columns: {name!r} holds {column.kind}s, which do not fit in a cell. Remove it.")
    return list(np.array(labels.spell_rows(column), object)[split.rows])


def _plain(values: Array) -> list[Any]:
    chunks = (predictions.plain(values[start : start + CHUNK]) for start in range(0, len(values), CHUNK))
    return list(itertools.chain.from_iterable(chunks))
