"""Several devices in one process, on a CPU that is split in three."""

import itertools
import os
import re

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import trainer
from tests.engine import alike
from tests.support import assert_same_bits, command, flags, results, tensors
from trainer.engine.hardware.placement import balanced
from trainer.engine.step import Stepper

TWO, THREE = dict(virtual_devices=3, device="cpu:0,cpu:1"), dict(virtual_devices=3, strategy="mirrored")
SPREAD = dict(virtual_devices=3, strategy="model_parallel", xla=None)
needs_gpus = lambda count: pytest.mark.skipif(  # noqa: E731
    len(tf.config.list_physical_devices("GPU")) < count, reason=f"needs {count} real GPU"
)


@pytest.mark.parametrize(
    ("case", "layouts"),
    [
        ("mean", [TWO, THREE, SPREAD]),
        ("sum", [TWO, THREE, SPREAD]),
        ("normalized", [THREE]),
        ("tagging", [THREE, SPREAD]),
        ("language_model", [TWO | dict(shards=2), SPREAD]),
        ("seq2seq", [TWO]),
        ("trees", [TWO]),
    ],
)
def test_several_devices_compute_what_one_does(request, train, tmp_path, digits, case, layouts):
    if case in ("sum", "language_model", "seq2seq", "trees"):  # the others cover each strategy as users run it
        request.getfixturevalue("graphs_as_traced")
    common = alike.cases(tmp_path, digits)[case]
    alone = train(**common)
    for layout in layouts:
        alike.assert_alike(train(**common | layout), alone)


@pytest.mark.usefixtures("graphs_as_traced")
def test_a_checkpoint_resumes_on_another_number_of_devices(train, tmp_path, digits):
    common = alike.cases(tmp_path, digits)["language_model"] | dict(lr_schedule="constant", hidden_units=8)
    run = train(**common | THREE | dict(max_steps=20))
    trainer.train(logdir=run, max_steps=50, strategy="single")
    alike.assert_alike(run, train(**common))


def test_layers_and_their_gradients_run_where_they_are_put(train, capfd):
    layers = [
        dict(type="flatten"),
        dict(type="dense", units=8, device="cpu:2"),
        dict(type="dense", units=8, device="/CPU:1"),
    ]
    run = train(layers=layers, virtual_devices=3, log_device_placement=True, summaries=True)
    printed = capfd.readouterr()
    assert re.search(r"cpu:1 +dense_2, output \(162 parameters\)", printed.err)
    placed = re.findall(r"(\S+): \(\w*(MatMul|ResourceApplyAdam)\): \S+CPU:(\d)", printed.err)
    assert {(op, device) for name, op, device in placed if "dense_1" in name} == {
        ("MatMul", "2"),
        ("ResourceApplyAdam", "2"),
    }
    assert {device for name, _, device in placed if "gradients" in name and "dense_2" in name} == {"1"}
    assert printed.out == ""
    drawn = {node.name: node.device for node in EventAccumulator(str(run / "train")).Reload().Graph().node}
    assert drawn["dense_1/MatMul"].endswith("CPU:2")
    assert trainer.evaluate(run)["loss"] == pytest.approx(results(run)["test"]["loss"])
    unplaced = [{key: value for key, value in layer.items() if key != "device"} for layer in layers]
    assert trainer.train(logdir=run, layers=unplaced, max_steps=22)["step"] == 22
    with pytest.raises(trainer.InputError, match="dense_1 asks for the device cpu:2, but the run has cpu:0, cpu:1"):
        train(layers=layers, **TWO)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 50), min_size=1, max_size=7).filter(any), st.integers(2, 4))
def test_balancing_finds_the_best_cuts(sizes, devices):
    places = balanced(sizes, devices)
    every = itertools.combinations_with_replacement(range(devices), len(sizes))
    assert places == sorted(places)
    assert np.bincount(places, sizes).max() == min(np.bincount(other, sizes).max() for other in every)
    assert len(set(places)) == min(devices, np.count_nonzero(sizes))


