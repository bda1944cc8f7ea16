"""Chooses how to split a table, from the settings and then from its rows. It runs once, when a run begins."""

from dataclasses import replace

import numpy as np

from trainer.config.errors import InputError
from trainer.data import roles
from trainer.data.roles import Roles
from trainer.data.spec import Splitter
from trainer.data.splits import Split, present
from trainer.data.splitting import copies, entities, times

_OVERRIDE = "--split=random overrides this"


def choose(asked: str, whole: Split, named: Roles, names: list[str], task: str) -> tuple[Splitter, list[str]]:
    """The splitter, and the columns that turn out to be identifiers. Of the columns that have no role yet, only
    `names` have a say. `asked` is the value of --split."""
    if asked == "random":
        return Splitter(reason="as asked"), []
    if task == "language_model" and asked == "auto" and not (named.time or named.group):
        return Splitter(reason="the text stays in order"), []
    if named.time and asked != "group":
        return Splitter("time", time=named.time, reason="as asked"), []

    key = copies.example_columns(whole, names)
    equal = copies.equal_rows(whole, key)
    splitter, distinct, identifiers = Splitter(), whole, []
    if equal.are_copies(named.target):
        distinct = Split(whole.table, whole.rows[equal.firsts() == np.arange(len(whole))])
        splitter = Splitter(copies=tuple(key), copy_count=len(whole) - len(distinct))
        if len(key) > 1:  # an id that was copied with its row
            identifiers = [name for name, why in roles.useless_columns(distinct, key).items() if why == "identifier"]
    if named.group and asked != "time":
        return replace(splitter, kind="group", group=named.group, reason="as asked"), identifiers

    names = [name for name in names if name not in identifiers]
    evidence = _rows_by_target(distinct, named.targets, task)
    for target, rows, numeric in evidence if asked != "time" and len(names) > 1 else ():
        if found := entities.find(rows, names, target, numeric):
            reason = f"its rows have one value of {target}; {_OVERRIDE}"
            return replace(splitter, kind="group", group=found[0], reason=reason), identifiers + found[1:]
    for target, rows, numeric in evidence if asked != "group" else ():
        time = times.find(rows, [*names, *filter(None, [named.group])], target, numeric)
        if time and (numeric or asked == "time" or _past_knows_classes(rows, time, target)):
            reason = f"rows near in time have like values of {target}; {_OVERRIDE}"
            return Splitter("time", time=time, reason=reason), identifiers

    if asked == "time" and len(dates := times.candidates(whole, names)) == 1:
        return Splitter("time", time=dates[0], reason="as asked"), identifiers
    if asked != "auto":
        raise InputError(
            f"--split={asked}: no one column of {whole.table.source} stands out as its {asked}. "
            f"Name it with --{asked}_column."
        )
    return replace(splitter, reason="no sign of entities or of a time order"), identifiers


def _rows_by_target(split: Split, targets: tuple[str, ...], task: str) -> list[tuple[str, Split, bool]]:
    """Each target that is a class or a number, the rows that have it, and whether it is a number."""
    found = []
    for target in targets:
        column = split.table.columns[target]
        its_task = task if target == targets[0] else roles.infer_task(split.table, target)
        rows = split if len(targets) == 1 else split.where(present(column)[split.rows])
        if its_task in ("classification", "regression") and len(rows):
            found.append((target, rows, its_task == "regression"))
    return found


def _past_knows_classes(split: Split, time: tuple[str, ...], target: str) -> bool:
    """False where the classes were collected one after another, so that the newest rows would have unseen ones."""
    sample = split.sample(20_000)
    classes = sample.values(target)[np.argsort(np.nan_to_num(times.moments(sample, time), nan=-np.inf))]
    past, newest = np.split(classes, [len(classes) * 4 // 5])
    return len(np.unique(past)) > 1 and bool(np.isin(newest, past).mean() > 0.9)
