"""The arithmetic of backtests: their scores, the mix of forecasts that they favour, and the width of the bounds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from trainer.data.forecasting.origins import Origins
from trainer.data.table import Array
from trainer.heads.intervals import Estimate

LEVELS = np.arange(1, 100) / 100  # at which the errors' quantiles are kept
ROUNDS, MOST_VALUES = 20, 50_000  # of choosing the mix
LEAST_SERIES, PERIODS = 20, 10

Errors = Mapping[str, Array]  # by score, [examples, horizon], with NaN where there is no true value


def naive_errors(origins: Origins, values: Array, season: int) -> Array:
    """Per origin, the mean absolute change from season to season in all the history before it; 0 if there is none."""
    changes = np.append(np.abs(values[season:] - values[:-season]), np.full(min(season, len(values)), np.nan, "f4"))
    found = np.zeros(len(origins))
    edges = np.searchsorted(origins.series, np.arange(origins.panel.count + 1))
    for series in np.flatnonzero(np.diff(edges)):
        own, start = slice(edges[series], edges[series + 1]), origins.panel.starts[series]
        counts = np.maximum(origins.rows[own] - start - season, 0)
        earlier = np.append(np.nan, changes[start : start + counts.max()])
        found[own] = np.nancumsum(earlier)[counts] / np.maximum(np.cumsum(~np.isnan(earlier))[counts], 1)
    return found


def units(origins: Origins, horizon: int) -> Array:
    """What intervals take as independent: the series if there are many, else periods of at least a horizon."""
    if len(np.unique(origins.series)) >= LEAST_SERIES:
        return origins.series
    offsets = origins.rows - origins.starts[origins.series]
    return np.asarray(offsets // max(horizon, offsets.max() // PERIODS + 1))


def errors(forecast: Array, truth: Array, scales: Array) -> dict[str, Array]:
    absolute, size = np.abs(forecast - truth), np.abs(forecast) + np.abs(truth)
    relative = 200 * absolute / np.where(size > 0, size, 1)
    return {"mae": absolute, "rmse": absolute**2, "mase": absolute / scales, "smape": relative}


def means(errors: Errors, chosen: Any) -> dict[str, float]:
    """Of the values that an index chooses. None where it chooses no true value."""
    found = {name: float(np.nanmean(it[chosen])) for name, it in errors.items() if not np.isnan(it[chosen]).all()}
    return {name: value**0.5 if name == "rmse" else value for name, value in found.items()}


def by_step(errors: Errors, baseline: Errors) -> list[dict[str, Any]]:
    shown = {name: each for name, each in errors.items() if name != "loss"}
    return [
        {"step": step + 1, **found, "baseline": means(baseline, np.s_[:, step])}
        for step in range(errors["mae"].shape[1])
        if (found := means(shown, np.s_[:, step]))
    ]


def estimate(name: str, errors: Array) -> Estimate:
    fields: dict[str, Any] = {"is_share": name == "coverage"} | ({"shown": np.sqrt} if name == "rmse" else {})
    return Estimate.ratio(np.nansum(errors, axis=1), np.sum(~np.isnan(errors), axis=1), None, **fields)


def choose_mix(errors: Array, power: int, steps: int) -> Array:
    """The weights of several forecasts, from their [values, forecasts] errors over that many distinct `steps`.

    Each round gives a vote to the forecast that helps most (Caruana et al. 2004). Few steps cannot tell good
    forecasts apart, so those then start with some votes each.
    """
    errors = np.ascontiguousarray(errors[np.random.default_rng(0).permutation(len(errors))[:MOST_VALUES]].T)
    alone = np.mean(np.abs(errors) ** power, axis=1) ** (1 / power)
    votes = (alone <= 1.5 * alone.min()) * min(200 / steps, ROUNDS / 2)
    for _ in range(ROUNDS):
        votes[np.argmin(np.mean(np.abs(votes @ errors + errors) ** power, axis=1))] += 1
    return np.asarray(votes / votes.sum())


def quantiles(ratios: Array, steps: int) -> list[float]:
    """At `LEVELS`, each raised as conformal prediction does for a sample of that many `steps`."""
    return [float(f"{value:.5g}") for value in np.quantile(ratios, np.minimum(LEVELS * (1 + 1 / steps), 1))]


def width(quantiles: Sequence[float], level: float) -> float:
    """In spreads."""
    return float(np.interp(level, LEVELS, quantiles)) if quantiles else 1.0
