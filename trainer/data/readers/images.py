"""Image files: a folder per class, perhaps under a folder per split, or loose images with no labels."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from trainer.config.errors import InputError
from trainer.data.readers import pixels
from trainer.data.readers.columns import coded, make_table, named_labels, target_name
from trainer.data.readers.files import describe
from trainer.data.readers.splits import read_splits, splits_named
from trainer.data.readers.tensors import trained_input
from trainer.data.table import ReadOptions, Source, Table

log = logging.getLogger(__name__)

Parts = tuple[str, ...]  # of a path, below the folder that was given


@dataclass(frozen=True)
class ImageFolder:
    images: list[Parts]
    depth: int = 0  # how many leading parts lead to this folder
    labelled: bool = True

    def subfolders(self) -> dict[str, "ImageFolder"]:
        groups: dict[str, list[Parts]] = {}
        for parts in self.images:
            if len(parts) > self.depth + 1:
                groups.setdefault(parts[self.depth], []).append(parts)
        return {name: ImageFolder(images, self.depth + 1) for name, images in groups.items()}

    def unwrapped(self) -> "ImageFolder":
        """Goes down through folders that hold just one folder of folders, as unpacked archives do."""
        inner = list(self.subfolders().values())
        if len(inner) == 1 and all(len(parts) > self.depth + 2 for parts in self.images):
            return inner[0].unwrapped()
        return self

    def labels(self) -> list[str | None]:
        nested = self.depth + 1
        return [parts[self.depth] if self.labelled and len(parts) > nested else None for parts in self.images]


def claims(file: Path) -> bool:
    return file.suffix.lower() in pixels.SUFFIXES


def read(path: Path, claimed: list[Path], options: ReadOptions) -> Source:
    if options.spec and not trained_input(options):
        raise InputError(f"{path} holds images, but the model was trained on a table. Give a table.")
    root = path if path.is_dir() else path.parent

    def read_folder(folder: ImageFolder, options: ReadOptions) -> Table:
        return _read_folder(str(path.joinpath(*folder.images[0][: folder.depth])), root, folder, options)

    everything = ImageFolder([file.parts[len(root.parts) :] for file in claimed]).unwrapped()
    return read_splits(path, _divide(path, everything), read_folder, options)


def _divide(path: Path, top: ImageFolder) -> dict[str, ImageFolder]:
    """Subfolders are splits if all are named as splits, or if train/ holds classes. Beside car/, train/ is a class."""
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
    if strays := [Path(*parts) for parts in top.images if parts[top.depth] not in named]:
        log.warning("Leaving out %s outside the splits of %s.", describe(strays, "image"), path)
    splits = {split: inner[name].unwrapped() for name, split in named.items()}
    classes = splits["train"].subfolders().keys() if "train" in splits else ()
    for split, folder in splits.items():
        found = folder.subfolders().keys()
        if classes and len(found) == 1 and found.isdisjoint(classes):  # such as test/unknown/
            splits[split] = replace(folder, labelled=False)
    return splits


def _read_folder(source: str, root: Path, folder: ImageFolder, options: ReadOptions) -> Table:
    from trainer.data.readers.decoding import Picture, decode_all

    def picture(row: int) -> Picture:
        file = root.joinpath(*folder.images[row])
        return str(file), file

    name = trained_input(options) or "image"
    columns = {name: decode_all(source, len(folder.images), picture, options.columns.get(name), options)}
    if any(labels := folder.labels()):
        columns[target_name(options)] = named_labels(source, labels, options)
    names = ["/".join(parts) for parts in folder.images]
    columns["file"] = coded(np.arange(len(names)), names, "text", trim=False)
    return make_table(source, columns, options)
