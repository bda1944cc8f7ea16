"""Entities in BIO, IOB1 or BIOES tags, counted as the CoNLL evaluation script counts them."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from trainer.data.table import Array
from trainer.heads.intervals import Estimate
from trainer.heads.metrics import f1_estimate, ratio


def are_spans(tags: Iterable[str]) -> bool:
    return all(re.fullmatch(r"O|[BIES](-.+)?", tag) for tag in tags)


def spans(tags: Sequence[str]) -> set[tuple[int, int, str]]:
    """(first, past the last, type). An I after an O, or after another type, starts an entity."""
    found: set[tuple[int, int, str]] = set()
    start, before, open_type = 0, "O", ""
    for position, tag in enumerate([*tags, "O"]):
        mark, _, kind = tag.partition("-")
        if not (mark in "IE" and before in "BI" and kind == open_type):
            if before != "O":
                found.add((start, position, open_type))
            start = position
        before, open_type = mark, kind
    return found


def count(truth: Iterable[Sequence[str]], predicted: Iterable[Sequence[str]]) -> Array:
    """Per sentence, the entities that were found rightly, those that it has, and those that were found."""
    pairs = zip(map(spans, truth), map(spans, predicted), strict=True)
    return np.array([(len(true & found), len(true), len(found)) for true, found in pairs])


def estimates(counts: Array, weights: Array | None) -> dict[str, Estimate]:
    right, wanted, given = counts.T
    return {
        "precision": Estimate.ratio(right, given, weights),
        "recall": Estimate.ratio(right, wanted, weights),
        "f1": f1_estimate(right, wanted, given, weights),
    }


def scores(counts: Array, weights: Array | None = None) -> dict[str, float]:
    """`weights` has one per sentence."""
    right, wanted, given = counts.sum(axis=0) if weights is None else weights @ counts
    return {
        "precision": float(ratio(right, given)),
        "recall": float(ratio(right, wanted)),
        "f1": float(ratio(2 * right, wanted + given)),
    }
