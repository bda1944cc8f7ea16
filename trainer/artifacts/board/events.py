"""TensorBoard event files, one per split and launch."""

import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tensorflow as tf

from trainer.artifacts import files
from trainer.config.scores import flattened

Event, Summary, SessionLog = tf.compat.v1.Event, tf.compat.v1.Summary, tf.compat.v1.SessionLog


class Events:
    """`written` is the last step of each split's curves, and of its other summaries, as of the checkpoint that the
    launch starts from.

    A killed launch may have written further. The START event, at the next step, makes TensorBoard's Python
    loader drop those points; its Rust loader drops them as each curve passes them again.
    """

    def __init__(self, folder: Path, written: Mapping[str, int]) -> None:
        self.folder = folder
        self.written = dict(written)
        self._writers: dict[str, Any] = {}
        self._lock = threading.RLock()

    def write(self, split: str, **event: Any) -> None:
        with self._lock, files.writing(self.folder / split, tf.errors.OpError):
            if split not in self._writers:
                self._open(split)
            self._writers[split].write(Event(wall_time=time.time(), **event).SerializeToString())
            self._writers[split].flush()

    def _open(self, split: str) -> None:
        folder = self.folder / split
        folder.mkdir(exist_ok=True)
        # Files are read in the order of their names, which must hold even if the clock is set back.
        stamps = [path.name.split(".")[3] for path in folder.glob("events.out.tfevents.*.trainer")]
        stamp = max([int(time.time()), *(int(stamp) + 1 for stamp in stamps)])
        self._writers[split] = tf.io.TFRecordWriter(str(folder / f"events.out.tfevents.{stamp}.trainer"))
        self.write(split, file_version="brain.Event:2")
        last = max((step for key, step in self.written.items() if key.partition("/")[0] == split), default=-1)
        self.write(split, step=last + 1, session_log=SessionLog(status=SessionLog.START))

    def add(self, split: str, step: int, scalars: Mapping[str, Any]) -> None:
        """Writes the floats among `scalars`."""
        self.show(
            split,
            step,
            [Summary.Value(tag=tag, simple_value=x) for tag, x in flattened(scalars).items() if isinstance(x, float)],
        )

    def show(self, key: str, step: int, values: Iterable[Any]) -> None:
        """Writes Summary.Value messages, unless `step` has its own. `key` is a split, or split/summary."""
        if step > self.written.get(key, -1):
            self.write(key.partition("/")[0], step=step, summary=Summary(value=values))
            self.written[key] = step

    def close(self) -> None:
        for writer in self._writers.values():
            with suppress(tf.errors.OpError):  # `write` has reported it
                writer.close()
