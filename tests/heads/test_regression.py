"""Numbers as targets: skew, outliers, marks for gaps, extreme sizes and row weights."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest

import trainer
from tests.support import results, write_csv
from trainer.api.data import load_data
from trainer.cli.output import print_json
from trainer.config.defaults import derive
from trainer.config.request import settings_from
from trainer.data import shape
from trainer.data.outliers import Extent, few, usual_range
from trainer.data.splits import Split
from trainer.data.table import Column, Table
from trainer.heads import tweedie
from trainer.heads.regression import Regression

QUICK = dict(target="y", task="regression", hidden_units="64,32", max_steps=400, xla=False)


def draw(kind, rows=3000, seed=0):
    random = np.random.default_rng(seed)
    a, b, noise = random.normal(size=(3, rows))
    area = np.exp(4.4 + 0.6 * a)
    y = {
        "prices": np.exp(7 + 1.3 * a + 0.8 * b + 0.1 * noise),
        "claims": (random.random(rows) < 0.3) * np.exp(5 + b + 0.3 * noise),
        "counts": random.poisson(np.exp(0.7 * a + 0.4 * b)),
        "linear": 3 * a + 0.1 * noise,
        "linear and skewed": 3000 * area + 15_000 + 5000 * noise,
        "linear above 0": np.maximum(0, a + 1),
    }[kind]
    return {"a": area if kind == "linear and skewed" else a, "b": b, "y": y.astype(float)}


def predictions(run, data):
    return np.array(trainer.predict(run, data)["prediction"])


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("kind", "power"),
    [("prices", 1.9), ("claims", 1.5), ("counts", 1.1), ("linear and skewed", None), ("linear above 0", None)],
)
@pytest.mark.parametrize("seed", range(3))
def test_the_loss_suits_the_target(kind, power, seed):
    columns = draw(kind, seed=seed)
    table = Table("t", {name: Column("number", values) for name, values in columns.items()})
    assert tweedie.choose_power(Split.whole(table), "y", columns["y"].max(), ["a", "b"]) == power


@pytest.mark.parametrize("power", [1.1, 1.5, 1.9])
def test_the_deviance_is_least_at_the_mean(power):
    y, means = np.array([0, 0, 1, 2, 17.0]), np.arange(1, 9.0)
    assert means[np.argmin([tweedie.deviance(y, math.log(mean), power).sum() for mean in means])] == 4
    np.testing.assert_allclose(tweedie.deviance(means, np.log(means), power), 0, atol=1e-9)


@pytest.mark.parametrize("validation_fraction", [0.1, 0])
def test_log_normal_prices_are_close_in_proportion_and_right_on_average(train, tmp_path, capsys, validation_fraction):
    columns = draw("prices")
    data = write_csv(tmp_path / "t.csv", columns)
    run = train(data=data, validation_fraction=validation_fraction, **QUICK)
    assert "log link" in capsys.readouterr().err
    found = predictions(run, data)
    assert np.median(np.abs(found / columns["y"] - 1)) < 0.15 and found.min() > 0
    assert found.mean() == pytest.approx(columns["y"].mean(), rel=0.1)
    assert trainer.evaluate(run, data)["mae"] == pytest.approx(np.abs(found - columns["y"]).mean(), rel=1e-3)
    assert trainer.export(run, tmp_path / "served")["difference"] < 1e-4


def test_a_log_link_does_not_turn_a_straight_trend_into_exponential_growth(train, tmp_path, capsys):
    area, b = np.random.default_rng(0).uniform(30, 150, 3000), draw("prices")["b"]
    run = train(data=write_csv(tmp_path / "t.csv", {"a": area, "b": b, "y": 3000 * area * np.exp(0.6 * b)}), **QUICK)
    assert "log link" in capsys.readouterr().err
    assert predictions(run, {"a": [200.0, 300.0], "b": [0.0, 0.0]}) == pytest.approx([6e5, 9e5], rel=0.2)


def test_a_target_that_was_never_negative_is_never_predicted_so(train, tmp_path):
    a = np.random.default_rng(0).random(500)
    run = train(data=write_csv(tmp_path / "t.csv", {"a": a, "y": 10 * a}), **QUICK)
    assert predictions(run, {"a": [-1.0, 0.5]}) == pytest.approx([0, 5], rel=0.1)


def test_wild_targets_are_named_and_scored_but_do_not_ruin_the_fit(train, tmp_path, capsys):
    columns = draw("linear", 1000)
    clean, split = columns["y"].copy(), ["train"] * 800 + ["validation"] * 100 + ["test"] * 100
    columns["y"][[6, 850, 950]] = 54_321, -7e9, 1000
    data = write_csv(tmp_path / "t.csv", columns | {"split": split})
    run = train(data=data, **QUICK)
    said = capsys.readouterr().err
    assert all(cell in said for cell in ("54321 in row 7", "-7000000000 in row 851", "1000 in row 951"))
    assert np.mean((predictions(run, data) - clean) ** 2) < 0.02 * clean.var()
    assert results(run)["test"]["rmse"] == pytest.approx(100, rel=0.02)


@pytest.mark.parametrize("draw_values", ["normal", "lognormal", "pareto", "exponential"])
def test_a_long_tail_is_not_taken_for_outliers_or_marks(draw_values):
    random, options = np.random.default_rng(0), {"lognormal": (7, 2), "pareto": (1.5,)}.get(draw_values, ())
    samples = [getattr(random, draw_values)(*options, size=1000) for _ in range(100)]
    assert sum(usual_range(values, few(1000)) != (values.min(), values.max()) for values in samples) <= 3
    assert not any(Extent.fit(values * 1e30).is_mark(values * 1e30).any() for values in samples)


@pytest.mark.parametrize(("mark", "every"), [(-200, 10), (99_999, 1000)])
def test_a_marked_target_is_missing_in_every_split_and_later_file(train, tmp_path, capsys, mark, every):
    columns = draw("linear", 1000)
    columns["y"][::every] = mark
    run = train(data=write_csv(tmp_path / "t.csv", columns), **QUICK)
    assert f"took {mark} for a missing 'y' in {1000 // every} of 1,000 rows: row 1" in capsys.readouterr().err
    assert min(results(run)[split]["r2"] for split in ("validation", "test")) > 0.95
    assert trainer.evaluate(run)["rmse"] == pytest.approx(results(run)["test"]["rmse"], rel=1e-4)
    later = draw("linear", 50, seed=1)
    later["y"][:3] = mark, -999, 5000
    scores = trainer.evaluate(run, write_csv(tmp_path / "later.csv", later))
    assert scores["examples"] == 48 and scores["rmse"] > 500


def test_a_mark_is_no_class(train, tmp_path):
    a = np.random.default_rng(0).normal(size=200)
    data = write_csv(tmp_path / "t.csv", {"a": a, "y": np.where(np.arange(200) % 5, a > 0, -999)})
    assert trainer.evaluate(train(data=data, target="y"), data)["examples"] == 160


@pytest.mark.parametrize("size", [1e-40, 1e40, 1e200])
def test_targets_of_any_size_are_learnt(train, tmp_path, size):
    columns = draw("linear", 600)
    data = write_csv(tmp_path / "t.csv", columns | {"y": columns["y"] * size})
    run = train(data=data, **QUICK)
    assert strict((run / "results.json").read_text())["test"]["r2"] > 0.95
    assert np.median(np.abs(predictions(run, data) / size - columns["y"])) < 0.3


def test_a_score_too_large_for_a_float_is_null(train, tmp_path, capsys):
    test = write_csv(tmp_path / "test.csv", {"a": [0, 1], "b": [0, 1], "y": [1e-300, 2e-300]})
    run = train(data=write_csv(tmp_path / "t.csv", draw("linear", 100)), test_data=test, target="y")
    assert strict((run / "results.json").read_text())["test"]["r2"] is None
    print_json({"scores": [math.nan, -math.inf, 1.5]})
    assert strict(capsys.readouterr().out) == {"scores": [None, None, 1.5]}


def test_rows_count_by_their_weights(train, tmp_path):
    random = np.random.default_rng(0)
    a, heavy = random.normal(size=1500), random.random(1500) < 0.5
    y, weights = a + 4 * heavy, np.where(heavy, 3, 1)
    data = write_csv(tmp_path / "t.csv", {"a": a, "y": y, "w": weights})
    run = train(data=data, weight_column="w", **QUICK)
    found = predictions(run, data)
    assert np.mean(found - a) == pytest.approx(3, abs=0.3)
    expected = np.average((found - y) ** 2, weights=weights) ** 0.5
    assert trainer.evaluate(run, data)["rmse"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("odd", "expected"), [([4000], (1, 5)), ([-4000], (1, 5)), ([40], (1, 40)), ([4000] * 50, (1, 4000))]
)
def test_a_wild_target_is_found_among_few_distinct_values(odd, expected):
    assert usual_range(np.array([1, 2, 3, 4, 5] * 100 + odd), few(500)) == expected


def test_a_trial_that_joins_a_sweep_of_the_first_release_keeps_its_loss(tmp_path):
    x = np.random.default_rng(0).normal(size=(2, 1500))
    data = write_csv(tmp_path / "t.csv", {"x": x[0], "y": np.exp(2 * x[0] + 0.1 * x[1])})
    settings = settings_from({"data": data, "target": "y"})
    loaded = load_data(settings, None)
    config = derive(replace(settings, task="regression"), shape.of(settings, loaded))
    stored = replace(loaded, spec=replace(loaded.spec, plain_loss=True))
    assert [bool(Regression.fit(config, data).target.power) for data in (loaded, stored)] == [True, False]
