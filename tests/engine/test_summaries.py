"""The contents of TensorBoard's tabs, read back with its own loader."""

import functools
import html
import io
import re

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugin_util import markdown_to_safe_html
from tensorboard.plugins.pr_curve import summary as pr_summary
from tensorboard.util.tensor_util import make_ndarray

import trainer
from tests.support import assert_same_bits, curve, read_idx, results, rows, shown, tensors
from trainer.artifacts.board import values
from trainer.artifacts.board.graph import STAGES

PLAIN = dict(model="softmax", standardize=False, validation_fraction=0, label_smoothing=0)


@pytest.fixture
def train(train):
    return functools.partial(train, summaries=True)


def test_looking_inside_changes_no_weight_and_writes_little(train, capsys):
    common = dict(model="lstm", dropout=0.2, augment=True, max_steps=60, eval_every=2, save_every=60, hidden_units=8)
    watched = train(profile=True, **common)
    assert_same_bits(tensors(watched), tensors(train(summaries=False, **common)))
    assert list(shown(watched, "train")["output/kernel/weights"]) == list(range(0, 61, 6))
    assert [step for step, _ in curve(watched, "validation_raw", "loss")] == list(range(6, 61, 6))
    assert re.search(r"\nlayer +forward ms.*\nlstm_1 ", capsys.readouterr().err)
    events = EventAccumulator(str(watched / "train")).Reload()
    nodes = {node.name: node for node in events.Graph().node}
    assert {name.partition(":")[0] for node in nodes.values() for name in node.input} <= nodes.keys()
    assert all(node.device.endswith("CPU:0") for node in nodes.values())
    profile = tf.compat.v1.RunMetadata.FromString(shown(watched, "train")["profile at step 0"][1].item())
    timed = {stats.node_name for stats in profile.step_stats.dev_stats[0].node_stats}
    assert "lstm_1/forward/while/body/MatMul" in timed & nodes.keys()


@pytest.mark.usefixtures("graphs_as_traced")
def test_raw_weights_have_their_own_curve(train):
    averaged, raw = train(eval_every=10), train(eval_every=10, weights="raw")
    assert curve(averaged, "validation_raw", "loss") == curve(raw, "validation", "loss")
    assert curve(averaged, "validation", "loss") == curve(raw, "validation_average", "loss")


def test_gradients_and_answers_are_those_that_numpy_finds(train, digits):
    run = train(**PLAIN, batch_size=1000, initializer="zeros", log_every=1, weights="raw", max_steps=5)
    images = read_idx(digits / "train-images-idx3-ubyte").reshape(1000, -1) / 255
    errors = (0.1 - np.eye(10)[read_idx(digits / "train-labels-idx1-ubyte")]) / 1000
    gradient = images.T @ errors
    norm = np.sqrt(np.sum(gradient**2) + np.sum(errors.sum(0) ** 2))
    assert curve(run, "train", "gradient_norm")[0] == (1, pytest.approx(norm, rel=1e-4))
    buckets = shown(run, "train")["output/kernel/gradients"][0]
    np.testing.assert_allclose([buckets[0, 0], buckets[-1, 1]], [gradient.min(), gradient.max()], rtol=1e-4)
    np.testing.assert_allclose(buckets[:, 2], np.histogram(gradient, 30)[0], atol=3)

    saved, labels = tensors(run), read_idx(digits / "t10k-labels-idx1-ubyte")
    pixels = read_idx(digits / "t10k-images-idx3-ubyte")
    p = tf.nn.softmax(pixels.reshape(200, -1) / 255 @ saved["output/kernel"] + saved["output/bias"]).numpy()
    worst = [row for row in np.argsort(p[np.arange(200), labels]) if p[row].argmax() != labels[row]][:16]
    test = shown(run, "test")
    found = [
        (int(row["row"]) - 1, int(row["truth"]), int(row["prediction"])) for row in rows(test["mistakes/table"][5])
    ]
    assert found == [(row, labels[row], p[row].argmax()) for row in worst]
    tile = Image.open(io.BytesIO(test["mistakes/images"][5][2])).convert("L").crop((3, 3, 87, 87))
    assert np.array_equal(np.array(tile)[::6, ::6], pixels[worst[0]])
    assert sum(int(row["right"]) for row in rows(test["classes"][5])) == round(200 * results(run)["test"]["accuracy"])
    expected = pr_summary.pb("7", labels == 7, p[:, 7], num_thresholds=values.THRESHOLDS).value[0].tensor
    np.testing.assert_allclose(test["precision_recall/7"][5], make_ndarray(expected), atol=1e-6)


