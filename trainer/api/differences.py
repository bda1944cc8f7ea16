"""Tells whether two runs differ by more than chance. Quick: it loads no numerical library.

Runs that were scored on the same rows are right and wrong on much the same ones, so their difference is known far
better than either score. Its variance comes from the folds, or from the replicates that each run stored.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trainer.artifacts import replicates, run_index
from trainer.artifacts.run_index import RunStatus
from trainer.config import student
from trainer.config.scores import CROSS_VALIDATION, merit

# Of a score's own standard error. This much noise is added to every difference, since one between nearly equal models
# can be consistent from row to row and still far too small to matter.
NEGLIGIBLE = 0.2


@dataclass(frozen=True)
class Evidence:
    """One score of a run, or of several that differ only in seed."""

    split: str
    rows: tuple[str | int | None, ...]  # what it was scored on
    scores: list[float]  # per seed
    parts: list[float]  # per fold or replicate, over all the seeds


def evidence(entries: Sequence[Sequence[str | Path]], split: str, metric: str) -> list[Evidence | None]:
    """Each entry is the folders of runs that differ only in seed."""
    runs = [[run_index.read(Path(logdir)) for logdir in logdirs] for logdirs in entries]
    examples = run_index.examples([run for own in runs for run in own])
    return [_evidence(own, examples.get(own[0].path, {}), split, metric) for own in runs]


def _evidence(runs: Sequence[RunStatus], examples: Mapping[str, str], split: str, metric: str) -> Evidence | None:
    """None unless every run has finished and has it."""
    scores, parts = [], []
    for run in runs:
        if not run.record or run.status != "finished" or metric not in (own := run_index.scores(run.results, split)):
            return None
        if split == CROSS_VALIDATION:
            each = run.results[split][metric]["folds"]
            rows: tuple[str | int | None, ...] = examples["train"], examples.get("validation")
        else:
            each = replicates.read(run.path).get(split, {}).get(metric)
            rows = examples[split], run.results[split].get("examples")  # more than were drawn, if out of fold
        if not each or not all(part is not None and math.isfinite(part) for part in each):
            return None
        scores.append(own[metric])
        parts.append(each)
    if len(set(map(len, parts))) > 1:
        return None
    return Evidence(split, rows, scores, list(map(statistics.mean, zip(*parts, strict=True))))


def from_first(everyone: Sequence[Evidence | None], metric: str) -> list[dict[str, Any] | None]:
    """For each but the first: its score less the first's, an interval, and the verdict `worse`, `better` or `tied`.

    It is None where the two were not scored alike. The more rivals, the wider the intervals, so that all of them hold
    together 95% of the time (Bonferroni).
    """
    first, *others = everyone
    rivals = [
        it if first and it and (it.rows, len(it.parts)) == (first.rows, len(first.parts)) else None for it in others
    ]
    level = 1 - (1 - student.LEVEL) / max(sum(it is not None for it in rivals), 1)
    return [_difference(first, rival, metric, level) if first and rival else None for rival in rivals]


def unlike_validation(runs: Sequence[RunStatus]) -> str | None:
    """A warning if runs with the same drawn split are ranked by different rows, as an ensemble and one model are."""
    examples, counts = run_index.examples(runs), defaultdict(set)
    for run in runs:
        if run.record and "validation" in run.results:
            counts[examples[run.path].get("validation")].add(run.results["validation"].get("examples"))
    if any(len(own) > 1 for own in counts.values()):
        return (
            "An ensemble is validated out of fold, on more rows than a smaller one or a single model, so this ranking "
            "is rough. To rank by the same rows, give all the same --folds."
        )
    return None


def _difference(first: Evidence, rival: Evidence, metric: str, level: float) -> dict[str, Any]:
    value = statistics.mean(rival.scores) - statistics.mean(first.scores)
    reach = _reach(first, rival, level)
    verdict = "tied" if abs(value) <= reach else "better" if merit(metric, value) > 0 else "worse"
    return {"split": first.split, "value": value, "interval": [value - reach, value + reach], "verdict": verdict}


def _reach(first: Evidence, rival: Evidence, level: float) -> float:
    """Adds the variances that the rows and the seeds bring, and pools their degrees of freedom (Welch)."""
    if (count := len(first.parts)) < 2:
        return math.inf
    # Folds share most of their training rows, so they vary less than new ones would (Nadeau and Bengio 2003).
    factor = 1 / count + 1 / (count - 1) if first.split == CROSS_VALIDATION else (count - 1) ** 2 / count
    deviation = statistics.stdev(theirs - ours for ours, theirs in zip(first.parts, rival.parts, strict=True))
    errors = [(math.hypot(deviation, NEGLIGIBLE * statistics.stdev(first.parts)) * math.sqrt(factor), count - 1)]
    for seeds in (first.scores, rival.scores):
        errors += [(statistics.stdev(seeds) / math.sqrt(len(seeds)), len(seeds) - 1)] if len(seeds) > 1 else []
    if not (total := math.hypot(*(error for error, _ in errors))):
        return 0.0
    return total * student.multiplier(1 / sum((error / total) ** 4 / degrees for error, degrees in errors), level)
