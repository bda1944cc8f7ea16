"""Tells the user how their data was read."""

import logging
import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from trainer.config.encoders import ENCODERS
from trainer.config.errors import some
from trainer.config.tasks import TASKS
from trainer.data import labels, roles, storage
from trainer.data.dataset import Dataset
from trainer.data.forecasting.loading import Series
from trainer.data.splits import present
from trainer.data.table import Column

log = logging.getLogger(__name__)

MOST_COLUMNS_CHECKED = 500


def giveaways(data: Dataset) -> dict[str, str]:
    """The inputs that almost determine a target, each with that target."""
    names = list(data.inputs.encoders) if len(data.inputs.encoders) <= MOST_COLUMNS_CHECKED else []
    names = [name for name in names if name not in data.spec.splitter.time]  # the split has seen to that
    found: dict[str, str] = {}
    for target, task in data.tasks.items():
        rows = data.train.where(present(data.train.table.columns[target])[data.train.rows])
        found |= {name: target for name in names if roles.gives_away(rows, name, target, task)}
    storage.release_table(data.train.table)
    return found


def announce(data: Dataset, task_given: bool) -> None:
    if isinstance(data, Series):
        data.announce()
        return
    table = data.train.table
    called = {"validation": "of them for out-of-fold validation"} if data.out_of_fold else {}
    sizes = ", ".join(f"{len(split):,} {called.get(name, name)}" for name, split in data.splits.items())
    log.info("data       %s: %s", Path(table.source).name, sizes)
    log.info("split      %s", describe_split(data))
    by_kind = defaultdict(list)
    for name, entry in data.inputs.encoders.items():
        values = table.columns[name].values
        shape = f" ({'x'.join(map(str, values.shape[1:]))})" if values.ndim > 1 else ""
        encoder = ENCODERS[entry]
        by_kind["text" if encoder.modality == "text" else encoder.pretrained or entry].append(name + shape)
    for kind, names in by_kind.items():
        log.info("%-10s %s", kind, some(names, 8))
    if left_out := [f"{n} ({why})" for n, why in data.inputs.left_out.items() if n != "file" and why != "not read"]:
        keep = "; --column_types keeps a column" if re.search("identifier|other names", "".join(left_out)) else ""
        log.info("left out   %s%s", some(left_out, 30), keep)
    if len(data.tasks) > 1:
        log.info("targets    %s", some((f"{name} ({task})" for name, task in data.tasks.items()), 30))
    elif not task_given and table.columns[data.target].kind == "number":
        values = data.train.values(data.target, most=10_000)
        if (values % 1 == 0).all() and 2 < len(np.unique(values)) <= 1000:
            other = "regression" if TASKS[data.task].classes else "classification"
            log.info("task       %s, going by the values of %s; else give --task=%s", data.task, data.target, other)
    for name, target in giveaways(data).items():
        log.warning(
            "%r alone almost determines %r. If it will not be known when you predict, leave it out "
            "with --ignore_columns.",
            name,
            target,
        )


def describe_split(data: Dataset) -> str:
    """Which split was chosen and why, in one line."""
    if isinstance(data, Series):
        return data.describe_split()
    how, parts = data.spec.splitter, []
    if len(data.splits) == 1:
        return "none: every row is a training row"
    if given := [name for name in data.splits if name not in ("train", *data.drawn)]:
        column = "".join(f" in the column {name}" for name in data.spec.named("split"))
        parts.append(f"{' and '.join(given)} as given{column}")
    if data.drawn:
        way = {
            "random": "from the ends" if TASKS[data.task].causal else "at random",
            "group": f"by the group column {how.group}",
            "time": f"by time, as the newest rows by {', '.join(how.time)}",
        }[how.kind]
        parts.append(f"{' and '.join(reversed(data.drawn))} {way} ({how.reason})")
        parts += [f"{how.copy_count:,} copies of rows stay with their originals"] * bool(how.copy_count)
    for group in data.spec.named("group") if how.kind == "time" else ():
        held_out = [data.splits[name].values(group) for name in data.drawn if name in data.splits]
        if any(np.isin(values, data.train.values(group)).any() for values in held_out):
            parts.append(f"groups of {group} cross the splits, so the scores hold for known groups only")
    return "; ".join(parts)


def describe_column(column: Column) -> dict[str, Any]:
    if column.values.ndim > 1:
        missing = np.isnan(column.values).all(1).sum() if column.values.ndim == 2 else 0
        return {"type": column.kind, "missing": int(missing), "shape": list(column.values.shape[1:])}
    known = column.values[present(column)]
    first = list(dict.fromkeys(known[:1000].tolist()))[:3]
    known.sort()
    facts = {
        "type": column.kind,
        "missing": len(column.values) - len(known),
        "distinct": int(np.count_nonzero(known[1:] != known[:-1])) + bool(len(known)),
    }
    if column.levels is not None:
        return facts | {"examples": column.levels[first].tolist()}
    spell = _spell_date if column.kind == "date" else labels.spell_number
    span = {"min": spell(float(known[0])), "max": spell(float(known[-1]))} if len(known) else {}
    return facts | {"examples": list(map(spell, first))} | span


def _spell_date(seconds: float) -> str:
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)
    return moment.strftime("%Y-%m-%d %H:%M:%S").removesuffix(" 00:00:00")
