"""Tables from file to prediction."""

import csv
import json

import numpy as np
import pytest

import trainer
from tests.support import assert_same_bits, results, tensors, write_csv
from trainer.data import storage
from trainer.encoders import base
from trainer.engine import feed, inference


@pytest.fixture(scope="module")
def churn(tmp_path_factory, customers):
    run = tmp_path_factory.mktemp("churn")
    trainer.train(data=customers, target="churn", ignore_columns="spend", logdir=run)
    return run


def columns_of(path):
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))


def test_classification_finds_the_rule(churn):
    test = results(churn)["test"]
    assert (test["examples"], results(churn)["validation"]["examples"]) == (120, 1080)
    assert test["auc"] > 0.9, "which takes the income, the plan and the weekday"
    assert test["accuracy"] > test["baseline"]["accuracy"] + 0.2


def test_regression_answers_in_the_users_units(train, customers):
    run = train(data=customers, target="spend", max_steps=None, xla=False)
    scores = trainer.evaluate(run, customers)
    truth = np.array(columns_of(customers)["spend"], float)
    errors = np.array(trainer.predict(run, customers)["prediction"]) - truth
    assert scores["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-4)
    assert scores["mae"] == pytest.approx(np.abs(errors).mean(), rel=1e-4)
    assert scores["r2"] == pytest.approx(1 - np.mean(errors**2) / truth.var(), rel=1e-4)
    assert scores["baseline"]["rmse"] == pytest.approx(truth.std(), rel=0.01)
    assert results(run)["test"]["rmse"] < 1600, "the noise alone is 1,000"


def test_inspect_shows_types_gaps_balance_and_what_is_left_out(cli, customers):
    report = json.loads(cli("inspect", f"--data={customers}", "--target=8", "--json").out)
    kinds = [column["type"] for column in report["columns"].values()]
    assert kinds == ["category", "number", "category", "date", "boolean", "category", "number", "category"]
    assert report["columns"]["Income ($)"]["missing"] == 60
    assert report["left_out"] == {"customer id": "identifier", "country": "constant"}
    assert report["classes"]["left"] == columns_of(customers)["churn"].count("left")
    assert "left out: identifier" in cli("inspect", f"--data={customers}").out


def test_columns_match_by_name_and_each_row_gets_an_answer(churn, customers, tmp_path, capsys):
    columns, expected = columns_of(customers), trainer.predict(churn, customers)
    assert expected["customer id"] == columns["customer id"]
    needed = {name: columns[name][:5] for name in ("joined", "active", "plan", "Income ($)")}
    for data in (write_csv(tmp_path / "new.csv", needed | {"extra": "abcde"}), needed):
        assert trainer.predict(churn, data)["probability"] == pytest.approx(expected["probability"][:5], abs=1e-5)

    unseen, missing = (trainer.predict(churn, needed | {"plan": [plan] * 5}) for plan in ("gold", None))
    assert unseen == missing
    assert "in 5 of 5 rows, taken as missing: 'gold'" in capsys.readouterr().err
    del needed["plan"]
    with pytest.raises(trainer.InputError, match="lacks 'plan'"):
        trainer.predict(churn, write_csv(tmp_path / "new.csv", needed))


def test_output_stays_text_and_never_replaces_the_input(cli, churn, customers, tmp_path):
    arguments = ["predict", f"--logdir={churn}", f"--data={customers}"]
    assert cli(*arguments, "--output=out.csv").status == cli(*arguments, "--output=out.jsonl").status == 0
    assert set(columns_of(tmp_path / "out.csv")["prediction"]) == {"left", "'=stayed"}
    lines = (tmp_path / "out.jsonl").read_text().splitlines()
    assert {json.loads(line)["prediction"] for line in lines} == {"left", "=stayed"}
    assert "--overwrite" in cli(*arguments, "--output=out.csv").err
    (tmp_path / "link.csv").symlink_to(customers)
    assert "would overwrite the input" in cli(*arguments, "--output=link.csv", "--overwrite").err


def test_unseen_test_labels_are_wrong_and_mostly_unseen_is_an_error(churn, customers, tmp_path, capsys):
    columns = columns_of(customers)
    right = np.array(trainer.predict(churn, customers)["prediction"]) == columns["churn"]
    columns["churn"][:100] = ["paused"] * 90 + [""] * 10
    scores = trainer.evaluate(churn, write_csv(tmp_path / "test.csv", columns))
    said = capsys.readouterr().err
    assert "'paused'" in said
    assert "left out 10 of 1200 rows" in said
    assert (scores["examples"], scores["accuracy"]) == (1190, pytest.approx(right[100:].sum() / 1190))
    assert np.sum(scores["confusion_matrix"]) == 1190

    columns["churn"] = [f"{label}." for label in columns_of(customers)["churn"]]
    with pytest.raises(trainer.InputError, match=r"'left\.'.*Training has .*'left'"):
        trainer.train(
            data=customers, target="churn", test_data=write_csv(tmp_path / "t.csv", columns), logdir=tmp_path / "r"
        )
    assert not (tmp_path / "r").exists()


@pytest.mark.usefixtures("graphs_as_traced")
def test_nothing_is_fitted_outside_the_training_split(train, customers, tmp_path):
    columns = columns_of(customers)
    odd = write_csv(tmp_path / "odd.csv", columns | {"Income ($)": ["1e9"] * 1200, "plan": ["gold"] * 1200})
    settings = dict(data=customers, target="spend", max_steps=1, xla=False)
    runs = [train(**settings, validation_data=held, test_data=held) for held in (customers, odd)]
    assert (runs[0] / "fitted.json").read_text() == (runs[1] / "fitted.json").read_text()


@pytest.mark.usefixtures("graphs_as_traced")
def test_converted_and_streamed_data_train_to_the_same_bits(train, customers, tmp_path, monkeypatch):
    expected = tensors(train(data=customers, target="churn"))
    trainer.convert(customers, tmp_path / "records")
    for module, name in ((storage, "IN_MEMORY_BYTES"), (base, "CHUNK_CELLS")):
        monkeypatch.setattr(module, name, 1000)
    monkeypatch.setattr(feed, "RESIDENT_BYTES", dict.fromkeys(feed.RESIDENT_BYTES, 1000))
    monkeypatch.setenv("TRAINER_CACHE", str(tmp_path / "cache"))
    assert_same_bits(tensors(train(data=tmp_path / "records", target="churn")), expected)
    assert list((tmp_path / "cache").iterdir()) == []


def test_class_weights_raise_the_rare_class_and_calibration_holds(train, tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=8000)
    chance = 1 / (1 + np.exp(3 - 1.5 * x))
    data = write_csv(tmp_path / "rare.csv", {"x": x, "y": (random.random(8000) < chance).astype(int)})
    plain, balanced = (
        train(data=data, target="y", max_steps=300, hidden_units=16, xla=False, **more)
        for more in (dict(label_smoothing=0.3), dict(class_weight="balanced"))
    )
    assert np.abs(trainer.predict(plain, data, probabilities=True)["probability_1"] - chance).mean() < 0.035
    recalls = [trainer.evaluate(run)["per_class"]["1"]["recall"] for run in (plain, balanced)]
    assert recalls[0] < 0.4 < 0.6 < recalls[1]


@pytest.mark.usefixtures("graphs_as_traced")
def test_thirty_rows_sorted_by_label(train, tmp_path):
    x = np.random.default_rng(0).normal(np.repeat([0, 10, 20], 10))
    data = write_csv(tmp_path / "t.csv", {"x": x, "y": np.repeat(list("abc"), 10)})
    run = train(data=data, target="y", max_steps=None, xla=False)
    assert results(run)["test"]["accuracy"] == 1
    assert [row["examples"] for row in trainer.evaluate(run)["per_class"].values()] == [1, 1, 1]


def test_a_column_of_many_categories_is_embedded(train, tmp_path):
    shops = np.random.default_rng(0).integers(0, 500, 10_000)
    data = write_csv(tmp_path / "t.csv", {"shop": [f"s{shop}" for shop in shops], "y": shops % 3})
    run = train(data=data, target="y", max_steps=None, hidden_units=32)
    assert results(run)["test"]["accuracy"] > 0.98
    assert tensors(run)["levels/embeddings"].shape[0] == 501


@pytest.mark.parametrize(
    ("columns", "flags", "words"),
    [
        ({"x": [0.5, 1.5] * 10, "y": ["a"] * 20}, "--target=y", ["t.csv", "single class, 'a'"]),
        ({"x": [0.5, 1.5] * 10, "y": ["a", "b"] * 10}, "", ["--target=y", "x, y"]),
        ({"x": [0.5, 1.5] * 10, "Churn": ["a", "b"] * 10}, "--target=chrun", ["Did you mean Churn?"]),
        ({"x": [0.5, 1.5] * 10, "y": ["a", "b"] * 10}, "--target=y --task=regression", ["category"]),
        ({"x": [7] * 20, "y": ["a", "b"] * 10}, "--target=y", ["x (constant)"]),
        ({"x": [0.5, 1.5, 2], "y": list("aba")}, "--target=y", ["too few"]),
        ({"x": list("ppqq") * 5, "y": ["a", "b"] * 10}, "--target=y --model=cnn", ["--model=mlp"]),
        ({"x": [0.5, 1.5, 2.5, 3.5] * 5, "y": ["a", "b"] * 10}, "--target=y --augment", ["has none"]),
        ({"x": [0.5, 1.5, 2.5, 3.5] * 5, "y": ["a", "b"] * 10}, "--target=y --class_weight=c:2", ["no class 'c'"]),
    ],
)
def test_unusable_tables(cli, tmp_path, columns, flags, words):
    result = cli(f"--data={write_csv(tmp_path / 't.csv', columns)}", *flags.split())
    assert (result.status, [word for word in words if word not in result.err]) == (2, []), result.err
    assert not (tmp_path / "runs").exists()


def test_a_large_table_is_predicted_as_a_small_one_is(churn, customers, monkeypatch):
    small = trainer.predict(churn, customers)
    monkeypatch.setattr(inference, "WORTH_COMPILING", 1)
    np.testing.assert_allclose(trainer.predict(churn, customers)["probability"], small["probability"], atol=1e-6)
