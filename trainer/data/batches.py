"""Encoded examples, and the order in which training meets them."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from trainer.data.table import Array

FOLD = "fold"  # the input that holds `Table.folds`, as [rows, 1]


@dataclass(frozen=True)
class Examples:
    """One split. Splits of one table share its arrays."""

    arrays: dict[str, Array]  # the model's inputs and `target`, with one row per row of the table
    rows: Array
    padded: tuple[str, ...] = ()  # the inputs that are [rows, time, ids], with zeros after each sequence's end
    counts: Array | None = None  # per row of the arrays, how many tokens or nodes the loss sums over, if not one
    references: Sequence[Any] = ()  # per example, the target as it was written, where scoring needs that
    overlap: Array | None = None  # per example, whether training or validation held it too; None where none was
    units: Array | None = None  # per example, as in `Split`
    in_lanes: bool = False  # whether the rows are consecutive stretches of one text, to be met in order
    pooled_batches: int = 64  # sequences are grouped by length within this many batches, which keeps batches varied
    row_weights: Array | None = None  # per row of the arrays, as the file gives them; None where all weigh the same
    steps: dict[str, Array] = field(
        default_factory=dict
    )  # for each array whose rows are windows, what they are cut from

    @property
    def given_weights(self) -> Array | None:
        """Each example's weight as the file gives it. In a score, it counts as that many copies."""
        return None if self.row_weights is None else self.row_weights[self.rows]

    @property
    def weights(self) -> Array | None:
        """Each example's weight, scaled to a mean of 1. A loss over tokens takes that mean over the tokens."""
        if (given := self.given_weights) is None:
            return None
        return np.asarray(given / np.average(given, weights=None if self.counts is None else self.counts[self.rows]))

    def weighted(self, weights: Array | None) -> Self:
        """With a weight for each example."""
        return replace(self, row_weights=None if weights is None else self._by_row(weights, np.float64))

    def for_training(self) -> Self:
        """With the `weights` among the arrays, so that each batch has them as `weight`."""
        if (weights := self.weights) is None:
            return self
        return replace(self, arrays=self.arrays | {"weight": self._by_row(weights, np.float32)})

    def _by_row(self, values: Array, dtype: type[np.floating[Any]]) -> Array:
        spread = np.zeros(self.rows.max() + 1, dtype)
        spread[self.rows] = values
        return spread

    def lengths(self) -> Array | None:
        """Per row of the arrays, the length to group by, if examples differ in length."""
        sizes = [np.count_nonzero(self.arrays[name][..., 0], axis=1) for name in self.padded]
        sizes += [] if self.counts is None else [self.counts]
        return np.sum(sizes, axis=0) if sizes and not self.in_lanes else None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> Array:
        return self.arrays[name][self.rows]

    def with_targets(self, rows: Array, arrays: dict[str, Array], **fields: Any) -> Self:
        """Those rows of the encoded inputs, with the arrays that a head adds."""
        return replace(self, arrays=self.arrays | arrays, rows=rows, **fields)

    def with_windows(self, name: str, steps: Array, length: int) -> Self:
        """With an array whose row i is `steps[i : i + length]`. It is a view, and takes no memory."""
        windows = np.moveaxis(np.lib.stride_tricks.sliding_window_view(steps, length, axis=0), -1, 1)
        return replace(self, arrays=self.arrays | {name: windows}, steps=self.steps | {name: steps})

    def where(self, chosen: Array) -> Self:
        """The examples that a mask chooses."""
        references = list(itertools.compress(self.references, chosen))
        units = None if self.units is None else self.units[chosen]
        return replace(self, rows=self.rows[chosen], references=references, overlap=None, units=units)

    def take(self, rows: Array) -> dict[str, Array]:
        return {name: array[rows] for name, array in self.arrays.items()}


class Order:
    """Batches are cut from an endless line of shuffled passes over the examples.

    So every batch is full, each pass holds each example once, and a batch depends only on (seed, step).
    """

    def __init__(self, examples: Examples, batch_size: int, seed: int) -> None:
        self._examples, self._batch_size, self._seed = examples, batch_size, seed
        self._lengths = examples.lengths()
        self._pass = functools.lru_cache(maxsize=2)(self._shuffle)

    def _shuffle(self, number: int) -> Array:
        rows, size = self._examples.rows.astype(np.int32), self._batch_size
        if self._examples.in_lanes:
            return rows.reshape(size, -1).T.ravel()
        random = np.random.default_rng([self._seed, number])
        rows = random.permutation(rows)
        if self._lengths is not None:
            first = min(-number * len(rows) % size, len(rows))  # these finish a batch that the last pass began
            whole = rows[first : first + (len(rows) - first) // size * size]
            pools = np.arange(len(whole)) // (self._examples.pooled_batches * size)
            whole[:] = random.permutation(whole[np.lexsort((self._lengths[whole], pools))].reshape(-1, size)).ravel()
        return rows

    def rows(self, first_step: int, steps: int) -> Array:
        """[steps, batch_size] positions in the examples' arrays."""
        size = len(self._examples)
        start, stop = first_step * self._batch_size, (first_step + steps) * self._batch_size
        passes = range(start // size, (stop - 1) // size + 1)
        parts = [self._pass(number)[max(0, start - number * size) : stop - number * size] for number in passes]
        return np.concatenate(parts).reshape(steps, self._batch_size)
