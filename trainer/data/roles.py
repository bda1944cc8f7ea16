"""What each column is for: the target and its task, and the columns that are useless or give the target away."""

import re

import numpy as np

from trainer.config.errors import InputError, suggest
from trainer.data.splits import Split, present
from trainer.data.table import Array, Table, by_position

MOST_INFERRED_CLASSES = 20  # a column of more distinct whole numbers than this is a quantity
LEAST_TEXT_SHARE = 0.02  # of the rows; a text column with fewer values is stray cells
ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|uuid|index|idx|no|nr|number|row|rownumber)$|^id[\W_]|^unnamed)|[a-z](Id|ID)$"
)


def find_column(table: Table, name: str, flag: str) -> str:
    """By its name, or else by its position from 1."""
    if found := by_position(table.columns).get(name):
        return found
    raise InputError(f"{flag}: {table.source} has no column {name!r}. {suggest(name, table.columns)}")


def infer_task(table: Table, target: str) -> str:
    column = table.columns[target]
    if table.file.task:
        return table.file.task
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


def useless_columns(train: Split, names: list[str]) -> dict[str, str]:
    """The columns that a model cannot learn from, each with the reason."""
    return {name: reason for name in names if (reason := _why_useless(train, name))}


def _why_useless(train: Split, name: str) -> str | None:
    column = train.table.columns[name]
    if column.values.ndim > 1:
        return None
    start = column.values[train.rows[:1000]]
    if column.kind == "number" and np.nanmax(start % 1, initial=0) and np.nanmin(start) < np.nanmax(start):
        return None  # fractions that vary, which spares a pass over all rows
    has_value = present(column)
    known = train.values(name) if has_value.all() else train.values(name)[has_value[train.rows]]
    if not len(known):
        return "empty"
    if known.min() == known.max() and len(known) == len(train):
        return "constant"
    if column.kind == "text":
        if name == "file" and "image" in train.table.columns:
            return "identifier"
        return "almost empty" if len(known) < LEAST_TEXT_SHARE * len(train) else None
    if len(known) < 10:
        return None
    if column.kind == "category":
        return "identifier" if np.count_nonzero(np.bincount(known)) > 0.95 * len(known) else None
    if column.kind == "number" and len(known) > 0.95 * len(train):
        counter = 0 <= known.min() < 10 and known.max() - known.min() < len(train.table)
        if (counter or ID_NAME.search(name)) and (np.floor(known) == known).all():
            return "identifier" if len(np.unique(known)) > 0.95 * len(known) else None
    return None
