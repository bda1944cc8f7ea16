"""Real runs, saved at every step, beside tf.compat.v1.train on the same batches."""

import numpy as np
import pytest
import tensorflow as tf

from tests.support import curve, read_idx, tensors
from trainer.config.optimizers import OPTIMIZERS
from trainer.config.request import settings_from
from trainer.data.batches import Examples, Order
from trainer.optimizers.schedules import learning_rates

pytestmark = pytest.mark.usefixtures("graphs_as_traced")

v1 = tf.compat.v1.train
STEPS, BATCH = 6, 25
NAMES = ["dense_1/kernel", "dense_1/bias", "output/kernel", "output/bias"]
PLAIN = dict(
    hidden_units=8, activation="tanh", standardize=False, validation_fraction=0, batch_size=BATCH, xla=True,
    bias_initializer="normal", max_steps=STEPS, save_every=1, keep_checkpoints=STEPS, lr_schedule="constant",
    learning_rate=0.05, precision="float32",
)  # fmt: skip

# name: (our settings, the twin given its rate and the global step)
TWINS = {
    "sgd": ({}, lambda rate, step: v1.GradientDescentOptimizer(rate)),
    "momentum": ({}, lambda rate, step: v1.MomentumOptimizer(rate, 0.9)),
    "momentum nesterov": (
        dict(momentum=0.7, nesterov=True),
        lambda rate, step: v1.MomentumOptimizer(rate, 0.7, use_nesterov=True),
    ),
    "adagrad": ({}, lambda rate, step: v1.AdagradOptimizer(rate)),
    "adagrad_da": (
        dict(keep_initial_weights=False, adagrad_da_l1=1e-4, adagrad_da_l2=0.1),
        lambda rate, step: v1.AdagradDAOptimizer(rate, step, 0.1, 1e-4, 0.1),
    ),
    "adagrad_da offset": ({}, lambda rate, step: v1.AdagradDAOptimizer(rate, step)),
    "adam": ({}, lambda rate, step: v1.AdamOptimizer(rate)),
    "adamw": (
        dict(weight_decay=0.3, adam_beta1=0.8, adam_beta2=0.9, opt_epsilon=1e-4),
        lambda rate, step: v1.AdamOptimizer(rate, 0.8, 0.9, 1e-4),
    ),
    "ftrl": (
        dict(keep_initial_weights=False, ftrl_l1=1e-4, ftrl_l2=0.1, ftrl_learning_rate_power=-0.4),
        lambda rate, step: v1.FtrlOptimizer(rate, -0.4, 0.1, 1e-4, 0.1),
    ),
    "ftrl offset": ({}, lambda rate, step: v1.FtrlOptimizer(rate)),
    "rmsprop": ({}, lambda rate, step: v1.RMSPropOptimizer(rate)),
    "rmsprop momentum": (
        dict(rmsprop_decay=0.5, rmsprop_momentum=0.3),
        lambda rate, step: v1.RMSPropOptimizer(rate, 0.5, 0.3),
    ),
    "adadelta": (dict(learning_rate=5.0), lambda rate, step: v1.AdadeltaOptimizer(rate)),
}
REPLICAS = dict(virtual_devices=3, device="cpu:0,cpu:1", xla=False)
REPLICATED = {name.split()[0]: name for name in TWINS}.values()  # each optimizer's last entry


@pytest.fixture(scope="module")
def first_weights(tmp_path_factory, digits):
    """A step at a rate of 1e-30 changes nothing in float32."""
    import trainer

    run = tmp_path_factory.mktemp("first")
    trainer.train(**PLAIN | dict(data=digits, logdir=run, optimizer="sgd", learning_rate=1e-30, max_steps=1))
    return tensors(run)


def follow(digits, first, twin, settings, rate=lambda step: None, offset=False):
    """Yields the twin's weights after each step, with the step's variable."""
    images = read_idx(digits / "train-images-idx3-ubyte").reshape(1000, -1) / np.float32(255)
    labels = np.eye(10, dtype="f")[read_idx(digits / "train-labels-idx1-ubyte")]
    variables = [tf.Variable(first[name] * (not offset)) for name in NAMES]
    step = tf.Variable(0, dtype=tf.int64)
    optimizer = twin(rate(step) or settings["learning_rate"], step)
    decay, decoupled = settings.get("weight_decay", 0), settings["optimizer"] == "adamw"

    def weights():
        return [v + first[name] if offset else v for name, v in zip(NAMES, variables, strict=True)]

    for rows in Order(Examples({}, np.arange(1000)), BATCH, seed=1).rows(0, STEPS):
        with tf.GradientTape() as tape:
            w1, b1, w2, b2 = weights()
            logits = tf.tanh(tf.matmul(images[rows], w1) + b1) @ w2 + b2
            losses = tf.losses.categorical_crossentropy(labels[rows], logits, True, settings.get("label_smoothing", 0))
            loss = tf.reduce_sum(losses) if settings.get("loss_reduction") == "sum" else tf.reduce_mean(losses)
            loss += 0 if decoupled else decay * (tf.nn.l2_loss(w1) + tf.nn.l2_loss(w2))
        gradients = tape.gradient(loss, variables)
        if settings.get("clip_norm"):
            gradients, _ = tf.clip_by_global_norm(gradients, settings["clip_norm"])
        for kernel in variables[::2] if decoupled else ():
            kernel.assign(kernel * (1 - settings["learning_rate"] * decay))
        optimizer.apply_gradients(zip(gradients, variables, strict=True), global_step=step)
        yield weights(), step


