"""Says which of its inputs a run's answers rest on."""

from pathlib import Path
from typing import Any

from trainer import terminal
from trainer.api.loading import predictor_of
from trainer.api.stored_run import StoredRun
from trainer.config.commands import OWN_ROWS
from trainer.config.errors import InputError
from trainer.config.request import parse
from trainer.data import labelling
from trainer.data.splits import Split


def explain(logdir: str | Path, data: Any = None, *, on: str | None = None, **settings: Any) -> dict[str, Any]:
    """Each column's `importance`, largest first, the `effects` of the top ones, and the `words` that move a text.

    The rows are those that `evaluate` would score. Charts, and the regions of images, go to the run's TensorBoard.
    """
    with terminal.reporting():
        run = StoredRun(logdir, settings)
        split = rows_to_explain(run, data, on)
        return predictor_of(run).explain_rows(split)


def rows_to_explain(run: StoredRun, data: Any, on: str | None) -> Split:
    """A lone input has no rival to be ranked against, so its rows need no labels."""
    run.check_explanation("`trainer explain`")
    on = parse("on", on, OWN_ROWS)
    if data is None and not on and "test" not in run.record.fingerprints and "validation" in run.record.fingerprints:
        on = "validation"
    if data is None or on:
        split = run.read_labelled(data, on)
    elif labelling.has_target(table := run.read_to_score(data), list(run.tasks)).any():
        split = run.labelled(table)
    elif len(run.spec.encoders) == 1:
        return Split.whole(table if run.spec.encoders.keys() <= table.columns.keys() else run.read(data))  # plain lines
    else:
        raise InputError(
            f"{table.source} has no {' or '.join(map(repr, run.tasks))}, and columns are ranked by the score. Give "
            "labelled rows, or leave out --data. To explain each row's answer, use `trainer predict --reasons=3`."
        )
    if len(split) < 2 <= len(run.spec.encoders):
        raise InputError(
            f"{split.table.source} has one row to explain, and ranking columns takes many. "
            "To explain a row's answer, use `trainer predict --reasons=3`."
        )
    return split
