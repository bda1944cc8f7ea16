"""Runs a model over every example of a split, in float32. Workers take turns with the batches."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf

from trainer.config import models
from trainer.config.settings import Config
from trainer.data import storage
from trainer.data.batches import Examples
from trainer.data.table import Array
from trainer.engine.hardware.team import Team
from trainer.models.network import Network, Values
from trainer.tasks import Task

WORTH_COMPILING = 65_536  # examples; XLA then halves a dense model's time


class Inference:
    def __init__(self, config: Config, network: Network, task: Task, team: Team, infer: Any = None) -> None:
        """`infer(values, batch)` stands in for the task's."""
        self._infer = infer or functools.partial(task.infer, network)
        self._network, self._team = network, team
        self._traced: dict[bool, Any] = {}  # by whether it is compiled
        dense = models.family(config) == "dense" and not config.tokenizer
        self._compiles = dense and not config.target_tokenizer and config.strategy != "model_parallel"
        self._batch_size = task.scoring_batch or max(config.batch_size, 1024 if dense else 64)
        self._threads = min(config.threads, 8) if config.device[0].startswith("cpu") else 1

    def traced(self, values: Values, examples: Examples, compiled: bool = False) -> Any:
        """One function for all splits. Sequences, and the targets that go with them, differ in length among those."""
        if compiled not in self._traced:
            fixed = {name for name, spec in self._network.model.input.items() if spec.shape[1]}
            specs = {
                name: tf.TensorSpec(
                    [None, *array.shape[1:]] if name in fixed or array.ndim == 1 else [None, None, *array.shape[2:]],
                    array.dtype,
                )
                for name, array in examples.arrays.items()
            }
            function = tf.function(self._infer, jit_compile=compiled, autograph=False)
            self._traced[compiled] = function.get_concrete_function(values, specs)
        return self._traced[compiled]

    def __call__(
        self, values: Values, examples: Examples, between: Callable[[int], None] = lambda done: None
    ) -> dict[str, Array]:
        """`between` is called after each batch, and may raise to give up."""
        function = self.traced(values, examples, self._compiles and len(examples) >= WORTH_COMPILING)
        lengths = examples.lengths()
        order = np.arange(len(examples)) if lengths is None else np.argsort(lengths[examples.rows], kind="stable")

        def infer(start: int) -> dict[str, Array] | None:
            if start >= len(examples):
                return None
            batch = examples.take(examples.rows[order[start : start + self._batch_size]])
            outputs = function(values, {name: tf.constant(array) for name, array in batch.items()})
            return {name: output.numpy() for name, output in outputs.items()}

        own, stride = [], self._batch_size * self._team.size
        starts = [start + self._batch_size * self._team.rank for start in range(0, len(examples), stride)]
        pool = ThreadPoolExecutor(self._threads)
        try:
            for part in pool.map(infer, starts):
                own.append(part)
                between(min(len(examples), len(own) * stride))
        finally:
            pool.shutdown(cancel_futures=True)
        parts = [part for turn in zip(*self._team.gather(own), strict=True) for part in turn if part is not None]
        for array in examples.arrays.values():
            storage.release(array)
        outputs = {name: storage.stacked([part[name] for part in parts]) for name in parts[0]}
        return outputs if lengths is None else {name: output[np.argsort(order)] for name, output in outputs.items()}
