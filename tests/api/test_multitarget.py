import json

import numpy as np
import pytest

import trainer
from tests.support import assert_same_bits, curve, results, shown, tensors, write_csv

pytestmark = pytest.mark.usefixtures("graphs_as_traced")

ROWS = 600
SMALL = {"hidden_units": 32, "xla": False, "learning_rate": 0.02}
TARGETS = "Price ($),sold,size"


def houses():
    """A third of the prices and a fifth of the sizes are blank, in other rows."""
    random = np.random.default_rng(0)
    a, b = random.uniform(-1, 1, (2, ROWS)).round(3)
    price, row = (1e6 + 2e5 * a + 1e5 * b + random.normal(0, 1e4, ROWS)).round(), np.arange(ROWS)
    return {
        "a": a,
        "b": b,
        "Price ($)": np.where(row % 3 == 0, "", price.astype(str)),
        "sold": np.where(a + b + random.normal(0, 0.2, ROWS) > 0, "yes", "no"),
        "size": np.where(row % 5 == 1, "", (np.digitize(b, [-0.3, 0.3]) + 1).astype(str)),
    }


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_csv(tmp_path_factory.mktemp("houses") / "houses.csv", houses())


@pytest.fixture(scope="module")
def run(data):
    trainer.train(logdir=data.parent / "run", data=data, target=TARGETS, max_steps=300, **SMALL)
    return data.parent / "run"


def test_each_target_is_learnt_and_scored_on_the_rows_that_have_it(run, data):
    test = results(run)["test"]
    assert test["targets"]["Price ($)"]["r2"] > 0.95
    assert min(test["targets"][name]["accuracy"] for name in ("sold", "size")) > 0.8
    assert test["loss"] == pytest.approx(np.mean([own["loss"] for own in test["targets"].values()]))
    assert trainer.evaluate(run)["loss"] == pytest.approx(test["loss"], rel=1e-4)

    model, truth = trainer.load(run), houses()
    scores, answers = model.evaluate(data)["targets"], model.predict(data)
    assert [own["examples"] for own in scores.values()] == [400, 600, 480]
    priced, sized = truth["Price ($)"] != "", truth["size"] != ""
    errors = np.array(answers["prediction_Price ($)"])[priced] - truth["Price ($)"][priced].astype(float)
    assert scores["Price ($)"]["mae"] == pytest.approx(np.abs(errors).mean(), rel=1e-3)
    right = np.array(answers["prediction_size"])[sized] == truth["size"][sized].astype(int)
    assert scores["size"]["accuracy"] == pytest.approx(right.mean())
    given = np.where(
        truth["sold"] == "yes", answers["probability_yes_sold"], 1 - np.array(answers["probability_yes_sold"])
    )
    assert scores["sold"]["loss"] == pytest.approx(-np.log(given).mean(), rel=1e-3)


def test_each_answer_column_ends_in_its_target(cli, run, data):
    header = cli("predict", f"--logdir={run}", f"--data={data}", "--probabilities").out.partition("\n")[0]
    assert header.split(",") == [
        "prediction_Price ($)",
        *("prediction_sold", "probability_sold", "probability_no_sold", "probability_yes_sold"),
        *("prediction_size", "probability_size", "probability_1_size", "probability_2_size", "probability_3_size"),
    ]
    assert "600 predictions" in cli("predict", f"--logdir={run}", f"--data={data}", "--output=out.csv").err


def test_the_terminal_and_tensorboard_show_each_target(cli, run):
    for command in ("evaluate", "inspect"):
        titles = [line.split("  ")[0] for line in cli(command, f"--logdir={run}").out.splitlines() if "loss" in line]
        assert {"Price ($)", "sold", "size"} <= set(titles)
    assert "val sold/accuracy" in cli("compare", run).out
    stored = results(run)
    points = dict(curve(run, "validation", "size/accuracy"))
    assert points[stored["checkpoint_step"]] == pytest.approx(stored["validation"]["targets"]["size"]["accuracy"])
    assert {"sold/confusion_matrix", "mistakes/table"} <= shown(run, "validation").keys()


def test_the_export_has_an_output_for_each_target(run, tmp_path):
    import tensorflow as tf

    exported, inputs = trainer.export(run, tmp_path / "served"), {"a": [0.5, -0.9], "b": [0.1, -0.8]}
    assert exported["targets"]["Price ($)"] == {"task": "regression", "suffix": "Price"}
    model = tf.saved_model.load(exported["path"])
    found = model.signatures["serving_default"](**{name: tf.constant(x, tf.float64) for name, x in inputs.items()})
    assert found["prediction_Price"].numpy() == pytest.approx([1.11e6, 0.74e6], rel=0.05)
    assert found["prediction_sold"].numpy().tolist() == [b"yes", b"no"]
    assert found["prediction_size"].numpy().tolist() == [2, 1]


