import dataclasses
import json
import shutil
import subprocess
import sys

import numpy as np
import onnxruntime
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

import trainer
from tests.support import read_idx
from trainer.artifacts import exports

MODELS = {
    "softmax": {},
    "mlp": dict(dropout=0.2),
    "cnn": dict(filters="4,4", batch_norm=True, augment=True),
    "rnn": dict(unroll=True),
    "gru": dict(bidirectional=True),
    "lstm": dict(hidden_units="8,8"),
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.usefixtures("graphs_as_traced")
def test_every_export_agrees_with_predict(train, digits, tmp_path, model):
    run = train(model=model, shards=1, **MODELS[model])
    images = read_idx(digits / "t10k-images-idx3-ubyte")[:7, ..., None]
    columns = trainer.predict(run, images, probabilities=True)
    for name in ("served", "model.onnx", "model.tflite"):
        trainer.export(run, tmp_path / name)

    loaded = tf.saved_model.load(str(tmp_path / "served" / "1"))
    session = onnxruntime.InferenceSession(str(tmp_path / "model.onnx"))
    lite = Interpreter(str(tmp_path / "model.tflite")).get_signature_runner()
    names = ["prediction", "probabilities"]
    for answer in (
        loaded.signatures["serving_default"](image=tf.constant(images)),
        dict(zip(names, session.run(names, {"image": images}), strict=True)),
        {name: np.concatenate([lite(image=image[None])[name] for image in images]) for name in names},
    ):
        assert np.array(answer["prediction"]).tolist() == columns["prediction"]
        expected = np.transpose([columns[f"probability_{label}"] for label in range(10)])
        np.testing.assert_allclose(answer["probabilities"], expected, atol=1e-4)


@pytest.mark.usefixtures("graphs_as_traced")
def test_a_saved_model_of_a_table_serves_raw_values_without_trainer(train, customers, tmp_path):
    run = train(data=customers, target="churn", ignore_columns="spend", max_steps=100, xla=False)
    trainer.export(run, tmp_path / "served" / "7")
    rows = "active,joined,plan,Income ($)\nyes,2021-03-06,pro,90000\nNo,,platinum,\nYes,2020-02-03, basic ,1e12\n"
    (tmp_path / "new.csv").write_text(rows)
    code = """
import json, sys
sys.modules["trainer"] = None
import tensorflow as tf
model = tf.saved_model.load("served/7")
answer = model.signatures["serving_default"](
    income=tf.constant([90000, float("nan"), 1e12], tf.float64),
    joined=tf.constant([1614988800, float("nan"), 1580688000], tf.float64),
    plan=tf.constant(["pro", "platinum", " basic "]),
    active=tf.constant(["yes", "No", "Yes"]),
)
print(json.dumps([answer["prediction"].numpy().astype(str).tolist(), answer["probabilities"].numpy().max(1).tolist()]))
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    expected = trainer.predict(run, tmp_path / "new.csv")
    assert json.loads(done.stdout) == [expected["prediction"], pytest.approx(expected["probability"], abs=1e-5)]
    with pytest.raises(trainer.InputError, match="--format=saved_model"):
        trainer.export(run, tmp_path / "table.onnx")


@pytest.mark.usefixtures("graphs_as_traced")
def test_a_table_of_numbers_exports_to_onnx(train, customers, tmp_path):
    run = train(data=customers, target="spend", ignore_columns="plan,active,churn,joined", xla=False)
    assert trainer.export(run, tmp_path / "model.onnx")["difference"] < 1e-4


@pytest.fixture(scope="module")
def run(tmp_path_factory, digits):
    folder = tmp_path_factory.mktemp("softmax")
    trainer.train(data=digits, logdir=folder, model="softmax", max_steps=20, xla=False, summaries=False)
    return folder


def test_an_existing_path_is_replaced_only_when_asked(run, tmp_path):
    run, output = shutil.copytree(run, tmp_path / "run"), tmp_path / "served"
    trainer.export(run, output)
    with pytest.raises(trainer.InputError, match="--overwrite"):
        trainer.export(run, output)
    trainer.export(run, output / "2")
    trainer.export(run, output, overwrite=True)
    assert {path.name for path in output.iterdir()} == {"1", "2"}
    with pytest.raises(trainer.InputError, match="left alone"):
        trainer.export(run, run, "onnx", overwrite=True)
    assert {path.name for path in tmp_path.iterdir()} == {run.name, "served"}


def test_a_copy_that_disagrees_leaves_nothing(run, tmp_path, monkeypatch):
    real = exports.FORMATS["onnx"]

    def skewed(path, inputs):
        answer = real.run(path, inputs)
        return answer | {"probabilities": answer["probabilities"] + 2e-4}

    monkeypatch.setitem(exports.FORMATS, "onnx", dataclasses.replace(real, run=skewed))
    with pytest.raises(trainer.RunError, match="differs from the checkpoint"):
        trainer.export(run, tmp_path / "out" / "model.onnx")
    assert not (tmp_path / "out").exists()


def test_a_missing_extra_names_its_install_command(run, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tf2onnx", None)
    with pytest.raises(trainer.InputError, match=r"pip install -e '\.\[onnx\]'"):
        trainer.export(run, tmp_path / "model.onnx")
