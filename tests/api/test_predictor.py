"""trainer.load: one model for many calls."""

import logging
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import trainer
from tests import problems
from tests.support import write_csv
from trainer.engine import inference
from trainer.models import precision


@pytest.fixture(scope="module")
def run(tmp_path_factory, customers):
    folder = tmp_path_factory.mktemp("predictor")
    trainer.train(
        data=customers, target="churn", logdir=folder, max_steps=50, hidden_units=16, summaries=False, ensemble=1
    )
    return folder


@pytest.fixture(scope="module")
def rows(customers):
    header, *lines = (line.split(",") for line in customers.read_text().splitlines())
    return [dict(zip(header, cells, strict=True)) for cells in lines[:60]]


def test_it_returns_what_the_functions_do_without_the_folder_and_without_tracing(run, customers, tmp_path, monkeypatch):
    expected = trainer.predict(run, customers, probabilities=True), trainer.evaluate(run, customers)
    predictor = trainer.load(shutil.copytree(run, tmp_path / "copy"))
    shutil.rmtree(tmp_path / "copy" / "checkpoints")
    assert predictor.evaluate(customers) == expected[1]
    monkeypatch.setattr(tf, "function", lambda *_, **__: pytest.fail("traced again"))
    assert predictor.predict(customers, probabilities=True) == expected[0]
    assert predictor.evaluate(customers) == expected[1]


def test_threads_get_each_row_the_answer_that_it_has_among_the_others(run, rows):
    predictor, logger = trainer.load(run), logging.getLogger("trainer")
    together, before = predictor.predict(rows), (logger.level, logger.propagate, list(logger.handlers))
    with ThreadPoolExecutor(8) as pool:
        alone = list(pool.map(lambda row: predictor.predict([row]), rows))
    assert [answer["customer id"][0] for answer in alone] == together["customer id"]
    assert [answer["prediction"][0] for answer in alone] == together["prediction"]
    assert [answer["probability"][0] for answer in alone] == pytest.approx(together["probability"], abs=1e-6)
    assert (logger.level, logger.propagate, logger.handlers) == before


def test_only_what_is_asked_for_is_kept_of_each_batch(train, tmp_path, monkeypatch):
    x = np.random.default_rng(0).integers(0, 40, 3000)
    data = write_csv(tmp_path / "t.csv", {"x": x + np.random.default_rng(1).random(3000), "y": [f"c{n}" for n in x]})
    predictor, kept = trainer.load(train(data=data, target="y", max_steps=2, hidden_units=4)), []
    add = inference._Outputs.add
    monkeypatch.setattr(
        inference._Outputs, "add", lambda self, rows, batch: (kept.append(batch), add(self, rows, batch))
    )
    assert len(predictor.predict(data)["prediction"]) == 3000
    assert len(kept) == 3
    assert {array.ndim for batch in kept for array in batch.values()} == {1}


def test_it_generates_what_the_function_does(train, tmp_path):
    story = train(**problems.write_story(tmp_path) | dict(max_steps=20, hidden_units=8))
    predictor = trainer.load(story)
    with ThreadPoolExecutor(2) as pool:
        texts = list(pool.map(lambda seed: predictor.generate("a.", length=40, seed=seed), (1, 2)))
    assert texts == [trainer.generate(story, "a.", length=40, seed=seed) for seed in (1, 2)]
    assert (len(texts[0]), texts[0] != texts[1]) == (42, True)
    with pytest.raises(trainer.InputError, match="top_k"):
        predictor.generate(topk=3)


def test_mixed_precision_in_one_thread_leaves_the_others_in_float32(run):
    dense = trainer.load(run).network.model.get_layer("output")
    x = tf.ones([1, 16])
    with precision.computing_in("bfloat16"), ThreadPoolExecutor(1) as pool:
        assert (dense(x).dtype, pool.submit(dense, x).result().dtype) == (tf.bfloat16, tf.float32)


def test_building_a_model_leaves_another_threads_weights_in_place(run):
    """As when one thread loads a run while another traces a training step."""
    network = trainer.load(run).network
    name = "output/bias"
    with network.using({name: tf.fill(network.variables[name].shape, 7.0)}), ThreadPoolExecutor(1) as pool:
        pool.submit(trainer.load, run).result()
        assert np.asarray(network.weights[name].value).tolist() == [7, 7]


def test_frames_as_pandas_makes_them_get_the_files_answers(train, tmp_path):
    random = np.random.default_rng(0)
    plan, x = random.choice(["None", "Low", "High"], 200), random.normal(size=200).round(3)
    frame = pd.DataFrame({"x": x, "y": (x > 0) ^ (plan == "None"), "plan": plan})
    frame.to_csv(data := tmp_path / "bare.csv", index=False, header=False)
    predictor = trainer.load(train(data=data, target=2, hidden_units=8, xla=False))
    expected, read = predictor.predict(data), pd.read_csv(data, header=None)
    assert read[2].isna().any()
    for given in (read, read.drop(columns=1), read.drop(columns=1).set_axis([0, 1], axis=1)):
        assert predictor.predict(given) == expected
    with pytest.raises(trainer.InputError, match="no rows"):
        predictor.predict([])


def test_a_frame_keeps_its_rows_and_names_in_other_forms(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4)).round(3))
    trainer.train(data=frame, target=3, logdir=tmp_path / "run", max_steps=5, xla=False, summaries=False)
    predictor, inputs = trainer.load(tmp_path / "run"), frame.drop(columns=3)
    inputs.to_csv(tmp_path / "new.csv", index=False)
    for given in (inputs.to_dict(), {"x": inputs[[2, 0, 1]]}, tmp_path / "new.csv"):
        assert predictor.predict(given) == predictor.predict(inputs)
