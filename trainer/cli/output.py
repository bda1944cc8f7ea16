"""Results as text for standard output."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from trainer.config.errors import some
from trainer.config.scores import BEFORE_REFIT, CROSS_VALIDATION, across_folds, flattened, for_json
from trainer.config.spaces import label

SHARES = ("accuracy", "exact_match", "coverage")
MOST_TARGETS_IN_HEADLINE = 3
OUT_OF_FOLD = " The validation scores are out of fold, on the rows that chose the mix and the checkpoint.\n"
BACKTESTS = "Backtests, each by a model that had not met its steps. The baseline repeats the last season:"


def print_json(value: Any) -> None:
    """Other scripts stay readable, and what a terminal might obey is escaped."""
    text = json.dumps(for_json(value), indent=2, ensure_ascii=False)
    print(re.sub(r"[^\n -~]", lambda match: match[0] if match[0].isprintable() else json.dumps(match[0])[1:-1], text))


def printable(text: str, most: int = 60) -> str:
    """Users' text on one line, without control codes for the terminal to obey."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= most else text[: most - 3] + "..."


def is_share(name: str) -> bool:
    return name.rpartition("/")[2] in SHARES


def number(name: str, value: Any) -> str:
    if not isinstance(value, float):
        return "" if value is None else f"{value:,}" if type(value) is int else str(value)
    if is_share(name):
        return f"{value:.2%}"
    return f"{value:,.0f}" if 10_000 <= abs(value) < 1e15 else f"{value:#.4g}".rstrip(".")


def setting(name: str, value: Any) -> str:
    """As one would type it, or a dash where it does not apply."""
    if value is None or value in ([], ()):
        return "-"
    if name == "layers":
        return " ".join(":".join(map(str, layer.values())) for layer in value)
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return label(name, tuple(value) if isinstance(value, list) else value)


def headline(metric: str, scores: Iterable[Mapping[str, Any]]) -> list[str]:
    """The scores that a table of many runs has room for: the one that ranks them, and each task's plainest."""
    plainest, names = ("accuracy", "bleu", "rmse", "perplexity", "f1"), set()
    for row in map(flattened, scores):
        targets = list(dict.fromkeys(name[: name.rfind("/") + 1] for name in row if "/" in name))
        for prefix in targets[:MOST_TARGETS_IN_HEADLINE] or [""]:
            names.add(next((prefix + name for name in plainest if prefix + name in row), metric))
    return [metric, *sorted(names - {metric})]


def table(header: Sequence[str], rows: Iterable[Sequence[Any]], text_columns: int = 1) -> str:
    """The first `text_columns` are aligned left, and the others right."""
    from rich.cells import cell_len

    cells = [
        [printable(number(name, value)) for name, value in zip(header, row, strict=True)] for row in [header, *rows]
    ]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def pad(cell: str, position: int) -> str:
        space = " " * (widths[position] - cell_len(cell))
        return cell + space if position < text_columns else space + cell

    return "\n".join("  ".join(pad(cell, position) for position, cell in enumerate(row)).rstrip() for row in cells)


def scores(by_split: Mapping[str, Mapping[str, Any]]) -> str:
    """A table, and one more for each of several targets."""
    targets = dict.fromkeys(name for row in by_split.values() for name in row.get("targets", ()))
    return "\n\n".join([_scores(by_split), *(_scores(_of_target(by_split, name), name) for name in targets)])


def _of_target(by_split: Mapping[str, Mapping[str, Any]], name: str) -> dict[str, Mapping[str, Any]]:
    rows = {}
    for split, row in by_split.items():
        if own := row["targets"].get(name):
            rest = row.get("without_overlap", {}).get("targets", {}).get(name)
            rows[split] = own | ({"without_overlap": rest} if rest else {})
    return rows


def _scores(by_split: Mapping[str, Mapping[str, Any]], title: str = "") -> str:
    """One row per split, more for any overlap and intervals, and what a constant answer scores on the last."""
    names = list(dict.fromkeys(n for s in by_split.values() for n, v in s.items() if isinstance(v, int | float)))
    rows: list[tuple[str, Mapping[str, Any]]] = []
    for split, row in by_split.items():
        rows += _with_intervals(split, row)
        rows += _with_intervals(f"{split} without overlap", row["without_overlap"]) if "without_overlap" in row else []
    baseline = list(by_split.values())[-1].get("baseline")
    rows += [("baseline", baseline)] if baseline else []
    return table([title, *names], [[label, *map(row.get, names)] for label, row in rows])


def _with_intervals(label: str, row: Mapping[str, Any]) -> list[tuple[str, Mapping[str, Any]]]:
    ends = {name: interval(name, *each) for name, each in row.get("intervals", {}).items()}
    return [(label, row), *[("  95% interval", ends)] * bool(ends)]


def interval(name: str, low: float | None, high: float | None) -> str:
    """An end that is None, as in JSON, is infinite."""
    return f"{number(name, -math.inf if low is None else low)} to {number(name, math.inf if high is None else high)}"


def differences(rows: Sequence[Mapping[str, Any]], metric: str) -> dict[str, list[str]]:
    """A column with the interval of each row's score less the first's, if any has one."""
    cells = [interval(metric, *row["difference"]["interval"]) if "difference" in row else "" for row in rows]
    return {"difference": cells} if any(cells) else {}


def verdicts(noun: str, first: int, rows: Mapping[int, Mapping[str, Any]], metric: str) -> str:
    """What the differences from the `first` of the numbered rows show."""
    found = {number: row["difference"] for number, row in sorted(rows.items()) if "difference" in row}
    clauses = []
    for verdict, words in (("tied", "cannot be told apart from"), ("worse", "beats"), ("better", "loses to")):
        if numbers := [str(number) for number, each in found.items() if each["verdict"] == verdict]:
            clauses.append(f"{words} {noun}{'s' * (len(numbers) > 1)} {some(numbers, 10)}")
    if not found:
        return ""
    split = next(iter(found.values()))["split"].replace("_", "-")
    return (
        f"By {split} {metric}, {noun} {first} {'; it '.join(clauses)}.\n"
        f"A difference is the 95% interval of a {noun}'s {split} {metric} minus that of {noun} {first}."
    )


def results(values: Mapping[str, Any]) -> str:
    weights = "averaged" if values.get("weights") == "average" else "raw"
    line = f"{values['status'].capitalize()} at step {values['step']:,}."
    if by_split := {split: values[split] for split in ("validation", "test") if split in values}:
        line += OUT_OF_FOLD if "validation_rows" in values else " "
        own = f"Scores of the {weights} weights at step {values['checkpoint_step']:,}:"
        line += f"{BACKTESTS if BEFORE_REFIT in values else own}\n{scores(by_split)}"
    return line + cross_validation(values)


def cross_validation(values: Mapping[str, Any]) -> str:
    """A paragraph to follow a run's scores, if it has folds."""
    if not (summary := values.get(CROSS_VALIDATION)):
        return ""
    rows = {"mean": across_folds(summary, "mean"), "std": across_folds(summary, "std")}
    return f"\n\nCross-validation in {len(summary['loss']['folds'])} folds, without the test split:\n{scores(rows)}"
