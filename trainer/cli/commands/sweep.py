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
from trainer.config.scores import CROSS_VALIDATION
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
    trials = {trial["trial"]: trial for trial in report["trials"]}
    if verdicts := output.verdicts("trial", best["trial"], trials, report["metric"]):
        print(f"\n{verdicts}")
    print(f"\nTrial {best['trial']} has the best {report['ranked_by'].replace('_', '-')} {report['metric']}:")
    by_split = {split: best[split] for split in ("validation", "test") if split in best}
    print(output.scores(by_split) + output.cross_validation(best))
    print(f"\nIts model is in {best['logdir']}. To train it again: {shlex.join(again)}")
    print(f"To see the curves: {shlex.join(['trainer', 'compare', report['logdir']])}")


def _table(report: Mapping[str, Any]) -> str:
    trials, searched = report["trials"], list(report["search"])
    scores = output.headline(report["metric"], [report["best"]["validation"]])
    folded = scores * (report["ranked_by"] == CROSS_VALIDATION)
    differences = output.differences(trials, report["metric"])
    rows = [
        [
            str(trial["trial"]),
            trial["status"],
            *(output.setting(name, trial["settings"].get(name)) for name in searched),
            *(output.number(name, trial.get(CROSS_VALIDATION, {}).get(name)) for name in folded),
            *(output.number(name, trial.get("validation", {}).get(name)) for name in scores),
            *(cells[place] for cells in differences.values()),
            trial.get("step"),
            f"{trial['seconds']:,.1f}" if "seconds" in trial else "",
        ]
        for place, trial in enumerate(trials[:MOST_TRIALS_SHOWN])
    ]
    figures = [*(f"cv {name}" for name in folded), *(f"val {name}" for name in scores), *differences]
    header = ["trial", "status", *searched, *figures, "steps", "seconds"]
    more = len(trials) - len(rows)
    return output.table(header, rows, text_columns=2 + len(searched)) + f"\nand {more:,} more" * (more > 0)
