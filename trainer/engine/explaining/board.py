"""An explanation as TensorBoard shows it."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from trainer.artifacts import files
from trainer.artifacts.board import charts, values
from trainer.artifacts.board.events import Events
from trainer.config.errors import WriteError
from trainer.data.labels import spell_number
from trainer.engine.explaining.explanation import Regions

log = logging.getLogger(__name__)

FOLDER = "explain"
MOST_BARS, MOST_ROWS = 20, 200


def write(run: Path, step: int, report: Mapping[str, Any], regions: Mapping[tuple[str, str], Regions]) -> None:
    """In place of the run's last explanation."""
    shown = list(_of_target(report, ""))
    for target, own in report.get("targets", {}).items():
        shown += _of_target(own, f"{target}/")
    for (column, target), found in regions.items():
        shown += _regions(f"{f'{target}/' * ('targets' in report)}regions/{column}", found)
    try:
        with files.writing(run / FOLDER), closing(Events(run, {})) as events:
            older = list((run / FOLDER).glob("events.out.tfevents.*"))
            events.show(FOLDER, step, shown)
            for path in older:
                path.unlink(missing_ok=True)
    except WriteError:
        log.warning("%s cannot be written, so TensorBoard will not show this explanation.", run / FOLDER)


def _of_target(report: Mapping[str, Any], prefix: str) -> Iterator[Any]:
    if importance := report["importance"]:
        rows = [(name, value, *report["intervals"][name]) for name, value in importance.items()][:MOST_ROWS]
        together = [(" + ".join(it["columns"]), it["importance"], *it["interval"]) for it in report["related"]]
        numbers = [*range(1, len(rows) + 1), *["together"] * len(together)]
        cells = [
            [number, name, f"{value:.4g}", f"{low:.4g} to {high:.4g}"]
            for number, (name, value, low, high) in zip(numbers, rows + together, strict=True)
        ]
        yield values.table(f"{prefix}importance/table", ["#", "column", "importance", "95% interval"], cells)
        score = next(iter(report.get("score", {})), "the mean score")
        title = f"rise in {score} when shuffled, with 95% intervals"
        yield values.image(f"{prefix}importance/chart", charts.bars(title, rows[:MOST_BARS]))
    for number, (column, effect) in enumerate(report.get("effects", {}).items(), 1):
        answers, places, tag = effect["answers"], effect["values"], f"{prefix}effects/{number} {column}"
        names = [spell_number(x) if isinstance(x, float) else x or "(missing)" for x in places]
        cells = [[n + 1, name, *(f"{own[n]:.4g}" for own in answers.values())] for n, name in enumerate(names)]
        title = f"{column} ({effect['unit']})" if "unit" in effect else column
        yield values.table(f"{tag}/table", ["#", title, *answers], cells)
        yield values.image(f"{tag}/chart", charts.effect(title, names, places, answers))
    for column, by_label in report.get("words", {}).items():
        cells = [[label, ", ".join(own["raises"]), ", ".join(own["lowers"])] for label, own in by_label.items()]
        yield values.table(f"{prefix}words/{column}", ["answer", "raised by", "lowered by"], cells)


def _regions(tag: str, found: Regions) -> Iterator[Any]:
    answers = [f"{answer:.4g}" for answer in found.answers]
    for number, parts in enumerate(zip(found.images, found.falls, found.subjects, answers, strict=True), 1):
        yield values.image(f"{tag}/{number}", charts.regions(*parts))
    cells = list(zip(range(1, len(answers) + 1), found.names, found.subjects, answers, strict=True))
    yield values.table(f"{tag}/table", ["#", "image", "answer", "value"], cells)
