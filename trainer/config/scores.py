"""Which way each score is better, and how scores are written."""

import math
from collections.abc import Mapping
from typing import Any

LESS_IS_BETTER = ("loss", "rmse", "mae", "perplexity")


def merit(metric: str, score: float) -> float:
    """The score, signed so that more is better."""
    return -score if metric in LESS_IS_BETTER else score


def for_json(value: Any) -> Any:
    """JSON has neither NaN nor infinity, so each becomes null."""
    if isinstance(value, Mapping):
        return {key: for_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(for_json, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def flattened(scores: Mapping[str, Any]) -> dict[str, Any]:
    """With those of each target as TARGET/SCORE."""
    targets = scores.get("targets", {})
    return {**scores, **{f"{target}/{name}": value for target, own in targets.items() for name, value in own.items()}}
