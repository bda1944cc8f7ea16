"""replicates.json: how each of a finished run's scores changes without each part of its split's rows.

Two runs on the same rows have the same parts, and are compared by them.
"""

from collections.abc import Mapping
from pathlib import Path

from trainer.artifacts import files
from trainer.config.scores import for_json

REPLICATES = "replicates.json"

Replicates = dict[str, list[float]]  # by score


def write(folder: Path, by_split: Mapping[str, Replicates]) -> None:
    files.write_sealed(folder / REPLICATES, for_json(by_split))


def read(folder: Path) -> dict[str, Replicates]:
    """Empty if the file is missing, as in format 1, or damaged."""
    try:
        return files.unseal(files.read_json(folder / REPLICATES))
    except (OSError, ValueError):
        return {}
