"""Runs that must end alike on any number of devices, and the check that they did."""

import numpy as np
import pytest

from tests import problems
from tests.support import curve, results, tensors

# Nothing here amplifies rounding. The batch of 25 divides evenly among neither two devices nor three.
CALM = dict(
    max_steps=50, batch_size=25, optimizer="momentum", learning_rate=0.05, clip_norm=0.5, dropout=0,
    moving_average_decay=0.9, precision="float32", hidden_units="12,12", summaries=False,
)  # fmt: skip
TEXT = dict(embedding_size=8, hidden_units=8)


def cases(folder, digits):
    images = dict(data=digits, activation="tanh")
    made = {
        "mean": images,
        "sum": images | dict(loss_reduction="sum", learning_rate=0.002, clip_norm=10, weight_decay=0.1, xla=False),
        "normalized": images | dict(batch_norm=True, xla=False),
        "tagging": problems.write_tags(folder) | TEXT,
        "language_model": problems.write_story(folder) | TEXT | dict(hidden_units="8,8"),
        "seq2seq": problems.write_pairs(folder) | TEXT | dict(model="gru"),
        "trees": problems.write_trees(folder) | TEXT,
    }
    return {name: CALM | own | dict(data=str(own["data"]), max_steps=50, dropout=0) for name, own in made.items()}


def assert_alike(run, alone):
    found, expected = tensors(run), tensors(alone)
    assert found.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], rtol=0, atol=1e-5, err_msg=name)
    for split in ("validation", "test"):
        assert results(run)[split]["examples"] == results(alone)[split]["examples"]
        assert results(run)[split]["loss"] == pytest.approx(results(alone)[split]["loss"], rel=1e-4)
    for tag in ("loss", "gradient_norm"):
        np.testing.assert_allclose(curve(run, "train", tag)[-1], curve(alone, "train", tag)[-1], rtol=1e-4)
