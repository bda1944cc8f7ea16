"""The intervals that users get: in results.json and from `evaluate`, by the units that the run's split implies."""

import numpy as np
import pytest

import trainer
from tests.support import results, write_csv


def visits(groups, seed):
    """Each site's rows are off by the same amount."""
    random = np.random.default_rng(seed)
    x, site = random.normal(size=groups * 20), np.repeat(np.arange(groups), 20)
    return {"site": site + 1000 * seed, "x": x, "y": x + random.normal(size=groups)[site]}


def width(scores):
    return np.ptp(scores["intervals"]["mae"])


@pytest.mark.parametrize("role", ["group_column", "time_column"])
def test_rows_that_hang_together_widen_the_interval(train, tmp_path, graphs_as_traced, role):
    data = write_csv(tmp_path / "visits.csv", visits(100, 0))
    run = train(data=data, target="y", model="softmax", xla=False, learning_rate=0.1, **{role: "site"})
    model, test = trainer.load(run), results(run)["test"]
    assert all(low < test[name] < high for name, (low, high) in test["intervals"].items())
    assert list(test["intervals"]) == ["loss", "rmse", "mae", "r2"]
    assert model.evaluate()["intervals"] == test["intervals"]
    new = visits(10, 1)
    together, mixed = (
        model.evaluate(write_csv(tmp_path / "new.csv", new | {"site": sites}))
        for sites in (new["site"], np.random.default_rng(0).permutation(new["site"]))
    )
    assert width(together) > 2 * width(mixed)
