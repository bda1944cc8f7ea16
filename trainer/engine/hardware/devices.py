"""Starts TensorFlow's runtime on the devices and threads of a plan."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

import tensorflow as tf

from trainer.config.cluster import Cluster
from trainer.config.errors import RunError
from trainer.config.settings import Config
from trainer.engine import runtime
from trainer.engine.hardware.machine import Machine, why_no_gpu
from trainer.engine.hardware.team import Team
from trainer.engine.hardware.workers import Workers

log = logging.getLogger(__name__)


def machine(config: Config) -> Machine:
    gpus = len(tf.config.list_physical_devices("GPU"))
    if not gpus and config.device == ("auto",) and (reason := why_no_gpu()):
        log.warning("Running on the CPU. %s", reason)
    return Machine.here(gpus)


def logical_names(chosen: Sequence[str], visible: Sequence[int]) -> dict[str, str]:
    """TensorFlow's name for each chosen device. It numbers the `visible` GPUs anew, from 0."""
    gpus = {f"gpu:{number}": f"gpu:{place}" for place, number in enumerate(sorted(visible))}
    return {name: f"/device:{gpus.get(name, name).upper()}" for name in chosen}


def _configure(config: Config) -> dict[str, str]:
    """A runtime that has already started keeps its devices and threads. Returns the `logical_names`."""
    gpus, cpu = tf.config.list_physical_devices("GPU"), tf.config.list_physical_devices("CPU")[0]
    chosen = [gpus[int(name[4:])] for name in config.device if name.startswith("gpu")]
    with suppress(RuntimeError):
        tf.config.threading.set_intra_op_parallelism_threads(config.op_threads)
        tf.config.threading.set_inter_op_parallelism_threads(config.threads)
        tf.config.set_visible_devices(chosen, "GPU")
        for gpu in chosen:
            tf.config.experimental.set_memory_growth(gpu, True)
        if config.virtual_devices > 1:
            parts = [tf.config.LogicalDeviceConfiguration()] * config.virtual_devices
            tf.config.set_logical_device_configuration(cpu, parts)
    visible = [gpus.index(gpu) for gpu in tf.config.get_visible_devices("GPU")]
    cpus = len(tf.config.get_logical_device_configuration(cpu) or [cpu])
    started = [*(f"gpu:{number}" for number in visible), *(f"cpu:{number}" for number in range(cpus))]
    if absent := [name for name in config.device if name not in started]:
        raise RunError(f"TensorFlow started in this process without {', '.join(absent)}. Use a new process.")
    return logical_names(config.device, visible)


def _mirrored(names: dict[str, str]) -> tf.distribute.Strategy:
    """GPUs sum their gradients with NCCL. The parts of a CPU share their memory, so one simply adds them up."""
    summing = tf.distribute.ReductionToOneDevice() if next(iter(names)).startswith("cpu") else None
    return tf.distribute.MirroredStrategy(list(names.values()), summing)


@contextmanager
def running(config: Config, cluster: Cluster | None = None) -> Iterator[tuple[Config, Team]]:
    """Yields the config with the threads in force, and the devices and workers that carry it out."""
    names = _configure(config)
    if cluster:
        team: Team = Workers(names, cluster, config.worker_timeout)
    else:
        with runtime.quietly():
            tf.config.list_logical_devices()
        team = Team(names, _mirrored(names) if config.strategy == "mirrored" and len(names) > 1 else None)
    op_threads = tf.config.threading.get_intra_op_parallelism_threads() or Machine.here(0).cores
    try:
        with explained(config, team), tf.device(names[config.device[0]]):
            yield replace(config, op_threads=op_threads), team
    finally:
        team.part()


@contextmanager
def explained(config: Config, team: Team) -> Iterator[None]:
    """Turns a failure of the devices or of another worker into a RunError."""
    with team.together():
        try:
            yield
        except tf.errors.ResourceExhaustedError as error:
            raise RunError(
                f"{' or '.join(config.device)} ran out of memory. Use a --batch_size below {config.batch_size}, "
                "or a smaller model."
            ) from error


def describe(config: Config, team: Team) -> str:
    compiled = "one XLA loop" if team.replicas == 1 else "XLA"
    how = compiled if config.xla else "a graph"
    if config.shards > 1:
        how = f"{config.shards} shards side by side" + " under XLA" * config.xla
    threads = f"{config.threads} thread{'s' * (config.threads > 1)}"
    where = ", ".join(config.device)
    if config.strategy != "single":
        where = (
            f"{team.size} worker{'s' * (team.size > 1)} with {where}"
            if team.cluster
            else f"{config.strategy} on {where}"
        )
    return f"{where}, {threads}, {config.precision}, {how}"
