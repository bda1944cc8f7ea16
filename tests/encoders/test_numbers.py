"""Numbers as inputs: rare values, trends, outliers and the marks that stand for gaps."""

import types

import numpy as np
import pytest
import tensorflow as tf

import trainer
from tests.support import results, write_csv
from trainer.data.splits import Split
from trainer.data.table import Column, Table
from trainer.encoders.arrays import ArrayEncoder
from trainer.encoders.bins import Bins
from trainer.encoders.numbers import Numbers
from trainer.encoders.series import SeriesEncoder

QUICK = dict(hidden_units="64,32", max_steps=400, xla=False)


def table(kind="number", **columns):
    dtype = np.float32 if kind == "array" else np.float64
    return Table("t.csv", {name: Column(kind, np.asarray(values, dtype)) for name, values in columns.items()})


def fit(encoder, data, column_types=None):
    return encoder.fit(
        Split.whole(data), list(data.columns), types.SimpleNamespace(standardize=True, column_types=column_types), 1
    )


def encoded(encoder, data):
    """As both training and an exported model encode it."""
    found = encoder.encode_table(data)
    np.testing.assert_array_equal(found, encoder.encode({n: tf.constant(c.values) for n, c in data.columns.items()}))
    return found


def features(encoder, values, kind="number"):
    return np.array(Bins(encoder.numbers, "bins")(encoded(encoder, table(kind, x=values))))


@pytest.mark.parametrize("usual", [0, 100, 1e9])
def test_rare_values_of_a_nearly_constant_column_are_told_from_the_usual_one(usual):
    values = np.full(20_000, float(usual))
    values[:200] += np.random.default_rng(0).lognormal(5, 2.5, 200)
    found = features(fit(Numbers, table(x=values)), values[:201])
    assert np.abs(found[:200] - found[200]).max(1).min() > 0.99


def test_a_refund_is_learnt_from_the_few_rows_that_have_one(train, tmp_path):
    random = np.random.default_rng(0)
    amount = np.where(random.random(12_000) < 0.015, random.lognormal(4, 2, 12_000), 0)
    data = write_csv(tmp_path / "t.csv", {"amount": amount, "a": random.normal(size=12_000), "flag": amount > 0})
    assert results(train(data=data, target="flag", **QUICK))["test"]["f1"] > 0.95


@pytest.mark.parametrize("mark", [-200, -999, -99.9, 9999, -32768, -3.4028235e38, 9.96921e36, 1.7e308])
@pytest.mark.parametrize("share", [0, 0.05, 0.7])
def test_a_mark_is_encoded_as_a_blank_cell_is(mark, share, caplog):
    random = np.random.default_rng(0)
    values, gaps = random.normal(20, 3, 600), random.random(600) < share
    marked, blank = (fit(Numbers, table(x=np.where(gaps, gap, values))) for gap in (mark, np.nan))
    np.testing.assert_array_equal(features(marked, [mark, 21, np.nan]), features(blank, [np.nan, 21, np.nan]))
    marked.check(table(x=[mark, 21, mark]), new=True)
    assert "missing values in 2 cells" in caplog.text and "far outside" not in caplog.text


def test_marks_of_the_largest_float_do_not_stop_training(train, tmp_path):
    height = np.random.default_rng(0).normal(size=600)
    data = write_csv(tmp_path / "t.csv", {"h": np.where(np.arange(600) % 20, height, -3.4028235e38), "y": height > 0})
    assert results(train(data=data, target="y", **QUICK))["test"]["accuracy"] > 0.9


@pytest.mark.parametrize(("low", "high", "value"), [(0, 41_000, 99_999), (-500, 500, -200), (1, 5000, 999), (5, 9, 0)])
def test_a_frequent_extreme_value_is_no_mark(low, high, value):
    values = np.append(np.random.default_rng(0).uniform(low, high, 900), [value] * 100)
    found = encoded(fit(Numbers, table(x=values)), table(x=values))
    assert np.isfinite(found).all() and found[-1] not in found[:900]


@pytest.mark.parametrize("outlier", [700, 1e7, 1e15])
def test_an_outlier_counts_as_the_end_of_the_range_and_leaves_the_bins_alone(outlier):
    values = np.linspace(30, 150, 1000)
    clean, dirty = fit(Numbers, table(x=values)), fit(Numbers, table(x=[*values, outlier]))
    expected = features(clean, [90, 150, 300, 150, 30])
    for encoder in (clean, dirty):
        np.testing.assert_allclose(features(encoder, [90, 150, 300, outlier, -outlier * 2]), expected, atol=0.01)


