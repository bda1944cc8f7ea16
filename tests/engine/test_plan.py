import pytest

from trainer.config.defaults import DataShape, derive
from trainer.config.errors import InputError
from trainer.config.request import settings_from
from trainer.engine.hardware.devices import logical_names
from trainer.engine.hardware.machine import Machine
from trainer.engine.hardware.planning import choose, resume

BOTH_WAYS = dict(model="lstm", bidirectional=True, hidden_units=32, xla=False)


def wanted(**settings):
    return derive(settings_from({"task": "classification"} | settings), DataShape("image", (28, 28), 54_000, True))


@pytest.mark.parametrize(
    ("settings", "machine", "expected"),
    [
        (dict(model="mlp"), Machine(2, True), dict(xla=True, shards=1, op_threads=2, precision="float32")),
        (dict(model="cnn"), Machine(2, False), dict(xla=False, shards=2, op_threads=1, precision="float32")),
        (dict(model="cnn"), Machine(2, True), dict(precision="bfloat16")),
        (dict(model="cnn", precision="float32"), Machine(2, True), dict(precision="float32")),
        (dict(model="cnn", batch_norm=True), Machine(4, False), dict(shards=1, op_threads=4)),
        (dict(model="lstm"), Machine(1, False), dict(shards=1, op_threads=1, xla=False)),
        (dict(model="lstm"), Machine(64, False), dict(shards=8, op_threads=64)),
        (dict(model="lstm", batch_size=16), Machine(2, True), dict(xla=True, shards=1, precision="float32")),
        (dict(model="lstm", batch_size=16, unroll=True), Machine(2, False), dict(xla=False, shards=1, op_threads=2)),
        (dict(model="lstm", hidden_units=32), Machine(2, False), dict(xla=True, shards=2, op_threads=1)),
        (dict(model="mlp", hidden_units=2048), Machine(2, False), dict(xla=False, shards=1, op_threads=2)),
        (BOTH_WAYS, Machine(2, False), dict(shards=1, op_threads=1)),
        (BOTH_WAYS, Machine(4, False), dict(shards=2, op_threads=1)),
        (BOTH_WAYS | dict(hidden_units=128), Machine(2, False), dict(shards=2, op_threads=1)),
        (dict(model="cnn", batch_size=1024), Machine(2, False), dict(shards=8, op_threads=1)),
        (dict(model="mlp"), Machine(1, False), dict(xla=False)),
        (dict(model="mlp", batch_size=16), Machine(1, False), dict(xla=True)),
        (dict(model="mlp"), Machine(8, False, gpus=1), dict(device=("gpu:0",), xla=True)),
        (dict(model="lstm", device="/gpu:3"), Machine(8, True, gpus=4), dict(device=("gpu:3",), shards=1, xla=False)),
        (dict(model="mlp", device="cpu"), Machine(8, False, gpus=4), dict(device=("cpu:0",))),
        (
            dict(model="cnn", strategy="mirrored"),
            Machine(8, True, gpus=4),
            dict(xla=True, shards=1, precision="float32"),
        ),
        (dict(model="cnn", strategy="mirrored", batch_norm=True), Machine(8, False, gpus=4), dict(xla=False)),
        (dict(model="cnn", strategy="mirrored", virtual_devices=2), Machine(4, False), dict(shards=2, op_threads=1)),
    ],
)
def test_the_plan_follows_the_model_and_the_machine(settings, machine, expected):
    plan = choose(wanted(**settings), machine)
    assert {name: getattr(plan, name) for name in expected} == expected


GPUS = tuple(f"gpu:{number}" for number in range(4))
PLACED = [dict(type="dense", units=8, device="gpu:1")]


@pytest.mark.parametrize(
    ("settings", "gpus", "strategy", "devices"),
    [
        ({}, 0, "single", ("cpu:0",)),
        ({}, 1, "single", GPUS[:1]),
        ({}, 4, "single", GPUS[:1]),
        (dict(device="gpu"), 4, "single", GPUS[:1]),
        (dict(virtual_devices=3), 0, "single", ("cpu:0",)),
        (dict(strategy="mirrored"), 0, "mirrored", ("cpu:0",)),
        (dict(strategy="mirrored", virtual_devices=2), 0, "mirrored", ("cpu:0", "cpu:1")),
        (dict(strategy="mirrored", virtual_devices=2), 1, "mirrored", GPUS[:1]),
        (dict(strategy="mirrored"), 4, "mirrored", GPUS),
        (dict(strategy="mirrored", device="gpu"), 4, "mirrored", GPUS),
        (dict(device="/GPU:3,gpu:1"), 4, "mirrored", ("gpu:3", "gpu:1")),
        (dict(strategy="model_parallel"), 4, "model_parallel", GPUS),
        (dict(strategy="model_parallel", device="cpu,gpu"), 1, "model_parallel", ("cpu:0", "gpu:0")),
        (dict(layers=PLACED), 4, "model_parallel", GPUS),
        (dict(layers=PLACED, strategy="single"), 0, "single", ("cpu:0",)),
        (dict(strategy="multi_worker"), 0, "multi_worker", ("cpu:0",)),
        (dict(strategy="multi_worker"), 4, "multi_worker", GPUS),
    ],
)
def test_devices_follow_the_flags_and_the_machine(settings, gpus, strategy, devices):
    plan = choose(wanted(**settings), Machine(8, False, gpus))
    assert (plan.strategy, plan.device) == (strategy, devices)


@pytest.mark.parametrize(
    ("settings", "gpus", "words"),
    [
        (dict(device="gpu:1"), 1, r"gpu:1\. .*: cpu:0, gpu:0\."),
        (dict(device="gpu", strategy="mirrored"), 0, r"asks for gpu\. .*: cpu:0\."),
        (dict(device="cpu:1"), 0, "--virtual_devices"),
        (dict(device="gpu:1,/gpu:1"), 4, "twice"),
        (dict(device="gpu:0,gpu:1", strategy="single"), 4, "takes one --device"),
        (dict(device="cpu,gpu"), 1, "not both"),
        (dict(strategy="model_parallel"), 1, "only gpu:0"),
        (dict(strategy="model_parallel", xla=True), 4, "--xla needs the whole model"),
        (dict(strategy="mirrored", batch_size=3), 4, "cannot feed 4 devices"),
        (dict(strategy="mirrored", batch_norm=True, xla=True), 4, "shares statistics"),
        (dict(strategy="multi_worker", virtual_devices=2), 0, "one CPU device"),
    ],
)
def test_impossible_devices_are_refused(settings, gpus, words):
    with pytest.raises(InputError, match=words):
        choose(wanted(**settings), Machine(8, False, gpus))


def test_chosen_gpus_get_tensorflows_new_numbers():
    names = logical_names(["gpu:3", "cpu:0", "gpu:1"], visible=[3, 1])
    assert names == {"gpu:3": "/device:GPU:1", "cpu:0": "/device:CPU:0", "gpu:1": "/device:GPU:0"}


def test_a_resumed_run_keeps_its_plan_on_a_larger_machine():
    first = choose(wanted(model="cnn"), Machine(2, False))
    assert resume(wanted(model="cnn"), first, Machine(16, True)) == first
    assert resume(wanted(model="cnn", threads=4), first, Machine(16, True)).shards == 4
