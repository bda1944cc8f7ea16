"""Answers for rows in which some columns have other values. Encoded values are swapped, and not made again."""

import collections
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trainer import terminal
from trainer.data.batches import Examples
from trainer.data.splits import Split
from trainer.data.table import Array, Column, Table
from trainer.engine.explaining.outcomes import outcomes_of
from trainer.engine.inference import WORTH_COMPILING, Arrays, Inference
from trainer.heads.base import Head

CHUNK_CELLS = 1 << 23
# From a target's number, its values for some variants, and the rows that they came from: numbers for each variant.
Measure = Callable[[int, Array, Array], Array]


@dataclass(frozen=True)
class Rows:
    table: Table
    arrays: Arrays  # the same rows, encoded


@dataclass(frozen=True)
class Swap:
    """Each of the `rows`, with the `columns` taken from its donor."""

    columns: Sequence[str]
    rows: Array
    donors: Array
    source: Rows | None = None  # of the donors; None where they are among the rows


class Model:
    """What explanations ask of a model."""

    def __init__(self, head: Head[Any], answers: Inference) -> None:
        self.head, self.encoders, self.outcomes, self._answers = head, head.encoders, outcomes_of(head), answers

    def values(self, examples: Examples) -> list[Array]:
        """For each target."""

        def reduce(answer: Arrays) -> Arrays:
            return {outcome.name: outcome.values(answer) for outcome in self.outcomes}

        return list(self._answers({}, examples, reduce=reduce).values())

    def encode(self, columns: Mapping[str, Column]) -> Rows:
        """With the inputs that read only these columns."""
        table = Table("", dict(columns))
        encoders = {name: it for name, it in self.encoders.by_input.items() if columns.keys() >= set(it.columns)}
        with terminal.without_progress():
            return Rows(table, {name: encoder.encode_table(table) for name, encoder in encoders.items()})

    def places(self, columns: Sequence[str]) -> dict[str, list[int]]:
        """The inputs that hold the columns, each with the positions on its second axis, or none for the whole input."""
        places: dict[str, list[int]] = {}
        for name, position in (place for column in columns for place in self._places[column]):
            places.setdefault(name, []).extend(position)
        return places

    @functools.cached_property
    def _places(self) -> dict[str, list[tuple[str, list[int]]]]:
        places = collections.defaultdict(list)
        for name, encoder in self.encoders.by_input.items():
            side_by_side = len(encoder.columns) > 1 and not encoder.padded
            for position, column in enumerate(encoder.sources):
                places[column].append((name, [position] * side_by_side))
        return places