@pytest.mark.usefixtures("graphs_as_traced")
def test_a_table_shows_its_cells(train, customers):
    lines = customers.read_text().splitlines()
    for row in rows(shown(train(data=customers, target="spend", xla=False), "validation")["mistakes/table"][20]):
        cells = lines[int(row["row"])].split(",")
        assert (float(row["truth"]), row["plan"], row["joined"]) == (float(cells[6]), cells[2], cells[3])


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.text(" \n\\`*_[]()<>&#;|~=+-!.:/\"'1aé", max_size=12)
    | st.sampled_from(["1. a", "a\n===", "---", "<b>a</b>", "&amp;"])
)
def test_users_text_stays_text_in_markdown(text):
    page = markdown_to_safe_html(values.literal(text)).removeprefix("<p>").removesuffix("</p>").replace("<br>", "\n")
    assert "<" not in page
    assert html.unescape(page).replace("\xa0", " ").rstrip(" ") == text.rstrip(" ")


@pytest.mark.usefixtures("graphs_as_traced")
def test_a_failing_summary_costs_no_run(train, monkeypatch, capsys):
    monkeypatch.setattr(values, "histogram", lambda *_: 1 / 0)
    assert results(train(eval_every=5))["status"] == "finished"
    assert capsys.readouterr().err.count("will lack some summaries (ZeroDivisionError") == 2


@pytest.mark.parametrize("numbers", [[3e30], [0.0, 0.0], [np.nan, np.inf], [1e30, np.nextafter(np.float32(1e30), 0)]])
def test_any_numbers_have_a_histogram(numbers):
    assert values.histogram("x", np.float32(numbers)).histo.num == np.isfinite(numbers).sum()


@pytest.mark.usefixtures("graphs_as_traced")
def test_the_last_answers_are_the_chosen_checkpoints(train):
    ruin = dict(optimizer="sgd", lr_schedule="piecewise", lr_boundaries=20, lr_values="0.2,30")
    run = train(max_steps=40, eval_every=20, **ruin)
    assert results(run)["checkpoint_step"] == 20
    right = sum(int(row["right"]) for row in rows(shown(run, "validation")["classes"][40]))
    assert right == round(100 * results(run)["validation"]["accuracy"])


OWN_MODEL = """
import keras

class Gain(keras.Layer):
    def build(self, shape):
        self.gain = self.add_weight((), "ones", name="layer scale")
    def call(self, x):
        return x * self.gain

def build():
    layers = keras.layers
    first = [layers.Flatten(name="flat"), Gain(name="gain")]
    return keras.Sequential([*first, layers.Dense(20, name="hidden"), layers.Dense(10, name="last")])
"""


def test_a_users_model_is_opened_up_also_when_asked_late(train, tmp_path):
    (tmp_path / "own.py").write_text(OWN_MODEL)
    model = f"{tmp_path}/own.py:build"
    run = train(model=model, summaries=False, profile=True)
    trainer.train(logdir=run, model=model, summaries=True, max_steps=22)
    boxes = {node.name.partition("/")[0] for node in EventAccumulator(str(run / "train")).Reload().Graph().node}
    assert boxes - set(STAGES) == {"scale_image", "flat", "gain", "hidden", "last"}
    assert "hidden/activations" in shown(run, "train")
    assert "examples after hidden" in (run / "validation" / "projector_config.pbtxt").read_text()
    assert "profile: false" in (run / "config.yaml").read_text()
