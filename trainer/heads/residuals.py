"""A regression's errors on held-out rows, with a coarse copy of their inputs. Prediction bounds are fitted on these."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from trainer.data.batches import Examples
from trainer.data.table import Array
from trainer.encoders.categories import Categories
from trainer.encoders.inputs import Encoders
from trainer.heads.noise import BINS, LEAF_ROWS

MOST_ROWS, LEAST_ROWS, MOST_CELLS = 20_000, 2000, 1_000_000  # a wide table keeps fewer rows
WIDEST = 1024  # a wider input is left out
QUANTILES = np.arange(1, 128) / 128


@dataclass(frozen=True)
class Predicted:
    """One numeric target of some examples, in the user's units."""

    examples: Examples
    predictions: Array
    truth: Array
    power: float  # errors are expected to grow as this power of the prediction
    least: float  # that the target can be


@dataclass(frozen=True)
class Residuals:
    """The first input is always the prediction. All fields can be stored as arrays."""

    errors: Array  # the truth less the prediction, over the prediction's `trend`
    at_least: Array  # whether the truth is the `least`
    weights: Array
    units: Array  # numbered from 0; the rows of one, such as a group, may err alike
    bins: Array  # uint8 [inputs, rows]
    edges: Array  # [inputs, BINS - 1]: a number's quantiles or a category's common levels, and then infinity
    unordered: Array  # whether each input is a category
    power: float
    least: float
    # Of an ensemble, for inputs that no member trained on. No label of theirs is used.
    by_fold: Array  # [folds, rows]: the predictions of each fold's members
    unseen_bins: Array

    @classmethod
    def of(cls, encoders: Encoders, validated: Predicted, unseen: Sequence[Predicted] = ()) -> Self:
        """Of a sample, if the examples are many."""
        examples, power = validated.examples, validated.power
        weights = np.ones(len(examples)) if examples.weights is None else examples.weights
        width = sum(1 for _ in _inputs(encoders, examples, slice(0)))
        most = min(MOST_ROWS, max(LEAST_ROWS, MOST_CELLS // (width + 1)))
        kept = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(weights > 0))[:most])
        predictions, truth = validated.predictions[kept], validated.truth[kept]
        inputs = [(predictions, False), *_inputs(encoders, examples, kept)]
        edges = np.array([_edges(*each) for each in inputs])
        units = kept if examples.units is None else examples.units[kept]
        by_fold = np.array([each.predictions for each in unseen])
        return cls(
            errors=(truth - predictions) / predictions**power,
            at_least=truth == validated.least,
            weights=weights[kept] / weights[kept].mean(),
            units=np.unique(units, return_inverse=True)[1].astype(np.int32),
            bins=np.array([_binned(*each, own) for each, own in zip(inputs, edges, strict=True)]),
            edges=edges,
            unordered=np.array([unordered for _, unordered in inputs]),
            power=power,
            least=validated.least,
            by_fold=by_fold,
            unseen_bins=_bins(edges, encoders, unseen[0].examples, by_fold.mean(0)) if unseen else np.empty(0),
        )

    def trend(self, predictions: Array) -> Array:
        return np.asarray(predictions**self.power)

    def bins_of(self, encoders: Encoders, examples: Examples, predictions: Array) -> Array:
        """Those of other examples."""
        return _bins(self.edges, encoders, examples, predictions)


def _bins(edges: Array, encoders: Encoders, examples: Examples, predictions: Array) -> Array:
    inputs = [(predictions, False), *_inputs(encoders, examples, slice(None))]
    return np.array([_binned(*each, own) for each, own in zip(inputs, edges, strict=True)])


def _inputs(encoders: Encoders, examples: Examples, chosen: Array | slice) -> Iterator[tuple[Array, bool]]:
    """Each single value that the model reads and each text's length, with whether it is a category."""
    rows = examples.rows[chosen]
    for name, encoder in encoders.by_input.items():
        array, unordered = examples.arrays[name], isinstance(encoder, Categories)
        if encoder.padded:
            yield np.count_nonzero(array[rows][..., 0], axis=1), False
        elif array.ndim == 2 and array.shape[1] <= WIDEST and (unordered or array.dtype.kind != "i"):
            yield from ((column, unordered) for column in array[rows].T)


def _edges(values: Array, unordered: bool) -> Array:
    if unordered:
        levels, counts = np.unique(values, return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[: BINS - 2]
        found = np.sort(levels[commonest[counts[commonest] >= LEAF_ROWS / 2]])
    else:
        known = np.sort(values[np.isfinite(values)])
        found = np.unique(known[(QUANTILES * len(known)).astype(int)]) if len(known) else known
    return np.append(found, np.full(BINS - 1 - len(found), np.inf))


def _binned(values: Array, unordered: bool, edges: Array) -> Array:
    """A missing number and a rare level go in the last bin."""
    bins = edges.searchsorted(values)
    return (np.where(edges[bins] == values, bins, BINS - 1) if unordered else bins).astype(np.uint8)
