"""Forecasts from file to answer."""

from datetime import date, timedelta

import numpy as np
import pytest

import trainer
from tests.support import assert_same_bits, results, shown, tensors, write_csv
from trainer.config.errors import InputError, SetupError

DAYS, HORIZON = 200, 7
WEEK = np.array([0, 1, 2, 3, 6, 9, -8])
QUICK = {"target": "units", "horizon": HORIZON, "group_column": "shop", "hidden_units": 8, "xla": False}
QUICK |= {"known_columns": "promotion", "summaries": False}


def shops(days=DAYS + HORIZON):
    """A trend, a weekly season, and promotions that add 20 units."""
    random, steps = np.random.default_rng(0), np.tile(np.arange(days), 4)
    shop, promotion = np.repeat(np.arange(4), days), (random.random(4 * days) < 0.2).astype(int)
    return {
        "shop": np.array(["west", "007", "east", "north"])[shop],
        "day": np.array([str(date(2024, 1, 1) + timedelta(int(step))) for step in steps]),
        "kind": np.array(["mall", "street"])[shop % 2],
        "rain": random.random(4 * days),
        "promotion": promotion,
        "units": 50 * (shop + 1) + 0.5 * steps + WEEK[steps % 7] + 20 * promotion + random.normal(size=4 * days),
    }


ALL = shops()
FUTURE = np.tile(np.arange(DAYS + HORIZON), 4) >= DAYS
HISTORY = ALL | {name: np.where(FUTURE, np.nan, ALL[name]) for name in ("units", "rain")}


def where(columns, chosen):
    return {name: values[chosen] for name, values in columns.items()}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forecast")
    data = write_csv(folder / "sales.csv", HISTORY)
    trainer.train(data=data, logdir=folder / "run", **QUICK | {"max_steps": 600, "eval_every": 300, "summaries": True})
    return folder / "run"


@pytest.fixture(scope="module")
def model(run):
    return trainer.load(run)


def test_the_next_steps_have_their_dates_and_follow_trend_season_and_promotions(model):
    found, truth = model.predict(), where(ALL, FUTURE)
    assert list(found) == ["shop", "day", "prediction", "lower", "upper"]
    assert (found["shop"], found["day"]) == (truth["shop"].tolist(), truth["day"].tolist())
    assert np.abs(found["prediction"] - truth["units"]).mean() < 2
    wide = model.predict(HISTORY, interval=0.95, output_columns="top=upper")
    assert (np.diff([found["lower"], found["prediction"], found["upper"], wide["top"]], axis=0) > 0).all()


def test_backtest_scores_match_a_plain_calculation(run, model):
    rows = {name: np.array(values) for name, values in model.predict(on="test").items()}
    places = {key: row for row, key in enumerate(zip(ALL["shop"], ALL["day"], strict=True))}
    at = np.array([places[key] for key in zip(rows["shop"], rows["day"], strict=True)])
    truth, units = ALL["units"][at], ALL["units"]
    pasts = [
        units[row - row % (DAYS + HORIZON) : row - ahead + 1]
        for row, ahead in zip(at, rows["steps_ahead"], strict=True)
    ]
    errors, scales = np.abs(rows["prediction"] - truth), [np.abs(past[7:] - past[:-7]).mean() for past in pasts]
    expected = {
        "mae": errors.mean(),
        "rmse": np.sqrt(np.mean(errors**2)),
        "mase": np.mean(errors / scales),
        "smape": np.mean(200 * errors / (rows["prediction"] + truth)),
        "coverage": np.mean((rows["lower"] <= truth) & (truth <= rows["upper"])),
    }
    for scores in (results(run)["test"], model.evaluate()):
        assert {name: scores[name] for name in expected} == pytest.approx(expected, rel=1e-3)
        assert scores["baseline"]["mae"] == pytest.approx(np.abs(units[at - 7] - truth).mean(), rel=1e-3)
        assert scores["by_step"][2]["mae"] == pytest.approx(errors[rows["steps_ahead"] == 3].mean(), rel=1e-3)
    assert 0.65 < expected["coverage"] < 0.92
    assert "forecasts/1" in shown(run / "selection", "validation")


def test_the_model_that_forecasts_has_learnt_the_newest_steps(model, capsys):
    assert model.head.target.newest_step == DAYS - 1
    model.evaluate(ALL)
    assert "has trained on this period" not in capsys.readouterr().err
    model.evaluate(HISTORY)
    assert "has trained on this period" in capsys.readouterr().err


def test_short_new_and_gappy_series_get_forecasts_that_are_not_negative(model):
    days = ALL["day"][:40].tolist()
    histories = {"one": [5], "zeros": [0] * 20, "falling": list(range(60, 0, -2)), "gaps": [3, None, None, 4, None, 5]}
    rows = [
        {"shop": name, "day": day, "kind": "new", "rain": 0.5, "promotion": 0, "units": units}
        for name, values in histories.items()
        for day, units in zip(days, values + [None] * HORIZON, strict=False)
    ]
    found = model.predict(rows)
    assert found["day"] == [day for values in histories.values() for day in days[len(values) :][:HORIZON]]
    assert min(found["lower"]) == 0
    assert found["prediction"][:HORIZON] == pytest.approx([5] * HORIZON, abs=2)


def test_missing_future_of_a_known_column_and_other_commands_are_refused(run, model):
    with pytest.raises(InputError, match="lacks the known column 'promotion' at 2024-07-19 for shop="):
        model.predict(where(ALL, ~FUTURE))
    with pytest.raises(InputError, match="--reasons needs one answer for each row"):
        model.predict(HISTORY, reasons=2)
    with pytest.raises(InputError, match="is forecast"):
        trainer.explain(run)


