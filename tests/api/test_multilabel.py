import json

import numpy as np
import pytest

import trainer
from tests.support import results, shown, write_csv

pytestmark = pytest.mark.usefixtures("graphs_as_traced")

LABELS = ["blue", "gold", "red"]
SMALL = {"hidden_units": 32, "xla": False, "learning_rate": 0.02}


def flags(rows=900):
    """Each number tells of one label, with noise. Gold is rare, and some rows have no label."""
    random = np.random.default_rng(0)
    x = random.normal(0, 1, (rows, 3)).round(2)
    marks = x + random.normal(0, 0.3, x.shape) > [0, 1.3, 0.3]
    cells = ["; ".join(random.permutation(np.array(LABELS)[row])) for row in marks]
    return {"a": x[:, 0], "b": x[:, 1], "c": x[:, 2], "colours": cells}, marks


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_csv(tmp_path_factory.mktemp("flags") / "flags.csv", flags()[0])


@pytest.fixture(scope="module")
def run(data):
    trainer.train(logdir=data.parent / "run", data=data, target="colours", max_steps=200, **SMALL)
    return data.parent / "run"


def test_label_sets_are_learnt_from_every_row(run):
    test = results(run)["test"]
    assert test["examples"] == 90
    assert test["f1"] > 0.75 > 0.5 > test["baseline"]["f1"]
    assert "precision_recall/gold" in "".join(shown(run, "validation"))


def test_the_scores_are_those_of_the_predictions(run, data):
    model, truth = trainer.load(run), flags()[1]
    scores, answers = model.evaluate(data), model.predict(data, probabilities=True)
    assert list(answers) == ["prediction", *(f"probability_{label}" for label in LABELS)]
    assert {"", "blue; red"} <= set(answers["prediction"])
    chosen = np.array([[label in cell.split("; ") for label in LABELS] for cell in answers["prediction"]])
    p = np.transpose([answers[f"probability_{label}"] for label in LABELS])
    assert (chosen == (p >= [scores["per_class"][label]["threshold"] for label in LABELS])).all()
    right, both = (chosen & truth).sum(axis=0), chosen.sum(axis=0) + truth.sum(axis=0)
    assert scores["f1"] == pytest.approx(np.mean(2 * right / both))
    assert scores["micro_f1"] == pytest.approx(2 * right.sum() / both.sum())
    assert scores["loss"] == pytest.approx(-np.log(np.where(truth, p, 1 - p)).sum(axis=1).mean(), rel=1e-3)
    pairs = [np.sign(own[has, None] - own[~has]).mean() for own, has in zip(p.T, truth.T, strict=True)]
    assert scores["auc"] == pytest.approx((np.mean(pairs) + 1) / 2, abs=1e-4)
    assert scores["baseline"]["f1"] == pytest.approx(np.mean(2 * truth.mean(axis=0) / (1 + truth.mean(axis=0))))


def test_an_unseen_label_is_named_and_counts_as_missed(cli, run, tmp_path):
    columns = {"a": [3, 3], "b": [-3, -3], "c": [3, -3], "colours": ["blue; red", "teal; blue"]}
    done = cli("evaluate", f"--logdir={run}", f"--data={write_csv(tmp_path / 'new.csv', columns)}", "--json")
    assert "'teal'" in done.err
    assert json.loads(done.out)["micro_f1"] == pytest.approx(6 / 7)


def test_a_file_with_no_labels_at_all_cannot_be_scored(run, tmp_path):
    blank = write_csv(tmp_path / "blank.csv", {"a": [1, 2], "b": [1, 2], "c": [1, 2], "colours": ["", ""]})
    with pytest.raises(trainer.InputError, match="empty in every row"):
        trainer.evaluate(run, blank)


def test_without_validation_data_the_threshold_is_a_half(train, data):
    run = train(data=data, target="colours", validation_fraction=0, **SMALL)
    assert {row["threshold"] for row in trainer.evaluate(run)["per_class"].values()} == {0.5}


def test_the_export_joins_the_labels_where_the_format_can(run, tmp_path):
    import tensorflow as tf

    model = tf.saved_model.load(trainer.export(run, tmp_path / "served")["path"])
    inputs = {"a": [3, -3], "b": [-3, -3], "c": [3, -3]}
    found = model.signatures["serving_default"](**{name: tf.constant(x, tf.float64) for name, x in inputs.items()})
    assert found["prediction"].numpy().tolist() == [b"blue; red", b""]
    assert found["chosen"].numpy().tolist() == [[True, False, True], [False] * 3]
    pytest.importorskip("tf2onnx")
    assert sorted(trainer.export(run, tmp_path / "model.onnx")["outputs"]) == ["chosen", "probabilities"]


@pytest.mark.parametrize("task", [None, "multilabel", "regression"])
def test_a_set_of_labels_is_found_among_several_targets(data, task):
    assert trainer.inspect(data, target="a,colours", task=task)["tasks"] == {"a": "regression", "colours": "multilabel"}


def test_a_set_of_labels_is_learnt_beside_a_number(train, data, tmp_path):
    run = train(data=data, target="colours,b", max_steps=100, summaries=True, **SMALL)
    assert trainer.evaluate(run)["targets"]["colours"]["per_class"]["blue"]["f1"] > 0.8
    assert list(trainer.predict(run, data)) == ["prediction_colours", "prediction_b"]
    assert "chosen_colours" in trainer.export(run, tmp_path / "served")["outputs"]


def test_a_set_of_labels_is_an_input(train, tmp_path, capsys):
    columns, marks = flags(400)
    data = write_csv(
        tmp_path / "in.csv", {"colours": columns["colours"], "worth": marks @ [1.5, 10, 4] + columns["a"] / 9}
    )
    run = train(data=data, target="worth", column_types="colours:labels", max_steps=150, **SMALL)
    answers = trainer.predict(run, {"colours": ["red; gold", "gold;red", "gold; teal; red", ""]})["prediction"]
    assert answers == pytest.approx([14, answers[0], answers[0], 0], abs=1)
    assert answers[0] == pytest.approx(answers[1]) == answers[2]
    assert "'teal'" in capsys.readouterr().err

    import tensorflow as tf

    model = tf.saved_model.load(trainer.export(run, tmp_path / "served")["path"])
    cells = tf.constant(['["red", "gold"]', " gold ;red;red", "['gold', 'teal', 'red']", "N/A"])
    assert model.signatures["serving_default"](colours=cells)["prediction"].numpy() == pytest.approx(answers, abs=1e-4)


def test_one_threshold_replaces_those_of_the_labels(run, data):
    model, truth = trainer.load(run, threshold=0.07), flags()[1]
    scores, answers = model.evaluate(data), model.predict(data, probabilities=True)
    chosen = np.transpose([answers[f"probability_{label}"] for label in LABELS]) >= 0.07
    assert answers["prediction"] == ["; ".join(np.array(LABELS)[row]) for row in chosen]
    assert {row["threshold"] for row in scores["per_class"].values()} == {0.07}
    [row] = [row for row in scores["by_threshold"] if row["threshold"] == 0.07]
    assert (row["precision"], row["recall"]) == pytest.approx((truth[chosen].mean(), chosen[truth].mean()))
    assert row["f1"] == pytest.approx(scores["micro_f1"])
