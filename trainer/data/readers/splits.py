"""Finding the splits in the names of files and folders, and reading each by the training split's spec."""

import logging
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from trainer.config.errors import InputError
from trainer.data.readers.columns import target_name
from trainer.data.readers.files import describe
from trainer.data.table import ReadOptions, Source, Table, find_names

log = logging.getLogger(__name__)
Part = TypeVar("Part")

SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev", "eval"], "validation"),
    **dict.fromkeys(["test", "testing", "t10k"], "test"),
}
_SHARD_WORDS = ("of", "part", "shard")


def _words(name: str) -> list[str]:
    if re.match(r"(?!(?:split|set|subset)=)\w+=", name.lower()):  # env=dev is a partition's value
        return []
    return [word for word in re.findall(r"t10k|[a-z]+", name.lower()) if word not in _SHARD_WORDS]


def _last_split(words: list[str]) -> str | None:
    return next((SPLITS[word] for word in reversed(words) if word in SPLITS), None)


def splits_named(names: Iterable[str]) -> dict[str, str]:
    """The split of each name that gives one, as `Split-eval` and `ptb.test.txt` do.

    A word in the middle counts only where another name differs by just that word, unlike `blood_test_jan.csv`.
    """
    named: dict[str, str] = {}
    by_other_words: dict[tuple[str, ...], dict[str, str]] = {}
    for name in names:
        if split := _last_split(words := _words(name)):
            by_other_words.setdefault(tuple(word for word in words if word not in SPLITS), {})[name] = split
            ends = [word for piece in map(_words, name.split(".")) for word in piece[:1] + piece[-1:]]
            if at_an_end := _last_split(ends):
                named[name] = at_an_end
    for similar in by_other_words.values():
        if len(set(similar.values())) > 1:
            named = similar | named
    return named


def _natural(path: Path) -> list[list[str | int]]:
    """A sort key that puts part-2 before part-10."""
    pieces = (re.split(r"([0-9]+)", name) for name in path.parts)
    return [[int(piece) if index % 2 else piece for index, piece in enumerate(name)] for name in pieces]


def group_by_split(folder: Path, paths: Iterable[Path]) -> dict[str, list[Path]]:
    """Sorts shards by the outermost name, below `folder`, that gives a split."""
    names = {path: path.relative_to(folder).parts for path in sorted(paths, key=_natural)}
    named = splits_named({name for parts in names.values() for name in parts})
    groups: dict[str, list[Path]] = {}
    for path, parts in names.items():
        groups.setdefault(next((named[name] for name in parts if name in named), ""), []).append(path)
    if not named and len({_last_split(_words(path.name)) for path in names} - {None}) > 1:
        log.warning("%s is read as one set. If its files are splits, start their names with train or test.", folder)
    if list(groups) == [""]:
        return {"train": groups[""]}
    if unnamed := [path.relative_to(folder) for path in groups.pop("", [])]:
        problem = f"{folder} is divided into splits by name, but no split is named in {describe(unnamed, 'file')}."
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
    if len(parts) == 1:
        return Source(train, target=target)
    chosen = next(iter(find_names(options.target or "", train.columns) or ()), None)
    spec = options.spec or train.spec(target or chosen)
    images = [name for name, column in spec.columns.items() if column.kind == "image" and name in train.columns]
    toned = {name: replace(spec.columns[name], format=train.columns[name].format) for name in images}
    alike = replace(options, spec=replace(spec, columns=spec.columns | toned), fit_tones=False, keep_gaps=True)
    others = {split: read_part(part, alike) for split, part in parts.items() if split != "train"}
    return Source(train, others.get("validation"), others.get("test"), target)
