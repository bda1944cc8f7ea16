"""The file that `trainer convert` writes beside its shards: the columns' spec, the target and the counts."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from trainer.config.errors import InputError
from trainer.data import layouts
from trainer.data.readers.columns import NAMING_KINDS
from trainer.data.readers.tfrecord.features import Shards
from trainer.data.spec import TableSpec

NAME = "manifest.trainer.json"
VERSION = 2


@dataclass(frozen=True)
class SplitInfo:
    shards: dict[str, int]  # the number of records in each file
    spec: TableSpec
    unused_levels: dict[str, list[str]]

    def check(self, shards: Shards) -> None:
        """That the shards still hold what was written."""
        remedy = f"Copy the data again, or delete {NAME} if it was changed on purpose."
        for path, rows in zip(shards.paths, np.diff([*shards.starts, shards.rows]), strict=True):
            if rows != self.shards[path.name]:
                raise InputError(f"{path} has {rows} records, but was written with {self.shards[path.name]}. {remedy}")
        for name, column in self.spec.columns.items():
            feature = shards.features[name]
            is_single = not feature.kind or column.kind in (NAMING_KINDS if feature.is_bytes else ("number", "date"))
            if not (feature.length == math.prod(column.shape) if column.shape else is_single):
                raise InputError(f"{shards.source} no longer matches its manifest in {name}. {remedy}")


def write(folder: Path, splits: dict[str, SplitInfo], target: str | None) -> None:
    content = {"version": VERSION, "splits": splits, "target": target}
    (folder / NAME).write_text(json.dumps(content, indent=1, default=asdict) + "\n")


def read(path: Path) -> tuple[list[SplitInfo], str | None]:
    """The splits and the target."""
    try:
        content, splits = json.loads(path.read_bytes()), []
        if content["version"] > VERSION:
            raise InputError(f"{path} was written by a newer version of trainer. Upgrade, or delete that file.")
        for split in content["splits"].values():
            if content["version"] == 1:
                split["spec"] = layouts.spec_of(split["layout"] | {"kinds": split["kinds"]}).to_json()
            splits.append(SplitInfo(split["shards"], TableSpec.from_json(split["spec"]), split["unused_levels"]))
        return splits, content["target"]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is damaged ({error}). Convert the data again, or delete it to have types inferred."
        ) from error
