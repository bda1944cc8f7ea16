"""What each column is for: the target and its task, and the columns that are useless or give the target away."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from trainer.config.errors import InputError, some, suggest
from trainer.config.settings import Settings
from trainer.config.tasks import MULTITARGET, TASKS
from trainer.data.spec import Role, TableSpec
from trainer.data.splits import Split, present
from trainer.data.table import Array, Source, Table, find_name, find_names

MOST_INFERRED_CLASSES = 20  # a column of more distinct whole numbers than this is a quantity
LEAST_TEXT_SHARE = 0.02  # of the rows; a text column with fewer values is stray cells
LEAST_ROWS_FOR_RENAMING = 20  # in fewer, a column may match the classes by chance
ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|uuid|guid|hash|index|idx|no|nr|number|row|rownumber)$|^id[\W_]|^unnamed)|[a-z](Id|ID)$"
)


@dataclass(frozen=True)
class Roles:
    """The columns that the settings name."""

    targets: tuple[str, ...]
    weight: str | None = None
    group: str | None = None
    time: tuple[str, ...] = ()
    split: str | None = None
    ignored: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()  # never left out unasked

    @property
    def target(self) -> str:
        return self.targets[0]

    def taken(self) -> dict[str, Role]:
        """The columns that cannot be inputs. The time may be one."""
        roles: dict[str | None, Role] = {self.weight: "weight", self.group: "group", self.split: "split"}
        roles |= dict.fromkeys(self.targets, "target")
        return {name: role for name, role in roles.items() if name}

    def following(self, earlier: TableSpec, table: Table) -> Self:
        """Weights from an earlier run need that run's inputs, so none is left out, and its group is not one."""
        group = earlier.splitter.group
        is_inherited = group in self.free(table) and group not in (*earlier.encoders, *self.kept)
        return replace(
            self, group=self.group or (group if is_inherited else None), kept=(*self.kept, *earlier.encoders)
        )

    def free(self, table: Table) -> list[str]:
        """The columns that may be inputs."""
        others = {*self.taken(), *self.ignored}
        return [name for name in ([table.file.input] if table.file.input else table.columns) if name not in others]


def named_by(config: Settings, source: Source) -> Roles:
    table = source.train
    if not (target := config.target or usual_target(source)):
        names = list(table.columns)
        raise InputError(
            f"Say which column of {table.source} to predict, as in --target={names[-1]}. "
            f"Its columns are: {some(names, 30)}."
            + " For a running text, give --task=language_model."
            * (".txt" in table.source)
        )
    targets = find_columns(table, target, "--target")
    time = find_columns(table, config.time_column, "--time_column") if config.time_column else ()
    flags = dict.fromkeys(targets, "--target")

    def claim(name: str, flag: str, kinds: tuple[str, ...]) -> str:
        name = find_column(table, name, flag)
        if flags.setdefault(name, flag) != flag:
            raise InputError(f"{flags[name]} and {flag} both name {name!r}, and a column has one role. Change one.")
        if (kind := table.columns[name].kind) not in kinds:
            raise InputError(
                f"{flag}: {name!r} of {table.source} is of type {kind}, where a {' or '.join(kinds[:2])} is needed. "
                f"Choose another column, or set its type with --column_types={name}:{kinds[0]}."
            )
        return name

    single = ("category", "number", "boolean", "date", "text")
    return Roles(
        targets,
        config.weight_column and claim(config.weight_column, "--weight_column", ("number",)),
        config.group_column and claim(config.group_column, "--group_column", single),
        tuple(claim(name, "--time_column", ("date", "number")) for name in time),
        config.split_column and claim(config.split_column, "--split_column", single),
        tuple(find_column(table, name, "--ignore_columns") for name in config.ignore_columns),
        tuple(find_column(table, name, "--column_types") for name in config.column_types or ()),
    )


def usual_target(source: Source) -> str | None:
    """The target that the format implies."""
    return source.target or source.train.file.target


def find_column(table: Table, name: str, flag: str) -> str:
    if found := find_name(name, table.columns):
        return found
    raise InputError(f"{flag}: {table.source} has no column {name!r}. {suggest(name, table.columns)}")


def find_columns(table: Table, names: str, flag: str) -> tuple[str, ...]:
    """Those of a list with commas."""
    found = find_names(names, table.columns)
    return tuple(found or (find_column(table, name.strip(), flag) for name in names.split(",")))


def infer_task(table: Table, target: str) -> str:
    column = table.columns[target]
    if table.file.task:
        return table.file.task
    if column.kind != "number":
        return next((name for name, task in TASKS.items() if column.kind in task.default_for), "classification")
    distinct, counts = np.unique(column.values[present(column)], return_counts=True)
    if len(distinct) <= 2:
        return "classification"
    if not (distinct % 1 == 0).all() or len(distinct) > len(table) / 3:
        return "regression"
    # Many classes are numbered from 0 without a gap, and are about equally common unless they label pictures.
    pictures = any(other.kind in ("image", "array") for other in table.columns.values())
    numbered = distinct[0] == 0 and distinct[-1] == len(distinct) - 1 and (pictures or counts.max() <= 3 * counts.min())
    return "classification" if numbered or len(distinct) <= MOST_INFERRED_CLASSES else "regression"


