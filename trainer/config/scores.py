"""Which way each score is better, and how scores are written."""

import math
from collections.abc import Mapping
from typing import Any

LESS_IS_BETTER = ("loss", "rmse", "mae", "mase", "smape", "perplexity")
CROSS_VALIDATION = "cross_validation"  # beside the splits in results.json
BEFORE_REFIT = "scored_before_refit"  # in results.json: the splits whose scores are those of the run in selection/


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


def across_folds(summary: Mapping[str, Any], statistic: str) -> dict[str, Any]:
    """The `mean` or the `std` of each cross-validated score, laid out as a split's scores are."""
    targets = {target: across_folds(own, statistic) for target, own in summary.get("targets", {}).items()}
    return {name: targets if name == "targets" else each[statistic] for name, each in summary.items()}


def flattened(scores: Mapping[str, Any]) -> dict[str, Any]:
    """With those of each target as TARGET/SCORE."""
    targets = scores.get("targets", {})
    return {**scores, **{f"{target}/{name}": value for target, own in targets.items() for name, value in own.items()}}
