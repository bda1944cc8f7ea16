import numpy as np
import pytest

from trainer.data.batches import Examples


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_the_scale_of_weights_does_not_reach_a_batch(scale):
    examples = Examples({"x": np.arange(5)}, np.array([0, 2, 3])).weighted(np.array([1.0, 0.0, 5.0]) * scale)
    assert examples.weights == pytest.approx([0.5, 0, 2.5])
    assert examples.for_training().take(np.array([3, 0]))["weight"] == pytest.approx([2.5, 0.5])


def test_weights_have_a_mean_of_one_over_tokens():
    examples = Examples({}, np.arange(2), counts=np.array([3, 1])).weighted(np.array([1.0, 5.0]))
    assert examples.weights == pytest.approx([0.5, 2.5])


def test_a_batch_has_no_weight_unless_rows_do():
    examples = Examples({"x": np.arange(5)}, np.arange(5)).weighted(None)
    assert examples.weights is None
    assert list(examples.for_training().take(np.arange(2))) == ["x"]
