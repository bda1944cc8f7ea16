"""Encoded examples, and the order in which training meets them."""

import functools
from dataclasses import dataclass

import numpy as np

from trainer.data.table import Array


@dataclass(frozen=True)
class Examples:
    """One split. Splits of one table share its arrays."""

    arrays: dict[str, Array]  # the model's inputs and `target`, with one row per row of the table
    rows: Array

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, name: str) -> Array:
        return self.arrays[name][self.rows]

    def take(self, rows: Array) -> dict[str, Array]:
        return {name: array[rows] for name, array in self.arrays.items()}


class Order:
    """Batches are cut from an endless line of shuffled passes over the examples.

    So every batch is full, each pass holds each example once, and a batch depends only on (seed, step).
    """

    def __init__(self, examples: Examples, batch_size: int, seed: int) -> None:
        self._examples, self._batch_size, self._seed = examples, batch_size, seed
        self._pass = functools.lru_cache(maxsize=2)(self._shuffle)

    def _shuffle(self, number: int) -> Array:
        return np.random.default_rng([self._seed, number]).permutation(self._examples.rows).astype(np.int32)

    def rows(self, first_step: int, steps: int) -> Array:
        """[steps, batch_size] positions in the examples' arrays."""
        size = len(self._examples)
        start, stop = first_step * self._batch_size, (first_step + steps) * self._batch_size
        passes = range(start // size, (stop - 1) // size + 1)
        parts = [self._pass(number)[max(0, start - number * size) : stop - number * size] for number in passes]
        return np.concatenate(parts).reshape(steps, self._batch_size)
