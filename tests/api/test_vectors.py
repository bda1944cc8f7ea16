"""A column with a list of numbers in each row."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import trainer
from trainer.data.readers import read
from trainer.data.table import ReadOptions

VECTORS = [[0.5, -1.0], None, [2.0, 1e-3]]
EXPECTED = np.array([[0.5, -1], [np.nan, np.nan], [2, 1e-3]], np.float32)


def column(data, **options):
    return read(data, ReadOptions(**options)).train.columns["v"]


def test_lists_of_numbers_are_vectors_in_every_format(tmp_path):
    frame = pl.DataFrame({"v": VECTORS, "n": [1, 2, 3]})
    frame.write_parquet(tmp_path / "a.parquet")
    frame.write_ndjson(tmp_path / "a.jsonl")
    trainer.convert(frame, tmp_path / "records")
    fixed = frame.cast({"v": pl.Array(pl.Float32, 2)})
    files = [tmp_path / name for name in ("a.parquet", "a.jsonl", "records")]
    for data in [frame, fixed, frame.to_pandas(), frame.to_arrow(), frame.to_dicts(), *files]:
        found = column(data)
        assert (found.kind, found.values.dtype) == ("vector", np.float32)
        np.testing.assert_array_equal(found.values, EXPECTED)
    assert column({"v": [[1, 2], [3]], "n": [1, 2]}).kind == "text"


@pytest.mark.parametrize("form", ["[{}, {}]", "{} {}", "[{}  {}]", "{},{}", "{};{}"])
def test_spellings(form):
    data = {"v": [form.format(*vector) if vector else "NA" for vector in VECTORS], "n": [1, 2, 3]}
    np.testing.assert_array_equal(column(data, column_types={"v": "vector"}).values, EXPECTED)


@pytest.mark.parametrize(
    ("cell", "message"),
    [("1 2 3", "does not have 2 numbers"), ("0,5 1,5", "is not a list of numbers"), ("1 1e99", "too large")],
)
def test_a_bad_cell_is_named(cell, message):
    with pytest.raises(trainer.InputError, match=f"row 3, column 'v'.* {message}"):
        column({"v": ["1 2", "3 4", cell], "n": [1, 2, 3]}, column_types={"v": "vector"})


def test_train_predict_and_export(train, tmp_path):
    import tensorflow as tf

    vectors = np.random.default_rng(0).normal(1000, 1, (600, 4)).round(3)
    labels = np.where(vectors[:, 0] > vectors[:, 1], "yes", "no")
    frame = pd.DataFrame({"v": [None if row % 50 == 49 else it for row, it in enumerate(vectors)], "y": labels})
    frame.to_json(tmp_path / "rows.jsonl", orient="records", lines=True)
    run = train(data=tmp_path / "rows.jsonl", target="y", max_steps=150, xla=False)
    assert json.loads((run / "results.json").read_text())["test"]["accuracy"] > 0.85

    answers = trainer.predict(run, frame[["v"]][:50])
    assert trainer.predict(run, vectors[:5])["prediction"] == answers["prediction"][:5]
    trainer.export(run, tmp_path / "model")
    raw = np.vstack([vectors[:49], np.full(4, np.nan)]).astype(np.float32)
    served = tf.saved_model.load(str(tmp_path / "model/1")).signatures["serving_default"](v=tf.constant(raw))
    np.testing.assert_allclose(served["probabilities"].numpy().max(1), answers["probability"], atol=1e-4)
