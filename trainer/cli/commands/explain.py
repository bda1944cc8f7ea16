"""Says which columns, words or regions a run's answers rest on."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import trainer
from trainer.cli import output
from trainer.cli.commands import common
from trainer.cli.commands.train import tensorboard_command
from trainer.config.commands import OWN_ROWS

USAGE = "trainer explain --logdir=RUN [--data=FILE | --on=SPLIT] [--json]"
FLAGS = {
    "Flags": common.LOGDIR
    | common.data("Labelled rows that the run has not met. If unset, its own test split.")
    | OWN_ROWS
    | common.JSON
    | common.USE
}
MOST_COLUMNS, BAR, NARROW_BAR = 30, 24, 8


def run(logdir: str = "", json: bool = False, **flags: Any) -> None:
    report = trainer.explain(logdir, **flags)
    if json:
        output.print_json(report)
        return
    sections = list(_sections(report, report["examples"]))
    for target, own in report.get("targets", {}).items():
        sections += [f"== {output.printable(target)} ==", *_sections(own, report["examples"])]
    print("\n\n".join([*sections, f"To see the pictures: {tensorboard_command(logdir)}"]))


def _sections(report: Mapping[str, Any], rows: int) -> Iterator[str]:
    if report["importance"]:
        yield from _importance(report, rows)
    what = "answer" if "rmse" in report.get("score", {}) else "probability"
    if effects := report.get("effects"):
        yield f"The mean {what} if every row had the same value:"
        yield from (_effect(column, **effect) for column, effect in effects.items())
    for column, by_label in report.get("words", {}).items():
        lines = [f"The words in {output.printable(column)} that move the answer most:"]
        for label, own in by_label.items():
            listed = {verb: output.printable(", ".join(words), 200) for verb, words in own.items() if words}
            lines += [f"{verb[:-1]} {output.printable(label)}: {words}" for verb, words in listed.items()]
        yield "\n".join(lines)


def _importance(report: Mapping[str, Any], rows: int) -> Iterator[str]:
    scores = [f"{name} from {output.number(name, value)}" for name, value in report.get("score", {}).items()]
    score = f"the {scores[0]}" if scores else "the targets' mean score"
    columns = [(name, value, report["intervals"][name]) for name, value in report["importance"].items()]
    sets = [(" + ".join(it["columns"]), it["importance"], it["interval"]) for it in report["related"]]
    top = max(value for _, value, _ in columns + sets)
    decimals = _decimals(max(abs(columns[0][1]), top / 10))

    def table(title: str, shown: Sequence[tuple[str, float, list[float]]]) -> str:
        cells = [
            [name, f"{x:z,.{decimals}f}", " to ".join(f"{e:z,.{decimals}f}" for e in ends)] for name, x, ends in shown
        ]
        lines = output.table([title, "rise", "95% interval"], cells).split("\n")
        bars = ["", *(_bar(x, 0, top, BAR) for _, x, _ in shown)]
        return "\n".join(f"{line}  {bar}".rstrip() for line, bar in zip(lines, bars, strict=True))

    rest = f"\nand {len(columns) - MOST_COLUMNS:,} more, which --json lists" * (len(columns) > MOST_COLUMNS)
    yield f"On {rows:,} rows, shuffling a column raises {score} by:\n{table('column', columns[:MOST_COLUMNS])}{rest}"
    if sets:
        yield f"Closely related columns are better judged when shuffled together:\n{table('columns', sets)}"


def _effect(column: str, values: Sequence[Any], answers: Mapping[str, Sequence[float]], unit: str = "") -> str:
    """Bars start at 0, unless that would hide the differences between large values."""
    low, high = (extreme(value for own in answers.values() for value in own) for extreme in (min, max))
    start = 0 if 0 <= low < max(1, 0.9 * high) else low - (high - low) / 10
    width = BAR if len(answers) == 1 else NARROW_BAR
    decimals = _decimals(min(max(abs(low), abs(high)), 10 * (high - low)) or 1)
    names = [f"{x:.10g}" if isinstance(x, float) else x or "(missing)" for x in values]
    cells = [[f"{x:z,.{decimals}f} {_bar(x, start, high, width):{width}}" for x in own] for own in answers.values()]
    titles = [output.printable(label, 30) + " " * (width + 1) * (len(answers) == 1) for label in answers]
    return output.table([f"{column} ({unit})" if unit else column, *titles], list(zip(names, *cells, strict=True)))


def _decimals(size: float) -> int:
    """How many decimals show three digits of a number of this size."""
    return min(12, max(0, 2 - int(f"{size:e}".partition("e")[2] or 0)))


def _bar(value: float, start: float, end: float, width: int) -> str:
    eighths = round(8 * width * (value - start) / (end - start)) if value > start else 0
    return "█" * (eighths // 8) + " ▏▎▍▌▋▊▉"[eighths % 8].strip()
