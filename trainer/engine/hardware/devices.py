"""Starts TensorFlow's runtime on the devices and threads of a plan."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

import tensorflow as tf

from trainer.config.cluster import Cluster
from trainer.config.errors import RunError
from trainer.config.settings import DeviceSettings, Plan
from trainer.engine import runtime
from trainer.engine.hardware.context import DistributedContext
from trainer.engine.hardware.machine import Machine, why_no_gpu
from trainer.engine.hardware.workers import MultiWorkerContext

log = logging.getLogger(__name__)


def machine(asked: DeviceSettings) -> Machine:
    gpus = len(tf.config.list_physical_devices("GPU"))
    if not gpus and asked.device == ("auto",) and (reason := why_no_gpu()):
        log.warning("Running on the CPU. %s", reason)
    return Machine.here(gpus)


def logical_names(chosen: Sequence[str], visible: Sequence[int]) -> dict[str, str]:
    """TensorFlow's name for each chosen device. It numbers the `visible` GPUs anew, from 0."""
    gpus = {f"gpu:{number}": f"gpu:{place}" for place, number in enumerate(sorted(visible))}
    return {name: f"/device:{gpus.get(name, name).upper()}" for name in chosen}


def _configure(plan: Plan) -> dict[str, str]:
    """A runtime that has already started keeps its devices and threads. Returns the `logical_names`."""
    gpus, cpu = tf.config.list_physical_devices("GPU"), tf.config.list_physical_devices("CPU")[0]
    chosen = [gpus[int(name[4:])] for name in plan.device if name.startswith("gpu")]
    with suppress(RuntimeError):
        tf.config.threading.set_intra_op_parallelism_threads(plan.op_threads)
        tf.config.threading.set_inter_op_parallelism_threads(plan.threads)
        tf.config.set_visible_devices(chosen, "GPU")
        for gpu in chosen:
            tf.config.experimental.set_memory_growth(gpu, True)
        if plan.virtual_devices > 1:
            parts = [tf.config.LogicalDeviceConfiguration()] * plan.virtual_devices
            tf.config.set_logical_device_configuration(cpu, parts)
    visible = [gpus.index(gpu) for gpu in tf.config.get_visible_devices("GPU")]
    cpus = len(tf.config.get_logical_device_configuration(cpu) or [cpu])
    started = [*(f"gpu:{number}" for number in visible), *(f"cpu:{number}" for number in range(cpus))]
    if absent := [name for name in plan.device if name not in started]:
        raise RunError(f"TensorFlow started in this process without {', '.join(absent)}. Use a new process.")
    return logical_names(plan.device, visible)


def _mirrored(names: dict[str, str]) -> tf.distribute.Strategy:
    """GPUs sum their gradients with NCCL. The parts of a CPU share their memory, so one simply adds them up."""
    summing = tf.distribute.ReductionToOneDevice() if next(iter(names)).startswith("cpu") else None
    return tf.distribute.MirroredStrategy(list(names.values()), summing)


def start(plan: Plan, cluster: Cluster | None = None) -> DistributedContext:
    """The devices and workers that carry a plan out. The context's own plan has the threads in force."""
    names = _configure(plan)
    op_threads = tf.config.threading.get_intra_op_parallelism_threads() or Machine.here(0).cores
    plan = replace(plan, op_threads=op_threads)
    if cluster:
        return MultiWorkerContext(plan, names, cluster)
    with runtime.quietly():
        tf.config.list_logical_devices()
    mirrored = plan.strategy == "mirrored" and len(names) > 1
    return DistributedContext(plan, names, _mirrored(names) if mirrored else None)


@contextmanager
def using(context: DistributedContext, batch_size: int) -> Iterator[None]:
    """This thread computes on the first device. A failure of the devices or of another worker becomes a RunError."""
    with context.sharing_failures(), tf.device(context.device):
        try:
            yield
        except tf.errors.ResourceExhaustedError as error:
            raise RunError(
                f"{' or '.join(context.plan.device)} ran out of memory. Use a --batch_size below {batch_size}, "
                "or a smaller model."
            ) from error


def describe(context: DistributedContext) -> str:
    plan = context.plan
    where = ", ".join(plan.device)
    if context.cluster:
        where = f"{context.size} worker{'s' * (context.size > 1)} with {where}"
    elif plan.strategy != "single":
        where = f"{plan.strategy} on {where}"
    return f"{where}, {plan.threads} thread{'s' * (plan.threads > 1)}, {plan.precision}"
