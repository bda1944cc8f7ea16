"""Delta Lake tables. Their folders keep the files of old versions, and only the log says which are current."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from trainer.config.errors import InputError

LOG = "_delta_log"
REMEDY = "Export the table as plain Parquet files, and give those."


def current_files(table: Path) -> set[Path]:
    current: dict[Path, Any] = {}
    try:
        for action in _actions(table):
            if removed := action.get("remove"):
                # A commit that replaces a file's deletion vector adds and removes the same path, in either order.
                path = table / unquote(removed["path"])
                if current.get(path) == removed.get("deletionVector"):
                    current.pop(path, None)
            if added := action.get("add"):
                current[table / unquote(added["path"])] = added.get("deletionVector")
            settings = (action.get("metaData") or {}).get("configuration") or {}
            if action.get("sidecar") or settings.get("delta.columnMapping.mode", "none") != "none":
                raise InputError(f"{table} is a Delta table with column mapping or sidecar checkpoints. {REMEDY}")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"The Delta log in {table} is damaged ({error}). Copy the table again.") from error
    if any(current.values()):
        raise InputError(f"{table} is a Delta table with deletion vectors, which are not read. {REMEDY}")
    if missing := [path for path in current if not path.is_file()]:
        raise InputError(f"The Delta log in {table} lists {missing[0]}, which is missing. Copy the table again.")
    return set(current)


def _actions(table: Path) -> Iterator[dict[str, Any]]:
    """Those of the last checkpoint, then those of each later commit."""
    names = sorted(path.name for path in (table / LOG).iterdir())
    checkpoints = [name for name in names if re.fullmatch(r"\d{20}\.checkpoint.*\.parquet", name)]
    commits = [int(name[:20]) for name in names if re.fullmatch(r"\d{20}\.json", name)]
    start = int(checkpoints[-1][:20]) if checkpoints else -1
    yield from _checkpoint([table / LOG / name for name in checkpoints if int(name[:20]) == start])
    for version in range(start + 1, max(commits, default=start) + 1):
        if not (commit := table / LOG / f"{version:020}.json").exists():
            raise ValueError(f"{commit.name} is missing")
        yield from map(json.loads, filter(bytes.strip, commit.read_bytes().splitlines()))


def _checkpoint(parts: list[Path]) -> Iterator[dict[str, Any]]:
    import duckdb

    from trainer.data.readers.tables.cells import file_literal

    for part in parts:
        query = f"SELECT to_json(action) FROM read_parquet({file_literal(part)}, hive_partitioning = false) AS action"
        try:
            yield from (json.loads(action) for (action,) in duckdb.connect().execute(query).fetchall())
        except duckdb.Error as error:
            raise ValueError(f"{part.name} cannot be read") from error
