"""Shows how --data will be read, or the layers, settings and checkpoints of --logdir."""

from typing import Any

import trainer
from trainer.cli import output
from trainer.cli.commands import common
from trainer.config.request import spell
from trainer.config.settings import DataSettings, ReadingSettings, settings_of

USAGE = "trainer inspect --data=FILE [--target=COLUMN] | --logdir=RUN"
FLAGS = {
    "Flags": common.LOGDIR | common.CONFIG | common.JSON,
    "Data": settings_of(DataSettings) | common.data("The data to describe."),
    "Reading files": settings_of(ReadingSettings),
}


def run(json: bool = False, **flags: Any) -> None:
    report = trainer.inspect(**flags)
    if json:
        output.print_json(report)
    else:
        print("\n\n".join(_run(report) if "logdir" in report else _data(report)))


def _data(report: dict[str, Any]) -> list[str]:
    uses = {name: f"left out: {why}" for name, why in report["left_out"].items()}
    uses |= dict.fromkeys(report.get("gives_target_away", ()), "gives the target away")
    uses |= {name: f"target: {task}" for name, task in report.get("tasks", {}).items()}
    rows = [
        [
            name,
            column["type"],
            uses.get(name, "input"),
            "x".join(map(str, column["shape"]))
            if "shape" in column
            else ", ".join(output.printable(e, 18) for e in column["examples"]),
            column["missing"],
            column.get("distinct"),
        ]
        for name, column in report["columns"].items()
    ]
    splits = ", ".join(f"{size:,} {name}" for name, size in report.get("splits", {}).items())
    parts = [
        f"{report['source']}: {report['rows']:,} rows"
        + (f"; {splits}\nsplit: {report['split_description']}" if splits else ""),
        output.table(["column", "type", "use", "examples", "missing", "distinct"], rows, text_columns=4),
    ]
    if classes := report.get("classes"):
        total = report["rows"] if report["columns"][report["target"]]["type"] == "labels" else sum(classes.values())
        parts.append(output.table(["class", "rows", "share"], [[c, n, f"{n / total:.1%}"] for c, n in classes.items()]))
        parts += ["With a single class there is nothing to learn."] * (len(classes) == 1)
    return parts


def _run(report: dict[str, Any]) -> list[str]:
    layers = [
        [
            layer["name"],
            "x".join(str(side or "?") for side in layer["shape"]),
            ", ".join(layer["scopes"]),
            layer["parameters"],
        ]
        for layer in report["layers"]
    ]
    metric = report["settings"]["best_metric"]
    checkpoints = [
        [f"ckpt-{c['step']}", "chosen" * c["chosen"], (c["validation"] or {}).get(metric)]
        for c in report["checkpoints"]
    ]
    settings = [
        spell(name, tuple(v) if isinstance(v, list) else v)
        for name, v in report["settings"].items()
        if v not in (None, []) and name != "layers"
    ]
    return [
        f"{report['logdir']} on {report['device']}\n"
        + (output.results(report["results"]) if report["results"] else "No results yet."),
        output.table(["layer", "output", "scopes", "parameters"], layers, text_columns=3),
        output.table(["checkpoint", "", metric], checkpoints, text_columns=2),
        "\n".join(settings),
    ]
