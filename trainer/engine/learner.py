"""A model in training: its state as named tensors, and the weights that are scored."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from trainer.artifacts.replicates import Replicates
from trainer.config.errors import InputError
from trainer.data import storage
from trainer.data.batches import Examples
from trainer.data.table import Array
from trainer.engine.hardware.context import DistributedContext
from trainer.engine.inference import Inference
from trainer.engine.mixing import MIX, Mixer, chooses_mix
from trainer.engine.step import Stepper
from trainer.heads import Head
from trainer.heads.base import Calibration, Outputs, Scores
from trainer.models.network import Network, Values
from trainer.optimizers.averaging import SUFFIX
from trainer.optimizers.scaling import CALM, FACTOR
from trainer.optimizers.variables import snapshot

STATISTICS_EXAMPLES, MOST_STATISTICS_BATCHES = 2048, 32


class DivergedError(Exception):
    """Says what became NaN or infinite, and when."""


@dataclass(frozen=True)
class Scored:
    weights: Values
    outputs: Outputs
    scores: Scores
    calibration: list[float]
    replicates: Replicates  # of the test split; `Learner.replicates` makes those of another


def chosen_weights(state: Mapping[str, Array], weights: str) -> dict[str, Array]:
    """A checkpoint's tensors, with the averages in place of the weights if `weights` is `average`."""
    return {name: state.get(name + SUFFIX, value) if weights == "average" else value for name, value in state.items()}


def assign_all(variables: Mapping[str, tf.Variable], state: Mapping[str, Array]) -> None:
    for name, variable in variables.items():
        if name not in state or state[name].shape != tuple(variable.shape):
            raise InputError(
                f"The checkpoint has no {name} of shape {tuple(variable.shape)}. "
                "The file in --model must build the same model as when it was trained."
            )
        with tf.device(variable.device):
            variable.assign(state[name])


class Learner:
    def __init__(
        self, network: Network, head: Head[Any], examples: Mapping[str, Examples], context: DistributedContext
    ) -> None:
        self.config, self.network, self.head, self.examples = head.config, network, head, examples
        self.stepper = Stepper(network, head, examples["train"], context)
        self.context, self.inference = context, Inference(network, head, context)
        self.mixer = Mixer(network, head, context) if chooses_mix(self.config) else None
        self._measure = tf.function(self._batch_statistics, autograph=False)
        self._statistics: tuple[int, dict[str, tf.Tensor]] = (-1, {})

    def state(self, step: int) -> dict[str, tf.Tensor]:
        """Everything that a checkpoint holds."""
        state = snapshot(self.stepper.variables)
        if self.stepper.average and self.network.batch_statistics():
            if self._statistics[0] != step:
                self._statistics = step, self._statistics_for(self.weights(state, "average"), step)
            state |= {name + SUFFIX: value for name, value in self._statistics[1].items()}
        return state

    def restore(self, state: Mapping[str, Array]) -> None:
        """A run that takes up float16 starts with a fresh loss scale."""
        fresh = {FACTOR, CALM} - state.keys()
        assign_all({name: v for name, v in self.stepper.variables.items() if name not in fresh}, state)

    def set_mix(self, state: Values) -> None:
        """Takes that of a checkpoint. It has no effect on training."""
        assign_all({name: variable for name, variable in self.network.variables.items() if name == MIX}, state)

    def weights(self, state: Values, weights: str) -> dict[str, tf.Tensor]:
        chosen = chosen_weights(state, weights)
        return {name: tf.convert_to_tensor(chosen[name]) for name in self.network.variables}

    def score(
        self, state: Values, weights: str, split: str, calibration: Calibration | None, between: Callable[[int], None]
    ) -> Scored | None:
        """None if an output is not finite. Without a `calibration`, one is fitted, and so is an ensemble's mix."""
        head, examples, values = self.head, self.examples[split], self.weights(state, weights)
        if self.mixer and calibration is None:
            mix, outputs = self.mixer(values, examples, between)
            values[MIX] = tf.constant(mix)
            if weights == self.config.weights:
                self.set_mix(values)
        else:
            outputs = self.inference(values, examples, between)
        if not all(np.isfinite(output[rows]).all() for output in outputs.values() for rows in storage.chunks(output)):
            return None

        def score() -> tuple[Scores, list[float], Replicates]:
            fitted = list(head.calibrate(outputs, examples) if calibration is None else calibration)
            measured, tested = head.measure(outputs, examples, fitted, detail=False), split == "test"
            scores = head.report(outputs, examples, fitted, intervals=tested, measured=measured)
            return scores, fitted, measured.replicates(examples.units) if tested else {}

        return Scored(values, outputs, *self.context.from_chief(score))

    def replicates(self, split: str, scored: Scored) -> Replicates:
        examples = self.examples[split]
        return self.head.measure(scored.outputs, examples, scored.calibration, detail=False).replicates(examples.units)

    def _statistics_for(self, weights: Values, step: int) -> dict[str, tf.Tensor]:
        """Measures batch normalization's statistics under the averaged weights, which no step ever ran with."""
        count = min(math.ceil(STATISTICS_EXAMPLES / self.config.batch_size), MOST_STATISTICS_BATCHES)
        measured = [
            self._measure(weights, self.examples["train"].take(rows), self.stepper.seed(step + position))
            for position, rows in enumerate(self.stepper.order.rows(step, count))
        ]
        return {name: tf.constant(np.mean([batch[name] for batch in measured], axis=0)) for name in measured[0]}

    def _batch_statistics(self, weights: Values, batch: Values, seed: tf.Tensor) -> dict[str, tf.Tensor]:
        """From zero, one update of a moving statistic leaves (1 - momentum) times the batch's own."""
        momenta = self.network.batch_statistics()
        zeroed = {name: tf.zeros_like(value) if name in momenta else value for name, value in weights.items()}
        updated = self.network.train(zeroed, batch, seed).statistics
        return {name: updated[name] / (1 - momentum) for name, momentum in momenta.items()}
