"""A run's own rows, thresholds and the choice of output columns."""

import csv
import io
import json
import shutil

import numpy as np
import pytest

import trainer
from tests.support import results, write_csv

pytestmark = pytest.mark.usefixtures("graphs_as_traced")


def table(text):
    header, *rows = csv.reader(io.StringIO(text))
    return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))


@pytest.fixture(scope="module")
def cells():
    random, rows = np.random.default_rng(0), 600
    debt = random.normal(size=rows)
    return {
        "id": [f"{row:05}" for row in range(rows)],
        "debt": [f"{value:.3f}0" if row % 30 else "NA" for row, value in enumerate(debt)],
        "Fee Paid": [f"${value:,.2f}" for value in random.uniform(500, 5000, rows)],
        "since": [f"{day}/03/2021" for day in random.integers(1, 29, rows)],
        "plan": random.choice(["basic", " plus", "BASIC"], rows).tolist(),
        "churn": np.where(2 * debt + random.logistic(size=rows) > 1, "Yes", "No").tolist(),
    }


@pytest.fixture(scope="module")
def data(tmp_path_factory, cells):
    return write_csv(tmp_path_factory.mktemp("deciding") / "churn.csv", cells)


@pytest.fixture(scope="module")
def run(data):
    settings = {"max_steps": 60, "summaries": False, "xla": False, "validation_fraction": 0.2, "split": "random"}
    trainer.train(data=data, target="churn", logdir=data.parent / "run", **settings)
    return data.parent / "run"


@pytest.fixture(scope="module")
def model(run):
    return trainer.load(run)


@pytest.mark.parametrize("on", ["validation", "test"])
def test_the_runs_own_rows_give_its_stored_scores(model, run, cells, on):
    stored, scores, columns = results(run)[on], model.evaluate(on=on), model.predict(on=on)
    assert scores["loss"] == pytest.approx(stored["loss"], rel=1e-5)
    assert list(columns) == ["id", "churn", "prediction", "probability", "probability_Yes"]
    assert columns["churn"] == [cells["churn"][int(row)] for row in columns["id"]]
    given = np.where(np.array(columns["churn"]) == "Yes", *(p := np.array(columns["probability_Yes"]), 1 - p))
    assert (len(given), -np.log(given).mean()) == (stored["examples"], pytest.approx(stored["loss"], rel=1e-4))


def test_own_rows_from_the_command_and_from_moved_data(cli, model, run, data, cells, tmp_path):
    assert cli("evaluate", f"--logdir={run}", "--on=validation").out.splitlines()[1].startswith("validation")
    own = table(cli("predict", f"--logdir={run}", "--on=test", "--output_columns=id,since").out)
    assert own["since"] == [cells["since"][int(row)] for row in own["id"]]
    assert not set(own["id"]) & set(model.predict(on="validation")["id"])
    assert model.predict(shutil.copy(data, tmp_path / "moved.csv"), on="test")["id"] == own["id"]
    with pytest.raises(trainer.InputError, match="Remove --on or --data"):
        model.evaluate({name: column[:300] for name, column in cells.items()}, on="test")
    assert "would overwrite the input" in cli("predict", f"--logdir={run}", "--on=test", f"--output={data}").err


def test_output_columns_repeat_cells_as_the_file_spelt_them(cli, model, run, data, cells):
    wanted = "--output_columns=churn=prediction,plan,Fee Paid,owed=debt,since,id,truth=churn"
    written = table(cli("predict", f"--logdir={run}", f"--data={data}", wanted).out)
    assert list(written) == ["churn", "plan", "Fee Paid", "owed", "since", "id", "truth"]
    sources = {"plan": "plan", "Fee Paid": "Fee Paid", "owed": "debt", "since": "since", "id": "id", "truth": "churn"}
    assert {name: written[name] for name in sources} == {name: cells[source] for name, source in sources.items()}
    usual = model.predict(data)
    assert written["churn"] == usual["prediction"]
    chosen = model.predict(cells, output_columns={"risk": "probability_Yes", "fee": "fee_paid"})
    assert chosen == {"risk": usual["probability_Yes"], "fee": cells["Fee Paid"]}
    assert list(model.predict(data, output_columns="3,owed=2")) == ["Fee Paid", "owed"]


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        ("id,predction", "Did you mean prediction"),
        ("id,prediction=Survived", "The new name comes first: Survived=prediction"),
        ("id,Survived", "write Survived=prediction"),
        ("id,Survived:prediction", "To rename a column, write Survived=prediction"),
        ("probability_No", "come with --probabilities"),
        ("id,id=prediction", "two columns called 'id'"),
        ("id,label=", "NEW=NAME pairs"),
    ],
)
def test_output_columns_that_do_not_exist(model, data, wanted, message):
    with pytest.raises(trainer.InputError, match=message):
        model.predict(data, output_columns=wanted)


