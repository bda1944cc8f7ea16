"""Forecasts: the next steps of a series, with bounds, scored by backtests beside the seasonal naive forecast."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import keras
import numpy as np
import tensorflow as tf

from trainer.config.errors import some
from trainer.config.settings import Config
from trainer.data import storage
from trainer.data.batches import Examples
from trainer.data.dataset import Dataset
from trainer.data.forecasting.origins import Origins
from trainer.data.splits import Split
from trainer.data.table import Array
from trainer.encoders.inputs import Encoders
from trainer.encoders.windows import CalendarEncoder, Layout, StepEncoder, last_steps
from trainer.heads import backtests
from trainer.heads.base import Calibration, Head, Losses, Measured, Outputs, Target
from trainer.heads.intervals import Estimate
from trainer.models import forecasting
from trainer.models.forecasting import NAIVE, PATHS
from trainer.models.network import Network, Values

LEVEL = 0.8  # of the bounds, unless another is asked for
LARGEST_LOSS = 20.0  # units; a jump after a flat window would otherwise be all that a loss shows
SPREAD_WEIGHT, LEAST_ERROR = 0.2, 0.02
SHOWN = 4  # backtests in TensorBoard


@dataclass(frozen=True)
class ForecastTarget(Target):
    columns: list[str]
    sizes: list[float]  # each one's mean size, which its values are divided by
    non_negative: list[bool]
    has_gaps: bool
    newest_step: int  # up to which training has met every series, or any series if they share a calendar


class Forecast(Head[ForecastTarget]):
    """An example is one target of one series at one origin. The calibration is the weight of each of `PATHS`,
    and then the quantiles of the validation errors over their spreads."""

    target_type = ForecastTarget
    scoring_batch = 1024

    @classmethod
    def fit_target(cls, config: Config, train: Split, column: str) -> ForecastTarget:
        origins = cast(Origins, train)
        panel, rows = origins.panel, origins.stretch()
        values = [panel.columns[name].values[rows] for name in panel.keys.targets]
        known = [each[~np.isnan(each)] for each in values]
        lasts = (panel.first_steps + origins.stops - origins.starts - 1)[origins.stops > origins.starts]
        return ForecastTarget(
            column,
            list(panel.keys.targets),
            [float(np.abs(each).mean()) if each.any() else 1.0 for each in known],
            [not (each < 0).any() for each in known],
            sum(map(len, known)) < 0.999 * sum(map(len, values)),
            int(lasts.max() if panel.clock.dated else lasts.min()),
        )

    @classmethod
    def fit(cls, config: Config, dataset: Dataset) -> Self:
        encoders = list(Encoders.fit(config, dataset).by_input.values())
        if cast(Origins, dataset.train).panel.clock.dated:
            calendar = CalendarEncoder.fit(dataset.train, list(dataset.spec.splitter.time), config, 1)
            encoders += [calendar] if calendar.cycles else []
        return cls(config, Encoders.of(encoders), cls.fit_target(config, dataset.train, dataset.target))

    def build(self) -> keras.Model:
        inputs = self.encoders.build(self.config)
        return forecasting.build(self.config, inputs, len(self.target.columns), self.target.has_gaps)

    def describe(self) -> str:
        return f"{some(self.target.columns, 8)} to a horizon of {self.config.horizon}, from {self.config.window} steps"

    def examples(self, splits: Mapping[str, Split]) -> dict[str, Examples]:
        """The splits share one panel. A split's `target` is blank outside its own stretch."""
        config, target, by_name = self.config, self.target, cast(Mapping[str, Origins], splits)
        panel = next(iter(by_name.values())).panel
        layout, past, ahead = Layout(panel, config), range(-config.window, 0), range(config.horizon)
        values = [
            (panel.columns[name].values / size).astype(np.float32)
            for name, size in zip(target.columns, target.sizes, strict=True)
        ]
        panel.release()
        inputs = Examples({}, np.arange(0)).with_windows("history", layout.steps(values, past), len(past))
        for name, encoder, span in self._spans():
            steps = layout.steps([encoder.encode_table(panel)], span or range(-1, 0))
            inputs = (
                inputs.with_windows(name, steps, len(span)) if span else inputs.with_targets(inputs.rows, {name: steps})
            )
        if len(values) > 1:
            variables = np.repeat(np.arange(len(values), dtype=np.float32), layout.size)
            inputs = inputs.with_targets(inputs.rows, {"variable": variables[:, None]})
        examples = {}
        for name, origins in by_name.items():
            stretch = origins.stretch()
            steps = layout.steps([np.where(stretch, each, np.nan) for each in values], ahead)
            own = replace(inputs.with_windows("target", steps, len(ahead)), rows=layout.positions(origins))
            if name != "train" and stretch.any():
                scales = [backtests.naive_errors(origins, each, config.season) for each in values]
                units = np.tile(backtests.units(origins, config.horizon), len(values))
                own = replace(own, references=cast(Any, np.concatenate(scales)), units=units)
            examples[name] = own
        return examples

    def _spans(self) -> list[tuple[str, StepEncoder, range | None]]:
        encoders = cast(dict[str, StepEncoder], self.encoders.by_input)
        return [(name, encoder, encoder.span(self.config)) for name, encoder in encoders.items()]

    def raw_specs(self) -> dict[str, tf.TensorSpec]:
        """An export's inputs: [series, steps], or [series] for what is static and for the time of the last step."""
        specs = dict.fromkeys(self.target.columns, tf.TensorSpec([None, None], tf.float64))
        for _, encoder, span in self._spans():
            specs |= {name: tf.TensorSpec([None] * (1 + bool(span)), kind) for name, kind in encoder.dtypes.items()}
        return specs

    def encode_raw(self, raw: Values) -> list[dict[str, tf.Tensor]]:
        """What `examples` gives, for each target, from the cleaned inputs of an export."""
        shared = {
            name: last_steps(encoder.encode(raw), len(span)) if span else encoder.encode(raw)
            for name, encoder, span in self._spans()
        }
        batches = []
        for position, (name, size) in enumerate(zip(self.target.columns, self.target.sizes, strict=True)):
            history = last_steps(tf.cast(raw[name] / size, tf.float32), self.config.window)
            batches.append(shared | {"history": history, "variable": tf.ones_like(history[:, :1]) * position})
        return batches

    @property
    def suffixes(self) -> list[str]:
        """Of each target's columns in an answer."""
        return [f"_{name}" * (len(self.target.columns) > 1) for name in self.target.columns]

    def by_column(self, answer: Outputs) -> dict[str, Array]:
        """The answer for all examples, as [origins, horizon] under each column's name."""
        return {
            name + suffix: np.split(values, len(self.suffixes))[position]
            for position, suffix in enumerate(self.suffixes)
            for name, values in answer.items()
        }

    def output_units(self, answer: Outputs) -> dict[str, float]:
        return {name: float(np.abs(values).max()) or 1.0 for name, values in answer.items()}

    def description(self, calibration: Calibration) -> dict[str, Any]:
        return {"horizon": self.config.horizon, "window": self.config.window, "interval": LEVEL}

    def losses(self, outputs: Any, batch: Values) -> Losses:
        """Each learnt path has its absolute error. A spread learns the `LEVEL` quantile of its path's error."""
        seen, scale = ~tf.math.is_nan(batch["target"]), outputs["scale"]
        truth = (tf.where(seen, batch["target"], 0.0) - scale[:, :1]) / scale[:, 1:2]
        shares = tf.cast(seen, tf.float32)[..., None] / self.config.horizon
        errors = tf.abs(outputs["paths"][..., :2] - truth[..., None])
        excess = tf.math.log(tf.stop_gradient(errors) + LEAST_ERROR) - outputs["spreads"]
        objective = errors + SPREAD_WEIGHT * tf.maximum(LEVEL * excess, (LEVEL - 1) * excess)
        shown = tf.math.divide_no_nan(shares, tf.reduce_sum(shares, 1, True)) * tf.minimum(
            errors[..., :1], LARGEST_LOSS
        )
        return Losses(tf.reduce_sum(shares * objective), {"loss": tf.reduce_sum(shown)})

    def infer(self, network: Network, values: Values, batch: Values) -> dict[str, tf.Tensor]:
        outputs = dict(network.infer(values, batch))
        return outputs | {"variable": batch.get("variable", tf.zeros_like(outputs["scale"][:, :1]))[:, 0]}

    def _in_own_units(self, outputs: Values, scaled: tf.Tensor) -> tf.Tensor:
        """[examples, horizon]. A series that has never been negative stays so."""
        which, scale = tf.cast(outputs["variable"], tf.int32), tf.cast(outputs["scale"], tf.float64)
        sizes = tf.gather(tf.constant(self.target.sizes, tf.float64), which)[:, None]
        values = (scale[:, :1] + scale[:, 1:2] * tf.cast(scaled, tf.float64)) * sizes
        floored = tf.gather(tf.constant(self.target.non_negative, tf.float32), which)[:, None] > 0
        return tf.where(floored & (scale[:, 3:] >= 0) & (values < 0), tf.zeros_like(values), values)

    def answer(self, outputs: Values, calibration: Calibration, level: float = LEVEL) -> dict[str, tf.Tensor]:
        """Before the first validation there is no calibration, and the hidden layers answer alone."""
        mix = np.array(calibration[: len(PATHS)] or np.eye(len(PATHS))[0], np.float32)
        middle = tf.reduce_sum(outputs["paths"] * mix, -1)
        width = backtests.width(calibration[len(PATHS) :], level) * _spread(outputs, mix)
        sides = {"prediction": middle, "lower": middle - width, "upper": middle + width}
        return {name: self._in_own_units(outputs, scaled) for name, scaled in sides.items()}

    def calibrate(self, outputs: Outputs, examples: Examples) -> Calibration:
        scale = outputs["scale"].astype(np.float64)
        errors = outputs["paths"] - ((examples["target"] - scale[:, :1]) / scale[:, 1:2])[..., None]
        seen, metric = ~np.isnan(errors[..., 0]), self.config.best_metric
        weights = {
            "loss": np.ones(len(scale)),
            "mase": scale[:, 1] / self._naive_errors(outputs, examples),
            "smape": scale[:, 1] / (np.abs(scale[:, 0]) + scale[:, 1] * scale[:, 2]),
        }.get(metric, scale[:, 1] * self._sizes(outputs))
        steps = len(np.unique(examples.rows[:, None] + np.arange(self.config.horizon)))
        mix = backtests.choose_mix((errors * weights[:, None, None])[seen], 2 if metric == "rmse" else 1, steps)
        ratios = np.abs(errors @ mix) / _spread(outputs, mix).numpy()
        return [*mix.tolist(), *backtests.quantiles(ratios[seen], steps)]

    def _sizes(self, outputs: Outputs) -> Array:
        return np.take(self.target.sizes, outputs["variable"].astype(int))

    def _naive_errors(self, outputs: Outputs, examples: Examples) -> Array:
        """What MASE divides by. A history that has never changed has the window's unit instead."""
        errors = np.asarray(examples.references)
        return np.where(errors > 0, errors, outputs["scale"][:, 1] * outputs["scale"][:, 2])

    def measure(self, outputs: Outputs, examples: Examples, calibration: Calibration, detail: bool) -> Measured:
        sizes = self._sizes(outputs)[:, None]
        answer = {name: values.numpy() for name, values in self.answer(outputs, calibration).items()}
        truth, unit = examples["target"] * sizes, outputs["scale"][:, 1:2] * sizes
        scales = self._naive_errors(outputs, examples)[:, None] * sizes
        naive = self._in_own_units(outputs, outputs["paths"][..., NAIVE]).numpy()
        errors, baseline = (backtests.errors(it, truth, scales) for it in (answer["prediction"], naive))
        errors = {"loss": np.minimum(errors["mae"] / unit, LARGEST_LOSS), **errors}
        errors["coverage"] = np.where(np.isnan(truth), np.nan, (answer["lower"] <= truth) & (truth <= answer["upper"]))

        def of(chosen: Array | slice) -> dict[str, Any]:
            return {
                "examples": len(truth[chosen]),
                **backtests.means(errors, chosen),
                "baseline": backtests.means(baseline, chosen),
            }

        for array in examples.arrays.values():
            storage.release_under(array)
        scores = of(slice(None))
        if len(self.target.columns) > 1:
            scores["targets"] = {name: of(outputs["variable"] == n) for n, name in enumerate(self.target.columns)}
        scores["mix"] = dict(zip(PATHS, calibration, strict=False))
        if detail:
            scores["by_step"] = backtests.by_step(errors, baseline)

        def estimates() -> dict[str, Estimate]:
            return {name: backtests.estimate(name, each) for name, each in errors.items()}

        return Measured(scores, estimates)

    def report(
        self,
        outputs: Outputs,
        examples: Examples,
        calibration: Calibration,
        detail: bool = False,
        intervals: bool = False,
        measured: Measured | None = None,
    ) -> dict[str, Any]:
        """Final scores, which have intervals, are given by step ahead too."""
        return super().report(outputs, examples, calibration, intervals, intervals, None if intervals else measured)

    def charts(self, outputs: Outputs, examples: Examples, calibration: Calibration) -> dict[str, dict[str, Array]]:
        chosen = np.unique(np.linspace(0, len(examples) - 1, SHOWN).astype(int))
        outputs, given = {name: each[chosen] for name, each in outputs.items()}, examples.take(examples.rows[chosen])
        lines = {name: given[name] * self._sizes(outputs)[:, None] for name in ("history", "target")}
        lines["history"] = lines["history"][:, -3 * max(self.config.horizon, self.config.season) :]
        lines |= {name: values.numpy() for name, values in self.answer(outputs, calibration).items()}
        return {f"forecasts/{n + 1}": {name: each[n] for name, each in lines.items()} for n in range(len(chosen))}


def _spread(outputs: Values, mix: Array) -> tf.Tensor:
    """The hidden layers set the bounds as far as they set the forecast."""
    shares = np.array([mix[0], 1 - mix[0]], np.float32)
    return tf.exp(tf.clip_by_value(tf.reduce_sum(outputs["spreads"] * shares, -1), -8, 8))