def tasks_of(table: Table, targets: Sequence[str], asked: str | None) -> dict[str, str]:
    """Each target's task. Among several targets, the task that was `asked` for goes to those that it suits."""
    if len(targets) == 1 and asked == MULTITARGET:
        raise InputError(f"--task={asked} needs several targets, as in --target=a,b. Name more, or remove --task.")
    suited = [name for name in targets if asked and table.columns[name].kind in TASKS[asked].target_kinds]
    if asked not in (None, MULTITARGET) and not suited:
        if len(targets) > 1:
            raise InputError(f"--task={asked} suits none of the targets. Remove it, and each gets its own task.")
        suited = list(targets)
    tasks = {name: str(asked) if name in suited else infer_task(table, name) for name in targets}
    for name, task in tasks.items():
        if (kind := table.columns[name].kind) not in TASKS[task].target_kinds:
            raise InputError(
                f"{table.source}: the target {name!r} is of type {kind}, which does not suit "
                f"{task}. Choose another --target or --task, or set its type with --column_types."
            )
        if len(tasks) > 1 and not TASKS[task].per_example:
            raise InputError(
                f"{table.source}: the target {name!r} calls for {task}, which cannot be one of several targets. "
                f"Train it in a run of its own or, if its values are classes, give --column_types={name}:category."
            )
    return tasks


def renamings(split: Split, names: Iterable[str], target: str) -> list[str]:
    """The columns that are the target's classes under other names: one value for each class, and one class for each
    value. A blank counts as a value, unless the other rows show as much without it."""
    if len(split) < max(LEAST_ROWS_FOR_RENAMING, 2 * len(np.unique(split.values(target, 50_000)))):
        return []
    # A few rows of the commonest class rule out nearly every column.
    sample = split.sample(1000)
    classes, counts = np.unique(sample.values(target), return_counts=True)
    commonest = sample.where(sample.values(target) == classes[counts.argmax()])
    single = [name for name in names if split.table.columns[name].values.ndim == 1]
    possible = [name for name in single if len(np.unique(commonest.numbers(name))) <= 2]
    return [name for name in possible if _renames(sample, name, target) and _renames(split, name, target)]


def _renames(split: Split, name: str, target: str) -> bool:
    values, classes = split.numbers(name), split.values(target)
    for rows in (slice(None), ~np.isnan(values)):
        distinct, codes = np.unique(values[rows], return_inverse=True)
        class_of = np.empty(len(distinct), classes.dtype)
        class_of[codes] = classes[rows]
        one_to_one = (class_of[codes] == classes[rows]).all() and len(np.unique(class_of)) == len(distinct) > 1
        if one_to_one and len(codes) > len(split) / 2:
            return True
    return False


def gives_away(train: Split, name: str, target: str, task: str) -> bool:
    """Whether rows that are neighbours in one column almost always share their target."""
    values, truth = train.values(name, most=20_000), train.values(target, most=20_000)
    classes, single = TASKS[task].classes, values.ndim == 1 and train.table.columns[name].kind != "text"
    if not (single and len(values) >= 30 and (classes or TASKS[task].quantity)):
        return False

    def disagreement(order: Array) -> float:
        steps = np.diff(truth[order].astype(float))
        return float(np.mean(steps != 0 if classes else (steps / np.ptp(truth) if np.ptp(truth) else steps) ** 2))

    shuffled = np.random.default_rng(0).permutation(len(values))
    unavoidable = (len(np.unique(truth)) - 1) / (len(values) - 1) if classes else 0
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
    if is_identifier(train, name):
        return "identifier"
    return "almost empty" if column.kind == "text" and len(known) < LEAST_TEXT_SHARE * len(train) else None


def is_identifier(split: Split, name: str) -> bool:
    """Whether the column names the rows: nearly all its values differ, and they are categories, codes such as hashes,
    or whole numbers that count the rows or have an id's name."""
    column = split.table.columns[name]
    if name == "file" and column.kind == "text" and "image" in split.table.columns:
        return True  # where a folder of images keeps their names
    if column.kind not in ("category", "text", "number"):
        return False
    for size in (200, 10_000):  # samples rule out nearly every column
        some = _known(split.sample(size), name)
        if (np.floor(some) < some).any() or len(np.unique(some)) < 0.85 * len(some):
            return False
        if (
            column.kind == "text"
            and column.levels is not None
            and not _are_codes(column.levels[some.astype(int)], name)
        ):
            return False
    if column.levels is not None and len(column.levels) <= 0.95 * np.count_nonzero(split.values(name) >= 0):
        return False
    known = _known(split, name)
    if len(known) < 10:
        return False
    if column.kind == "number":
        counter = 0 <= known.min() < 10 and known.max() - known.min() < len(split.table)
        if not (len(known) > 0.95 * len(split) and (counter or ID_NAME.search(name))):
            return False
    return len(np.unique(known)) > 0.95 * len(known)


def _known(split: Split, name: str) -> Array:
    values = split.numbers(name)
    known: Array = values[~np.isnan(values)]
    return known


def _are_codes(texts: Array, name: str) -> bool:
    """Whether they are single words with digits, under an id's name or all of one length. Chinese sentences, web
    addresses and DNA sequences are single words too, but a model can learn from them."""
    codes = [text for text in texts if re.fullmatch(r"[!-~]+", text) and re.search(r"\d", text)]
    return len(codes) > 0.9 * len(texts) and bool(ID_NAME.search(name) or len(set(map(len, codes))) == 1)
