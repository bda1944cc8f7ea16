"""TFRecord files of `tf.train.Example`: table features, encoded images or raw pixels."""

import logging
import re
from collections import Counter
from pathlib import Path

from trainer.config.errors import InputError
from trainer.data.readers.splits import group_by_split, read_splits
from trainer.data.readers.tfrecord import manifest, records
from trainer.data.readers.tfrecord.features import gather
from trainer.data.readers.tfrecord.table import to_table, usual_label
from trainer.data.table import ReadOptions, Source, Table

log = logging.getLogger(__name__)

NAME = re.compile(r"(tfrec(ords?)?|\.records?)(-\d+-of-\d+)?(\.(gz|z|zz|zlib))?$", re.IGNORECASE)
SHARD = re.compile(r"(?P<set>.*)-\d+-of-(?P<count>\d+)")


def claims(file: Path) -> bool:
    named = file.name == manifest.NAME or bool(NAME.search(file.name))
    return named or (file.is_file() and records.is_tfrecord(file))


def read(path: Path, claimed: list[Path], options: ReadOptions) -> Source:
    shards = [file for file in claimed if file.name != manifest.NAME]
    if not shards:
        raise InputError(f"{path} holds no TFRecord files. Give the folder that has them.")
    written = manifest.read(shards[0].parent)
    if path.is_dir():
        _note_missing_shards(path, shards)

    def read_shards(paths: list[Path], options: ReadOptions) -> Table:
        return to_table(gather(paths), written, options)

    def find_target(table: Table) -> str | None:
        return (options.spec and options.spec.target) or (written.target if written else usual_label(table.columns))

    return read_splits(path, group_by_split(path, shards), read_shards, options, find_target)


def _note_missing_shards(folder: Path, shards: list[Path]) -> None:
    matches = ((file.parent, match) for file in shards if (match := SHARD.match(file.name)))
    sets = Counter((parent / match["set"], int(match["count"])) for parent, match in matches)
    for (name, count), found in sets.items():
        if found < count:
            log.warning("%s has only %d of the %d shards of %s.", folder, found, count, name.relative_to(folder))