@pytest.mark.parametrize("ensemble", [1, 15])
def test_a_trend_is_followed_beyond_the_training_range_and_far_rows_are_counted(train, tmp_path, capsys, ensemble):
    random = np.random.default_rng(0)
    area, day = random.uniform(30, 150, 1000), random.integers(0, 700, 1000)
    price = 3000 * area + 400 * day + random.normal(15_000, 8000, 1000)
    start = np.datetime64("2020-01-01")
    data = write_csv(tmp_path / "t.csv", {"area": area, "sold": start + day, "price": price})
    run = train(data=data, target="price", split="random", ensemble=ensemble, **QUICK)
    area, day = np.array([100, 160, 200, 300, 100, 1e9]), np.array([300, 300, 300, 300, 1400, 300])
    found = trainer.predict(run, write_csv(tmp_path / "new.csv", {"area": area, "sold": start + day}))["prediction"]
    assert found == pytest.approx(3000 * np.where(area < 1e9, area, 150) + 400 * day + 15_000, rel=0.15)
    assert "4 of 6 rows are far outside the training range of 'area', 'sold'" in capsys.readouterr().err


@pytest.mark.parametrize("encoder", [SeriesEncoder, ArrayEncoder])
def test_series_and_arrays_are_scaled_by_their_usual_values(encoder, caplog):
    values = np.random.default_rng(0).normal(10, 2, (500, 6))
    values[::9, 1], values[::50, 2], values[3, 3], values[4, 4] = -3.4028235e38, -999, 1e12, -1e12
    data = table("array", x=values) if encoder is ArrayEncoder else table(**dict(zip("abcdef", values.T, strict=True)))
    fitted = fit(encoder, data)
    np.testing.assert_allclose(fitted.mean, 10, atol=0.3)
    np.testing.assert_allclose(fitted.deviation, 2, atol=0.3)
    found = encoded(fitted, data).reshape(500, 6)
    scaled = (found - fitted.mean) / fitted.deviation if encoder is ArrayEncoder else found
    np.testing.assert_allclose(scaled[0, 1:3], 0, atol=1e-5)
    assert 5 < scaled[3, 3] < 20 and -20 < scaled[4, 4] < -5
    fitted.check(data, new=True)
    assert "in 66 cells" in caplog.text and "2 of 500 rows are far" in caplog.text


@pytest.mark.parametrize("encoder", [SeriesEncoder, ArrayEncoder])
def test_a_run_that_starts_from_another_is_not_held_to_its_limits(encoder):
    old, new = (np.random.default_rng(0).normal(mean, 1, (100, 2)) for mean in (0, 100))
    old, new = (table("array", x=v) if encoder is ArrayEncoder else table(a=v[:, 0], b=v[:, 1]) for v in (old, new))
    earlier, config = fit(encoder, old), types.SimpleNamespace(standardize=True, column_types=None)
    assert earlier.addition(Split.whole(old), config, 1) is None
    assert encoded(earlier, new).max() < 20
    assert encoded(earlier.merged(earlier.addition(Split.whole(new), config, 1)), new).min() > 80


@pytest.mark.parametrize("name", ["numbers.onnx", "arrays.onnx", "arrays.tflite"])
def test_other_formats_treat_gaps_and_marks_alike(train, tmp_path, name):
    x = np.random.default_rng(0).normal(size=(300, 4, 3)).astype(np.float32)
    y = np.exp(1.5 * x[:, 0, 0])
    x[::9, 1] = -9999
    np.savez(tmp_path / "t.npz", x=x, y=y)
    write_csv(tmp_path / "t.csv", {"a": x[:, 0, 0], "b": x[:, 1, 0], "y": y})
    run = train(data=tmp_path / ("t.npz" if "arrays" in name else "t.csv"), target="y", model="mlp", xla=False)
    assert trainer.export(run, tmp_path / name)["difference"] < 1e-4


def test_a_columns_own_mark_is_a_gap_unless_the_column_is_named_in_column_types():
    ages = np.random.default_rng(0).integers(18, 90, 500).astype(float)
    ages[::20], ages[1::50] = -1, -3.4e38
    later = table(x=[-1, -2, 0, 40, -999, -3.4e38])
    assert np.isnan(encoded(fit(Numbers, table(x=ages)), later)[:, 0]).tolist() == [1, 0, 0, 0, 1, 1]
    assert np.isnan(encoded(fit(Numbers, table(x=ages), {"X": "number"}), later)[:, 0]).tolist() == [0, 0, 0, 0, 0, 1]


def test_a_lost_stake_is_no_mark():
    winnings = np.random.default_rng(0).integers(18, 90, 500).astype(float)
    winnings[::4] = -10
    assert not np.isnan(encoded(fit(Numbers, table(x=winnings)), table(x=[-10.0]))).any()


def test_joined_bins_stay_centred_and_keep_a_common_value_apart():
    values = np.append(np.random.default_rng(0).normal(size=3000), np.full(1000, 0.3))
    encoder = fit(Numbers, table(x=values))
    coarse = encoder.numbers[0].with_bins(8)
    progress = Bins([coarse], "bins")(encoder.encode_table(table(x=values))).numpy()
    assert 8 <= progress.shape[1] <= 13
    np.testing.assert_allclose(progress.mean(0), 0, atol=1e-3)
    assert np.sum(np.abs(np.array(coarse.edges) * coarse.scale + coarse.centre - 0.3) < 0.01) == 3
