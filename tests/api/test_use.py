"""evaluate, predict and inspect on a run of images."""

import csv
import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image

import trainer
from tests.support import read_idx, results


@pytest.fixture(scope="module")
def run(tmp_path_factory, digits):
    """Moved after training, with its data gone."""
    folder = tmp_path_factory.mktemp("use")
    data = shutil.copytree(digits, folder / "data")
    trainer.train(data=data, logdir=folder / "first", max_steps=100, hidden_units=32)
    shutil.rmtree(data)
    return (folder / "first").rename(folder / "moved")


def test_evaluate_gives_the_stored_scores_and_agrees_with_predict(cli, run, digits):
    scores = json.loads(cli("evaluate", f"--logdir={run}", f"--data={digits}", "--json").out)
    assert {name: scores[name] for name in results(run)["test"]} == results(run)["test"]

    labels, columns = read_idx(digits / "t10k-labels-idx1-ubyte"), trainer.predict(run, digits, probabilities=True)
    predicted = np.array(columns["prediction"])
    matrix = [[np.sum((labels == a) & (predicted == b)) for b in range(10)] for a in range(10)]
    assert scores["confusion_matrix"] == matrix
    assert scores["per_class"]["3"]["recall"] == pytest.approx(np.mean(predicted[labels == 3] == 3))
    assert scores["per_class"]["3"]["precision"] == pytest.approx(np.mean(labels[predicted == 3] == 3))
    given_to_truth = [columns[f"probability_{label}"][row] for row, label in enumerate(labels)]
    assert scores["loss"] == pytest.approx(-np.log(given_to_truth).mean(), rel=1e-4)
    assert "true \\ predicted" in cli("evaluate", f"--logdir={run}", f"--data={digits}").out


def test_the_runs_own_test_split_needs_its_unchanged_data(cli, run, digits, tmp_path):
    result = cli("evaluate", f"--logdir={run}")
    assert (result.status, "needs its data" in result.err) == (2, True)
    labels = shutil.copytree(digits, tmp_path / "data") / "t10k-labels-idx1-ubyte"
    trainer.train(data=labels.parent, logdir=tmp_path / "run", max_steps=1, model="softmax")
    labels.write_bytes(labels.read_bytes()[:-1] + b"\x05")
    assert "has changed since" in cli("evaluate", "--logdir=run").err
    assert "already finished" in cli("--logdir=run", f"--data={digits}").err
    assert trainer.evaluate(tmp_path / "run")["loss"] == results(tmp_path / "run")["test"]["loss"]


def test_predict_takes_every_form_of_image(cli, run, digits, tmp_path):
    file = digits / "t10k-images-idx3-ubyte"
    images, expected = read_idx(file)[:12], trainer.predict(run, file)
    np.save(tmp_path / "images.npy", images)
    (tmp_path / "pictures").mkdir()
    for number, image in enumerate(images):
        Image.fromarray(image).save(tmp_path / "pictures" / f"{number:02}.png")
    for data, count in ((images, 12), ("images.npy", 12), ("pictures", 12), ("pictures/00.png", 1)):
        found = trainer.predict(run, data)
        assert found["prediction"] == expected["prediction"][:count]
        assert found["probability"] == pytest.approx(expected["probability"][:count], abs=1e-5)
    rows = list(csv.DictReader(io.StringIO(cli("predict", f"--logdir={run}", "--data=pictures").out)))
    assert [(row["file"], int(row["prediction"])) for row in rows] == [
        (f"{number:02}.png", label) for number, label in enumerate(expected["prediction"][:12])
    ]


def test_inspect(cli, run):
    report = json.loads(cli("inspect", f"--logdir={run}", "--json").out)
    sizes = {layer["name"]: layer["parameters"] for layer in report["layers"] if layer["parameters"]}
    assert sizes == {"dense_1": 197 * 32, "output": 33 * 10}
    assert [c["step"] for c in report["checkpoints"] if c["chosen"]] == [results(run)["checkpoint_step"]]
    assert "--hidden_units=32" in cli("inspect", f"--logdir={run}").out


def test_python_calls_leave_the_callers_random_state_alone(run, digits):
    np.random.seed(5)
    trainer.evaluate(run, digits)
    assert np.random.random() == np.random.RandomState(5).random()


def test_python_calls_raise_our_own_errors(run, tmp_path):
    with pytest.raises(trainer.InputError, match="learning_rate"):
        trainer.train(learning_rat=1)
    with pytest.raises(trainer.InputError, match="not a run folder"):
        trainer.predict(tmp_path, "mnist")
    with pytest.raises(trainer.InputError, match="14"):
        trainer.predict(run, np.zeros((3, 5), "u1"))
