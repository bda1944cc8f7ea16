"""Which way each score is better."""

LESS_IS_BETTER = ("loss", "rmse", "mae", "perplexity")


def merit(metric: str, score: float) -> float:
    """The score, signed so that more is better."""
    return -score if metric in LESS_IS_BETTER else score
