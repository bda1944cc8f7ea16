"""seen.npz: hashes of the rows that a run has met, by which later data is checked against them."""

import io
import json
import zipfile
from dataclasses import fields
from pathlib import Path

import numpy as np

from trainer.artifacts import files
from trainer.data.splitting.overlap import History, Seen

SEEN = "seen.npz"


def write(folder: Path, history: History) -> None:
    entries = [(part, seen) for part, each in vars(history).items() for seen in each]
    index = json.dumps([{"part": part, "columns": seen.columns, "chance": seen.chance} for part, seen in entries])
    arrays = [array for _, seen in entries for array in (seen.hashes, seen.used)]
    np.savez(content := io.BytesIO(), *arrays, index=index)
    files.write(folder / SEEN, content.getvalue())


def read(folder: Path) -> History | None:
    """None if the file is missing, as in format 1, or damaged."""
    parts: dict[str, list[Seen]] = {field.name: [] for field in fields(History)}
    try:
        with (folder / SEEN).open("rb") as file, np.load(file) as stored:
            for number, entry in enumerate(json.loads(stored["index"].item())):
                hashes, used = stored[f"arr_{2 * number}"], stored[f"arr_{2 * number + 1}"]
                parts[entry["part"]].append(Seen(tuple(entry["columns"]), hashes, used, entry["chance"]))
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None
    return History(**parts)
