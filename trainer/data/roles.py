"""The target column: finding it, the task that it implies, and the columns that give it away."""

import numpy as np

from trainer.config.errors import InputError, suggest
from trainer.data.splits import Split, present
from trainer.data.table import Array, Table, by_position

MOST_INFERRED_CLASSES = 20  # a column of more distinct whole numbers than this is a quantity


def find_column(table: Table, name: str, flag: str) -> str:
    """By its name, or else by its position from 1."""
    if found := by_position(table.columns).get(name):
        return found
    raise InputError(f"{flag}: {table.source} has no column {name!r}. {suggest(name, table.columns)}")


def infer_task(table: Table, target: str) -> str:
    column = table.columns[target]
    if "task" in table.layout:
        return str(table.layout["task"])
    if column.kind != "number":
        return "seq2seq" if column.kind == "text" else "classification"
    distinct, counts = np.unique(column.values[present(column)], return_counts=True)
    if len(distinct) <= 2:
        return "classification"
    if not (distinct % 1 == 0).all() or len(distinct) > len(table) / 3:
        return "regression"
    # Many classes are numbered from 0 without a gap, and are about equally common unless they label pictures.
    pictures = any(other.kind in ("image", "array") for other in table.columns.values())
    numbered = distinct[0] == 0 and distinct[-1] == len(distinct) - 1 and (pictures or counts.max() <= 3 * counts.min())
    return "classification" if numbered or len(distinct) <= MOST_INFERRED_CLASSES else "regression"


def gives_away(train: Split, name: str, target: str, task: str) -> bool:
    """Whether rows that are neighbours in one column almost always share their target."""
    values, truth = train.values(name, most=20_000), train.values(target, most=20_000)
    if (
        values.ndim > 1
        or train.table.columns[name].kind == "text"
        or len(values) < 30
        or task not in ("classification", "regression")
    ):
        return False

    def disagreement(order: Array) -> float:
        steps = np.diff(truth[order].astype(float))
        return float(np.mean(steps != 0 if task == "classification" else steps**2))

    shuffled = np.random.default_rng(0).permutation(len(values))
    unavoidable = (len(np.unique(truth)) - 1) / (len(values) - 1) if task == "classification" else 0
    by_column = shuffled[np.argsort(values[shuffled], kind="stable")]
    return disagreement(by_column) - unavoidable < 0.05 * disagreement(shuffled)
