"""Shows runs side by side: the settings that differ, the scores and the curves, best first."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import trainer
from trainer.cli import chart, output
from trainer.cli.commands import common
from trainer.config.commands import COMPARE
from trainer.config.kinds import PATH
from trainer.config.scores import CROSS_VALIDATION

USAGE = "trainer compare [DIR ...] [--json]"
FLAGS = {"Flags": COMPARE | common.JSON}
WORDS = PATH
MOST_ERRORS_SHOWN = 10

Row = Mapping[str, Any]


def run(*folders: str, json: bool = False, **flags: Any) -> None:
    report = trainer.compare(*folders, **flags)
    if json:
        output.print_json(report)
        return
    rows = report["runs"]
    print("\n\n".join(filter(None, [_table(report), _verdicts(report), _errors(rows), _chart(rows)])), flush=True)
    for warning in report["warnings"]:
        print(f"warning: {output.printable(warning, 400)}", file=sys.stderr)


def _name(row: Row) -> str:
    """Names that are too long lose their start, since they tend to differ at the end."""
    name = row["name"] if len(row["name"]) <= 45 else "..." + row["name"][-42:]
    return output.printable(name)


def _setting(row: Row, name: str) -> str:
    value = row["settings"].get(name)
    if value and name.endswith(("data", "init_from", "embeddings", "model")):
        value = "/".join(Path(value).parts[-2:])
    return output.setting(name, value)


def _score(row: Row, split: str, name: str) -> str:
    text = output.number(name, row.get(split, {}).get(name))
    if (spread := row.get("spread", {}).get(split, {}).get(name)) is None:
        return text
    decimals = len(text.partition(".")[2])
    return f"{text} ±{spread:.2%}" if output.is_share(name) else f"{text} ±{spread:,.{decimals}f}"


def _table(report: Mapping[str, Any]) -> str:
    rows, metric = report["runs"], report["metric"]
    texts = {
        "": [str(place) for place in range(1, len(rows) + 1)],
        "run": [_name(row) + f" ({len(row['seeds'])} seeds)" * ("spread" in row) for row in rows],
        "status": [row["status"] for row in rows],
    }
    if len({row["data"] for row in rows if row["data"]}) > 1:
        texts["scored on"] = [row["data"] or "" for row in rows]
    texts |= {name: [_setting(row, name) for row in rows] for name in report["differ"]}
    figures = {
        f"{prefix} {name}": [_score(row, split, name) for row in rows]
        for split, prefix in ((CROSS_VALIDATION, "cv"), ("validation", "val"), ("test", "test"))
        for name in output.headline(metric, [row.get(split, {}) for row in rows])
        if any(name in row.get(split, {}) for row in rows)
    }
    figures |= output.differences(rows, metric)
    figures["steps"] = [output.number("step", row["step"]) for row in rows]
    figures["train s"] = ["" if (s := row["training_seconds"]) is None else f"{s:,.1f}" for row in rows]
    columns = texts | figures
    table = output.table(list(columns), zip(*columns.values(), strict=True), text_columns=len(texts))
    return table + "\n± is the standard deviation over the seeds." * any("spread" in row for row in rows)


def _verdicts(report: Mapping[str, Any]) -> str:
    return output.verdicts("run", 1, dict(enumerate(report["runs"], 1)), report["metric"])


def _errors(rows: Sequence[Row]) -> str:
    lines = [
        f"{_name(row)}: {output.printable(row['error'].partition('. ')[0].rstrip('.'), 150)}."
        for row in rows
        if "error" in row
    ]
    more = len(lines) - MOST_ERRORS_SHOWN
    return "\n".join(lines[:MOST_ERRORS_SHOWN] + [f"--json has {more} more."] * (more > 0))


def _chart(rows: Sequence[Row]) -> str:
    drawn = {number: row for number, row in enumerate(rows, 1) if "curve" in row}
    if not drawn:
        return ""
    first = next(iter(drawn.values()))["curve"]
    key = "  ".join(chart.coloured(f"{number} {_name(row)}", number) for number, row in drawn.items())
    curves = {number: row["curve"]["points"] for number, row in drawn.items()}
    picture = chart.draw(curves, lambda value: output.number(first["tag"], value))
    return f"{first['split']} {first['tag']}\n{picture}\n{key}"
