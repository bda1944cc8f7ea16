"""Runs a model over examples, a batch at a time and in float32. Workers take turns with the batches."""

import collections
import functools
import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf

from trainer.config.defaults import largest_batch
from trainer.config.models import model_of
from trainer.data import storage
from trainer.data.batches import FOLD, Examples
from trainer.data.table import Array
from trainer.engine.hardware.context import DistributedContext
from trainer.heads import Head
from trainer.models.network import Network, Values

WORTH_COMPILING = 65_536  # examples; XLA then halves a dense model's time
COMPILED_BATCHES, NARROW = 4, 2048  # a compiled call takes this many batches, if no layer has more outputs than that
MOST_THREADS = 8

Arrays = dict[str, Array]
Tensors = dict[str, tf.Tensor]


class Inference:
    """Safe across threads. It traces once, and once more if XLA is ever worth its while."""

    def __init__(
        self,
        network: Network,
        head: Head[Any],
        context: DistributedContext,
        infer: Callable[[Values, Values], Tensors] | None = None,
        then: Callable[[Tensors], Tensors] = lambda outputs: outputs,
    ) -> None:
        """`infer(values, batch)` stands in for the head's. `then` follows it, outside XLA, so it may make strings."""
        self._infer, self._then = infer or functools.partial(head.infer, network), then
        self._network, self._context = network, context
        self._traced: dict[tuple[bool, bool], Any] = {}  # by whether it is compiled, and whether rows have folds
        self._tracing = threading.Lock()
        config, plan = head.config, context.plan
        dense = model_of(config).family.dense and not (config.text_input or config.pretrained_in_step)
        self._compiles = dense and not config.variable_length and plan.strategy != "model_parallel"
        self._batch_size = head.scoring_batch or max(config.batch_size, 1024 if dense else 64)
        self._narrow = self._compiles and all(math.prod(layer["shape"]) <= NARROW for layer in network.outline())
        self._threads = min(plan.threads, MOST_THREADS) if plan.device[0].startswith("cpu") else 1

    def traced(self, values: Values, examples: Examples, compiled: bool = False) -> Any:
        """One function for all splits. Sequences, and the targets that go with them, differ in length among those."""
        key = compiled, FOLD in examples.arrays
        with self._tracing:
            if key not in self._traced:
                infer = tf.function(self._infer, jit_compile=True, autograph=False) if compiled else self._infer
                function = tf.function(lambda values, batch: self._then(infer(values, batch)), autograph=False)
                self._traced[key] = function.get_concrete_function(values, self._specs(examples))
            return self._traced[key]

    def _specs(self, examples: Examples) -> dict[str, tf.TensorSpec]:
        varies = self._network.has_sequences

        def shape(name: str, array: Array) -> list[int | None]:
            spec = self._network.model.input.get(name)
            fixed = array.ndim == 1 or (not varies if spec is None else spec.shape[1])
            return [None, *array.shape[1:]] if fixed else [None, None, *array.shape[2:]]

        return {name: tf.TensorSpec(shape(name, array), array.dtype) for name, array in examples.arrays.items()}

    def __call__(
        self,
        values: Values,
        examples: Examples,
        between: Callable[[int], None] = lambda done: None,
        reduce: Callable[[Arrays], Arrays] = lambda outputs: outputs,
    ) -> Arrays:
        """The outputs for all the examples, in their order.

        Only what `reduce` makes of each batch is kept. `between` is called after each batch, and may raise to give up.
        """
        compiled = self._compiles and len(examples) >= WORTH_COMPILING
        function = self.traced(values, examples, compiled)
        lengths, context = examples.lengths(), self._context
        order = np.arange(len(examples)) if lengths is None else np.argsort(lengths[examples.rows], kind="stable")

        def infer(positions: Array) -> tuple[Array, Arrays]:
            if not len(positions):
                return positions, {}
            rows = np.resize(examples.rows[positions], size if compiled else len(positions))  # XLA compiles each size
            with tf.device(context.device):  # each thread has its own
                outputs = function(values, {name: tf.constant(array) for name, array in examples.take(rows).items()})
                return positions, reduce({name: output.numpy()[: len(positions)] for name, output in outputs.items()})

        size = min(self._batch_size * (COMPILED_BATCHES if compiled and self._narrow else 1), _largest_batch(examples))
        stride = size * context.size
        starts = range(size * context.rank, len(examples) + size * context.rank, stride)
        outputs, own = _Outputs(len(examples)), []
        for done, part in enumerate(self._map(infer, [order[start:][:size] for start in starts]), 1):
            if context.size == 1:
                outputs.add(*part)
            else:
                own.append(part)
            between(min(len(examples), done * stride))
        for parts in context.gather(own):
            for part in parts:
                outputs.add(*part)
        for array in examples.arrays.values():
            storage.release(array)
        return outputs.arrays

    def _map(self, infer: Callable[[Array], Any], batches: list[Array]) -> Iterator[Any]:
        """In order, with only a few batches under way at a time."""
        if len(batches) == 1:
            yield infer(batches[0])
            return
        with ThreadPoolExecutor(self._threads) as pool:
            running: collections.deque[Future[Any]] = collections.deque()
            for batch in batches:
                running.append(pool.submit(infer, batch))
                if len(running) > 4 * self._threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()


def _largest_batch(examples: Examples) -> int:
    sizes = {name: math.prod(array.shape[1:-1]) for name, array in examples.arrays.items()}
    return largest_batch(max(sizes.values()), max((sizes[name] for name in examples.padded), default=0))


class _Outputs:
    """Gathers batches, in scratch files if they are large. Where sequences differ in width, zeros fill the narrower."""

    def __init__(self, count: int) -> None:
        self._count = count
        self.arrays: Arrays = {}

    def add(self, positions: Array, batch: Arrays) -> None:
        for name, part in batch.items():
            whole = self.arrays.get(name)
            if whole is None or part.shape[1:] > whole.shape[1:]:
                whole = self.arrays[name] = self._widened(whole, part)
            index: tuple[Any, ...] = (positions, *map(slice, part.shape[1:]))
            whole[index] = part
            storage.release(whole)

    def _widened(self, whole: Array | None, part: Array) -> Array:
        if part.dtype == object:
            return np.empty((self._count, *part.shape[1:]), object)
        wider = storage.zeros((self._count, *part.shape[1:]), part.dtype)
        if whole is not None:
            wider[tuple(map(slice, whole.shape))] = whole
        return wider
