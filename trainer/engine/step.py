"""The training step, written once, and the compiled loop that takes many of them in one call.

A batch is shared out among the replicas, and each replica's share among its shards.
"""

import itertools
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from trainer.config.errors import InputError
from trainer.data.batches import Examples, Order
from trainer.data.table import Array
from trainer.engine.accumulation import accumulated
from trainer.engine.feed import Feed, gather, padded
from trainer.engine.hardware.context import DistributedContext
from trainer.heads import Head
from trainer.models.network import Network, Values
from trainer.optimizers.averaging import MovingAverage
from trainer.optimizers.scaling import FACTOR, LossScale
from trainer.optimizers.schedules import learning_rates
from trainer.optimizers.updates import Optimizer, clip
from trainer.optimizers.variables import Tensors, assign, snapshot

ByReplica = dict[int, Any]


class ShardResult(NamedTuple):
    """What one shard's pass gives."""

    gradients: Tensors  # its share of them
    curves: tf.Tensor  # their sums
    statistics: Tensors  # new values of what the layers update themselves
    carry: Tensors  # the state for the next batch, if the head has one
    activations: Tensors


def divide(count: int, parts: int) -> list[slice]:
    return [slice(*ends) for ends in itertools.pairwise(-(-count * part // parts) for part in range(parts + 1))]


class Stepper:
    def __init__(self, network: Network, head: Head[Any], examples: Examples, context: DistributedContext) -> None:
        config, plan, examples = head.config, context.plan, examples.for_training()
        self._synchronized = context.replicas > 1 and bool(network.batch_statistics())
        if network.batch_statistics() and (plan.shards > 1 or (self._synchronized and plan.xla)):
            raise InputError("Batch normalization needs the whole batch at once. Remove --shards and --xla.")
        self.config, self.plan, self.network, self.head, self.context = config, plan, network, head, context
        self.curves = (*head.curves, "gradient_norm")
        self.order = Order(examples, config.batch_size, config.seed)
        self._examples, self._shares = examples, divide(config.batch_size, context.replicas)
        self._usual_count = float(self._count(examples.rows)) * config.batch_size / len(examples)
        self._feeds = {replica: Feed(examples, config.batch_size, device) for replica, device in context.own.items()}
        self.most_steps = self._feeds[min(context.own)].most_steps
        with context.scope():
            pretrained = [name for backbone in network.backbones.values() for name in network.names_in(backbone)]
            self.optimizer = Optimizer(config, network.trainable, pretrained)
            self.average = MovingAverage(config, network.trainable) if config.moving_average_decay else None
            self._scale = LossScale() if plan.precision == "float16" else None
            self._carry = {"carry": tf.Variable(tf.zeros([config.batch_size, head.carried]))} if head.carried else {}
        # Shards of one size share a trace. XLA cannot span replicas or run shards side by side, so there it
        # compiles each pass alone.
        alone = context.replicas == plan.shards == 1
        compute = self.compute_gradients
        if network.backbones and not network.batch_statistics():
            compute = accumulated(network, plan.on_cpu, compute)
        self._compute_gradients = tf.function(compute, jit_compile=plan.xla and not alone, autograph=False)
        self._step = tf.function(self._step_on_all, autograph=False)
        self.loop = tf.function(self._steps, jit_compile=plan.xla and alone, autograph=False)

    @property
    def variables(self) -> dict[str, tf.Variable]:
        """All that training changes, by name."""
        parts = [part.variables for part in (self.network, self.optimizer, self.average, self._scale) if part]
        return {name: variable for part in (*parts, self._carry) for name, variable in part.items()}

    def run(self, first_step: int, steps: int) -> dict[str, Array]:
        """Takes at most `most_steps` steps, and returns each curve's value at each of them."""
        table = self.loop(*self.arguments(first_step, steps)).numpy()[:steps]
        return dict(zip(self.curves, table.T, strict=True))

    def single(self, step: int) -> tuple[Any, tuple[Any, ...]]:
        """One step as a plain graph, and its arguments. Tracing it is the first time that the model really runs."""
        arrays, per_step, first_step, _ = self.arguments(step, 1)
        arguments = arrays, *tf.nest.map_structure(lambda values: values[0], per_step), first_step
        return self._step.get_concrete_function(*arguments), arguments

    def arguments(self, first_step: int, steps: int) -> tuple[Any, ...]:
        order = self.order.rows(first_step, steps)
        rates = learning_rates(self.config, np.arange(first_step, first_step + steps))
        fed = {replica: feed(order[:, self._shares[replica]]) for replica, feed in self._feeds.items()}
        arrays, rows = ({replica: pair[side] for replica, pair in fed.items()} for side in (0, 1))
        per_step = rows, padded(rates, self.most_steps), padded(self._count(order), self.most_steps)
        return arrays, per_step, tf.constant(first_step, tf.int64), tf.constant(steps)

    def _count(self, rows: Array) -> Array:
        """The number of examples, or of tokens, that each batch's loss is the sum of."""
        counts = self._examples.counts
        return np.asarray(np.maximum((np.ones_like(rows) if counts is None else counts[rows]).sum(-1), 1), np.float32)

    def _steps(self, arrays: ByReplica, per_step: tuple[Any, ...], first_step: tf.Tensor, steps: tf.Tensor) -> Any:
        def body(i: tf.Tensor, table: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            own = tf.nest.map_structure(lambda values: values[i], per_step)
            curves = self._step(arrays, *own, first_step + tf.cast(i, tf.int64))
            return i + 1, tf.tensor_scatter_nd_update(table, [[i]], [curves])

        table = tf.zeros([self.most_steps, len(self.curves)])
        return tf.while_loop(lambda i, _: i < steps, body, (0, table), parallel_iterations=1)[1]

    def _step_on_all(self, arrays: ByReplica, rows: ByReplica, rate: Any, count: Any, step: Any) -> tf.Tensor:
        return self.context.run(lambda replica: self.step(arrays[replica], rows[replica], rate, count, step, replica))

    def step(
        self, arrays: Values, rows: tf.Tensor, rate: tf.Tensor, count: tf.Tensor, step: tf.Tensor, replica: int
    ) -> tf.Tensor:
        """One replica's part. Returns the `curves`."""
        values = snapshot(self.network.variables)
        loss_scale = self._scale.factor.read_value() if self._scale else tf.constant(1.0, name="loss_scale")
        compute = (
            self.compute_gradients if self._synchronized else self._compute_gradients
        )  # replicas cannot meet inside a function
        share, parts = self._shares[replica], []
        for shard, own in enumerate(divide(rows.shape[0], self.plan.shards)):
            with tf.name_scope(f"shard_{shard}") if shard else nullcontext():
                with tf.name_scope("input"):
                    batch = {name: gather(fed, rows[own], self._examples.arrays[name]) for name, fed in arrays.items()}
                    batch |= {name: variable[share][own] for name, variable in self._carry.items()}
                    seed = self.seed(step, replica * self.plan.shards + shard)
                parts.append(compute(values, batch, count, loss_scale, seed))
        with tf.name_scope("gradients"):
            gradients = {
                name: _total(weight, [part.gradients[name] for part in parts])
                for name, weight in self.network.trainable.items()
            }
            around = [[share.start, self.config.batch_size - share.stop], [0, 0]]
            carry = {name: tf.pad(tf.concat([p.carry[name] for p in parts], 0), around) for name in self._carry}
        curves = tf.add_n([part.curves for part in parts])
        gradients, curves, carry = self.context.all_reduce((gradients, curves, carry))
        for name, value in carry.items():
            assign(self._carry[name], value)
        with tf.name_scope("optimizer"):
            if self._scale:
                gradients = {name: gradient / loss_scale for name, gradient in gradients.items()}
            gradients = self.optimizer.penalized(gradients)
            norm = tf.linalg.global_norm(list(gradients.values()))

        def update() -> None:
            self._update(gradients, norm, parts[0].statistics, rate, step)

        if self._scale:
            norm = self._scale.guarded(norm, update)
        else:
            update()
        return tf.concat([curves / count, [norm]], 0)

    def _update(self, gradients: Tensors, norm: tf.Tensor, statistics: Tensors, rate: Any, step: Any) -> None:
        network = self.network
        with tf.name_scope("optimizer"):
            if self.config.clip_norm:
                gradients = clip(gradients, self.config.clip_norm, norm)
            self.optimizer.apply(gradients, rate, step + 1)
            constrained = {name: keep(network.variables[name]) for name, keep in network.constraints.items()}
            for name, value in (statistics | constrained).items():
                assign(network.variables[name], value)
        if self.average:
            with tf.name_scope("moving_average"):
                self.average.update(step + 1)

    def seed(self, step: tf.Tensor | int, shard: int = 0) -> tf.Tensor:
        start = np.random.SeedSequence([self.config.seed, shard]).generate_state(1)[0]
        return tf.stack([tf.constant(start >> 1, tf.int64), tf.cast(step, tf.int64) * 64])

    def compute_gradients(
        self, values: Values, batch: Values, count: tf.Tensor, loss_scale: tf.Tensor, seed: tf.Tensor
    ) -> ShardResult:
        """`count` is the whole batch's."""
        forward = self.network.train(values, batch, seed, self.plan.precision)
        with tf.name_scope("loss"):
            losses = self.head.training_losses(forward.outputs, batch)
            objective = losses.objective
            if self.config.loss_reduction == "mean":
                objective *= 1 / (self._usual_count if self.head.tokens_weigh_alike else count)
            if forward.penalty is not None:
                objective += forward.penalty * (next(iter(batch.values())).shape[0] / self.config.batch_size)
            curves = tf.stack([losses.curves[name] for name in self.head.curves])
        names = list(self.network.trainable)
        # Unlike a tape, this keeps each layer's backward pass on that layer's device.
        gradients = tf.gradients(objective, [values[name] for name in names], loss_scale, unconnected_gradients="zero")
        carry = {name: forward.outputs[name] for name in self._carry}
        return ShardResult(
            dict(zip(names, gradients, strict=True)), curves, forward.statistics, carry, forward.activations
        )

    def probe(self, state: Values, step: int) -> ShardResult:
        """The first shard's pass over the batch of `step`, from the checkpoint `state`. It changes nothing."""
        own = divide(self._shares[0].stop, self.plan.shards)[0]
        rows = self.order.rows(step, 1)[0, own]
        batch = {name: tf.constant(array) for name, array in self._examples.take(rows).items()}
        batch |= {name: state[name][own] for name in self._carry}
        loss_scale = state.get(FACTOR, tf.constant(1.0))
        values = {name: state[name] for name in self.network.variables}
        result: ShardResult = self._compute_gradients(
            values, batch, tf.constant(self._count(rows)), loss_scale, self.seed(step)
        )
        return result._replace(gradients={n: tf.convert_to_tensor(g) / loss_scale for n, g in result.gradients.items()})


def _total(weight: tf.Variable, parts: list[Any]) -> tf.Tensor:
    """The shards' sum. An embedding's gradient comes as rows, which are joined before they are spread out."""
    with tf.device(weight.device):
        if all(isinstance(part, tf.IndexedSlices) for part in parts):
            values, rows = tf.concat([p.values for p in parts], 0), tf.concat([p.indices for p in parts], 0)
            return tf.math.unsorted_segment_sum(values, rows, weight.shape[0])
        return tf.add_n(parts)
