"""Runs a model over every example of a split, in float32."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf

from trainer.config import models
from trainer.config.settings import Config
from trainer.data import storage
from trainer.data.batches import Examples
from trainer.data.table import Array
from trainer.models.network import Network, Values
from trainer.tasks import Task


class Inference:
    def __init__(self, config: Config, network: Network, task: Task) -> None:
        self._function = tf.function(functools.partial(task.infer, network), autograph=False)
        self._concrete: dict[tuple[str, ...], Callable[..., dict[str, tf.Tensor]]] = {}
        self._batch_size = max(config.batch_size, 1024) if models.family(config) == "dense" else config.batch_size
        self._workers = min(config.threads, 8) if config.device[0].startswith("cpu") else 1

    def __call__(
        self, values: Values, examples: Examples, between: Callable[[int], None] = lambda done: None
    ) -> dict[str, Array]:
        """`between` is called after each batch, and may raise to give up."""
        key = tuple(examples.arrays)
        if key not in self._concrete:
            specs = {name: tf.TensorSpec([None, *a.shape[1:]], a.dtype) for name, a in examples.arrays.items()}
            self._concrete[key] = self._function.get_concrete_function(values, specs)

        def infer(start: int) -> dict[str, Array]:
            batch = examples.take(examples.rows[start : start + self._batch_size])
            outputs = self._concrete[key](values, {name: tf.constant(array) for name, array in batch.items()})
            return {name: output.numpy() for name, output in outputs.items()}

        parts = []
        pool = ThreadPoolExecutor(self._workers)
        try:
            for part in pool.map(infer, range(0, len(examples), self._batch_size)):
                parts.append(part)
                between(min(len(examples), len(parts) * self._batch_size))
        finally:
            pool.shutdown(cancel_futures=True)
        for array in examples.arrays.values():
            storage.release(array)
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
