"""TFRecord files of `tf.train.Example`: table features, encoded images or raw pixels."""

import logging
import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from trainer.config.errors import InputError
from trainer.data.readers.columns import target_name
from trainer.data.readers.splits import group_by_split, read_splits
from trainer.data.readers.tfrecord import manifest, records
from trainer.data.readers.tfrecord.features import Shards
from trainer.data.readers.tfrecord.table import to_table
from trainer.data.table import ReadOptions, Source, Table

log = logging.getLogger(__name__)

NAME = re.compile(r"(tfrec(ords?)?|\.records?)(-\d+-of-\d+)?(\.(gz|z|zz|zlib))?$", re.IGNORECASE)
SHARD = re.compile(r"(?P<set>.*)-\d+-of-(?P<count>\d+)")
LABEL_NAMES = (
    *("label", "labels", "image/class/label", "image/label", "image_label", "image_class"),
    *("class", "class_id", "target", "y"),
)


def claims(file: Path) -> bool:
    named = file.name == manifest.NAME or bool(NAME.search(file.name))
    return named or (file.is_file() and records.is_tfrecord(file))


def read(path: Path, claimed: list[Path], options: ReadOptions) -> Source:
    paths = [file for file in claimed if file.name != manifest.NAME]
    if not paths:
        raise InputError(f"{path} holds no TFRecord files. Give the folder that has them.")
    beside = paths[0].with_name(manifest.NAME)
    splits, target = manifest.read(beside) if beside.is_file() else ([], None)
    if path.is_dir():
        _note_missing_shards(path, paths)

    def label(names: Collection[str]) -> str | None:
        by_lower_case = {name.lower(): name for name in names}
        return target if splits else next((by_lower_case[it] for it in LABEL_NAMES if it in by_lower_case), None)

    def read_shards(paths: list[Path], options: ReadOptions) -> Table:
        written = next((split for split in splits if all(file.name in split.shards for file in paths)), None)
        shards = Shards(paths, written.spec.columns if written else ())
        if written:
            written.check(shards)
        known = target_name(options)
        return to_table(shards, written, known if known in shards.features else label(shards.features), options)

    def find_target(table: Table) -> str | None:
        return (options.spec and options.spec.target) or label(table.columns)

    return read_splits(path, group_by_split(path, paths), read_shards, options, find_target)


def _note_missing_shards(folder: Path, shards: list[Path]) -> None:
    matches = ((file.parent, match) for file in shards if (match := SHARD.match(file.name)))
    sets = Counter((parent / match["set"], int(match["count"])) for parent, match in matches)
    for (name, count), found in sets.items():
        if found < count:
            log.warning("%s has only %d of the %d shards of %s.", folder, found, count, name.relative_to(folder))
