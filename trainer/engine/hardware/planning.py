"""Chooses where and how a step runs, from the model's family and what the machine can do. Needs no TensorFlow."""

import math
from dataclasses import replace

from trainer.config import models
from trainer.config.errors import InputError, SetupError
from trainer.config.settings import MOST_SHARDS, PLANNED, Config, Plan
from trainer.config.tasks import TASKS
from trainer.engine.hardware.machine import Machine, why_no_gpu

SMALL_DENSE, SMALL_STATE = 16_384, 4096  # numbers in a layer's output, up to which starting an operation costs most
WIDE_DENSE = 1024  # units
CACHED_SHARD = 128


def choose_devices(config: Config, machine: Machine) -> tuple[str, tuple[str, ...]]:
    """The strategy, and numbered names such as gpu:0."""
    placed = any("device" in layer for layer in config.layers or ())
    strategy = config.strategy or ("model_parallel" if placed else "mirrored" if len(config.device) > 1 else "single")
    counts = {"cpu": config.virtual_devices, "gpu": machine.gpus}
    present = [f"{kind}:{number}" for kind, count in counts.items() for number in range(count)]
    chosen: list[str] = []
    for name in config.device:
        kind = ("gpu" if machine.gpus else "cpu") if name == "auto" else name
        every = [device for device in present if device.startswith(f"{kind}:")] or [kind]
        chosen += every[:1] if strategy == "single" else every
    if absent := [name for name in chosen if name not in present]:
        reason = why_no_gpu() if absent[0].startswith("gpu") and not machine.gpus else None
        remedy = "--virtual_devices splits the CPU." if absent[0].startswith("cpu") else "Or use --device=auto."
        raise SetupError(
            f"--device asks for {', '.join(absent)}. Choose from the devices here: {', '.join(present)}. "
            + (reason or remedy)
        )
    _check_devices(strategy, chosen)
    return strategy, tuple(chosen)


def _check_devices(strategy: str, chosen: list[str]) -> None:
    kinds = {name[:3] for name in chosen}
    if len(set(chosen)) < len(chosen):
        raise SetupError("--device lists a device twice.")
    if strategy == "single" and len(chosen) > 1:
        raise SetupError("--strategy=single takes one --device. For several, use mirrored or model_parallel.")
    if strategy == "model_parallel" and len(chosen) == 1:
        raise SetupError(
            f"Placing layers needs several devices, and there is only {chosen[0]}. "
            "Use --strategy=single, or split the CPU with --virtual_devices=2."
        )
    if strategy in ("mirrored", "multi_worker") and len(kinds) > 1:
        raise SetupError(f"--strategy={strategy} takes CPUs or GPUs, not both: each step would wait for the CPU.")
    if strategy == "multi_worker" and kinds == {"cpu"} and chosen != ["cpu:0"]:
        raise SetupError("A worker of --strategy=multi_worker has one CPU device. Remove --virtual_devices.")


def _widest(layers: list[models.Layer]) -> int:
    return max((units for layer in layers if isinstance(units := layer.get("units"), int)), default=0)


def _suits_xla(config: Config, on_cpu: bool, threads: int, batch_size: int) -> bool:
    """XLA saves the cost of starting each operation, and shares out a dense product among the cores.

    On a CPU its convolutions are slow, and so are its products on a single core or with very wide layers. On a GPU,
    recurrences go to cuDNN.
    """
    family, layers = models.model_of(config).family, models.layers_of(config)
    if not on_cpu:
        return not family.recurrent
    widest = _widest(layers)
    if family.dense:
        return widest < WIDE_DENSE and (threads > 1 or batch_size * widest <= SMALL_DENSE)
    loops_alone = not any(layer["type"] == "conv" or layer.get("unroll") for layer in layers)
    return family.recurrent and loops_alone and 0 < batch_size * widest <= SMALL_STATE


