"""Searches for the best settings, or resumes the sweep in --logdir."""

import shlex
from collections.abc import Mapping
from typing import Any

import trainer
from trainer.cli import output
from trainer.cli.commands import common
from trainer.config.commands import SWEEP
from trainer.config.kinds import PATH
from trainer.config.models import is_code
from trainer.config.settings import GROUPS, Setting, settings_of

USAGE = "trainer sweep --search=NAME=SPACE ... [--trials=N] [--logdir=DIR] [--name=value ...]"
FLAGS = {
    "Flags": {
        **SWEEP,
        "logdir": Setting(None, PATH, "The sweep's folder; a new one under runs/ if unset."),
        **common.CONFIG,
        **common.JSON,
    },
    **{
        str(group.__doc__): {name: setting for name, setting in settings_of(group).items() if name != "logdir"}
        for group in GROUPS
    },
}
MOST_TRIALS_SHOWN = 30


def run(json: bool = False, **flags: Any) -> None:
    report = trainer.sweep(**flags)
    if json:
        output.print_json(report)
        return
    best = report["best"]
    again = ["trainer", f"--config={best['config']}", *[f"--model={best['model']}"] * is_code(best["model"])]
    print(_table(report))
    print(f"\nTrial {best['trial']} is the best by validation {report['metric']}:")
    print(output.scores({split: best[split] for split in ("validation", "test") if split in best}))
    print(f"\nIts model is in {best['logdir']}. To train it again: {shlex.join(again)}")
    print(f"To see the curves: {shlex.join(['trainer', 'compare', report['logdir']])}")


def _table(report: Mapping[str, Any]) -> str:
    trials, searched = report["trials"], list(report["search"])
    scores = output.headline(report["metric"], [report["best"]["validation"]])
    rows = [
        [
            str(trial["trial"]),
            trial["status"],
            *(output.setting(name, trial["settings"].get(name)) for name in searched),
            *(output.number(name, trial.get("validation", {}).get(name)) for name in scores),
            trial.get("step"),
            f"{trial['seconds']:,.1f}" if "seconds" in trial else "",
        ]
        for trial in trials[:MOST_TRIALS_SHOWN]
    ]
    header = ["trial", "status", *searched, *(f"val {name}" for name in scores), "steps", "seconds"]
    more = len(trials) - len(rows)
    return output.table(header, rows, text_columns=2 + len(searched)) + f"\nand {more:,} more" * (more > 0)
