import numpy as np
import pytest
import yaml
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import trainer
from tests.problems import write_tags
from tests.support import assert_same_bits, curve, flags, read_idx, results, steps_saved, tensors, write_idx
from trainer.engine import feed

AVERAGE = "/ExponentialMovingAverage"
NOISY = dict(dropout=0.2, augment=True, augment_flip=True, xla=True, max_steps=30)


@pytest.mark.parametrize(
    "settings",
    [
        dict(model="cnn", filters="8,8", precision="bfloat16"),
        dict(model="rnn", hidden_units="32,32"),
        dict(model="gru", bidirectional=True, precision="bfloat16"),
        dict(model="lstm", unroll=True, hidden_units=32, shards=1),
        dict(
            layers=[
                dict(type="conv", filters=8, kernel_size=3, activation="relu"),
                "avg_pool",
                dict(type="gru", units=24),
                dict(type="conv", filters=24, kernel_size=2),
                "layer_norm",
                "global_max_pool",
                dict(type="dense", units=24, initializer="he_normal", name="last"),
            ]
        ),
    ],
    ids=["cnn", "rnn", "gru", "lstm", "layers"],
)
def test_models_learn(train, settings):
    run = train(max_steps=120, learning_rate=0.01, summaries=True, **settings)
    assert results(run)["test"]["accuracy"] > 0.55
    assert {value.dtype.name for name, value in tensors(run).items() if name != "global_step"} == {"float32"}


def test_weights_follow_from_the_seed_alone(train, monkeypatch):
    first = tensors(train(**NOISY))
    monkeypatch.setitem(feed.RESIDENT_BYTES, "CPU", 0)  # streamed, as data larger than memory is
    assert_same_bits(first, tensors(train(**NOISY, log_every=1, save_every=7, eval_every=4, test_every=9)))
    assert not np.array_equal(first["output/kernel"], tensors(train(**NOISY, seed=2))["output/kernel"])


@pytest.mark.usefixtures("graphs_as_traced")
def test_a_stored_config_repeats_the_run_and_is_derived_again(train, tmp_path):
    first = train()
    trainer.train(first / "config.yaml", logdir=tmp_path / "again")
    assert_same_bits(tensors(first), tensors(tmp_path / "again"))
    trainer.train(first / "config.yaml", logdir=tmp_path / "other", optimizer="sgd")
    adam, sgd = (yaml.safe_load((run / "config.yaml").read_text()) for run in (first, tmp_path / "other"))
    assert adam["learning_rate"] is None
    assert sgd["derived"]["learning_rate"] > 10 * adam["derived"]["learning_rate"]


@pytest.mark.usefixtures("graphs_as_traced")
def test_the_test_split_chooses_nothing(train, digits, tmp_path):
    for file in digits.iterdir():
        values = read_idx(file)
        write_idx(tmp_path / file.name, values[::-1] if file.name.startswith("t10k-labels") else values)
    settings = dict(eval_every=5, test_every=5, hidden_units=16, batch_size=32, xla=False)
    honest, spoilt = train(**settings), train(**settings, data=tmp_path)
    assert_same_bits(tensors(honest), tensors(spoilt))
    assert results(honest)["validation"] == results(spoilt)["validation"]
    assert results(honest)["test"]["loss"] < results(spoilt)["test"]["loss"]


@pytest.mark.parametrize("weights", ["average", "raw"])
@pytest.mark.usefixtures("graphs_as_traced")
def test_scores_are_those_of_the_chosen_weights(train, digits, weights):
    run = train(model="softmax", standardize=False, validation_fraction=0, weights=weights, lr_schedule="constant")
    saved, suffix = tensors(run), AVERAGE * (weights == "average")
    images = read_idx(digits / "t10k-images-idx3-ubyte").reshape(200, -1) / 255
    labels = read_idx(digits / "t10k-labels-idx1-ubyte")
    logits = images @ saved["output/kernel" + suffix] + saved["output/bias" + suffix]
    loss = np.mean(np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(200), labels])
    assert results(run)["test"]["loss"] == pytest.approx(loss, rel=1e-5)
    assert results(run)["test"]["accuracy"] == np.mean(logits.argmax(axis=1) == labels)


