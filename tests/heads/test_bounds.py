"""Bounds around the true mean of generated tables, with no training."""

import types

import numpy as np
import pytest

from scripts.bounds_coverage import TABLES, generated
from trainer.config.errors import InputError
from trainer.data.batches import Examples
from trainer.encoders.categories import Categories
from trainer.heads.bounds import Bounds
from trainer.heads.residuals import Predicted, Residuals

ENCODERS = types.SimpleNamespace(
    by_input={"numbers": types.SimpleNamespace(padded=False), "levels": Categories([], [])}
)


def examples(x, **fields):
    numbers = np.stack([x[name] for name in ("a", "b", "idle")], 1).astype(np.float32)
    levels = np.searchsorted([*"pqrs"], x["shop"])[:, None].astype(np.int32)
    return Examples({"numbers": numbers, "levels": levels}, np.arange(len(levels)), **fields)


def mean(x, name=""):
    usual = 3 * x["a"] + 2 * np.sin(6 * x["b"])
    return {"claims": 100 * np.exp(3 * x["a"]), "log-normal": np.exp(usual + 0.5**2 / 2)}.get(name, usual)


def fitted(x, name="", **fields):
    power, least = (0.75, 0) if name in ("claims", "log-normal") else (0, -np.inf)
    return Bounds(Residuals.of(ENCODERS, Predicted(examples(x, **fields), mean(x, name), x["y"], power, least)))


def covered(bounds, x, level, name=""):
    lower, upper = bounds.around(mean(x, name), ENCODERS, examples(x), level).values()
    assert ((lower <= mean(x, name)) & (mean(x, name) <= upper)).all()
    assert lower.min() >= 0 or x["y"].min() < 0
    return (lower <= x["y"]) & (x["y"] <= upper)


@pytest.mark.parametrize("name", TABLES)
def test_the_calm_and_the_noisy_half_are_covered_alike(name):
    bounds, (fresh, noisy) = fitted(generated(name, 3000, 0)[0], name), generated(name, 10_000, 1)
    inside = covered(bounds, fresh, 0.9, name)
    assert [inside[noisy].mean(), inside[~noisy].mean()] == pytest.approx([0.9, 0.9], abs=0.03)
    assert covered(bounds, fresh, 0.99, name).mean() == pytest.approx(0.99, abs=0.007)


def test_the_fewest_rows_allowed_cover_as_promised_on_average():
    """With 19 rows, a new error is the least or the greatest of 20 once in ten times."""
    fresh = generated("even", 500, 1000)[0]
    shares = [covered(fitted(generated("even", 19, seed)[0]), fresh, 0.9).mean() for seed in range(40)]
    assert np.mean(shares) == pytest.approx(0.9, abs=0.03)
    fitted(generated("even", 19, 0)[0]).check(0.9, "y")
    with pytest.raises(InputError, match=r"at least 19 validation rows, and y has 18. Ask for --interval=0.89 or"):
        fitted(generated("even", 18, 0)[0]).check(0.9, "y")


def test_bounds_narrow_where_a_whole_ensemble_errs_less_than_its_folds():
    """The members of a fold add an error of their own, two thirds of the calm rows' noise."""
    random, (x, test, (fresh, noisy)) = np.random.default_rng(0), (generated("step", n, n) for n in (3000, 600, 10_000))

    def predicted(x, truth):
        return Predicted(examples(x), random.normal(mean(x), 0.2), truth, 0, -np.inf)

    validated, unseen = predicted(x[0], x[0]["y"]), [predicted(test[0], None) for _ in range(5)]
    wide, narrow = (covered(Bounds(Residuals.of(ENCODERS, validated, it)), fresh, 0.9) for it in ((), unseen))
    assert 0.9 < narrow[~noisy].mean() < wide[~noisy].mean() - 0.015
    assert narrow[noisy].mean() == pytest.approx(0.9, abs=0.02)


def test_narrowing_leaves_the_error_that_all_folds_share():
    """All folds answer too high, and the truth has a sharp lower edge."""
    random, (x, test, fresh) = np.random.default_rng(0), (generated("even", n, n)[0] for n in (3000, 600, 10_000))
    x["y"], fresh["y"] = (mean(it) - 2 + random.exponential(1, len(it["y"])) for it in (x, fresh))
    validated, *unseen = (
        Predicted(examples(it), random.normal(mean(it), 0.3), it["y"], 0, -np.inf) for it in (x, *[test] * 5)
    )
    assert 0.89 < covered(Bounds(Residuals.of(ENCODERS, validated, unseen)), fresh, 0.9).mean() < 0.96


def test_rows_count_by_their_weights():
    """The noise depends on nothing that the model reads."""
    random, (x, fresh) = np.random.default_rng(0), (generated("even", rows, rows)[0] for rows in (3000, 10_000))
    heavy = np.arange(3000) % 2 == 0
    x["y"] = mean(x) + random.normal(0, np.where(heavy, 0.5, 50))
    inside = covered(fitted(x, row_weights=np.where(heavy, 1, 1e-4)), fresh, 0.9)
    assert inside.mean() == pytest.approx(0.9, abs=0.03)


def test_the_errors_of_a_group_are_not_learnt_from_its_other_rows():
    """Taken as 2,000 independent rows, these give bounds that cover 74%."""
    fresh, shares = generated("even", 2000, 1000)[0], []
    for seed in range(5):
        x = {name: values.repeat(10) for name, values in generated("even", 200, seed)[0].items()}
        shares.append(covered(fitted(x, units=np.arange(2000) // 10), fresh, 0.9).mean())
    assert np.mean(shares) == pytest.approx(0.9, abs=0.03)