def test_the_export_check_measures_each_output_in_its_own_unit(run, tmp_path, monkeypatch):
    from trainer.artifacts import exports

    def shifted(path, inputs):
        answer = exports._run_saved_model(path, inputs)
        return answer | {"probabilities_sold": answer["probabilities_sold"] + 1e-3}

    monkeypatch.setitem(exports.FORMATS, "saved_model", exports.Format(exports._write_saved_model, shifted))
    with pytest.raises(trainer.RunError, match="differs from the checkpoint"):
        trainer.export(run, tmp_path / "served")


def test_a_run_with_a_given_task_resumes_exactly(train, data):
    settings = {"data": data, "target": "size,sold", "task": "regression", "lr_schedule": "constant", "eval_every": 5}
    settings |= {"ignore_columns": "Price ($)", **SMALL}
    whole, halves = train(max_steps=10, **settings), train(max_steps=5, **settings)
    resumed = trainer.train(logdir=halves, max_steps=10)
    assert_same_bits(tensors(whole, 10), tensors(halves, 10))
    assert "rmse" in resumed["test"]["targets"]["size"]
    assert trainer.evaluate(halves)["loss"] == pytest.approx(resumed["test"]["loss"], rel=1e-4)


def test_a_warm_start_pairs_the_targets_by_name(train, run, data):
    warm = train(data=data, target="size,sold,Price ($)", init_from=run, max_steps=1, learning_rate=1e-9, xla=False)
    before, after = (trainer.predict(it, data)["prediction_Price ($)"] for it in (run, warm))
    assert after == pytest.approx(before, rel=1e-3)
    with pytest.raises(trainer.InputError, match="predicts something other"):
        train(data=data, target="size,sold", ignore_columns="Price ($)", init_from=run)


@pytest.mark.parametrize(
    ("flags", "tasks"),
    [
        ([], ["regression", "classification", "classification"]),
        (["--task=regression"], ["regression", "classification", "regression"]),
        (["--task=regression", "--column_types=size:category"], ["regression", "classification", "classification"]),
    ],
)
def test_a_given_task_goes_to_the_targets_that_it_suits(cli, data, flags, tasks):
    report = json.loads(cli("inspect", f"--data={data}", f"--target={TARGETS}", *flags, "--json").out)
    assert (report["task"], list(report["tasks"].values())) == ("multitarget", tasks)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--target=a,sold", "--column_types=sold:text"], "cannot be one of several targets"),
        (["--target=a,sold", "--task=tagging"], "cannot be one of several targets"),
        (["--target=size,sold", "--task=multilabel"], "suits none of the targets"),
        (["--target=a", "--task=multitarget"], "needs several targets"),
        (["--target=a,sold", "--best_metric=accuracy"], "Choose from: loss"),
        (["--target=size,sold", "--class_weight=maybe:2"], "no class 'maybe'"),
    ],
)
def test_what_several_targets_cannot_do_is_refused(cli, data, flags, message):
    assert message in cli(f"--data={data}", *flags).err


def test_a_threshold_and_an_interval_go_to_the_targets_that_they_suit(run, data):
    model = trainer.load(run)
    usual, answers = model.predict(data), model.predict(data, threshold=0.95, interval=0.8)
    assert answers["prediction_sold"] == np.where(np.array(usual["probability_yes_sold"]) >= 0.95, "yes", "no").tolist()
    assert answers["prediction_sold"] != usual["prediction_sold"]
    assert answers["prediction_size"] == usual["prediction_size"]
    scores = model.evaluate(data, threshold=0.95)["targets"]
    assert scores["sold"]["accuracy"] == pytest.approx(np.mean(houses()["sold"] == answers["prediction_sold"]))
    assert "by_threshold" not in scores["size"]
    assert (
        [name for name in answers if name not in usual] == ["lower_Price ($)", "upper_Price ($)"] == list(answers)[1:3]
    )
    priced = houses()["Price ($)"] != ""
    lower, upper = (np.array(answers[f"{side}_Price ($)"])[priced] for side in ("lower", "upper"))
    prices = houses()["Price ($)"][priced].astype(float)
    assert np.mean((lower <= prices) & (prices <= upper)) == pytest.approx(0.8, abs=0.15)
