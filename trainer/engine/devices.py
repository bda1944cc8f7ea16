"""Starts TensorFlow's runtime on the devices and threads of a plan."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import tensorflow as tf

from trainer.config.errors import RunError
from trainer.config.settings import Config
from trainer.engine import plan, runtime


def machine() -> plan.Machine:
    return plan.Machine.here(len(tf.config.list_physical_devices("GPU")))


@contextmanager
def running(config: Config) -> Iterator[Config]:
    """Yields the config with the threads in force: a runtime that has already started keeps its own."""
    gpus = tf.config.list_physical_devices("GPU")
    chosen = [gpus[int(name[4:])] for name in config.device if name.startswith("gpu")]
    threading = tf.config.threading
    with suppress(RuntimeError):
        threading.set_intra_op_parallelism_threads(config.op_threads)
        threading.set_inter_op_parallelism_threads(config.threads)
        tf.config.set_visible_devices(chosen, "GPU")
        for gpu in chosen:
            tf.config.experimental.set_memory_growth(gpu, True)
    with runtime.quietly():
        tf.config.list_logical_devices()
    visible = tf.config.get_visible_devices("GPU")
    if any(gpu not in visible for gpu in chosen):
        raise RunError(f"TensorFlow started in this process without {config.device[0]}. Use a new process.")
    try:
        with tf.device(f"/gpu:{visible.index(chosen[0])}" if chosen else "/cpu:0"):
            yield replace(config, op_threads=threading.get_intra_op_parallelism_threads() or machine().cores)
    except tf.errors.ResourceExhaustedError as error:
        raise RunError(
            f"{config.device[0]} ran out of memory. Use a --batch_size below {config.batch_size}, or a smaller model."
        ) from error


def describe(config: Config) -> str:
    how = "one XLA loop" if config.xla else f"{config.shards} shards side by side" if config.shards > 1 else "a graph"
    threads = f"{config.threads} thread{'s' * (config.threads > 1)}"
    return f"{', '.join(config.device)}, {threads}, {config.precision}, {how}"
