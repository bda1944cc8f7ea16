"""predict --interval, from training to the answer."""

import shutil

import numpy as np
import pytest

import trainer
from scripts.bounds_coverage import generated
from tests.support import write_csv

pytestmark = pytest.mark.usefixtures("graphs_as_traced")
NOISE = "by an idle input"
QUICK = {"target": "y", "xla": False, "summaries": False}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Its data is in memory, so the folder is all that is left."""
    run = tmp_path_factory.mktemp("bounds") / "run"
    trainer.train(data=generated(NOISE, 3000, 0)[0], logdir=run, max_steps=200, **QUICK)
    return run


def test_bounds_widen_with_noise_that_the_prediction_does_not_show(run):
    model, (fresh, noisy) = trainer.load(run), generated(NOISE, 10_000, 1)
    answer = model.predict(fresh, interval=0.9)
    assert list(answer) == ["prediction", "lower", "upper"]
    lower, upper = np.array(answer["lower"]), np.array(answer["upper"])
    inside = (lower <= fresh["y"]) & (fresh["y"] <= upper)
    assert [inside[noisy].mean(), inside[~noisy].mean()] == pytest.approx([0.9, 0.9], abs=0.03)
    assert (upper - lower)[noisy].mean() > 2 * (upper - lower)[~noisy].mean()
    row = model.predict({name: values[7:8] for name, values in fresh.items()}, interval=0.9)
    assert row["upper"] == pytest.approx([upper[7]], rel=1e-4)
    with pytest.raises(trainer.InputError, match="needs at least 199,999 validation rows"):
        model.predict(fresh, interval=0.99999)
    with pytest.raises(trainer.InputError, match=r"For 90%, write 0\.9\."):
        model.predict(fresh, interval=90)


def test_no_bound_depends_on_a_test_label(train):
    data, test, fresh = (generated(NOISE, 300, seed)[0] for seed in range(3))
    runs = [train(data=data, test_data=test | {"y": y}, ensemble=15, **QUICK) for y in (test["y"], test["y"][::-1] / 2)]
    first, second = (trainer.predict(run, fresh, interval=0.8) for run in runs)
    assert first == second


def test_a_run_without_its_residuals_measures_them_or_says_why_it_cannot(train, tmp_path):
    data = write_csv(tmp_path / "claims.csv", generated("claims", 400, 0)[0])
    run, fresh = train(data=data, model="mlp", **QUICK), generated("claims", 50, 1)[0]
    stored = trainer.predict(run, fresh, interval=0.8)
    assert min(stored["lower"]) == 0
    (run / "residuals.npz").write_bytes((run / "residuals.npz").read_bytes()[:-40])
    assert trainer.predict(run, fresh, interval=0.8)["upper"] == pytest.approx(stored["upper"], rel=1e-4)
    shutil.move(data, tmp_path / "moved.csv")
    with pytest.raises(trainer.InputError, match=r"has not stored.*If it has moved, say where"):
        trainer.predict(run, fresh, interval=0.8)


def test_a_refitted_run_takes_the_errors_of_its_first_run(train):
    run, fresh = train(data=generated(NOISE, 400, 0)[0], model="mlp", refit=True, **QUICK), generated(NOISE, 900, 1)[0]
    answer = trainer.predict(run, fresh, interval=0.8)
    assert np.mean((answer["lower"] <= fresh["y"]) & (fresh["y"] <= answer["upper"])) == pytest.approx(0.8, abs=0.15)
    with pytest.raises(trainer.InputError, match="selection is the run that held them out"):
        trainer.evaluate(run, on="validation")