@pytest.mark.parametrize("threshold", [0.15, 0.8])
def test_a_threshold_decides_predictions_and_scores_alike(model, data, cells, threshold):
    usual, columns = model.predict(data), model.predict(data, threshold=threshold)
    p, truth = np.array(usual["probability_Yes"]), np.array(cells["churn"]) == "Yes"
    chosen = p >= threshold
    assert columns["prediction"] == np.where(chosen, "Yes", "No").tolist() != usual["prediction"]
    assert columns["probability"] == pytest.approx(np.where(chosen, p, 1 - p), abs=1e-6)
    assert columns["probability_Yes"] == usual["probability_Yes"]
    scores = model.evaluate(data, threshold=threshold)
    assert (scores["positive"], scores["threshold"]) == ("Yes", threshold)
    assert scores["confusion_matrix"] == [[np.sum((truth == a) & (chosen == b)) for b in (0, 1)] for a in (0, 1)]
    assert scores["accuracy"] == pytest.approx(np.mean(chosen == truth))
    assert scores["f1"] == pytest.approx(2 * np.sum(chosen & truth) / (chosen.sum() + truth.sum()))
    assert threshold in [row["threshold"] for row in scores["by_threshold"]]
    for row in scores["by_threshold"]:
        above = p >= row["threshold"]
        assert row["predicted"] == above.sum()
        assert row["precision"] == pytest.approx(np.sum(above & truth) / max(1, above.sum()))
        assert row["recall"] == pytest.approx(above[truth].mean())


def test_a_threshold_from_the_command_and_in_an_export(cli, model, run, data, tmp_path):
    import tensorflow as tf

    printed = cli("evaluate", f"--logdir={run}", "--threshold=0.25").out
    assert [line.split()[0] for line in printed.split("By threshold, for Yes:\n")[1].splitlines()][5:7] == [
        "0.2",
        "0.25",
    ]
    assert "For 30%, write 0.3." in cli("predict", f"--logdir={run}", f"--data={data}", "--threshold=30").err
    assert "needs a regression" in cli("predict", f"--logdir={run}", f"--data={data}", "--interval=0.9").err
    assert cli("export", f"--logdir={run}", "--output=served", "--threshold=0.1").status == 0
    about = json.loads((tmp_path / "served/1/assets.extra/model.json").read_text())
    assert (about["positive"], about["threshold"]) == ("Yes", 0.1)
    same = {"fee_paid": 900.0, "since": 1615e6, "plan": "basic"}
    inputs = {name: tf.constant(np.full(50, value)) for name, value in same.items() if name in about["inputs"]}
    answer = tf.saved_model.load("served/1").signatures["serving_default"](debt=np.linspace(-3, 3, 50), **inputs)
    p = answer["probabilities"].numpy()[:, 1]
    assert ((p >= 0.1) & (p < 0.5)).any()
    assert (answer["prediction"].numpy() == b"Yes").tolist() == (p >= 0.1).tolist()


def test_the_threshold_table_leaves_out_rows_that_were_trained_on(cli, model, run, data):
    printed = cli("evaluate", f"--logdir={run}", f"--data={data}").out.split("without overlap, for Yes:\n")[1]
    expected = [str(row["predicted"]) for row in model.evaluate(on="test")["by_threshold"]]
    assert [line.split()[1] for line in printed.splitlines()[1:]] == expected


def test_a_threshold_given_in_training_is_the_runs_own(train, data):
    run = train(data=data, target="churn", threshold=0.0, model="softmax", max_steps=2, xla=False)
    assert set(trainer.predict(run, on="test")["prediction"]) == {"Yes"}
    assert results(run)["test"]["accuracy"] < 0.5
    with pytest.raises(trainer.InputError, match="needs two classes or a set of labels, but this run predicts 10"):
        train(threshold=0.3)