@pytest.mark.usefixtures("graphs_as_traced")
def test_normalization_statistics_are_measured_under_the_averaged_weights(train, digits):
    slow = dict(moving_average_decay=0.99, moving_average_ramp=False, lr_schedule="constant", learning_rate=0.05)
    saved = tensors(train(batch_norm=True, standardize=False, validation_fraction=0, batch_size=250, **slow))
    hidden = read_idx(digits / "train-images-idx3-ubyte").reshape(1000, -1) / 255 @ saved["dense_1/kernel" + AVERAGE]
    np.testing.assert_allclose(saved["batch_norm_1/moving_mean" + AVERAGE], hidden.mean(axis=0), atol=0.03)
    np.testing.assert_allclose(saved["batch_norm_1/moving_variance" + AVERAGE], hidden.var(axis=0), rtol=0.08)
    assert not np.allclose(saved["batch_norm_1/moving_variance"], hidden.var(axis=0), rtol=0.5)


@pytest.mark.usefixtures("graphs_as_traced")
def test_the_best_and_the_latest_few_are_kept_and_patience_stops(train):
    overfit = dict(hidden_units=256, learning_rate=0.02, lr_schedule="constant", calibrate=False)
    run = train(max_steps=5000, eval_every=30, patience=4, keep_checkpoints=2, **overfit)
    steps, losses = zip(*curve(run, "validation", "loss"), strict=True)
    best = steps[np.argmin(losses)]
    assert (results(run)["step"], results(run)["checkpoint_step"]) == (best + 4 * 30, best)
    assert steps_saved(run) == [best, *steps[-2:]]
    assert results(run)["validation"]["loss"] == pytest.approx(min(losses))
    assert trainer.evaluate(run)["loss"] == results(run)["test"]["loss"]


@pytest.mark.usefixtures("graphs_as_traced")
def test_events(train):
    run = train(log_every=1, eval_every=10, summaries=True)
    events = EventAccumulator(str(run / "train")).Reload()
    assert set(events.Tags()["scalars"]) >= {"loss", "accuracy", "learning_rate", "examples_per_second"}
    assert "ResourceApplyAdam" in {node.op for node in events.Graph().node}
    assert [step for step, _ in curve(run, "validation", "accuracy")] == [10, 20]
    assert curve(run, "test", "accuracy") == [(20, pytest.approx(results(run)["test"]["accuracy"]))]
    each = [loss for _, loss in curve(run, "train", "loss")]
    means = [pytest.approx(np.mean(each[start : start + 8])) for start in (0, 8, 16)]
    assert curve(train(log_every=8), "train", "loss") == list(zip([8, 16, 20], means, strict=True))


def test_divergence_names_the_step_and_keeps_the_last_good_checkpoint(cli, digits, tmp_path):
    jump = dict(optimizer="sgd", lr_schedule="piecewise", lr_boundaries=11, lr_values="0.1,1e38", hidden_units=8)
    result = cli(*flags(data=digits, logdir="run", max_steps=100, save_every=5, **jump))
    assert result.status == 1
    assert "at step 14." in result.err
    assert "checkpoint, at step 10, is kept" in result.err
    assert results(tmp_path / "run")["status"] == "failed"
    assert steps_saved(tmp_path / "run") == [5, 10]
    assert trainer.evaluate(tmp_path / "run")["accuracy"] > 0.1


@pytest.mark.usefixtures("graphs_as_traced")
def test_a_tagged_token_weighs_the_same_in_any_batch(train, tmp_path):
    """Small steps through one pass then add up to one gradient, however the sentences were batched."""
    common = write_tags(tmp_path) | dict(
        validation_fraction=0, test_fraction=0, max_steps=None, epochs=1, model="softmax", embedding_size=4, shards=1,
        optimizer="sgd", lr_schedule="constant",
    )  # fmt: skip
    whole, cut = (tensors(train(batch_size=size, learning_rate=1e-6 * size, **common)) for size in (400, 20))
    np.testing.assert_allclose(cut["output/bias"], whole["output/bias"], rtol=2e-3)
