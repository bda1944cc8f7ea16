"""The columns that Hive and Spark keep in the names of folders: `region=north/part-0.parquet`."""

import re
from collections.abc import Container, Sequence
from pathlib import Path
from urllib.parse import unquote

_NULL = "__HIVE_DEFAULT_PARTITION__"


def partition_values(paths: Sequence[Path], root: Path | None, trained: Container[str]) -> dict[str, list[str | None]]:
    """Each key's value for each file. A folder that is not below `root` counts only if training had its key."""
    values: dict[str, list[str | None]] = {}
    for index, path in enumerate(paths):
        for folder in reversed(path.absolute().parents):
            if match := re.fullmatch(r"([^=]+)=(.*)", folder.name):
                key, value = map(unquote, match.groups())
                if key in trained or (root and root.absolute() in folder.parents):
                    values.setdefault(key, [None] * len(paths))[index] = None if value == _NULL else value
    return values
