import numpy as np
import pytest

from trainer.config.errors import InputError
from trainer.data.splitting import folds

ROWS = 600


def table(**more):
    random = np.random.default_rng(0)
    return {"x": random.normal(size=ROWS), "z": random.normal(size=ROWS), "y": random.choice(["a", "b"], ROWS)} | more


def dealt(data, count=5):
    return folds.deal(data.spec.splitter, data.train, data.target, data.task, count, 0)


def test_folds_are_even_in_size_and_in_classes(load):
    data = load(table())
    fold, labels = dealt(data), data.train.values("y")
    assert np.ptp(np.bincount(fold)) <= 1
    assert np.ptp(np.bincount(fold[labels == 0])) <= 3


def test_copies_stay_in_one_fold(load):
    data = load({name: np.tile(values, 2) for name, values in table().items()})
    assert len(set(zip(data.train.values("x"), dealt(data), strict=True))) == len(set(data.train.values("x")))


def test_groups_stay_in_one_fold(load):
    data = load(table(shop=[f"s{row % 20}" for row in range(ROWS)]), group_column="shop")
    fold, shops = dealt(data), data.train.values("shop")
    assert len(set(zip(shops, fold, strict=True))) == len(set(shops))
    assert set(fold) == set(range(5))
    with pytest.raises(InputError, match="different values of 'shop' outside the test split, too few for 19 folds"):
        dealt(data, 19)


def test_folds_by_time_are_stretches_with_the_earliest_first(load):
    data = load(table(day=np.random.default_rng(1).permutation(ROWS) // 3), time_column="day")
    fold, days = dealt(data), data.train.values("day")
    assert all(days[fold == k].max() < days[fold == k + 1].min() for k in range(4))