def assert_close(run, step, expected, suffix=""):
    saved = tensors(run, int(step))
    for name, value in zip(NAMES, expected, strict=True):
        np.testing.assert_allclose(saved[name + suffix], value, rtol=2e-4, atol=2e-5, err_msg=f"{name} at {step}")


def test_every_optimizer_has_a_twin():
    assert {name.split()[0] for name in TWINS} == set(OPTIMIZERS)


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        *(pytest.param(name, {}, id=name) for name in TWINS),
        *(pytest.param(name, REPLICAS, id=f"{name} on replicas") for name in REPLICATED),
    ],
)
def test_optimizers(train, digits, first_weights, name, layout):
    own, twin = TWINS[name]
    settings = PLAIN | own | layout | {"optimizer": name.split()[0]}
    run = train(**settings)
    for weights, step in follow(digits, first_weights, twin, settings, offset="offset" in name):
        assert_close(run, step, weights)
    assert np.abs(weights[2] - first_weights["output/kernel"]).max() > 1e-3, "the steps dwarf the tolerance"


@pytest.mark.parametrize(
    "own", [dict(weight_decay=0.1, clip_norm=0.3, label_smoothing=0.2), dict(loss_reduction="sum", xla=False, shards=3)]
)
def test_penalty_clipping_smoothing_and_summing(train, digits, first_weights, own):
    settings = PLAIN | own | {"optimizer": "sgd"}
    run = train(**settings)
    for weights, step in follow(digits, first_weights, TWINS["sgd"][1], settings):
        assert_close(run, step, weights)


@pytest.mark.parametrize(("staircase", "ramp"), [(False, True), (True, False)])
def test_decay_and_average(train, digits, first_weights, staircase, ramp):
    settings = PLAIN | dict(optimizer="momentum", lr_schedule="exponential", decay_steps=2, decay_rate=0.6)
    run = train(**settings, staircase=staircase, moving_average_decay=0.35, moving_average_ramp=ramp, log_every=1)
    average = None
    for weights, step in follow(
        digits,
        first_weights,
        TWINS["momentum"][1],
        settings,
        lambda s: v1.exponential_decay(0.05, s, 2, 0.6, staircase),
    ):
        if average is None:  # its shadows start from the values that it first sees
            copies = [tf.Variable(first_weights[name]) for name in NAMES]
            average = tf.train.ExponentialMovingAverage(0.35, step if ramp else None)
            average.apply(copies)
        for copy, weight in zip(copies, weights, strict=True):
            copy.assign(weight)
        average.apply(copies)
        assert_close(run, step, weights)
        assert_close(run, step, map(average.average, copies), "/ExponentialMovingAverage")
    rates = [float(v1.exponential_decay(0.05, step, 2, 0.6, staircase)()) for step in range(STEPS)]
    assert [rate for _, rate in curve(run, "train", "learning_rate")] == pytest.approx(rates)


def test_zero_debiasing(train):
    run = train(**PLAIN, moving_average_decay=0.9, moving_average_ramp=False, moving_average_zero_debias=True)
    biased = [0] * len(NAMES)
    for step in range(1, STEPS + 1):
        biased = [0.9 * b + 0.1 * tensors(run, step)[name] for b, name in zip(biased, NAMES, strict=True)]
        assert_close(run, step, [b / (1 - 0.9**step) for b in biased], "/ExponentialMovingAverage")


@pytest.mark.parametrize(
    ("settings", "twin"),
    [
        (dict(lr_schedule="linear", end_learning_rate=0.1), lambda s: v1.polynomial_decay(2.0, s, 20, 0.1)),
        (dict(lr_schedule="cosine", end_learning_rate=0.2), lambda s: v1.cosine_decay(2.0, s, 20, 0.1)),
        (
            dict(lr_schedule="piecewise", lr_boundaries="3,9", lr_values="1,0.4,0.3"),
            lambda s: v1.piecewise_constant(s, [3, 9], [1.0, 0.4, 0.3]),
        ),
        (dict(lr_schedule="piecewise", lr_boundaries="3"), lambda s: v1.piecewise_constant(s, [3], [2.0, 1.0])),
    ],
)
def test_schedules(settings, twin):
    config = settings_from(dict(learning_rate=2, warmup_steps=0, decay_steps=20) | settings)
    expected = [float(twin(step)()) for step in range(25)]
    assert learning_rates(config, np.arange(25)) == pytest.approx(expected, rel=1e-5)


def test_warm_up_rises_to_the_peak_where_linear_decay_starts():
    config = settings_from(dict(learning_rate=1, lr_schedule="linear", warmup_steps=4, decay_steps=8))
    assert learning_rates(config, np.arange(9)).tolist() == [0.25, 0.5, 0.75, 1, 1, 0.75, 0.5, 0.25, 0]
