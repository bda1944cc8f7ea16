"""The forecasting model: a linear path and the hidden layers, which each correct the seasonal naive forecast.

Each window is centred on its own mean, and measured in its own `unit`: its mean change from one season to the next.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from trainer.config.models import model_of
from trainer.config.settings import Config
from trainer.data.forecasting.loading import PATCHES
from trainer.models import assembly
from trainer.models.assembly import Encoded, Inputs

PATHS = ("hidden layers", "linear", "seasonal naive", "seasonal naive with drift", "seasonal mean")
NAIVE = PATHS.index("seasonal naive")
GAIN = 4.0  # on the few weights that must grow far from zero


class _Apply(keras.Layer):
    """A function without weights, in float32."""

    def __init__(self, function: Callable[..., tf.Tensor], shape: Sequence[int], name: str) -> None:
        super().__init__(name=name, autocast=False)
        self._function, self._shape = function, tuple(shape)

    def call(self, inputs: list[tf.Tensor]) -> tf.Tensor:
        return self._function(*(tf.cast(each, tf.float32) for each in inputs))

    def compute_output_spec(self, inputs: Any) -> Any:
        return keras.KerasTensor((None, *self._shape), "float32")


def _masked(x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """With zeros at the gaps, and ones where there are none."""
    missing = tf.math.is_nan(x)
    return tf.where(missing, 0.0, x), 1 - tf.cast(missing, tf.float32)


def _mean(x: tf.Tensor, seen: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(x * seen, 1, keepdims=True) / tf.maximum(tf.reduce_sum(seen, 1, keepdims=True), 1)


def _changes(x: tf.Tensor, seen: tf.Tensor, season: int) -> tuple[tf.Tensor, tf.Tensor]:
    """From a season before, and where that is known."""
    earlier, was_seen = (tf.pad(each, [[0, 0], [season, 0]])[:, :-season] for each in (x, seen))
    return (x - earlier) * seen * was_seen, seen * was_seen


def scale(history: tf.Tensor, season: int) -> tf.Tensor:
    """[batch, 4]: the mean, the unit, the mean deviation in units, and the least value."""
    x, seen = _masked(history)
    level = _mean(x, seen)
    deviation = _mean(tf.abs(x - level), seen)
    # One more change, of the window's own size, gives a short or flat history a unit too.
    guess = tf.where(deviation > 1e-6 * tf.abs(level), deviation, tf.where(level != 0, 0.1 * tf.abs(level), 1.0))
    changes, known = _changes(x, seen, season)
    unit = (tf.reduce_sum(tf.abs(changes), 1, keepdims=True) + guess) / (tf.reduce_sum(known, 1, keepdims=True) + 1)
    return tf.concat([level, unit, guess / unit, tf.reduce_min(x, 1, keepdims=True)], 1)


def _latest(x: tf.Tensor, seen: tf.Tensor) -> tf.Tensor:
    """The last value along the second axis; 0 where there is none."""
    ranks = seen * np.arange(1, x.shape[1] + 1, dtype=np.float32).reshape(-1, *[1] * (len(x.shape) - 2))
    return tf.reduce_sum(x * seen * tf.cast(ranks == tf.reduce_max(ranks, 1, keepdims=True), tf.float32), 1)


def simple_forecasts(x: tf.Tensor, seen: tf.Tensor, season: int, horizon: int) -> list[tf.Tensor]:
    """The last three of `PATHS`. A step of the season that has no value takes the window's last."""
    count, ahead = math.ceil(x.shape[1] / season), np.arange(horizon)
    padding = [[0, 0], [count * season - x.shape[1], 0]]
    values, known = (tf.reshape(tf.pad(each, padding), [-1, count, season]) for each in (x, seen))
    naive, mean = (
        tf.tile(tf.where(tf.reduce_max(known, 1) > 0, it, _latest(x, seen)[:, None]), [1, horizon // season + 1])
        for it in (_latest(values, known), _mean(values, known)[:, 0])
    )
    drift = _mean(*_changes(x, seen, season)) * (ahead // season + 1).astype(np.float32)
    return [naive[:, :horizon], naive[:, :horizon] + drift, mean[:, :horizon]]


def _centred(x: tf.Tensor, window: int) -> tf.Tensor:
    """Other columns, less their mean over the window."""
    x, seen = _masked(x)
    return (x - _mean(x[:, :window], seen[:, :window])) * seen


def _zeros(units: int, name: str, use_bias: bool = True) -> keras.Layer:
    return keras.layers.Dense(units, use_bias=use_bias, kernel_initializer="zeros", name=name)


def _hidden(config: Config, steps: list[Any], flat: list[Any]) -> Any:
    """Layers that read in order get patches of steps, so that a long window is no slower than a short one."""
    if model_of(config).family.dense:
        steps = [keras.layers.Flatten(name=f"flat_{position}")(each) for position, each in enumerate(steps)]
        return assembly.to_vector(config, {"all": Encoded(None, assembly.join(steps + flat, "all"))}, config.horizon)
    size = math.ceil(config.window / PATCHES)
    count, joined = math.ceil(config.window / size), assembly.join(steps, "steps")
    shape, padding = [count, size * joined.shape[-1]], [[0, 0], [count * size - config.window, 0], [0, 0]]
    patches = _Apply(lambda x: tf.reshape(tf.pad(x, padding), [-1, *shape]), shape, "patches")([joined])
    inputs = {"steps": Encoded(None, patches), "flat": Encoded(None, assembly.join(flat, "flat"))}
    return assembly.to_vector(config, inputs, config.horizon)


def build(config: Config, inputs: Inputs, targets: int, has_gaps: bool) -> keras.Model:
    """Gives the `scale`, and in its units the `paths` [batch, horizon, PATHS] and the log of two `spreads`."""
    window, horizon, season = config.window, config.horizon, config.season
    history = keras.Input([window], name="history")
    more = {"history": history}
    scales = _Apply(lambda x: scale(x, season), [4], "scale")([history])
    columns = {
        name: _Apply(lambda x: _centred(x, window), it.values.shape[1:], f"{name}_centred")([it.values])
        for name, it in inputs.items()
        if not it.flat
    }
    # What the known columns do to each step is taken out of the history, and put back into the forecast.
    effects = [_zeros(1, "effect", use_bias=False)(columns["known"])] if "known" in columns else []

    def in_units(history: tf.Tensor, scales: tf.Tensor, *effect: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        x, seen = _masked(history)
        return ((x - scales[:, :1]) / scales[:, 1:2] - sum(GAIN * it[:, :window, 0] for it in effect)) * seen, seen

    def features(history: tf.Tensor, scales: tf.Tensor, *effect: tf.Tensor) -> tf.Tensor:
        x, seen = in_units(history, scales, *effect)
        return tf.stack([x / scales[:, 2:3], _changes(x, seen, season)[0], *[1 - seen] * has_gaps], -1)

    def summary(history: tf.Tensor, scales: tf.Tensor) -> tf.Tensor:
        return tf.concat([tf.math.log(scales[:, 2:3]) / 2, 1 - tf.reduce_mean(_masked(history)[1], 1, True)], 1)

    steps = _Apply(features, [window, 2 + has_gaps], "window")([history, scales, *effects])
    overall = _Apply(summary, [2], "summary")([history, scales])
    linear = _zeros(horizon, "linear", use_bias=False)(keras.layers.Flatten(name="linear_input")(steps))

    flat = [overall]
    flat += [
        _Apply(lambda x: _masked(x)[0], it.values.shape[1:], f"{name}_filled")([it.values])
        for name, it in inputs.items()
        if it.flat
    ]
    if targets > 1:
        more["variable"] = keras.Input([1], name="variable")
        flat.append(
            _Apply(lambda x: tf.cast(x == tf.range(float(targets)), tf.float32), [targets], "which")([more["variable"]])
        )
    past = [columns["past"]] if "past" in columns else []
    if "known" in columns:
        past.append(keras.layers.Cropping1D((0, horizon), name="known_past")(columns["known"]))
        future = keras.layers.Cropping1D((window, 0), name="known_future")(columns["known"])
        flat.append(keras.layers.Flatten(name="known_future_flat")(future))
    hidden = _hidden(config, [steps, *past], flat)
    correction = _zeros(horizon, "output")(hidden)

    def paths(history: Any, scales: Any, linear: Any, correction: Any, *effect: Any) -> tf.Tensor:
        simple = simple_forecasts(*in_units(history, scales), season, horizon)
        naive = simple_forecasts(*in_units(history, scales, *effect), season, horizon)[0] if effect else simple[0]
        linear += naive + sum(GAIN * it[:, window:, 0] for it in effect)
        return tf.stack([tf.stop_gradient(linear) + correction, linear, *simple], -1)

    def spreads(usual: tf.Tensor, own: tf.Tensor) -> tf.Tensor:
        return tf.stack([tf.stop_gradient(GAIN * usual) + own, GAIN * usual], -1)

    widths = [_zeros(horizon, "linear_spread")(overall), _zeros(horizon, "spread")(hidden)]
    outputs = {
        "scale": scales,
        "paths": _Apply(paths, [horizon, len(PATHS)], "paths")([history, scales, linear, correction, *effects]),
        "spreads": _Apply(spreads, [horizon, 2], "spreads")(widths),
    }
    return assembly.finish(inputs, outputs, **more)
