"""residuals.npz: the best checkpoint's errors on the validation rows, from which `predict` takes its bounds."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path

import numpy as np

from trainer.artifacts import files
from trainer.heads.residuals import Residuals

RESIDUALS = "residuals.npz"


def write(folder: Path, step: int, weights: str, by_target: Mapping[str, Residuals]) -> None:
    index = json.dumps({"step": step, "weights": weights, "targets": list(by_target)})
    arrays = {f"{n}/{name}": it for n, own in enumerate(by_target.values()) for name, it in vars(own).items()}
    np.savez_compressed(content := io.BytesIO(), index=index, **arrays)
    files.write(folder / RESIDUALS, content.getvalue())


def read(folder: Path, step: int, weights: str) -> dict[str, Residuals] | None:
    """None if the file is missing, damaged, or about another step or other weights."""
    try:
        with (folder / RESIDUALS).open("rb") as file, np.load(file) as stored:
            index = json.loads(stored["index"].item())
            if (index["step"], index["weights"]) != (step, weights):
                return None
            return {
                target: Residuals(**{field.name: stored[f"{n}/{field.name}"][()] for field in fields(Residuals)})
                for n, target in enumerate(index["targets"])
            }
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error):
        return None
