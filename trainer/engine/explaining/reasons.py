"""What moved each row's answer: its cells against the values that were typical in training, and its texts' words."""

import functools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from trainer import terminal
from trainer.data import labels
from trainer.data.batches import Examples
from trainer.data.splits import Split
from trainer.data.table import Array, Table
from trainer.engine.explaining import words
from trainer.engine.explaining.outcomes import Outcome
from trainer.engine.explaining.variants import Model, Rows, Swap, Variants, column_like
from trainer.engine.inference import Arrays

MOST_VALUES, ROW_PASSES = 5, 200  # typical values for each column; a wide table gets fewer, to about this many in all
BLOCK_PASSES, BLOCK_CELLS, BLOCK_TEXTS = 1 << 20, 1 << 24, 128  # a block of rows is explained at once
NOISE = 1e-4  # of a strength, in its unit

Reason = tuple[float, str]  # the change in the answer, and what made it


class Reasons:
    """A row's reasons do not depend on the other rows."""

    def __init__(self, model: Model, table: Table, count: int) -> None:
        self._model, self._table, self._count = model, table, count
        self._texts = [name for name in model.encoders.columns if table.columns[name].kind == "text"]
        self._columns = [name for name in model.encoders.columns if name not in self._texts]
        most, typical = int(np.clip(ROW_PASSES // max(1, len(self._columns)), 1, MOST_VALUES)), model.encoders.typical()
        self._typical = {name: _thinned(*typical[name], most) for name in self._columns}

    def columns(self, examples: Examples) -> Arrays:
        """`reason_1` and so on, for each target. A row with too few reasons has empty ones."""
        outcomes = self._model.outcomes
        found: list[list[list[str]]] = [[[] for _ in range(self._count)] for _ in outcomes]
        with terminal.progress("reasons", len(examples)) as update:
            for start in range(0, len(examples), size := self._block_size(examples)):
                rows = examples.rows[start : start + size]
                table = Split(self._table, rows).taken(self._model.encoders.columns)
                variants = Variants(self._model, table, replace(examples, rows=rows))
                for own, texts in zip(found, self._of_block(variants), strict=True):
                    for column, cells in zip(own, zip(*texts, strict=True), strict=True):
                        column += cells
                update(start + len(rows), "")
        pairs = zip(outcomes, found, strict=True)
        return {
            f"reason_{n}{outcome.suffix}": np.array(column, object)
            for outcome, own in pairs
            for n, column in enumerate(own, 1)
        }

    @functools.cached_property
    def _source(self) -> Rows:
        """Its first rows hold each column's typical values."""
        size = max(len(values) for values, _ in self._typical.values())
        cycled = {name: values[np.arange(size) % len(values)] for name, (values, _) in self._typical.items()}
        return self._model.encode({name: column_like(self._table.columns[name], cycled[name]) for name in cycled})

    def _block_size(self, examples: Examples) -> int:
        passes = sum(len(values) for values, _ in self._typical.values())
        cells = sum(math.prod(array.shape[1:]) for array in examples.arrays.values())
        cells += sum(len(outcome.labels) for outcome in self._model.outcomes)
        return max(1, min(BLOCK_TEXTS if self._texts else BLOCK_PASSES // passes, BLOCK_CELLS // cells))

    def _of_block(self, variants: Variants) -> Iterator[list[list[str]]]:
        """For each target, each row's reasons."""
        table, rows = variants.rows.table, range(variants.count)
        typical = self._typical_strengths(variants)
        in_texts = {name: words.word_effects(variants, name, rows) for name in self._texts}
        for target, outcome in enumerate(variants.outcomes):
            strengths = variants.strengths[:, target]
            reasons = self._of_cells(table, _changes(outcome, typical[..., target], strengths[:, None]))
            for name, effects in in_texts.items():
                for row, own in effects:
                    changes = _changes(outcome, np.array(list(own.values()))[:, target], strengths[row]).tolist()
                    reasons[row] += [(x, f"{name} has '{word}'") for x, word in zip(changes, own, strict=True) if x]
            subjects = np.array(outcome.phrases, object)[variants.subjects[target]]
            yield [self._spelt(own, subject) for own, subject in zip(reasons, subjects, strict=True)]

    def _typical_strengths(self, variants: Variants) -> Array:
        """[rows, columns, targets]: the mean strength over each column's typical values."""
        rows, shares = np.arange(variants.count), {name: own for name, (_, own) in self._typical.items()}
        swaps = [
            Swap([name], rows, np.broadcast_to(donor, rows.shape), self._source)
            for name in self._columns
            for donor in range(len(shares[name]))
        ]
        after = iter(variants.strengths_after(swaps))
        means = np.empty((len(rows), len(self._columns), len(variants.outcomes)))
        for position, name in enumerate(self._columns):
            means[:, position] = sum(share * next(after) for share in shares[name])
        return means

    def _of_cells(self, table: Table, changes: Array) -> list[list[Reason]]:
        """Each row's strongest, from [rows, columns]."""
        order = np.argsort(-np.abs(changes), axis=1, kind="stable")[:, : self._count]
        changes, causes = np.take_along_axis(changes, order, axis=1), np.empty(order.shape, object)
        for position in np.unique(order):
            name, (rows, ranks) = self._columns[position], np.nonzero(order == position)
            if (column := table.columns[name]).values.ndim > 1:
                causes[rows, ranks] = name
            else:
                causes[rows, ranks] = [f"{name}={cell or '(missing)'}" for cell in labels.spell_cells(column, rows)]
        pairs = zip(changes.tolist(), causes.tolist(), strict=True)
        return [[reason for reason in zip(*pair, strict=True) if reason[0]] for pair in pairs]

    def _spelt(self, reasons: list[Reason], subject: str) -> list[str]:
        reasons = sorted(reasons, key=lambda reason: -abs(reason[0]))[: self._count]
        spelt = [f"{why} ({'raises' if x > 0 else 'lowers'} {subject} by {_amount(abs(x))})" for x, why in reasons]
        return spelt + [""] * (self._count - len(spelt))


def _thinned(values: Array, counts: Array, most: int) -> tuple[Array, Array]:
    """At most that many of the values, at even steps through their distribution, and the share that each stands for."""
    values, counts = values[counts > 0], counts[counts > 0]
    if len(values) > most:
        steps = (np.arange(most) + 0.5) / most * counts.sum()
        chosen, counts = np.unique(np.searchsorted(counts.cumsum(), steps), return_counts=True)
        values = values[chosen]
    return values, counts / counts.sum()


def _changes(outcome: Outcome, without: Array, strengths: Array) -> Array:
    """In the answer's units, and 0 where only rounding moved it."""
    return np.where(np.abs(strengths - without) > NOISE * outcome.unit, outcome.change(without, strengths), 0)


def _amount(size: float) -> str:
    return f"{size:.0f}" if 10 <= size < 1e15 else f"{size:.2g}"
