import itertools

import numpy as np
import pytest
from PIL import Image

import trainer
from tests.support import assert_same_bits, read_idx, results, tensors, write_csv
from trainer.api.data import load_data
from trainer.artifacts.folder import RunFolder

AVERAGE = "/ExponentialMovingAverage"
OWN_MODEL = """
import pathlib
import keras

pathlib.Path(__file__).with_name("ran").touch()

def build(input_shape, num_classes):
    return keras.Sequential([
        keras.Input(input_shape),
        keras.layers.Flatten(),
        keras.layers.Dense(32, "relu", kernel_regularizer="l2", kernel_constraint=keras.constraints.MaxNorm(0.5)),
        keras.layers.BatchNormalization(),
        keras.layers.Dropout(0.2),
        keras.layers.Dense(num_classes, "softmax"),
    ])

def broken():
    return 1 / 0
"""


@pytest.mark.usefixtures("graphs_as_traced")
def test_frozen_layers_stay_as_they_were_scored(train, digits, tmp_path, capsys):
    images, labels = (read_idx(digits / f"train-{kind}-ubyte") for kind in ("images-idx3", "labels-idx1"))
    np.savez(tmp_path / "parity.npz", x=images, y=labels % 2)
    model = dict(hidden_units="16,8", batch_norm=True)
    first = train(**model)
    settings = dict(data=tmp_path / "parity.npz", init_from=first, xla=False)  # which brings the model's settings along
    with pytest.raises(trainer.InputError, match=r"dense_1/kernel of shape \(196, 5\)"):
        train(**settings | {"hidden_units": "5,8"})

    second = train(**settings, checkpoint_exclude_scopes="output", trainable_scopes="output,dense_2")
    said = capsys.readouterr().err
    assert "loaded     dense_1, batch_norm_1, dense_2, batch_norm_2 from" in said
    assert "left out   output\nfrozen     dense_1, batch_norm_1, batch_norm_2\n" in said
    before, after = tensors(first), tensors(second)
    frozen = [name for name in after if name.startswith(("dense_1", "batch_norm"))]
    assert len(frozen) == 9
    assert_same_bits({name: after[name] for name in frozen}, {name: before[name + AVERAGE] for name in frozen})
    assert not np.array_equal(after["dense_2/kernel"], before["dense_2/kernel" + AVERAGE])
    assert after["output/kernel"].shape == (8, 2)
    with pytest.raises(trainer.InputError, match="Did you mean output"):
        train(**settings, trainable_scopes="outptu")


@pytest.mark.usefixtures("graphs_as_traced")
def test_a_table_keeps_the_encoding_that_its_weights_learnt(train, customers, tmp_path):
    settings = dict(target="spend", ignore_columns="churn", xla=False)
    first = train(data=customers, max_steps=50, **settings)
    lines = customers.read_text().splitlines(keepends=True)
    (tmp_path / "some.csv").write_text("".join(line for line in lines if "basic" not in line))
    second = train(data=tmp_path / "some.csv", init_from=first, max_steps=1, learning_rate=1e-20, **settings)
    assert trainer.predict(second, customers)["prediction"] == pytest.approx(
        trainer.predict(first, customers)["prediction"]
    )
    with pytest.raises(trainer.InputError, match="other inputs"):
        train(
            data=write_csv(tmp_path / "o.csv", {"x": [0.5, 1.5] * 20, "spend": range(40)}),
            init_from=first,
            target="spend",
        )