def _cores_per_shard(config: Config, batch_size: int) -> int:
    """A small recurrence in both directions gives a core to each, rather than halve its batch."""
    layers = models.layers_of(config)
    ways = [layer.get("bidirectional") for layer in layers if layer["type"] in models.CELLS]
    small = batch_size * _widest(layers) <= SMALL_STATE and not TASKS[config.task].generates
    return 2 if ways and all(ways) and small else 1


def _shards(family: models.Family, batch_size: int, cores: int) -> int:
    """One for each core, or up to four if that keeps each within the processor's cache."""
    turns = min(math.ceil(batch_size / (cores * CACHED_SHARD)), 4)
    return max(1, min(cores * turns, batch_size // family.least_shard, MOST_SHARDS))


def choose(config: Config, machine: Machine, workers: int = 1) -> Plan:
    """Fills in the device settings where they were left open.

    What XLA does not take runs as a plain graph on oneDNN. A model that is not dense gives each core its own shard of
    the batch, unless batch normalization needs the whole.
    """
    strategy, device = choose_devices(config, machine)
    on_cpu = all(name.startswith("cpu") for name in device)
    family = models.PRETRAINED if config.pretrained_in_step else models.model_of(config).family
    threads = config.threads or machine.cores
    local = 1 if strategy == "model_parallel" else len(device)  # this process's replicas
    if not (share := config.batch_size // (local * workers)):
        raise InputError(f"A batch of {config.batch_size} cannot feed {local * workers} devices. Raise --batch_size.")
    own_code = models.model_of(config).own_code
    normalizes = any(layer["type"] == "batch_norm" for layer in models.layers_of(config))
    if (config.shards or 1) > 1 and normalizes:
        raise InputError("Batch normalization needs the whole batch at once. Remove --shards.")
    obstacles = {
        "batches of one shape, and texts differ in length": config.variable_length,
        "batches of one shape, and fine-tuning divides them to fit in memory": config.pretrained_in_step,
        "the whole model on one device": strategy == "model_parallel",
        "replicas that work alone, and batch normalization shares statistics": normalizes and local * workers > 1,
    }
    obstacle = next((what for what, applies in obstacles.items() if applies), None)
    if obstacle and config.xla:
        raise InputError(f"--xla needs {obstacle}. Remove it.")
    whole = config.shards in (None, 1) and not own_code and not obstacle
    xla = whole and _suits_xla(config, on_cpu, threads, share) if config.xla is None else config.xla
    splits_well = family.recurrent or not (family.dense or xla)
    shardable = on_cpu and splits_well and not (normalizes or own_code)
    cores = _cores_per_shard(config, share) if shardable and not xla else 1
    shards = min(
        share, config.shards or (_shards(family, share, max(1, threads // local // cores)) if shardable else 1)
    )
    faster_in_bfloat16 = on_cpu and machine.bfloat16 and not family.dense and not (own_code or xla)
    automatic = "bfloat16" if faster_in_bfloat16 else "float32"
    return replace(
        Plan(**{name: getattr(config, name) for name in PLANNED}),
        strategy=strategy,
        device=device,
        threads=threads,
        shards=shards,
        xla=xla,
        op_threads=config.op_threads or (1 if shards * local * cores >= threads else threads),
        precision=automatic if config.precision == "auto" else config.precision,
    )


def resume(config: Config, before: Plan | None, machine: Machine, workers: int = 1) -> Plan:
    """As `choose`, but a resumed run keeps its first plan while its devices and threads stay the same."""
    if before is None:
        return choose(config, machine, workers)
    config = replace(config, threads=config.threads or min(before.threads, machine.cores))
    if (*choose_devices(config, machine), config.threads) == (before.strategy, before.device, before.threads):
        unset = [name for name in ("xla", "shards", "op_threads") if getattr(config, name) is None]
        config = replace(config, **{name: getattr(before, name) for name in unset})
        if config.precision == "auto" and (before.precision == "float32" or machine.bfloat16):
            config = replace(config, precision=before.precision)
    return choose(config, machine, workers)
