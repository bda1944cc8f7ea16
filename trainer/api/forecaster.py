"""A forecasting run's best checkpoint: the next steps of each series, and backtests."""

import functools
import logging
from typing import cast

import numpy as np
import tensorflow as tf

from trainer.api.output_columns import Chart, Columns, Forecasts
from trainer.api.predictor import Predictor
from trainer.api.question import Question
from trainer.artifacts import predictions
from trainer.config.errors import InputError, some
from trainer.data import labels
from trainer.data.forecasting.origins import Origins
from trainer.data.splits import Split
from trainer.data.table import Array, find_name
from trainer.engine.inference import Arrays
from trainer.heads.backtests import LEVELS
from trainer.heads.base import Scores
from trainer.heads.forecast import LEVEL, Forecast

log = logging.getLogger(__name__)

MOST_CHARTS = 3


class Forecaster(Predictor):
    head: Forecast

    def warm_up(self) -> None:
        """The first call traces the model, since it takes series to do so."""

    @functools.cached_property
    def _backtested(self) -> "Forecaster":
        return Forecaster(self.run.selection())

    def _has_learnt(self, origins: Origins) -> bool:
        """Whether these are held-out steps of the run's first stage, which the run itself has trained on."""
        return origins.name is not None and origins.name not in self.run.record.fingerprints

    def score(self, split: Split) -> Scores:
        origins = cast(Origins, split)
        if self._has_learnt(origins):
            return self._backtested.score(split)
        steps = (origins.panel.first_steps - origins.panel.starts[:-1])[origins.series] + origins.rows
        if origins.name is None and (steps <= self.head.target.newest_step).any():
            log.warning(
                "The model has trained on this period, so the scores may be too good. Score newer data, or leave "
                "out --data to see the run's backtests."
            )
        return super().score(split)

    def predict_rows(self, split: Split, question: Question) -> Columns:
        origins, level = cast(Origins, split), question.interval or LEVEL
        if self._has_learnt(origins):
            return self._backtested.predict_rows(split, question)
        if not LEVELS[0] <= level <= LEVELS[-1]:
            raise InputError(f"A forecast's --interval must lie between {LEVELS[0]} and {LEVELS[-1]}.")
        panel, ahead, targets = origins.panel, np.arange(self.run.config.horizon), self.head.target.columns
        origins = origins.only(np.argsort(panel.origins[panel.starts[origins.series]], kind="stable"))  # as in the file
        with self.computing():
            examples = self.head.examples({"train": origins})["train"]
            outputs = {name: tf.constant(each) for name, each in self._outputs({}, examples).items()}
            answer = {name: each.numpy() for name, each in self.head.answer(outputs, self.calibration, level).items()}
        keys = self._keys(origins, ahead)
        if origins.name:
            rows = origins.rows[:, None] + ahead
            inside = rows < origins.stops[origins.series, None]
            keys["steps_ahead"] = np.tile(ahead + 1, len(origins)).tolist()
            for name in targets:
                truth = np.where(inside, panel.columns[name].values[rows * inside], np.nan)
                keys[name] = [None if value != value else value for value in truth.ravel().tolist()]
        # One of several targets may have no value in the window, and then nothing to forecast from.
        blind = np.asarray(np.isnan(examples["history"]).all(axis=1) & (origins.name is None))
        answer = {name: np.where(blind[:, None], np.nan, values) for name, values in answer.items()}
        answers = {name: _plain(values) for name, values in self.head.by_column(answer).items()}
        columns = Forecasts(_chosen(keys | answers, question))
        columns.charts = [self._chart(origins, answer, n) for n in np.flatnonzero(~blind)[:MOST_CHARTS].tolist()]
        return columns

    def _chart(self, origins: Origins, answer: Arrays, example: int) -> Chart:
        config, panel, (target, origin) = self.run.config, origins.panel, divmod(example, len(origins))
        name, series, row = self.head.target.columns[target], origins.series[origin], origins.rows[origin]
        first = max(row - 3 * max(config.horizon, config.season, 8), panel.starts[series])
        start, end = panel.spell_times(series, np.array([first, row + config.horizon - 1]))
        title = name + f" for {panel.name(series)}" * bool(panel.keys.groups)
        own = {side: values[example].tolist() for side, values in answer.items()}
        return Chart(title, (start, end), panel.columns[name].values[first:row].tolist(), own)

    def _keys(self, origins: Origins, ahead: Array) -> Columns:
        """The group and time columns."""
        panel, firsts = origins.panel, origins.panel.origins[origins.panel.starts[origins.series]]
        columns: Columns = {
            name: [cell for cell in labels.spell_cells(panel.original.columns[name], firsts) for _ in ahead]
            for name in panel.keys.groups
        }
        pairs = zip(origins.series.tolist(), origins.rows.tolist(), strict=True)
        return columns | {panel.keys.time or "step": [t for s, row in pairs for t in panel.spell_times(s, row + ahead)]}


def _plain(values: Array) -> list[float | None]:
    """With the digits that the model computes."""
    return [None if value != value else value for value in predictions.plain(values.ravel().astype(np.float32))]


def _chosen(columns: Columns, question: Question) -> Columns:
    if not question.output_columns:
        return columns
    found = {name: find_name(source, columns) for name, source in question.output_columns.items()}
    if unknown := [question.output_columns[name] for name, source in found.items() if not source]:
        raise InputError(f"--output_columns: there is no column {unknown[0]!r}. A forecast has {some(columns, 30)}.")
    return {name: columns[str(source)] for name, source in found.items()}
