"""A table's default model: members that train side by side, each without one fold of the rows."""

import numpy as np
import pytest

import trainer
from tests.support import assert_same_bits, results, tensors, write_csv
from trainer.config.defaults import DataShape, derive
from trainer.config.ensembles import members_of
from trainer.config.errors import InputError
from trainer.config.request import settings_from
from trainer.data import dataset, members, readers
from trainer.optimizers.averaging import SUFFIX

pytestmark = pytest.mark.usefixtures("graphs_as_traced")

ROWS = 600
QUICK = dict(target="y", summaries=False, xla=False, hidden_units=32)


def noise(rows=ROWS, **more):
    """Nothing predicts `y`, but `shop` has so many levels that a model can remember each row's."""
    random = np.random.default_rng(0)
    shops = [f"s{number}" for number in random.permutation(rows) // 3]
    return {"x": random.normal(size=rows), "shop": shops, "y": random.choice(["a", "b"], rows)} | more


@pytest.fixture(scope="module")
def memorized(tmp_path_factory):
    """Scored at its last step alone, by when it has learnt its training rows by heart."""
    folder = tmp_path_factory.mktemp("memorized")
    settings = dict(data=write_csv(folder / "noise.csv", noise()), max_steps=200, eval_every=200, **QUICK)
    trainer.train(logdir=folder / "run", column_types="shop:category", **settings)
    return folder


def test_validation_rows_are_answered_only_by_members_that_left_them_out(memorized):
    run, model = results(memorized / "run"), trainer.load(memorized / "run")
    assert (run["validation_rows"], run["validation"]["examples"]) == ("out_of_fold", ROWS - run["test"]["examples"])
    assert run["validation"]["accuracy"] < 0.57
    assert model.evaluate(on="validation")["loss"] == pytest.approx(run["validation"]["loss"], rel=1e-5)
    assert model.evaluate()["loss"] == pytest.approx(run["test"]["loss"], rel=1e-5)
    answers = model.predict(on="validation")
    assert np.mean(np.array(answers["y"]) == answers["prediction"]) == pytest.approx(run["validation"]["accuracy"])
    again = model.evaluate(memorized / "noise.csv")
    assert again["overlap"] == run["validation"]["examples"]
    assert again["accuracy"] > 0.75 > 0.65 > again["without_overlap"]["accuracy"]


def test_an_ensemble_starts_another_run(memorized, tmp_path):
    data = write_csv(tmp_path / "more.csv", noise(900, y=np.resize(["p", "q", "r"], 900)))
    scopes = dict(checkpoint_exclude_scopes="output", trainable_scopes="output", column_types="shop:category")
    trainer.train(logdir=tmp_path / "run", data=data, init_from=memorized / "run", max_steps=2, **scopes, **QUICK)
    before, after = tensors(memorized / "run"), tensors(tmp_path / "run")
    assert after["output/kernel"].shape == (15, 32, 3)
    assert np.array_equal(after["dense_1/bias"], before[f"dense_1/bias{SUFFIX}"])


def test_the_mix_favours_the_variant_that_fits_and_resumes_exactly(tmp_path):
    """Only fine bins can tell neighbouring values apart."""
    random = np.random.default_rng(0)
    x = random.integers(100, size=2000)
    data = write_csv(tmp_path / "codes.csv", {"x": x, "y": (x == 41) * 10.0 + random.normal(0, 0.1, 2000)})
    settings = dict(data=data, lr_schedule="constant", eval_every=50, **QUICK)
    trainer.train(logdir=tmp_path / "whole", max_steps=150, **settings)
    for steps in (70, 150):
        trainer.train(logdir=tmp_path / "broken", max_steps=steps, **settings)
    assert_same_bits(tensors(tmp_path / "whole"), tensors(tmp_path / "broken"))
    assert tensors(tmp_path / "whole")["output/mix"][0] > 0.5


def test_an_ensemble_exports(tmp_path):
    random = np.random.default_rng(0)
    x, z = random.normal(size=(2, 200))
    data = write_csv(tmp_path / "plain.csv", {"x": x, "z": np.where(z > 1, "", z), "y": x * z})
    trainer.train(logdir=tmp_path / "run", data=data, max_steps=5, ensemble=7, **QUICK)
    path = tmp_path / "model.onnx"
    trainer.export(tmp_path / "run", format="onnx", output=path)  # which checks its answers against `predict`
    assert path.stat().st_size


def folded(tmp_path, columns, **settings):
    config = settings_from({"data": write_csv(tmp_path / "t.csv", columns), "target": "y", "ensemble": 15} | settings)
    data = dataset.load(config, readers.read(config.data, dataset.read_options(config)))
    return data, members.with_folds(config, data)


def test_groups_stay_in_one_fold_and_test_rows_in_none(tmp_path):
    _, data = folded(tmp_path, noise(), group_column="shop")
    folds = data.train.table.folds
    assert len(set(zip(data.train.values("shop"), folds[data.train.rows], strict=True))) == len(data.train) // 3
    assert set(folds[data.train.rows]) == set(range(5))
    assert set(folds[data.splits["test"].rows]) == {-1}


@pytest.mark.parametrize("settings", [{"time_column": "day"}, {"validation_fraction": 0.3}])
def test_newest_or_sized_validation_rows_stay_as_drawn_and_are_one_fold(tmp_path, settings):
    drawn, data = folded(tmp_path, noise(day=np.arange(ROWS)), **settings)
    rows = drawn.splits["validation"].rows
    assert (
        data.splits["validation"].rows.tolist() == rows.tolist() == np.flatnonzero(data.train.table.folds == 0).tolist()
    )
    assert len(data.train) == len(drawn.train) + len(rows)


def test_given_validation_rows_never_train(tmp_path):
    drawn, data = folded(tmp_path, noise(part=np.resize(["train", "train", "validation"], ROWS)), split_column="part")
    assert data is drawn


@pytest.mark.parametrize("size", [2, 3, 6, 7, 15, 16, 30])
def test_every_row_trains_some_member(size):
    assert len(members_of(size)) == size
    assert len({member.fold for member in members_of(size)}) >= 2


@pytest.mark.parametrize(
    ("settings", "rows", "width", "size"),
    [
        ({}, 5000, 20, 15),
        ({"hidden_units": 32}, 5000, 20, 15),
        ({}, 500_000, 20, 6),
        ({}, 5_000_000, 20, 1),
        ({}, 5000, 10_000, 1),
        ({}, 5000, 0, 1),
        ({"model": "mlp"}, 5000, 20, 1),
        ({"model": "mlp", "ensemble": 4}, 5000, 20, 4),
        ({"layers": []}, 5000, 20, 1),
        ({"batch_norm": True}, 5000, 20, 1),
    ],
)
def test_the_size_follows_from_the_data_and_the_model(settings, rows, width, size):
    shape = DataShape("table", (), rows, True, width=width)
    assert derive(settings_from({"task": "regression"} | settings), shape).ensemble == size


def test_only_mlps_on_a_table_form_an_ensemble(digits, customers, tmp_path):
    with pytest.raises(InputError, match="--ensemble=5 needs a table"):
        trainer.train(logdir=tmp_path / "run", data=digits, ensemble=5)
    with pytest.raises(InputError, match="--ensemble=5 needs --model=mlp"):
        trainer.train(logdir=tmp_path / "run", data=customers, target="churn", model="softmax", ensemble=5)


def test_plain_gradient_descent_does_not_blow_up(customers, tmp_path):
    settings = QUICK | dict(data=customers, target="spend", optimizer="sgd", max_steps=60)
    assert trainer.train(logdir=tmp_path / "run", **settings)["test"]["r2"] > 0.9


def test_rare_amounts_among_rows_that_are_nearly_always_zero_do_not_spoil_the_answers(tmp_path):
    random = np.random.default_rng(0)
    fare, by_card = random.lognormal(2, 0.8, 3000), random.random(3000) < 0.4
    tip = 0.2 * fare * random.gamma(20, 1 / 20, 3000) * (by_card | (random.random(3000) < 0.003))
    columns = {"fare": fare, "z": random.normal(size=3000), "paid": np.where(by_card, "card", "cash"), "y": tip}
    run = trainer.train(logdir=tmp_path / "run", data=write_csv(tmp_path / "tips.csv", columns), max_steps=250, **QUICK)
    assert "Tweedie" in trainer.load(tmp_path / "run").head.describe()
    assert run["validation"]["rmse"] < 1.2 * np.sqrt(np.mean((tip - 0.2 * fare * by_card) ** 2))


def test_a_short_text_counts_as_its_recurring_words(tmp_path):
    titles = np.random.default_rng(1).choice(["Mr.", "MRS.", "Dr."], ROWS)
    names = [f"Family{row}, {title} Given{row}" for row, title in enumerate(titles)]
    data = write_csv(tmp_path / "people.csv", noise(name=names, y=np.where(titles == "MRS.", "a", "b")))
    settings = dict(data=data, ignore_columns="shop", column_types="name:text", **QUICK)
    run = trainer.train(logdir=tmp_path / "run", max_steps=60, **settings)
    assert (run["validation_rows"], run["test"]["accuracy"]) == ("out_of_fold", 1)
    answers = trainer.predict(tmp_path / "run", [{"x": 0, "name": "New, Mrs. One"}], reasons=1)
    assert answers["prediction"] == ["a"]
    assert "mrs" in answers["reason_1"][0].lower()
    trainer.export(tmp_path / "run", tmp_path / "served")
    assert "validation_rows" not in trainer.train(logdir=tmp_path / "one", max_steps=1, embedding_size=4, **settings)
