"""The learning rate as a function of the global step, which counts the updates already made."""

from collections.abc import Callable
from typing import Any

import numpy as np

from trainer.config.settings import Config
from trainer.data.table import Array


def _to_the_end(shape: Callable[[Array], Array]) -> Callable[[Config, Array], Any]:
    """Falls from the peak, where the warm-up ends, to the last rate at `decay_steps`."""

    def schedule(c: Config, step: Array) -> Array:
        done = np.clip((step - c.warmup_steps) / max(1, c.decay_steps - c.warmup_steps), 0, 1)
        return c.end_learning_rate + (c.learning_rate - c.end_learning_rate) * shape(done)

    return schedule


def _exponential(c: Config, step: Array) -> Any:
    return c.learning_rate * c.decay_rate ** (step // c.decay_steps if c.staircase else step / c.decay_steps)


def _piecewise(c: Config, step: Array) -> Any:
    piece = np.searchsorted(c.lr_boundaries, step)
    return np.array(c.lr_values)[piece] if c.lr_values else c.learning_rate * c.decay_rate**piece


SCHEDULES: dict[str, Callable[[Config, Array], Any]] = {
    "constant": lambda c, step: c.learning_rate,
    "exponential": _exponential,
    "linear": _to_the_end(lambda done: 1 - done),
    "cosine": _to_the_end(lambda done: (1 + np.cos(np.pi * done)) / 2),
    "piecewise": _piecewise,
}


def learning_rates(config: Config, steps: Array) -> Array:
    warm_up = np.minimum(1, (steps + 1) / max(1, config.warmup_steps))
    return np.asarray(warm_up * SCHEDULES[config.lr_schedule](config, steps), np.float32)
