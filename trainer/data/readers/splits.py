"""Telling splits from the names of files and folders, and reading them all alike."""

import logging
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from trainer.config.errors import InputError
from trainer.data.readers.columns import target_name
from trainer.data.readers.files import describe
from trainer.data.table import ReadOptions, Source, Table

log = logging.getLogger(__name__)
Part = TypeVar("Part")

SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev", "eval"], "validation"),
    **dict.fromkeys(["test", "testing", "t10k"], "test"),
}


def split_named_in(name: str) -> str | None:
    """The split that the last such word of a name gives: `Split-eval`, `cifar10_test.tfrecord`."""
    words = re.findall(r"t10k|[a-z]+", name.lower())
    return next((SPLITS[word] for word in reversed(words) if word in SPLITS), None)


def group_by_split(folder: Path, paths: Iterable[Path]) -> dict[str, list[Path]]:
    """Sorts shards by the outermost name, below `folder`, that gives a split."""
    groups: dict[str, list[Path]] = {}
    for path in paths:
        named = map(split_named_in, path.relative_to(folder).parts)
        groups.setdefault(next(filter(None, named), ""), []).append(path)
    if list(groups) == [""]:
        return {"train": groups[""]}
    if strays := [path.relative_to(folder) for path in groups.pop("", [])]:
        problem = f"{folder} is divided into splits by name, but no split is named in {describe(strays, 'file')}."
        if "train" not in groups:
            raise InputError(f"{problem} Put train, val or test in each name, or give one file.")
        log.warning("%s They are left out.", problem)
    return groups


def read_splits(
    where: object,
    parts: Mapping[str, Part],
    read_part: Callable[[Part, ReadOptions], Table],
    options: ReadOptions,
    find_target: Callable[[Table], str | None] | None = None,
) -> Source:
    """Reads the training part, then the others like it. A lone part is the data, whatever its name."""
    if len(parts) == 1:
        parts = {"train": next(iter(parts.values()))}
    if "train" not in parts:
        raise InputError(f"{where} has {' and '.join(parts)} data, but no train. Give the path of one of them.")
    train = read_part(parts["train"], options)
    target = find_target(train) if find_target else target_name(options)
    target = target if target in train.columns else None
    alike = replace(options, like=options.like or {**train.layout, "target": target})
    others = {split: read_part(part, alike) for split, part in parts.items() if split != "train"}
    for split, table in list(others.items()):
        if target and target not in table.columns:
            log.info("Leaving out %s: it has no labels.", others.pop(split).source)
    return Source(train, others.get("validation"), others.get("test"), target)
