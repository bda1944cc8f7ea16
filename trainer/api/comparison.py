"""Sets runs side by side. Quick: it loads no numerical library."""

import json
import os
import statistics
import string
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from trainer.api import differences
from trainer.artifacts import run_index
from trainer.artifacts.folder import Record
from trainer.artifacts.run_index import RunStatus
from trainer.config.commands import COMPARE
from trainer.config.errors import InputError, some
from trainer.config.request import parse, why_inapplicable
from trainer.config.scores import CROSS_VALIDATION, merit
from trainer.config.settings import SETTINGS, Settings

Row = dict[str, Any]

SPLITS = ("validation", "test")
SCORED = (*SPLITS, CROSS_VALIDATION)
SHOWN_IF_DERIVED = ("model", "learning_rate")  # the others that no run was given only echo what they follow from


def compare(
    *folders: str | Path, metric: str | None = None, group: bool = True, curves: int | None = None
) -> dict[str, Any]:
    """Returns the `runs`, best first by the validation `metric`; the settings that `differ`; and any `warnings`.

    Each folder is a run or has runs below it. Finished runs that differ only in seed make one entry, with their
    mean scores and the standard deviation as `spread`. The first few entries have their `curve`. One that was scored
    as the first was has its `difference` from that. Where all have folds, they are `ranked_by` cross-validation.
    """
    metric, curves = parse("metric", metric, COMPARE), parse("curves", curves, COMPARE)
    runs = _find(folders or ["runs"])
    examples = run_index.examples(runs)
    unlike_losses = _have_unlike_losses(runs, examples)
    metric = _metric(runs, metric, unlike_losses)
    differing = _differences({run.path: run.record for run in runs if run.record})
    top = Path(os.path.commonpath([run.path.parent for run in runs]))
    rows = [_row(run, top, differing.get(run.path, {}), examples.get(run.path)) for run in runs]
    ranked_by = CROSS_VALIDATION if _share_folds(runs, metric) else "validation"
    rows = _ranked(_grouped(rows) if group else rows, ranked_by, metric)
    if not (unlike_losses and metric == "loss"):
        _add_differences(rows, ranked_by, metric)
    _add_curves(rows, metric, curves)
    differ = [name for name in SETTINGS if any(name in row["settings"] for row in rows)]
    warnings = _warnings(rows, ranked_by, metric, unlike_losses)
    if ranked_by == "validation" and (warning := differences.unlike_validation(runs)):
        warnings.append(warning)
    return {"metric": metric, "ranked_by": ranked_by, "differ": differ, "runs": rows, "warnings": warnings}


def _find(folders: Sequence[str | Path]) -> list[RunStatus]:
    paths: dict[str, Path] = {}
    for folder in folders:
        top = Path(parse("logdir", folder))
        if not (found := list(run_index.find(top, set()))):
            problem = "holds no run" if os.path.isdir(top) else "is not a folder"  # noqa: PTH112 - never raises
            raise InputError(f"{str(folder)!r} {problem}. Give runs' folders, or a folder with runs below it.")
        for path in found:
            paths.setdefault(os.path.realpath(path), path)
    return list(map(run_index.read, paths.values()))


def _have_unlike_losses(runs: Sequence[RunStatus], examples: Mapping[Path, Mapping[str, str]]) -> bool:
    """Whether runs with the same validation examples chose different losses for their target."""
    chosen = defaultdict(set)
    for run in runs:
        if run.record and (powers := run_index.loss_powers(run)):
            chosen[examples[run.path].get("validation")].add(powers)
    return any(len(powers) > 1 for powers in chosen.values())


def _metric(runs: Sequence[RunStatus], asked: str | None, unlike_losses: bool) -> str:
    """The runs' own if they agree, else the loss, which every task has. Unlike losses give way to the RMSE."""
    scored = [run for run in runs if "validation" in run.results]
    if asked and scored and not any(asked in run.results["validation"] for run in scored):
        known = [name for name in COMPARE["metric"].kind.choices if name in scored[0].results["validation"]]
        raise InputError(f"No run has a validation {asked}. Choose --metric from: {', '.join(known)}.")
    own = {run.record.settings["best_metric"] for run in scored if run.record}
    default = own.pop() if len(own) == 1 else "loss"
    if default == "loss" and unlike_losses and all("rmse" in run.results["validation"] for run in scored):
        default = "rmse"
    return asked or default


def _share_folds(runs: Sequence[RunStatus], metric: str) -> bool:
    """Whether every finished run has the metric for the same number of folds."""
    scores = [run.results.get(CROSS_VALIDATION, {}).get(metric, {}) for run in runs if run.status == "finished"]
    counts = {len(score.get("folds", ())) for score in scores}
    return len(counts) == 1 and 0 not in counts


def _differences(records: Mapping[Path, Record]) -> dict[Path, dict[str, Any]]:
    """Each run's values of the settings that set the runs apart; None where one does not apply."""
    defaults = json.loads(json.dumps({name: parse(name, None) for name in SETTINGS}))  # for runs older than a setting
    configs = {
        path: Settings(**{name: record.settings.get(name, default) for name, default in defaults.items()})
        for path, record in records.items()
    }
    differing: dict[Path, dict[str, Any]] = {path: {} for path in records}
    for name, default in defaults.items():
        values = {path: getattr(config, name) for path, config in configs.items()}
        given = [record.given.get(name) for record in records.values()]
        if not _vary(list(values.values())) or (name not in SHOWN_IF_DERIVED and given.count(None) == len(given)):
            continue
        applying = {path: value for path, value in values.items() if not why_inapplicable(name, configs[path])}
        chosen = any(records[path].given.get(name) not in (None, default) for path in applying)
        if _vary(list(applying.values())) or chosen:
            for path in records:
                differing[path][name] = applying.get(path)
    return differing


