"""The file that `trainer convert` writes beside its shards: the columns' spec, the target and the counts."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, cast

from trainer.config.column_types import COLUMN_TYPES
from trainer.config.errors import InputError
from trainer.data import layouts
from trainer.data.spec import Kind, TableSpec

NAME = "manifest.trainer.json"
VERSION = 2


def shape_feature(name: str) -> str:
    """Holds the shape of an image or array."""
    return f"{name}/shape"


def exact_feature(name: str) -> str:
    """Holds a number's eight bytes, in the records where float32 has rounded it."""
    return f"{name}/float64"


@dataclass(frozen=True)
class SplitInfo:
    shards: dict[str, int]  # the number of records in each file
    spec: TableSpec
    unused_levels: dict[str, list[str]]

    @property
    def kinds(self) -> dict[str, Kind]:
        """In the order of the columns."""
        return {name: cast(Kind, column.kind) for name, column in self.spec.columns.items()}

    def __post_init__(self) -> None:
        faults = [
            f"{kind!r} is not a type of column" for kind in self.kinds.values() if kind not in (*COLUMN_TYPES, "array")
        ]
        faults += [f"{count!r} is not a count" for count in self.shards.values() if not isinstance(count, int)]
        if faults:
            raise ValueError(faults[0])


@dataclass(frozen=True)
class Manifest:
    splits: dict[str, SplitInfo]
    target: str | None

    def split_of(self, paths: list[Path]) -> SplitInfo | None:
        return next((split for split in self.splits.values() if all(it.name in split.shards for it in paths)), None)


def write(folder: Path, manifest: Manifest) -> None:
    (folder / NAME).write_text(json.dumps({"version": VERSION, **asdict(manifest)}, indent=1) + "\n")


def _split(values: dict[str, Any], version: int) -> SplitInfo:
    if version == 1:
        spec = layouts.spec_of(values["layout"] | {"kinds": values["kinds"]})
    else:
        spec = TableSpec.from_json(values["spec"])
    return SplitInfo(values["shards"], spec, values["unused_levels"])


def read(folder: Path) -> Manifest | None:
    path = folder / NAME
    if not path.is_file():
        return None
    try:
        content = json.loads(path.read_bytes())
        if content["version"] > VERSION:
            raise InputError(f"{path} was written by a newer version of trainer. Upgrade, or delete that file.")
        splits = {name: _split(split, content["version"]) for name, split in content["splits"].items()}
        return Manifest(splits, content["target"])
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is damaged ({error}). Convert the data again, or delete it to have types inferred."
        ) from error