def test_extending_a_refitted_run_suggests_only_what_a_forecast_can_do(run):
    with pytest.raises(SetupError, match=r"To train anew, give a new --logdir\.$"):
        trainer.train(logdir=run, max_steps=900)


def test_compare_goes_by_the_backtests(run):
    found = trainer.compare(run, run / "selection", group=False)
    assert (found["metric"], found["warnings"]) == ("mase", [])
    assert found["runs"][1]["difference"]["verdict"] == "tied"
    assert found["runs"][0]["curve"] == found["runs"][1]["curve"]


def test_a_terminal_gets_a_chart_and_a_pipe_only_the_table(run, cli, monkeypatch):
    table = cli("predict", f"--logdir={run}").out
    assert len(table.splitlines()) == 1 + 4 * HORIZON
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    chart = cli("predict", f"--logdir={run}").out.removeprefix(table)
    assert all(text in chart for text in ("units for shop=west", "┤", "2024-07-25"))


def test_an_export_takes_raw_history_of_any_length(run, model, tmp_path):
    import tensorflow as tf

    path = trainer.export(run, tmp_path / "model")["path"]
    recent = where(HISTORY, np.tile(np.arange(DAYS + HORIZON), 4) >= DAYS - 10)
    series = {name: values.reshape(4, -1) for name, values in recent.items()}
    found = tf.saved_model.load(path).signatures["serving_default"](
        units=series["units"][:, :10],
        rain=series["rain"][:, :10],
        promotion=series["promotion"].astype(float),
        kind=[f" {kind} " for kind in series["kind"][:, 0]],
        day=series["day"][:, 9].astype("M8[s]").astype(float),
    )
    expected = model.predict(recent)
    for name in ("prediction", "lower", "upper"):
        assert found[name].numpy().ravel() == pytest.approx(expected[name], rel=1e-5)


def test_nothing_after_an_origin_reaches_its_inputs_statistics_or_forecast(tmp_path):
    later = np.tile(np.arange(DAYS + HORIZON), 4) >= DAYS + HORIZON - 21  # the test split
    noise = np.random.default_rng(1).normal(size=len(later)) * 1000
    changed = ALL | {name: np.where(later, noise, ALL[name]) for name in ("units", "rain")}
    changed["kind"] = np.where(later, "closed", ALL["kind"])
    seen = []
    for name, columns in {"same": ALL, "changed": changed}.items():
        data = write_csv(tmp_path / f"{name}.csv", columns)
        trainer.train(data=data, logdir=tmp_path / name, max_steps=10, refit=False, **QUICK)
        model = trainer.load(tmp_path / name)
        origins = model.run.own_split("test")
        first = origins.only(origins.rows == origins.starts[origins.series])
        outputs, examples = model.outputs(first, "test")
        answer = {name: each.numpy() for name, each in model.head.answer(outputs, model.calibration).items()}
        inputs = {name: examples[name] for name in examples.arrays if name != "target"}
        seen.append((model.run.fitted, inputs | answer | {"mase": examples.references} | tensors(tmp_path / name)))
    assert len(seen[0][1]["prediction"]) == 4
    assert (seen[0][0].encoders, seen[0][0].target) == (seen[1][0].encoders, seen[1][0].target)
    assert_same_bits(seen[0][1], seen[1][1])


def test_a_resumed_run_equals_an_unbroken_one(tmp_path):
    settings = QUICK | {"data": write_csv(tmp_path / "sales.csv", HISTORY), "refit": False, "lr_schedule": "constant"}
    trainer.train(logdir=tmp_path / "whole", max_steps=12, **settings)
    trainer.train(logdir=tmp_path / "parts", max_steps=5, **settings)
    trainer.train(logdir=tmp_path / "parts", max_steps=12)
    assert_same_bits(tensors(tmp_path / "whole"), tensors(tmp_path / "parts"))


def test_a_sweep_of_models_on_several_targets_without_a_time_column(tmp_path):
    steps = np.arange(120)
    data = write_csv(tmp_path / "wide.csv", {"a": 10 + WEEK[steps % 7] + 0.1 * steps, "b": -1e6 * WEEK[steps % 7]})
    settings = {"data": data, "target": "a,b", "horizon": 3, "max_steps": 5, "hidden_units": 4, "xla": False}
    found = trainer.sweep(search={"model": "cnn,gru"}, logdir=tmp_path / "sweep", summaries=False, **settings)
    assert [trial["status"] for trial in found["trials"]] == ["finished"] * 2
    assert found["best"]["test"]["targets"].keys() == {"a", "b"}
    forecast, ahead = trainer.predict(found["best"]["logdir"]), np.arange(120, 123)
    assert forecast["step"] == ["121", "122", "123"]
    assert forecast["prediction_a"] == pytest.approx(10 + WEEK[ahead % 7] + 0.1 * ahead, abs=0.3)
    assert forecast["prediction_b"] == pytest.approx(-1e6 * WEEK[ahead % 7], rel=0.02)


def test_a_target_without_history_is_left_blank(tmp_path):
    data = write_csv(tmp_path / "two.csv", {"a": np.arange(60) % 7 + 0.5, "b": np.arange(60) + 100.5})
    trainer.train(data=data, logdir=tmp_path / "run", target="a,b", horizon=2, max_steps=2, refit=False, xla=False)
    found = trainer.predict(logdir=tmp_path / "run", data={"a": [1.0, 2.0], "b": [np.nan, np.nan]})
    assert found["prediction_b"] == found["upper_b"] == [None, None]
    assert np.isfinite(found["prediction_a"]).all()
