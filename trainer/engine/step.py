"""The training step, written once, and the compiled loop that takes many of them in one call."""

import functools
from typing import Any

import numpy as np
import tensorflow as tf

from trainer.config.errors import InputError
from trainer.config.settings import Config
from trainer.data.batches import Examples, Order
from trainer.data.table import Array
from trainer.engine.feed import Feed, padded
from trainer.models.network import Network, Values
from trainer.optimizers.averaging import MovingAverage
from trainer.optimizers.schedules import learning_rates
from trainer.optimizers.updates import Optimizer, Tensors, assign, clip
from trainer.tasks import Task


class Stepper:
    def __init__(self, config: Config, network: Network, task: Task, examples: Examples) -> None:
        if config.shards > 1 and network.batch_statistics():
            raise InputError("Batch normalization needs the whole batch at once. Remove --shards.")
        self.config, self.network, self.task = config, network, task
        self.order = Order(examples, config.batch_size, config.seed)
        self.feed = Feed(examples, config.batch_size)
        self.optimizer = Optimizer(config, network.trainable)
        self.average = MovingAverage(config, network.trainable) if config.moving_average_decay else None
        self._counts = examples.counts
        self._carry = {"carry": tf.Variable(tf.zeros([config.batch_size, task.carried]))} if task.carried else {}
        self._step = tf.function(functools.partial(self.step, shards=config.shards), autograph=False)
        self.loop = tf.function(self._steps, jit_compile=config.xla, autograph=False)

    @property
    def variables(self) -> dict[str, tf.Variable]:
        """All that training changes, by name."""
        averages = self.average.variables if self.average else {}
        return self.network.variables | self.optimizer.variables | averages | self._carry

    def run(self, first_step: int, steps: int) -> dict[str, Array]:
        """Takes at most `feed.most_steps` steps, and returns each curve's value at each of them."""
        table = self.loop(*self.arguments(first_step, steps)).numpy()[:steps]
        return dict(zip(self.task.curves, table.T, strict=True))

    def graph(self) -> tf.Graph:
        """That of one step. Tracing it is the first time that the model really runs."""
        arrays, per_step, first_step, _ = self.arguments(0, 1)
        return self._step.get_concrete_function(arrays, *(values[0] for values in per_step), first_step).graph

    def arguments(self, first_step: int, steps: int) -> tuple[Any, ...]:
        order = self.order.rows(first_step, steps)
        counts = np.full(steps, self.config.batch_size) if self._counts is None else self._counts[order].sum(axis=1)
        rates = learning_rates(self.config, np.arange(first_step, first_step + steps))
        arrays, rows = self.feed(order)
        per_step = rows, padded(rates, len(rows)), padded(np.maximum(counts, 1).astype(np.float32), len(rows))
        return arrays, per_step, tf.constant(first_step, tf.int64), tf.constant(steps)

    def _steps(
        self, arrays: Values, per_step: tuple[tf.Tensor, ...], first_step: tf.Tensor, steps: tf.Tensor
    ) -> tf.Tensor:
        def body(i: tf.Tensor, table: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            curves = self._step(arrays, *(values[i] for values in per_step), first_step + tf.cast(i, tf.int64))
            return i + 1, tf.tensor_scatter_nd_update(table, [[i]], [curves])

        table = tf.zeros([self.feed.most_steps, len(self.task.curves)])
        return tf.while_loop(lambda i, _: i < steps, body, (0, table), parallel_iterations=1)[1]

    def step(
        self, arrays: Values, rows: tf.Tensor, rate: tf.Tensor, count: tf.Tensor, step: tf.Tensor, shards: int = 1
    ) -> tf.Tensor:
        """`count` is the number of examples, or of tokens, that the batch's loss is the sum of."""
        values = {name: variable.read_value() for name, variable in self.network.variables.items()}
        scale = 1.0 if self.config.loss_reduction == "sum" else 1 / count
        parts, carries = [], []
        for shard, places in enumerate(np.array_split(range(rows.shape[0]), shards)):
            with tf.name_scope("input"):
                own = slice(places[0], places[-1] + 1)
                batch = {name: tf.gather(array, rows[own]) for name, array in arrays.items()}
                batch |= {name: variable[own] for name, variable in self._carry.items()}
            outputs, *part = self.differentiate(values, batch, scale, self.seed(step, shard))
            parts.append(part)
            carries += [outputs[name] for name in self._carry]
        gradients, statistics, curves = tf.nest.map_structure(_total, *parts)
        if carries:
            assign(self._carry["carry"], tf.concat(carries, 0))
        with tf.name_scope("optimizer"):
            gradients = self.optimizer.penalized(gradients)
            if self.config.clip_norm:
                gradients = clip(gradients, self.config.clip_norm)
            self.optimizer.apply(gradients, rate, step + 1)
            statistics |= {name: keep(self.network.variables[name]) for name, keep in self.network.constraints.items()}
            for name, value in statistics.items():
                assign(self.network.variables[name], value)
        if self.average:
            with tf.name_scope("moving_average"):
                self.average.update(step + 1)
        return curves / count

    def seed(self, step: tf.Tensor | int, shard: int = 0) -> tf.Tensor:
        start = np.random.SeedSequence([self.config.seed, shard]).generate_state(1)[0]
        return tf.stack([tf.constant(start >> 1, tf.int64), tf.cast(step, tf.int64) * 64])

    def differentiate(
        self, values: Values, batch: Values, scale: tf.Tensor | float, seed: tf.Tensor
    ) -> tuple[Any, Tensors, Tensors, tf.Tensor]:
        """One shard's outputs, its share of the gradients, the layers' new statistics, and the curves' sums."""
        weights = {name: values[name] for name in self.network.trainable}
        with tf.GradientTape() as tape:
            tape.watch(weights)
            forward = self.network.train(values, batch, seed, self.config.precision)
            with tf.name_scope("loss"):
                losses = self.task.losses(forward.outputs, batch)
                objective = losses.objective * scale
                if forward.penalty is not None:
                    objective += forward.penalty * (batch["target"].shape[0] / self.config.batch_size)
                curves = tf.stack([losses.curves[name] for name in self.task.curves])
        with tf.name_scope("gradients"):
            gradients = tape.gradient(objective, weights, unconnected_gradients="zero")
        return forward.outputs, gradients, forward.statistics, curves


def _total(*parts: tf.Tensor | tf.IndexedSlices) -> tf.Tensor:
    """The shards' sum. An embedding's gradient comes as rows, which are joined before they are spread out."""
    if all(isinstance(part, tf.IndexedSlices) for part in parts):
        values, rows = tf.concat([p.values for p in parts], 0), tf.concat([p.indices for p in parts], 0)
        return tf.math.unsorted_segment_sum(values, rows, parts[0].dense_shape[0])
    return parts[0] if len(parts) == 1 else tf.add_n(parts)
