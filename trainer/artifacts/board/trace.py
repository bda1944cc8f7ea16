"""Reads each operation's time and memory from a trace of TensorFlow's profiler."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.tsl.profiler.protobuf import xplane_pb2

from trainer.artifacts.board import graph


def bare(name: str) -> str:
    """An operation's name without the calls around it, and with that of a loop around it only once."""
    plain = re.sub(r"(Stateful)?PartitionedCall(_\d+)?/", "", name)
    return re.sub(r"/(body|cond)/_\d+/(.*/)?while(_\d+)?/", r"/\1/", plain)


@dataclass(frozen=True)
class Cost:
    """Of one operation in one step, summed over shards, replicas and the turns of any loop around it."""

    name: str  # without the shard and the calls around it
    kind: str
    microseconds: float
    allocated: float  # bytes

    def stage(self, boxes: graph.Boxes) -> tuple[str, bool]:
        """Its layer or stage, and whether it is on the backward pass."""
        if (box := boxes.of(self.name)) == "gradients":
            return boxes.of(self.name.partition("/")[2]) or box, True
        return box or "other", False


def _events(plane: Any) -> Iterator[tuple[str, float, dict[str, Any]]]:
    names = {number: stat.name for number, stat in plane.stat_metadata.items()}
    for line in plane.lines:
        for event in line.events:
            described = plane.event_metadata[event.metadata_id]
            stats = {
                names[stat.metadata_id]: names[stat.ref_value] if kind == "ref_value" else getattr(stat, kind)
                for stat in (*described.stats, *event.stats)
                if (kind := stat.WhichOneof("value"))
            }
            yield described.name, event.duration_ps / 1e6, stats


def costs(path: Path, steps: int) -> list[Cost]:
    """The costliest first. Where a GPU ran an operation, its time is that of its kernels, not of their launch."""
    on_host: Counter[str] = Counter()
    on_gpu: Counter[str] = Counter()
    allocated: Counter[str] = Counter()
    for plane in xplane_pb2.XSpace.FromString(path.read_bytes()).planes:
        for name, microseconds, stats in _events(plane):
            operation = graph.COPIES.sub("", bare(str(stats.get("tf_op", name))))
            if name == "MemoryAllocation":
                allocated[operation] += stats["requested_bytes"]
            elif name != "MemoryDeallocation" and re.fullmatch(r"[^ :]+:\w+", operation):
                (on_gpu if plane.name.startswith("/device:") else on_host)[operation] += round(microseconds * 1000)
    found = [
        Cost(name, re.sub("^_(Mkl(Native)?)?", "", kind), nanoseconds / 1000 / steps, allocated[name] / steps)
        for operation, nanoseconds in {**on_host, **on_gpu}.items()
        for name, _, kind in [operation.partition(":")]
    ]
    return sorted(found, key=lambda cost: -cost.microseconds)


def run_metadata(found: list[Cost], drawn: Any, names: Mapping[str, str]) -> Any:
    """What lets the graph tab colour the `drawn` graph by time or memory."""
    devices = {node.name: node.device for node in drawn.node}
    metadata, nodes = tf.compat.v1.RunMetadata(), {}
    by_device = {device: metadata.step_stats.dev_stats.add(device=device) for device in set(devices.values())}
    for cost in found:
        if name := names.get(f"call/{cost.name}", names.get(cost.name)):
            if name not in nodes:
                nodes[name] = by_device[devices[name]].node_stats.add(node_name=name, all_start_micros=1)
                nodes[name].memory.add()
            nodes[name].all_end_rel_micros += round(cost.microseconds)
            nodes[name].memory[0].total_bytes += round(cost.allocated)
    return metadata
