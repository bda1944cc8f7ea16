"""Which of a target's values stand for gaps."""

import numpy as np
import pytest

from trainer.data import marks
from trainer.data.table import Column, Table

COLUMNS = {
    "around 10": lambda random, rows: random.normal(10, 8, rows).round(1),
    "around 50": lambda random, rows: random.normal(50, 10, rows).round(1),
    "skewed": lambda random, rows: random.lognormal(5, 0.5, rows).round(2),
    "ages": lambda random, rows: random.integers(18, 90, rows),
    "counts": lambda random, rows: random.integers(0, 30, rows),
    "floors": lambda random, rows: random.integers(1, 30, rows),
    "two": lambda random, rows: random.integers(0, 2, rows),
    "changes": lambda random, rows: random.normal(0, 10, rows).clip(-19).round(),
    "prices": lambda random, rows: random.choice(np.arange(199, 2000, 100), rows),
    "small prices": lambda random, rows: random.choice(np.arange(4, 50, 2), rows) + 0.99,
}


def gaps(name, value, every=20, rows=600, seed=0, task="regression", literal=()):
    values = COLUMNS[name](np.random.default_rng(seed), rows).astype(float)
    values[::every] = value
    table = Table("t.csv", {"y": Column("number", values)})
    found = marks.blanked(table, marks.fit(table, {"y": task}, literal))
    return np.flatnonzero(np.isnan(found.columns["y"].values)).tolist()


@pytest.mark.parametrize(
    ("name", "mark"),
    [("around 10", -99), ("around 50", -1), ("skewed", -9), ("ages", -7), ("counts", -9), ("around 50", 999)],
)
def test_a_repeated_value_far_from_the_rest_is_a_mark_unless_the_column_is_named(name, mark, caplog):
    for seed, rows in enumerate([200, 600, 600, 5000]):
        assert gaps(name, mark, rows=rows, seed=seed) == list(range(0, rows, 20))
    assert "--column_types=y:number" in caplog.text
    assert not gaps(name, mark, literal=["y"])


@pytest.mark.parametrize(
    ("name", "value"),
    [("counts", -1), ("floors", -1), ("two", -1), ("changes", -25), ("prices", 9999), ("small prices", 999.99)],
)
def test_a_value_that_may_be_real_is_kept(name, value):
    assert not any(gaps(name, value, seed=seed) for seed in range(4))


def test_a_class_a_lone_value_and_the_usual_outcome_are_no_marks():
    assert not gaps("ages", -1, task="classification")
    assert not gaps("ages", -5, every=600)
    assert not gaps("skewed", -10, every=2)


def test_a_doubtful_positive_value_is_kept_and_named(caplog):
    assert not gaps("counts", 999, literal=["y"]) and not caplog.text
    assert not gaps("prices", 9999) and "'y' is often 9999" in caplog.text
