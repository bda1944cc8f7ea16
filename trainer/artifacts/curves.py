"""Reads a curve back from a run's event files, without TensorFlow."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog

from trainer.data import framing


def _records(path: Path) -> Iterator[bytes]:
    """Those before the first that is damaged or still being written."""
    with suppress(OSError, framing.DamagedRecordError), path.open("rb") as file:
        yield from framing.records(file)


def read(run: Path, split: str, tag: str) -> list[tuple[int, float]]:
    """(step, value) pairs. Where a run was resumed from a checkpoint, the points written after it are dropped."""
    points: dict[int, float] = {}
    for path in sorted((run / split).glob("events.out.tfevents.*")):
        for event in map(Event.FromString, _records(path)):
            if event.session_log.status == SessionLog.START:
                points = {step: value for step, value in points.items() if step < event.step}
            for value in event.summary.value:
                if value.tag == tag and value.HasField("simple_value") and math.isfinite(value.simple_value):
                    points[event.step] = value.simple_value
    return sorted(points.items())