def _vary(values: Sequence[Any]) -> bool:
    return any(value != values[0] for value in values)


def _row(run: RunStatus, top: Path, settings: dict[str, Any], examples: Mapping[str, str] | None) -> Row:
    row = {
        "name": str(run.path.relative_to(top)),
        "logdirs": [str(run.path)],
        "status": run.status,
        "settings": settings,
        "seeds": [run.record.settings["seed"]] if run.record else [],
        "data": tuple(map(examples.get, SPLITS)) if examples else None,
        "step": run.results.get("step"),
        "training_seconds": run.results.get("training_seconds"),
    }
    scores = {split: run_index.scores(run.results, split) for split in SCORED if split in run.results}
    return row | scores | ({"error": run.problem} if run.problem else {})


def _grouped(rows: Sequence[Row]) -> list[Row]:
    """A seed counts once in a group: its repeat is no new evidence."""
    groups: dict[tuple[str, int], list[Row]] = defaultdict(list)
    repeats: Counter[tuple[str, int]] = Counter()
    for row in rows:
        if row["status"] == "finished":
            key = json.dumps([row["settings"] | {"seed": None}, row["data"]], sort_keys=True)
            repeats[key, row["seeds"][0]] += 1
            groups[key, repeats[key, row["seeds"][0]]].append(row)
    merged = [_mean(members) if len(members) > 1 else members[0] for members in groups.values()]
    return merged + [row for row in rows if row["status"] != "finished"]


def _mean(members: Sequence[Row]) -> Row:
    """A score that only some have is left out, as the test score of a sweep's winner would flatter its group."""
    row: Row = {name: value for name, value in members[0].items() if name not in SCORED} | {
        "logdirs": [member["logdirs"][0] for member in members],
        "seeds": [member["seeds"][0] for member in members],
        "settings": {name: value for name, value in members[0]["settings"].items() if name != "seed"},
        "step": round(statistics.fmean(member["step"] for member in members)),
        "training_seconds": statistics.fmean(member["training_seconds"] for member in members),
        "spread": {},
    }
    for split in SCORED:
        scores = [member.get(split, {}) for member in members]
        if columns := {name: [s[name] for s in scores] for name in scores[0] if all(name in s for s in scores)}:
            row[split] = {name: statistics.mean(column) for name, column in columns.items()}
            row["spread"][split] = {name: statistics.stdev(column) for name, column in columns.items()}
    return row


def _ranked(rows: Sequence[Row], ranked_by: str, metric: str) -> list[Row]:
    """Runs with the same validation examples stay together, the most numerous first. Gives `data` as a letter."""
    shared = Counter(row["data"][0] for row in rows if row["data"] and row["data"][0] for _ in row["logdirs"])
    order = {fingerprint: place for place, (fingerprint, _) in enumerate(shared.most_common())}

    def rank(row: Row) -> tuple[Any, ...]:
        split = ranked_by if ranked_by in row else "validation"  # a run that has not finished has no folds
        score = row.get(split, {}).get(metric)
        data = order.get(row["data"] and row["data"][0], len(order))
        damaged, failed = (row["status"] == status for status in ("damaged", "failed"))
        return damaged, data, failed, score is None, split != ranked_by, -merit(metric, score or 0)

    rows, letters = sorted(rows, key=rank), string.ascii_uppercase
    sets = list(dict.fromkeys(row["data"] for row in rows if row["data"]))
    names = {data: letters[place % 26] + str(place // 26 or "") for place, data in enumerate(sets)}
    return [row | {"data": names.get(row["data"])} for row in rows]


def _add_differences(rows: Sequence[Row], ranked_by: str, metric: str) -> None:
    """By the folds if they rank; else by the test split, which chose nothing, unless fewer runs have that."""

    def by(split: str) -> list[Row | None]:
        return differences.from_first(differences.evidence([row["logdirs"] for row in rows], split, metric), metric)

    options = map(by, [ranked_by] if ranked_by == CROSS_VALIDATION else ["test", "validation"])
    for row, difference in zip(rows[1:], min(options, key=lambda each: each.count(None)), strict=True):
        row |= {"difference": difference} if difference else {}


def _add_curves(rows: Sequence[Row], metric: str, count: int) -> None:
    """For the best rows on the first row's data. A group's curve is its first run's."""
    if count:
        from trainer.artifacts import curves

        split, tag = ("validation", metric) if "validation" in rows[0] else ("train", "loss")
        for row in rows[:count]:
            path = run_index.scored_by(run_index.read(Path(row["logdirs"][0]))).path
            if row["data"] == rows[0]["data"] and (points := curves.read(path, split, tag)):
                row["curve"] = {"split": split, "tag": tag, "points": points}


def _warnings(rows: Sequence[Row], ranked_by: str, metric: str, unlike_losses: bool) -> list[str]:
    warnings = []
    if unlike_losses and metric == "loss":
        warnings.append("These runs chose different losses for a skewed target. Compare their rmse or mae instead.")
    if len(sets := {row["data"] for row in rows if row["data"]}) > 1:
        warnings.append(
            f"These runs were scored on different data, in {len(sets)} sets. "
            "Compare scores only within the set of one letter."
        )
    if unranked := [row for row in rows if row["status"] == "finished" and metric not in row.get(ranked_by, {})]:
        names = some((row["name"] for row in unranked), 3)
        warnings.append(f"Not ranked, as they have no validation {metric}: {names}. Test scores never rank runs.")
    return warnings
