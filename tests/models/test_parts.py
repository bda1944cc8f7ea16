import math

import keras
import numpy as np
import pytest
import tensorflow as tf

from trainer.config.models import ACTIVATION, INITIALIZER
from trainer.config.request import settings_from
from trainer.models import initializers, layers
from trainer.models.noise import Augment, Dropout
from trainer.models.scopes import in_scope

TRUNCATED = 0.8796  # the deviation of a unit normal that is cut at 2

# spec: (mean, deviation, largest distance from the mean) of a 200x300 kernel
MOMENTS = {
    "zeros": (0, 0, 0),
    "ones": (1, 0, 0),
    "constant:value=0.25": (0.25, 0, 0),
    "normal:mean=1,stddev=2": (1, 2, math.inf),
    "truncated_normal:stddev=0.1": (0, 0.1 * TRUNCATED, 0.2),
    "uniform:minval=1,maxval=3": (2, 1 / 3**0.5, 1),
    "uniform_unit_scaling:factor=2": (0, 2 / 200**0.5, 2 * (3 / 200) ** 0.5),
    "gamma:alpha=4,beta=8": (0.5, 0.25, math.inf),
    "xavier_uniform": (0, (2 / 500) ** 0.5, (6 / 500) ** 0.5),
    "xavier_normal": (0, (2 / 500) ** 0.5, math.inf),
    "he_uniform": (0, 0.1, (6 / 200) ** 0.5),
    "he_normal": (0, 0.1, math.inf),
    "orthogonal:gain=3": (0, 3 / 300**0.5, math.inf),
}


def test_every_initializer_is_covered():
    assert {spec.partition(":")[0] for spec in MOMENTS} == set(INITIALIZER.choices) == set(initializers.INITIALIZERS)


@pytest.mark.parametrize("spec", MOMENTS)
def test_initializers(spec):
    mean, deviation, reach = MOMENTS[spec]
    kernel = np.array(initializers.create(INITIALIZER.parse(spec))((200, 300)))
    assert kernel.mean() == pytest.approx(mean, abs=0.03 * deviation + 1e-6)
    assert kernel.std() == pytest.approx(deviation, rel=0.03)
    assert np.abs(kernel - mean).max() <= reach + 1e-6
    if spec.startswith("orthogonal"):
        np.testing.assert_allclose(kernel @ kernel.T, 9 * np.eye(200), atol=1e-4)


def test_dropout_drops_its_share_independently():
    layer, x = Dropout(0.3), tf.ones([500, 400])
    first, second = layer(x, training=True).numpy(), layer(x, training=True).numpy()
    assert np.unique(first) == pytest.approx([0, 1 / 0.7])
    assert (first == 0).mean() == pytest.approx(0.3, abs=0.005)
    for a, b in ((first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1])):
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.01
    assert layer(x).numpy().all()


@pytest.mark.parametrize("flip", [False, True])
def test_augmentation_makes_every_shift_and_nothing_else(flip):
    image = np.arange(30, dtype="f").reshape(5, 6)
    padded = np.pad(image, 1, "edge")
    expected = [padded[y : y + 5, x : x + 6] for y in range(3) for x in range(3)]
    expected += [shifted[:, ::-1] for shifted in expected] * flip
    found = Augment(1, flip)(np.tile(image[None, ..., None], (400, 1, 1, 1)), training=True).numpy()
    assert {picture.tobytes() for picture in found} == {picture.tobytes() for picture in expected}


def test_scopes_end_at_a_boundary():
    assert in_scope("dense_1/kernel", ["dense"])
    assert in_scope("dense_1/kernel", ["other", "dense_1/"])
    assert in_scope("dense_1/kernel", ["dense_1/kernel"])
    assert not in_scope("dense_10/kernel", ["dense_1"])


@pytest.mark.parametrize("activation", ACTIVATION.choices)
def test_a_pooled_convolution_is_what_keras_computes(activation):
    config = settings_from({"bias_initializer": "normal:stddev=2"})
    specs = [dict(type="conv", filters=3, kernel_size=2, activation=activation), dict(type="max_pool")]
    x = keras.Input((5, 5, 2))
    ours = keras.Model(x, layers.stack(config, x, specs))
    theirs = keras.Sequential([x, keras.layers.Conv2D(3, 2, activation=activation), keras.layers.MaxPooling2D()])
    theirs.set_weights(ours.get_weights())
    images = np.random.default_rng(0).normal(size=(16, 5, 5, 2))
    np.testing.assert_allclose(ours(images), theirs(images), atol=1e-6)
