"""Chooses how to split a table, from the settings and then from its rows. It runs once, when a run begins."""

from dataclasses import dataclass, field, replace

import numpy as np

from trainer.config.errors import InputError
from trainer.config.tasks import TASKS
from trainer.data import roles
from trainer.data.roles import Roles
from trainer.data.spec import Splitter
from trainer.data.splits import Split, present
from trainer.data.splitting import copies, entities, times
from trainer.data.table import Array

_OVERRIDE = "--split=random overrides this"


@dataclass(frozen=True)
class Choice:
    splitter: Splitter
    left_out: dict[str, str] = field(default_factory=dict)  # the columns that cannot be inputs, each with the reason
    originals: Array | None = None  # where the splitter keeps copies together: per row, the first one equal to it


def choose(asked: str, whole: Split, named: Roles, tasks: dict[str, str]) -> Choice:
    """`asked` is the value of --split. Only the columns that may be inputs have a say."""
    names = named.free(whole.table)
    left_out: dict[str, str] = {}
    for target, rows, numeric in _rows_by_target(whole, tasks):
        left_out |= dict.fromkeys(
            () if numeric else roles.renamings(rows, names, target), f"{target} under other names"
        )
    choice = _choose(asked, whole, named, [name for name in names if name not in left_out], tasks)
    left_out = {name: why for name, why in (left_out | choice.left_out).items() if name not in named.kept}
    return replace(choice, left_out=left_out | {name: str(role) for name, role in named.taken().items()})


def _choose(asked: str, whole: Split, named: Roles, names: list[str], tasks: dict[str, str]) -> Choice:
    if asked == "random":
        return Choice(Splitter(reason="as asked"))
    if named.time and asked != "group":
        return Choice(Splitter("time", time=named.time, reason="as asked"))
    if TASKS[tasks[named.target]].causal and asked == "auto" and not named.group:
        return Choice(Splitter(reason="the text stays in order"))

    at_random, distinct = _with_copies(whole, names, named.target)
    names = [name for name in names if name not in at_random.left_out]

    def by_group(column: str, reason: str, *identifiers: str) -> Choice:
        left_out = at_random.left_out | dict.fromkeys(identifiers, "identifier") | {column: "group"}
        splitter = replace(at_random.splitter, kind="group", group=column, reason=reason)
        return Choice(splitter, left_out, at_random.originals)

    if named.group and asked != "time":
        return by_group(named.group, "as asked")
    for target, rows, numeric in _rows_by_target(distinct, tasks):
        found = entities.find(rows, names, target, numeric) if asked != "time" and len(names) > 1 else []
        # Shops whose sales differ by far more than they change from day to day are still a log.
        if asked != "group" and not (found and found[0].exact):
            time = times.find(rows, [*filter(None, [named.group]), *names], target, numeric)
            if time and (numeric or asked == "time" or _past_knows_classes(rows, time, target)):
                reason = f"rows near in time have like values of {target}; {_OVERRIDE}"
                return Choice(Splitter("time", time=time, reason=reason), at_random.left_out)
        if found:
            [column, *others] = [entity.column for entity in found]
            return by_group(column, f"its rows share their values of {target}; {_OVERRIDE}", *others)

    if asked == "time" and len(dates := times.candidates(whole, names)) == 1:
        return Choice(Splitter("time", time=dates[0], reason="as asked"), at_random.left_out)
    if asked != "auto":
        raise InputError(
            f"--split={asked}: no one column of {whole.table.source} stands out as its {asked}. "
            f"Name it with --{asked}_column."
        )
    return at_random


def _with_copies(whole: Split, names: list[str], target: str) -> tuple[Choice, Split]:
    """The random split that keeps any copies together, and the rows without the copies."""
    if not (equal := copies.find(whole, names, target)):
        return Choice(Splitter(reason="the rows look independent")), whole
    distinct = equal.distinct()
    inputs = copies.example_columns(whole, names)
    copied_ids = [name for name in inputs if len(inputs) > 1 and roles.is_identifier(distinct, name)]
    identifiers = dict.fromkeys(copied_ids, "identifier")
    count, reason = len(whole) - len(distinct), "but for copies, the rows look independent"
    splitter = Splitter(copies=tuple(equal.names), copy_count=count, reason=reason)
    return Choice(splitter, identifiers, equal.firsts()), distinct


def _rows_by_target(split: Split, tasks: dict[str, str]) -> list[tuple[str, Split, bool]]:
    """Each target that is no sequence, the rows that have it, and whether it is a number."""
    found = []
    for target, task in tasks.items():
        has_value = present(split.table.columns[target])[split.rows]
        rows = split if has_value.all() else split.where(has_value)
        if TASKS[task].per_example and len(rows):
            found.append((target, rows, not TASKS[task].probabilities))
    return found


def _past_knows_classes(split: Split, time: tuple[str, ...], target: str) -> bool:
    """False where the classes were collected one after another, so that the newest rows would have unseen ones."""
    sample = split.sample(20_000)
    classes = sample.values(target)[np.argsort(np.nan_to_num(times.moments(sample, time), nan=-np.inf))]
    past, newest = np.split(classes, [len(classes) * 4 // 5])
    return len(np.unique(past)) > 1 and bool(np.isin(newest, past).mean() > 0.9)
