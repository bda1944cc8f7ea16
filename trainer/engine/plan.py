"""Chooses how a step runs, from the model's family and what the machine can do. Needs no TensorFlow."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from trainer.config import models
from trainer.config.errors import InputError
from trainer.config.settings import Config

PLANNED = ("device", "threads", "xla", "shards", "op_threads", "precision")
LEAST_SHARD = 16  # examples; below this a core spends its time starting operations


@dataclass(frozen=True)
class Machine:
    cores: int
    bfloat16: bool  # whether the processor multiplies it natively
    gpus: int = 0

    @classmethod
    def here(cls, gpus: int) -> "Machine":
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        with suppress(OSError, ValueError):  # a container's quota; "max" where there is none
            quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
            cores = max(1, min(cores, round(quota / period)))
        features: set[str] = set()
        with suppress(OSError):
            features = set(Path("/proc/cpuinfo").read_text().split())
        return cls(cores, bool(features & {"avx512_bf16", "amx_bf16"}), gpus)


def choose_devices(config: Config, machine: Machine) -> tuple[str, ...]:
    """Numbered names, such as gpu:0."""
    present = ["cpu:0", *(f"gpu:{number}" for number in range(machine.gpus))]
    if config.device == ("auto",):
        return ("gpu:0" if machine.gpus else "cpu:0",)
    chosen = tuple(name if ":" in name else f"{name}:0" for name in config.device)
    if absent := [name for name in chosen if name not in present]:
        raise InputError(
            f"--device asks for {', '.join(absent)}, but the devices here are: {', '.join(present)}. "
            "Choose one of them, or --device=auto."
        )
    if len(chosen) > 1:
        raise InputError("--device takes one device.")
    return chosen


def choose(config: Config, machine: Machine) -> Config:
    """Fills in the PLANNED settings where they were left open.

    - Dense models run as one XLA loop, which shares out each product among the cores.
    - On a CPU, XLA is slow at convolutions and at the small products of a recurrence. They run as a plain
      graph on oneDNN, each core with its own shard of the batch. Batch normalization needs the whole batch.
    """
    device = choose_devices(config, machine)
    on_cpu, family = device[0].startswith("cpu"), models.family(config)
    threads = config.threads or machine.cores
    own_code = models.is_code(config.model)
    normalizes = any(layer["type"] == "batch_norm" for layer in models.layers_of(config))
    if (config.shards or 1) > 1 and normalizes:
        raise InputError("Batch normalization needs the whole batch at once. Remove --shards.")
    shardable = on_cpu and family != "dense" and not normalizes and not own_code and not config.xla
    shards = config.shards or (max(1, min(threads, config.batch_size // LEAST_SHARD)) if shardable else 1)
    ragged = bool(config.tokenizer or config.target_tokenizer)  # XLA would compile each length anew
    if ragged and config.xla:
        raise InputError("--xla needs batches of one shape, and texts differ in length. Remove it.")
    compiles = (
        shards == 1
        and not own_code
        and not ragged
        and (family == "dense" or (family == "convolutional" and not on_cpu))
    )
    faster_in_bfloat16 = on_cpu and machine.bfloat16 and family != "dense" and not own_code
    automatic = "bfloat16" if faster_in_bfloat16 else "float32"
    return replace(
        config,
        device=device,
        threads=threads,
        shards=min(shards, config.batch_size),
        xla=compiles if config.xla is None else config.xla,
        op_threads=config.op_threads or (1 if shards >= threads else threads),
        precision=automatic if config.precision == "auto" else config.precision,
    )


def resume(config: Config, before: Config | None, machine: Machine) -> Config:
    """As `choose`, but a resumed run keeps its first plan while its devices and threads stay the same."""
    if before is None:
        return choose(config, machine)
    config = replace(config, threads=config.threads or min(before.threads, machine.cores))
    if (choose_devices(config, machine), config.threads) == (before.device, before.threads):
        unset = [name for name in ("xla", "shards", "op_threads") if getattr(config, name) is None]
        config = replace(config, **{name: getattr(before, name) for name in unset})
        if config.precision == "auto" and (before.precision == "float32" or machine.bfloat16):
            config = replace(config, precision=before.precision)
    return choose(config, machine)