class Variants:
    """Some encoded rows, and what the model answers when they are changed."""

    def __init__(self, model: Model, table: Table, examples: Examples) -> None:
        """`table` holds just the rows of the `examples`."""
        self.model, self.outcomes = model, model.outcomes
        self.rows, self._padded = Rows(table, examples.take(examples.rows)), examples.padded
        self.count = len(examples)
        self.values = model.values(Examples(self.rows.arrays, np.arange(self.count), self._padded))
        self.subjects = [outcome.subjects(own) for outcome, own in zip(self.outcomes, self.values, strict=True)]
        self.strengths = self._measured(self._strengths, self.values, np.arange(self.count))  # [rows, targets]

    def strengths_after(self, swaps: Sequence[Swap]) -> list[Array]:
        """For each swap, [rows, targets]."""
        return self.measure(swaps, self._strengths)

    def measure(
        self, swaps: Sequence[Swap], measure: Measure, show: Callable[[float], None] | None = None
    ) -> list[Array]:
        """For each swap, what `measure` gives for its rows, with the targets side by side.

        A row that a swap leaves as it was is not run again. `show` is told which share of the work is done.
        """
        unchanged = self._measured(measure, self.values, np.arange(self.count))
        changes = [self._changes(swap) for swap in swaps]
        real = [replace(it, rows=it.rows[at], donors=it.donors[at]) for it, at in zip(swaps, changes, strict=True)]
        ends = np.cumsum([0, *(len(swap.rows) for swap in real)])
        measured, size = np.empty((ends[-1], unchanged.shape[1])), self._chunk_size(swaps)
        for start in range(0, ends[-1], size):
            first, last = np.searchsorted(ends, start, "right") - 1, np.searchsorted(ends[:-1], start + size)
            cuts = [(real[n], slice(max(0, start - ends[n]), start + size - ends[n])) for n in range(first, last)]
            parts = [replace(swap, rows=swap.rows[cut], donors=swap.donors[cut]) for swap, cut in cuts]
            rows = np.concatenate([part.rows for part in parts])
            measured[start : start + size] = self._measured(measure, self.model.values(self._apply(parts, rows)), rows)
            if show:
                show((start + len(rows)) / ends[-1])
        results = [unchanged[swap.rows] for swap in swaps]
        for result, changed, start, end in zip(results, changes, ends, ends[1:], strict=False):
            result[changed] = measured[start:end]
        return results

    def _strengths(self, target: int, values: Array, rows: Array) -> Array:
        return self.outcomes[target].strengths(values, self.subjects[target][rows])

    def _measured(self, measure: Measure, values: Sequence[Array], rows: Array) -> Array:
        return np.column_stack([measure(target, own, rows) for target, own in enumerate(values)]).astype(float)

    def _chunk_size(self, swaps: Sequence[Swap]) -> int:
        """Narrow rows come in chunks that are just worth compiling, so that all compiled batches have one size."""
        sources = {id(it): it.arrays for it in (self.rows, *(swap.source for swap in swaps)) if it}.values()
        widths = [max(math.prod(it[name].shape[1:]) for it in sources if name in it) for name in self.rows.arrays]
        return max(1, min(WORTH_COMPILING, CHUNK_CELLS // (sum(widths) + sum(own.shape[1] for own in self.values))))

    def _changes(self, swap: Swap) -> Array:
        """Whether each row may differ after the swap."""
        changes = np.zeros(len(swap.rows), bool)
        for name, positions in self.model.places(swap.columns).items():
            if not positions:
                return np.ones(len(swap.rows), bool)
            old = self.rows.arrays[name][swap.rows[:, None], positions]
            new = (swap.source or self.rows).arrays[name][swap.donors[:, None], positions]
            differs = (old != new) & ((old == old) | (new == new))  # NaN is a gap
            changes |= differs.any(axis=tuple(range(1, differs.ndim)))
        return changes

    def _apply(self, swaps: Sequence[Swap], rows: Array) -> Examples:
        arrays, start = {name: array[rows] for name, array in self.rows.arrays.items()}, 0
        for swap in swaps:
            own, source = slice(start, start := start + len(swap.rows)), swap.source or self.rows
            for name, positions in self.model.places(swap.columns).items():
                if positions:
                    arrays[name][own, positions] = source.arrays[name][swap.donors[:, None], positions]
                elif len(swap.rows):
                    whole = self._whole_input(name, swap, source)
                    arrays[name] = _padded_like(arrays[name], whole)
                    arrays[name][own] = _padded_like(whole, arrays[name])
        return Examples(arrays, np.arange(len(rows)), self._padded)

    def _whole_input(self, name: str, swap: Swap, source: Rows) -> Array:
        """Only a sequence that joins swapped columns with others is encoded again."""
        encoder = self.model.encoders.by_input[name]
        if not (kept := [column for column in encoder.columns if column not in swap.columns]):
            return np.asarray(source.arrays[name][swap.donors])
        swapped = Split(source.table, swap.donors).taken([column for column in encoder.columns if column not in kept])
        return encoder.encode_table(Table("", swapped.columns | Split(self.rows.table, swap.rows).taken(kept).columns))


def _padded_like(array: Array, other: Array) -> Array:
    """With zeros after its sequences, if the other's are longer."""
    missing = [max(0, theirs - own) for own, theirs in zip(array.shape[1:], other.shape[1:], strict=True)]
    return np.pad(array, [(0, count) for count in (0, *missing)]) if any(missing) else array


def column_like(column: Column, values: Array) -> Column:
    """A column of the same kind that holds these raw values. An empty string is a missing value."""
    if column.levels is None:
        return Column(column.kind, values, format=column.format)
    levels = sorted(set(values.tolist()) - {""})
    codes = {level: code for code, level in enumerate(levels)}
    coded = np.array([codes.get(value, -1) for value in values.tolist()], np.int32)
    return Column(column.kind, coded, np.array(levels, object), column.format)