def test_a_users_own_model(train, digits, tmp_path, cli):
    (tmp_path / "mine.py").write_text(OWN_MODEL)
    model = f"{tmp_path}/mine.py:build"
    settings = dict(model=model, lr_schedule="constant", learning_rate=0.01)
    unbroken, run = train(max_steps=60, **settings), train(max_steps=25, **settings)

    (tmp_path / "ran").unlink()
    for arguments in (
        [f"--logdir={run}", "--max_steps=60"],
        [f"--config={run}/config.yaml"],
        ["evaluate", f"--logdir={run}"],
        ["predict", f"--logdir={run}", f"--data={digits}"],
        ["export", f"--logdir={run}", "--output=served"],
    ):
        result = cli(*arguments)
        assert (result.status, f"--model={model}" in result.err) == (2, True)
    assert cli("inspect", f"--logdir={run}").status == 0
    assert not (tmp_path / "ran").exists()

    trainer.train(logdir=run, model=model, max_steps=60)
    assert_same_bits(tensors(run), tensors(unbroken))
    assert results(run)["test"]["accuracy"] > 0.7
    (kernel,) = (value for name, value in tensors(run).items() if name.endswith("dense/kernel"))
    assert np.linalg.norm(kernel, axis=0).max() <= 0.5001
    assert trainer.export(run, tmp_path / "served", model=model)["difference"] < 1e-4
    images, labels = (read_idx(digits / f"train-{kind}-ubyte") for kind in ("images-idx3", "labels-idx1"))
    np.savez(tmp_path / "parity.npz", x=images, y=np.array(["even", "odd"])[labels % 2])
    tuning = dict(data=tmp_path / "parity.npz", model=model, init_from=run)
    with pytest.raises(trainer.InputError, match="--checkpoint_exclude_scopes=sequential/dense_1"):
        train(**tuning)
    assert results(train(**tuning, checkpoint_exclude_scopes="sequential/dense_1"))["status"] == "finished"
    with pytest.raises(trainer.InputError, match=r"mine.py, line 18 failed: ZeroDivisionError"):
        train(model=f"{tmp_path}/mine.py:broken")


def test_depth_and_background_are_fitted_on_the_new_images(tmp_path):
    rng = np.random.default_rng(0)

    def write(folder, image):
        for split, label, number in itertools.product(["train", "test"], "ab", range(6)):
            (folder / split / label).mkdir(parents=True, exist_ok=True)
            image(rng.integers(0, 256, (8, 8), np.uint8)).save(folder / split / label / f"{number}.png")
        return folder

    quick = dict(model="mlp", max_steps=1, summaries=False, xla=False)
    trainer.train(data=write(tmp_path / "plain", Image.fromarray), logdir=tmp_path / "first", **quick)
    faint = {
        "scans": lambda noise: Image.fromarray(noise.astype(np.uint16)),
        "drawings": lambda noise: Image.fromarray(np.dstack([np.full_like(noise, 255), noise])),
    }
    for name, image in faint.items():
        run = RunFolder(str(tmp_path / f"{name}-run"))
        trainer.train(data=write(tmp_path / name, image), logdir=run.path, init_from=tmp_path / "first", **quick)
        for split in load_data(run.record().config, run).splits.values():
            assert np.ptp(split.table.columns["image"].values) > 128
        assert trainer.evaluate(run.path)["examples"] == 12


@pytest.mark.usefixtures("graphs_as_traced")
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_baseline_is_that_of_the_new_data(train, tmp_path, task):
    def table(name, usual, seed):
        x = np.random.default_rng(seed).normal(size=100)
        y = np.where(np.arange(100) < 80, usual, 10 - usual)
        return write_csv(tmp_path / f"{name}.csv", {"x": x, "y": y})

    settings = dict(target="y", task=task, hidden_units=4, max_steps=2, xla=False)
    first = train(data=table("old", 0, 0), **settings)
    given = dict(data=table("new", 10, 1), validation_data=table("val", 10, 2), test_data=table("test", 10, 3))
    second = train(**given, init_from=first, **settings)
    # Four fifths of the new rows are 10, and the rest 0. The old data's baseline would score 0.2, or 7.2.
    name, expected = ("accuracy", 0.8) if task == "classification" else ("rmse", 4)
    assert results(second)["test"]["baseline"][name] == pytest.approx(expected)
    assert trainer.evaluate(second)["baseline"][name] == pytest.approx(expected)
