"""Files that are whole and on disk before they have their name, and that show any later damage."""

import filecmp
import json
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from trainer.config.errors import SetupError, WriteError

PARTIAL = ".partial"


@contextmanager
def writing(path: Path, also: type[Exception] = OSError) -> Iterator[None]:
    try:
        yield
    except (OSError, also) as error:
        reason = getattr(error, "strerror", None) or str(error).rpartition(";")[2].partition("[Op:")[0].strip()
        full = "space" in reason or "quota" in reason
        raise WriteError(
            f"Cannot write {path}: {reason}. What was saved before is intact: "
            f"{'free some space' if full else 'remove the cause'}, then run the same command again."
        ) from error


def check_writable(folder: Path, flag: str) -> None:
    """Refuses, before any work is done, a folder that cannot be made or written."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        problem = "not writable" if nearest.is_dir() else "not a folder"
        raise SetupError(f"Cannot write in {folder}: {nearest} is {problem}. Give another {flag}.")


def sync(path: Path) -> None:
    """Waits until a file's contents, or a folder's names, are on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write(path: Path, content: str | bytes) -> None:
    partial = path.with_name(path.name + PARTIAL)
    with writing(path):
        try:
            partial.write_bytes(content.encode() if isinstance(content, str) else content)
            sync(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        sync(path.parent)


def copy(source: Path, path: Path, twins: Iterable[Path]) -> None:
    """It is a hard link to the first of the `twins` that has the same content, if the file system allows."""
    partial = path.with_name(path.name + PARTIAL)
    with writing(path):
        path.parent.mkdir(exist_ok=True)
        partial.unlink(missing_ok=True)
        try:
            for twin in twins:
                with suppress(OSError):
                    if filecmp.cmp(source, twin, shallow=False):
                        partial.hardlink_to(twin)
                        break
            else:
                shutil.copyfile(source, partial)
            sync(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        sync(path.parent)


def checksum(path: Path) -> int:
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            value = zlib.crc32(block, value)
    return value


def _seal(values: Mapping[str, Any]) -> int:
    return zlib.crc32(json.dumps(values).encode())


def write_sealed(path: Path, values: Mapping[str, Any], indent: int | None = None) -> None:
    write(path, json.dumps({**values, "checksum": _seal(values)}, indent=indent) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    """Raises OSError, or ValueError if the file is damaged."""
    values = json.loads(path.read_bytes())
    if not isinstance(values, dict):
        raise ValueError("it is not a JSON object")
    return values


def unseal(values: dict[str, Any]) -> dict[str, Any]:
    if values.pop("checksum", None) != _seal(values):
        raise ValueError("its checksum does not match")
    return values