@pytest.mark.usefixtures("graphs_as_traced")
def test_float16_scales_the_loss_and_resumes_exactly(train):
    """A summed loss overflows at the first scale, so the first steps are skipped."""
    common = dict(precision="float16", loss_reduction="sum", lr_schedule="constant", max_steps=60, **TWO)
    unbroken, run = train(**common), train(**common | dict(max_steps=3))
    assert tensors(run)["loss_scale/factor"] == 2.0**12
    assert not tensors(run)["output/bias"].any()
    trainer.train(logdir=run, max_steps=60)
    assert_same_bits(tensors(run), tensors(unbroken))
    assert results(run)["test"]["accuracy"] > 0.55
    for steps, precision in ((62, "float32"), (64, "float16")):
        assert trainer.train(logdir=run, max_steps=steps, precision=precision)["precision"] == precision


def test_running_out_of_memory_suggests_a_smaller_batch(train, monkeypatch, tmp_path):
    def exhaust(*_):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")

    monkeypatch.setattr(Stepper, "run", exhaust)
    with pytest.raises(trainer.RunError, match=r"out of memory\. Use a --batch_size below 32"):
        train(logdir=tmp_path / "run")
    assert "--batch_size below" in results(tmp_path / "run")["error"]


@pytest.mark.skipif(bool(tf.config.list_physical_devices("GPU")), reason="TensorFlow can use this machine's GPU")
@pytest.mark.parametrize(
    ("script", "visible", "words"),
    [
        ("echo 'GPU 0: Tesla T4 (UUID: GPU-1)'", None, "Tesla T4"),
        ("echo 'GPU 0: Tesla T4 (UUID: GPU-1)'", "-1", "CUDA_VISIBLE_DEVICES=-1 hides"),
        ("echo 'Driver/library version mismatch'; exit 18", None, "nvidia-smi says: Driver/library version mismatch."),
    ],
)
def test_an_unusable_gpu_is_explained(cli, digits, tmp_path, monkeypatch, script, visible, words):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), os.pathsep)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible or "0")
    refused = cli(*flags(data=digits, device="gpu"))
    assert (refused.status, words in refused.err) == (2, True)
    if visible:
        assert f"Running on the CPU. {words}" in cli(*flags(data=digits, model="softmax", max_steps=1, xla=False)).err


@pytest.mark.parametrize(
    ("case", "layout"),
    [
        pytest.param("mean", dict(device="gpu:0"), marks=needs_gpus(1)),
        pytest.param("tagging", dict(device="gpu:0"), marks=needs_gpus(1)),
        pytest.param("mean", dict(device="gpu:1"), marks=needs_gpus(2)),
        pytest.param("normalized", dict(strategy="mirrored"), marks=needs_gpus(2)),
        pytest.param("tagging", dict(strategy="mirrored"), marks=needs_gpus(2)),
        pytest.param("sum", dict(strategy="model_parallel"), marks=needs_gpus(2)),
    ],
)
def test_real_gpus_compute_what_the_cpu_does(train, tmp_path, digits, case, layout):
    """Loosely, since newer GPUs multiply float32 with a shorter mantissa."""
    common = alike.cases(tmp_path, digits)[case]
    done = command(*flags(logdir=tmp_path / "gpu", **common | layout))
    assert done.returncode == 0, done.stderr
    assert "gpu:" in done.stderr
    for name, expected in tensors(train(**common, device="cpu")).items():
        np.testing.assert_allclose(tensors(tmp_path / "gpu")[name], expected, atol=0.02, err_msg=name)


@needs_gpus(1)
@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
@pytest.mark.parametrize("model", ["cnn", "lstm"])
def test_a_real_gpu_learns_in_mixed_precision(tmp_path, digits, model, precision):
    done = command(*flags(data=digits, logdir=tmp_path, model=model, precision=precision, device="gpu"))
    assert done.returncode == 0, done.stderr
    assert results(tmp_path)["test"]["accuracy"] > 0.8
