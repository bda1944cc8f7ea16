"""Scores a run on its test split, or on --data."""

from collections.abc import Mapping
from typing import Any

import trainer
from trainer.cli import output
from trainer.cli.commands import common
from trainer.config.commands import OWN_ROWS

USAGE = "trainer evaluate --logdir=RUN [--data=FILE | --on=SPLIT] [--threshold=X] [--json]"
FLAGS = {"Flags": common.LOGDIR | common.data("Labelled data to score.") | OWN_ROWS | common.JSON | common.USE}
MOST_CLASSES_SHOWN, MOST_STEPS_SHOWN = 30, 24


def run(logdir: str = "", json: bool = False, **flags: Any) -> None:
    scores = trainer.evaluate(logdir, **flags)
    if json:
        output.print_json(scores)
        return
    rows = flags.get("on", "data" if "data" in flags else "test")
    print(output.scores({rows: scores}))
    _print_steps(scores.get("by_step", []))
    by_target, unmet = (it.get("targets", {"class": it}) for it in (scores, scores.get("without_overlap", scores)))
    for target, own in by_target.items():
        _print_classes(target, own)
        _print_thresholds(unmet.get(target, {}), " without overlap" * ("without_overlap" in scores))
    if rows == "test" and any("by_threshold" in own and "threshold" not in own for own in by_target.values()):
        print("\nChoose a --threshold with --on=validation, so that the test scores stay honest.")


def _print_steps(steps: list[dict[str, Any]]) -> None:
    """A forecast's scores by step ahead. Of a long horizon, some that are evenly spaced."""
    if steps:
        names = [name for name in steps[0] if name != "baseline"]
        shown = [*steps[: -1 : len(steps) // MOST_STEPS_SHOWN + 1], steps[-1]]
        rows = [[*map(row.get, names), row["baseline"]["mase"]] for row in shown]
        print("\n" + output.table([*names, "baseline mase"], rows))


def _print_classes(title: str, scores: Mapping[str, Any]) -> None:
    if classes := scores.get("per_class"):
        names = list(next(iter(classes.values())))
        print("\n" + output.table([title, *names], [[label, *row.values()] for label, row in classes.items()]))
    if "confusion_matrix" in scores and classes and len(classes) <= MOST_CLASSES_SHOWN:
        rows = [[label, *row] for label, row in zip([*classes, "(unseen)"], scores["confusion_matrix"], strict=False)]
        print("\n" + output.table(["true \\ predicted", *classes], rows))


def _print_thresholds(scores: Mapping[str, Any], which: str) -> None:
    if rows := scores.get("by_threshold"):
        subject = output.printable(scores["positive"]) if "positive" in scores else "all labels together"
        cells = [
            [
                f"{row['threshold']:g}",
                row["predicted"],
                f"{row['precision']:.3f}" if row["predicted"] else "",
                f"{row['recall']:.3f}",
                f"{row['f1']:.3f}",
            ]
            for row in rows
        ]
        print(f"\nBy threshold{which}, for {subject}:\n{output.table(list(rows[0]), cells)}")
