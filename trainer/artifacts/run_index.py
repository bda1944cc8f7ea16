"""Finds the runs below a folder and reads how each stands, without changing or waiting for any."""

import fcntl
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trainer.artifacts import files
from trainer.artifacts.folder import FITTED, LOCK, RECORD, RESULTS, LaterFormatError, Record, RunFolder
from trainer.config.errors import InputError
from trainer.config.scores import BEFORE_REFIT, CROSS_VALIDATION, across_folds, flattened

PRUNED = "pruned"  # an empty file, which tells a trial that its sweep gave up from one that a signal stopped


@dataclass(frozen=True)
class RunStatus:
    path: Path
    status: str  # that of results.json, or pruned, killed or damaged
    record: Record | None = None
    results: dict[str, Any] = field(default_factory=dict)
    problem: str | None = None


def numbers(scores: Mapping[str, Any]) -> dict[str, float]:
    """The scores that are single numbers."""
    return {
        name: value
        for name, value in flattened(scores).items()
        if isinstance(value, int | float) and math.isfinite(value)
    }


def scores(results: Mapping[str, Any], split: str) -> dict[str, float]:
    """The numbers of one split, or the means of the cross-validation."""
    own = results.get(split, {})
    return numbers(across_folds(own, "mean") if split == CROSS_VALIDATION else own)


def loss_powers(run: RunStatus) -> tuple[float, ...]:
    """Per regression target, the power of its Tweedie loss, which is 0 for the squared error."""
    if not any(name.endswith("rmse") for name in numbers(run.results.get("validation", {}))):
        return ()
    try:
        target = RunFolder(run.path).fitted().target
    except InputError:
        return ()
    return tuple(each.get("power") or 0 for each in target.get("targets", [target]) if "deviation" in each)


def find(top: Path, seen: set[str]) -> Iterator[Path]:
    """Follows links, and leaves out the real paths in `seen`, which it adds to."""
    for folder, inner, names in os.walk(top, followlinks=True):
        real = os.path.realpath(folder)
        is_run = RECORD in names or (FITTED in names and RESULTS in names)
        inner[:] = [] if is_run or real in seen else sorted(name for name in inner if not name.startswith("."))
        if is_run and real not in seen:
            yield Path(folder)
        seen.add(real)


def _in_use(path: Path) -> bool:
    try:
        with (path / LOCK).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _results(path: Path) -> dict[str, Any]:
    try:
        return files.unseal(files.read_json(path / RESULTS))
    except FileNotFoundError:
        return {"status": "running"}


def read(path: Path) -> RunStatus:
    try:
        record = RunFolder(path).record()
    except LaterFormatError:
        return RunStatus(path, "damaged", problem="It needs a later release")
    except InputError:
        return RunStatus(path, "damaged", problem=f"Its {RECORD} is damaged")
    try:
        results = _results(path)
        alive = results["status"] == "running" and _in_use(path)
        if results["status"] == "running" and not alive:
            results = _results(path)  # it may have ended just now
    except (OSError, ValueError):
        return RunStatus(path, "damaged", record, problem=f"Its {RESULTS} is damaged; training there again mends it")
    status = results["status"]
    if status == "running" and not alive:
        status = "killed"
    elif status == "interrupted" and (path / PRUNED).exists():
        status = "pruned"
    return RunStatus(path, status, record, results, results.get("error"))


def examples(runs: Sequence[RunStatus]) -> dict[Path, dict[str, str]]:
    """For each run that has a record, a name for each split's examples. Splits that share an alias get the same."""
    names: dict[str, str] = {}

    def name(aliases: Sequence[str]) -> str:
        found = next((names[alias] for alias in aliases if alias in names), aliases[0])
        names.update(dict.fromkeys(aliases, found))
        return found

    return {run.path: {split: name(it) for split, it in _aliases(run).items()} for run in runs if run.record}


def scored_by(run: RunStatus) -> RunStatus:
    """The run that made this one's validation scores. That of a forecast is its first stage."""
    return read(RunFolder(run.path).selection().path) if BEFORE_REFIT in run.results else run


def _aliases(run: RunStatus) -> dict[str, Sequence[str]]:
    records = (run.record, scored_by(run).record)
    aliases: dict[str, Sequence[str]] = {split: [str(run.path)] for split in run.results.get(BEFORE_REFIT, ())}
    return aliases | {split: it for record in records if record for split, it in record.aliases.items()}
