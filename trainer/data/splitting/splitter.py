"""Applies a `Splitter` to the rows of a table. Nothing here depends on a judgement, so a run can draw again."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from trainer.config.errors import InputError
from trainer.config.tasks import TASKS
from trainer.data.spec import Splitter
from trainer.data.splits import Split
from trainer.data.splitting import copies, draws, times
from trainer.data.table import Array

PERIODS = 10  # of a held-out split in time; each is long enough to be nearly independent of the next


def draw(
    splitter: Splitter,
    whole: Split,
    target: str,
    task: str,
    shares: Mapping[str, float],
    seed: int,
    trained: Array | None = None,
    originals: Array | None = None,
) -> dict[str, Split]:
    """A split for each of `shares`, the test split first, and the training split. `trained` marks the rows that the
    model's first weights were trained on, which a random or group split does not hold out. `originals` spares
    finding the copies again."""
    counts = [max(1, round(share * len(whole))) for share in shares.values()]
    if len(whole) - sum(counts) < 2:
        raise InputError(
            f"{whole.table.source} has {len(whole)} usable rows, which leaves too few to train on. "
            "Add rows, or lower --validation_fraction and --test_fraction."
        )
    levels = whole.table.columns[target].levels
    if splitter.kind == "time":
        moments = times.moments(whole, splitter.time)
        _check_enough(np.unique(moments[~np.isnan(moments)]), counts, whole, splitter.time[0])
        parts = draws.newest_first(moments, counts)
    elif TASKS[task].causal and levels is not None and splitter.kind == "random":
        parts = draws.from_the_ends(np.array(list(map(len, levels)))[whole.values(target)], list(shares.values()))
    else:
        together = units(splitter, whole, originals)
        if together is not None and splitter.group:
            _check_enough(np.bincount(together), counts, whole, splitter.group)
        parts = draws.hold_out(draws.strata(whole.values(target), task), counts, seed, together, trained)
    return {name: whole.where(part) for name, part in zip([*shares, "train"], parts, strict=True)}


def units(splitter: Splitter, whole: Split, originals: Array | None = None) -> Array | None:
    """Per row, the number of the set that it stays with. None where every row is on its own."""
    if splitter.copies and originals is None:
        originals = copies.equal_rows(whole, splitter.copies).firsts()
    if not splitter.group:
        return None if originals is None else draws.as_units(originals)
    has_levels = whole.table.columns[splitter.group].levels is not None
    groups = (draws.firsts_of_codes if has_levels else draws.firsts)(whole.values(splitter.group))
    if originals is not None and np.bincount(both := draws.joined(groups, originals)).max() <= len(whole) / 2:
        return draws.as_units(both)
    return draws.as_units(groups)  # also where copies would link most of the groups into one


def with_units(splitter: Splitter, split: Split) -> Split:
    """A split to score, with the units that its intervals take as independent: groups, sets of copies or periods.

    A file to score may lack the splitter's columns. Its rows are then taken as independent or, in time, as in order.
    """
    columns = split.table.columns.keys()
    if splitter.kind == "time":
        moments = times.moments(split, splitter.time) if columns >= set(splitter.time) else np.arange(len(split))
        order, periods = np.argsort(moments, kind="stable"), np.empty(len(split), int)
        met = np.zeros(len(split), bool) if split.overlap is None else split.overlap[order]
        for number, rows in enumerate([order[~met], order[met]]):  # the new rows are also scored by themselves
            periods[rows] = number * PERIODS + np.arange(len(rows)) * PERIODS // max(len(rows), 1)
        return replace(split, units=periods)
    group = splitter.group if splitter.group in columns else None
    known = replace(splitter, group=group, copies=tuple(name for name in splitter.copies if name in columns))
    return replace(split, units=units(known, split))


def _check_enough(distinct: Array, counts: list[int], whole: Split, name: str) -> None:
    if len(distinct) <= len(counts):
        raise InputError(
            f"{whole.table.source}: {name!r} has {len(distinct)} different value(s), too few for {len(counts) + 1} "
            "splits. Split by another column, or give --split=random."
        )
