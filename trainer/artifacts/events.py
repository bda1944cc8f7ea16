"""TensorBoard event files, one per split and launch."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tensorflow as tf

from trainer.artifacts import files

Event, Summary, SessionLog = tf.compat.v1.Event, tf.compat.v1.Summary, tf.compat.v1.SessionLog


class Events:
    """`written` is each split's last step as of the checkpoint that the launch starts from.

    A killed launch may have written further. The START event, at the next step, makes TensorBoard's Python
    loader drop those points; its Rust loader drops them as each curve passes them again.
    """

    def __init__(self, folder: Path, written: Mapping[str, int]) -> None:
        self._folder = folder
        self.written = dict(written)
        self._writers: dict[str, Any] = {}

    def write(self, split: str, **event: Any) -> None:
        with files.writing(self._folder / split, tf.errors.OpError):
            if split not in self._writers:
                self._open(split)
            self._writers[split].write(Event(wall_time=time.time(), **event).SerializeToString())

    def _open(self, split: str) -> None:
        folder = self._folder / split
        folder.mkdir(exist_ok=True)
        # Files are read in the order of their names, which must hold even if the clock is set back.
        stamps = [path.name.split(".")[3] for path in folder.glob("events.out.tfevents.*.trainer")]
        stamp = max([int(time.time()), *(int(stamp) + 1 for stamp in stamps)])
        self._writers[split] = tf.io.TFRecordWriter(str(folder / f"events.out.tfevents.{stamp}.trainer"))
        self.write(split, file_version="brain.Event:2")
        self.write(split, step=self.written.get(split, 0) + 1, session_log=SessionLog(status=SessionLog.START))

    def add(self, split: str, step: int, scalars: Mapping[str, Any], others: Iterable[Any] = ()) -> None:
        """Writes the floats among `scalars`, and other Summary.Value messages, unless `step` has its point."""
        if step > self.written.get(split, 0):
            values = [Summary.Value(tag=tag, simple_value=x) for tag, x in scalars.items() if isinstance(x, float)]
            self.write(split, step=step, summary=Summary(value=[*values, *others]))
            self.written[split] = step
            self.flush()

    def flush(self) -> None:
        for split, writer in self._writers.items():
            with files.writing(self._folder / split, tf.errors.OpError):
                writer.flush()

    def close(self) -> None:
        for writer in self._writers.values():
            with suppress(tf.errors.OpError):  # `flush` has reported it
                writer.close()
