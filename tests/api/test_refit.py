import math
import signal

import numpy as np
import pytest

import trainer
from scripts.split_simulations import measurements, words
from tests.support import assert_same_bits, results, tensors, write_csv
from trainer.api.data import load_data
from trainer.artifacts.folder import RunFolder
from trainer.data import labels
from trainer.engine.loop import Loop

pytestmark = pytest.mark.usefixtures("graphs_as_traced")
QUICK = dict(
    ensemble=1, target="y", max_steps=60, eval_every=10, hidden_units=64, learning_rate=0.05, xla=False, summaries=False
)


def table(rows, seed=0):
    random = np.random.default_rng(seed)
    columns = measurements(random, rows) | {"shop": words("s", seed + random.integers(0, 3, rows))}
    return columns | {"y": np.where(columns["m0"] + random.normal(size=rows) > 0, "yes", "no")}


@pytest.fixture(scope="module")
def refitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("refit")
    settings = dict(data=write_csv(folder / "t.csv", table(200)), refit=True, patience=9, **QUICK)
    trainer.train(logdir=folder / "run", **settings)
    return folder / "run", settings


def test_the_run_trains_on_the_validation_rows_too_for_the_chosen_epochs(refitted):
    run, settings = refitted
    first, final = results(run / "selection"), results(run)
    assert first["checkpoint_step"] < 60 and "test" not in first
    assert final["step"] == math.ceil(first["checkpoint_step"] * 180 / 160)
    assert "validation" not in final and final["test"]["examples"] == 20
    assert trainer.evaluate(run)["loss"] == pytest.approx(final["test"]["loss"])
    assert trainer.evaluate(run, settings["data"])["overlap"] == 180
    assert trainer.load(run).calibration == trainer.load(run / "selection").calibration != []


def test_a_finished_refit_stays_as_it_is(refitted):
    run, settings = refitted
    assert trainer.train(logdir=run, **settings)["test"] == trainer.train(logdir=run)["test"] == results(run)["test"]
    with pytest.raises(trainer.InputError, match="cannot change"):
        trainer.train(logdir=run, max_steps=100)


def test_it_is_resumed_bit_for_bit_in_either_stage(refitted, tmp_path, monkeypatch):
    advance, stopped = Loop._advance, set()

    def stop_once_in_each_stage(loop):
        if loop.step and loop.config.refit not in stopped:
            stopped.add(loop.config.refit)
            signal.raise_signal(signal.SIGTERM)
        loop._stride = 3
        return advance(loop)

    monkeypatch.setattr(Loop, "_advance", stop_once_in_each_stage)
    for settings in (refitted[1], {}):
        with pytest.raises(trainer.Interrupted, match=r"--logdir=\S*run$"):
            trainer.train(logdir=tmp_path / "run", **settings)
    assert trainer.train(logdir=tmp_path / "run")["test"] == results(refitted[0])["test"]
    assert_same_bits(tensors(tmp_path / "run"), tensors(refitted[0]))


def test_a_validation_file_joins_the_training_rows(tmp_path):
    parts = {"data": table(100), "validation_data": table(30, 1)}
    paths = {name: write_csv(tmp_path / f"{name}.csv", columns) for name, columns in parts.items()}
    run = RunFolder(trainer.train(logdir=tmp_path / "run", refit=True, test_fraction=0, **paths, **QUICK)["logdir"])
    train = load_data(run.record().config, run).train
    for name in ("shop", "y"):
        assert labels.spell_rows(train.table.columns[name]) == [cell for part in parts.values() for cell in part[name]]
    assert len(train) == 130


def test_it_needs_validation_data(refitted, tmp_path):
    with pytest.raises(trainer.InputError, match="--refit chooses"):
        trainer.train(logdir=tmp_path / "run", validation_fraction=0, **refitted[1])
    assert not (tmp_path / "run").exists()
