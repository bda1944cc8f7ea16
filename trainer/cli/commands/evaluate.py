"""Scores a run on its test split, or on --data."""

from collections.abc import Mapping
from typing import Any

import trainer
from trainer.cli import output
from trainer.cli.commands import common
from trainer.config.commands import OWN_ROWS

USAGE = "trainer evaluate --logdir=RUN [--data=FILE | --on=SPLIT] [--json]"
FLAGS = {"Flags": common.LOGDIR | common.data("Labelled data to score.") | OWN_ROWS | common.JSON | common.USE}
MOST_CLASSES_SHOWN = 30


def run(logdir: str = "", json: bool = False, **flags: Any) -> None:
    scores = trainer.evaluate(logdir, **flags)
    if json:
        output.print_json(scores)
        return
    print(output.scores({flags.get("on", "data" if "data" in flags else "test"): scores}))
    for target, own in scores.get("targets", {"class": scores}).items():
        _print_classes(target, own)


def _print_classes(title: str, scores: Mapping[str, Any]) -> None:
    if classes := scores.get("per_class"):
        names = list(next(iter(classes.values())))
        print("\n" + output.table([title, *names], [[label, *row.values()] for label, row in classes.items()]))
    if "confusion_matrix" in scores and classes and len(classes) <= MOST_CLASSES_SHOWN:
        rows = [[label, *row] for label, row in zip([*classes, "(unseen)"], scores["confusion_matrix"], strict=False)]
        print("\n" + output.table(["true \\ predicted", *classes], rows))
