import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trainer.data import roles
from trainer.data.batches import Examples, Order
from trainer.data.splits import Split
from trainer.data.table import Column, Table

quick = settings(derandomize=True, deadline=None, max_examples=60)


@quick
@given(st.integers(1, 50), st.integers(1, 70), st.integers(0, 30))
def test_each_pass_holds_each_example_once_from_any_step(size, batch_size, start):
    examples = Examples({}, np.arange(size) * 2)
    rows = Order(examples, batch_size, seed=3).rows(0, start + 3 * size)
    assert (np.sort(rows.ravel()[: 3 * size].reshape(3, size)) == examples.rows).all()
    assert (Order(examples, batch_size, seed=3).rows(start, 2) == rows[start : start + 2]).all()


def split_of(**columns):
    table = Table("t", {name: Column("number", np.array(values, float)) for name, values in columns.items()})
    return Split(table, np.arange(len(table)))


def test_counters_and_named_ids_are_left_out_but_distinct_measurements_are_not():
    random = np.random.default_rng(0)
    large = random.choice(10**6, 50, replace=False)
    split = split_of(row=range(1, 51), userId=large, paid=large, year=range(1970, 2020), half=[1, np.nan] * 25)
    assert roles.useless_columns(split, list(split.table.columns)) == {"row": "identifier", "userId": "identifier"}


@pytest.mark.parametrize(
    ("values", "task"),
    [([0, 1] * 50, "classification"), (list(range(3, 10)) * 20, "classification"), (range(100), "regression"),
     (list(range(26)) * 9, "classification"),
     ([0.5, 1.5, 2.5] * 30, "regression")],
)  # fmt: skip
def test_the_task_follows_from_the_target(values, task):
    assert roles.infer_task(split_of(y=values).table, "y") == task


def test_a_giveaway_is_told_from_a_strong_feature():
    random = np.random.default_rng(0)
    y = random.normal(size=500)
    split = split_of(
        y=y,
        sign=y > 0,
        rare=y > 2.3,
        copy=np.exp(y),
        strong=y + random.normal(0, 0.3, 500),
        flat=y * 0 + random.integers(0, 2, 500),
    )
    assert [name for name in ("copy", "strong", "flat") if roles.gives_away(split, name, "y", "regression")] == ["copy"]
    for target in ("sign", "rare"):
        found = [name for name in ("copy", "strong", "flat") if roles.gives_away(split, name, target, "classification")]
        assert found == ["copy"]
