"""Entities in BIO, IOB1 or BIOES tags, counted as the CoNLL evaluation script counts them."""

import re
from collections.abc import Iterable, Sequence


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


def scores(truth: Iterable[Sequence[str]], predicted: Iterable[Sequence[str]]) -> dict[str, float]:
    right = wanted = given = 0
    for true_tags, predicted_tags in zip(truth, predicted, strict=True):
        true_spans, predicted_spans = spans(true_tags), spans(predicted_tags)
        right += len(true_spans & predicted_spans)
        wanted, given = wanted + len(true_spans), given + len(predicted_spans)
    return {
        "precision": right / max(given, 1),
        "recall": right / max(wanted, 1),
        "f1": 2 * right / max(wanted + given, 1),
    }
