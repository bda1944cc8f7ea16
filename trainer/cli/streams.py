"""Prepares the standard streams, so that one that is closed neither ends the work nor changes the exit status."""

import io
import os
import sys
from typing import Any


class _Optional(io.FileIO):
    """Drops what it cannot write."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def prepare() -> None:
    # A closed stream's number would go to the next file opened, and TensorFlow would write its log into that.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    elif sys.stdout is None:
        sys.stdout = io.TextIOWrapper(io.FileIO(1, "w", closefd=False), "utf-8")
    encoding = sys.stderr.encoding if sys.stderr else "utf-8"
    sys.stderr = io.TextIOWrapper(_Optional(2, "w", closefd=False), encoding, "backslashreplace", write_through=True)
