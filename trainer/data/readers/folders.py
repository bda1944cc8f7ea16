"""Files in a folder for each class, perhaps under a folder for each split."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from trainer.config.errors import InputError
from trainer.data.readers.files import describe
from trainer.data.readers.splits import splits_named

log = logging.getLogger(__name__)

Parts = tuple[str, ...]  # of a path, below the folder that was given


@dataclass(frozen=True)
class ClassFolder:
    files: list[Parts]
    depth: int = 0  # how many leading parts lead to this folder
    labelled: bool = True

    def subfolders(self) -> dict[str, "ClassFolder"]:
        groups: dict[str, list[Parts]] = {}
        for parts in self.files:
            if len(parts) > self.depth + 1:
                groups.setdefault(parts[self.depth], []).append(parts)
        return {name: ClassFolder(files, self.depth + 1) for name, files in groups.items()}

    def unwrapped(self) -> "ClassFolder":
        """Goes down through folders that hold just one folder of folders, as unpacked archives do."""
        inner = list(self.subfolders().values())
        if len(inner) == 1 and all(len(parts) > self.depth + 2 for parts in self.files):
            return inner[0].unwrapped()
        return self

    def labels(self) -> list[str | None]:
        nested = self.depth + 1
        return [parts[self.depth] if self.labelled and len(parts) > nested else None for parts in self.files]


def divide(path: Path, claimed: list[Path], noun: str) -> dict[str, ClassFolder]:
    """Subfolders are splits if all are named as splits, or if train/ holds classes. Beside car/, train/ is a class."""
    root = path if path.is_dir() else path.parent
    top = ClassFolder([file.parts[len(root.parts) :] for file in claimed]).unwrapped()
    inner = top.subfolders()
    named = splits_named(inner)
    distinct = len(set(named.values())) == len(named)
    has_classes = any(split == "train" and len(inner[name].subfolders()) > 1 for name, split in named.items())
    nested = any(folder.subfolders() for folder in inner.values())
    if not (has_classes or (distinct and len(named) == len(inner) and (nested or len(named) > 1))):
        return {"train": top}
    if not distinct:
        raise InputError(
            f"{path} has more than one folder for a split among {', '.join(named)}. "
            "Keep one each of train, val and test."
        )
    if strays := [Path(*parts) for parts in top.files if parts[top.depth] not in named]:
        log.warning("Leaving out %s outside the splits of %s.", describe(strays, noun), path)
    splits = {split: inner[name].unwrapped() for name, split in named.items()}
    classes = splits["train"].subfolders().keys() if "train" in splits else ()
    for split, folder in splits.items():
        found = folder.subfolders().keys()
        if classes and len(found) == 1 and found.isdisjoint(classes):  # such as test/unknown/
            splits[split] = replace(folder, labelled=False)
    return splits
