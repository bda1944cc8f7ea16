"""Keeps computed features on disk by fingerprint. A cache that is damaged or cannot be written only costs time."""

import os
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from trainer.data.scratch import cache_path
from trainer.data.table import Array

MOST_BYTES = 2 << 30


def _folder() -> Path:
    return cache_path() / "features"


def cached(fingerprint: str, compute: Callable[[], Array]) -> Array:
    path = _folder() / f"{fingerprint}.npz"  # a zip file, whose checksum shows damage
    with suppress(Exception), path.open("rb") as file:  # damage raises errors of many types
        features: Array = np.load(file)["features"]
        os.utime(path)
        return features
    features, partial = compute(), path.with_name(f"{secrets.token_hex(8)}.partial.npz")
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(partial, features=features)
        partial.replace(path)
    return features


def trim() -> None:
    """Removes what has been unused for longest, until the rest fits in `MOST_BYTES`."""
    with suppress(OSError):  # as when another process is trimming
        total = 0
        for status, path in sorted(((p.stat(), p) for p in _folder().iterdir()), key=lambda pair: -pair[0].st_mtime):
            if (total := total + status.st_size) > MOST_BYTES:
                path.unlink()
