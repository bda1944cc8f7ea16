import pytest

from trainer.config.defaults import DataShape, derive
from trainer.config.errors import InputError
from trainer.config.request import config_from
from trainer.engine.plan import Machine, choose, resume


def wanted(**settings):
    return derive(config_from(settings), DataShape("image", (28, 28), 54_000, True))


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
        (dict(model="lstm", batch_size=16), Machine(2, False), dict(shards=1, op_threads=2)),
        (dict(model="mlp"), Machine(8, False, gpus=1), dict(device=("gpu:0",), xla=True)),
        (dict(model="lstm", device="/gpu:3"), Machine(8, True, gpus=4), dict(device=("gpu:3",), shards=1, xla=False)),
        (dict(model="mlp", device="cpu"), Machine(8, False, gpus=4), dict(device=("cpu:0",))),
    ],
)
def test_the_plan_follows_the_model_and_the_machine(settings, machine, expected):
    plan = choose(wanted(**settings), machine)
    assert {name: getattr(plan, name) for name in expected} == expected


def test_an_absent_device_is_an_error_that_lists_those_present():
    with pytest.raises(InputError, match=r"gpu:1, but .*: cpu:0, gpu:0\."):
        choose(wanted(device="gpu:1"), Machine(2, False, gpus=1))


def test_a_resumed_run_keeps_its_plan_on_a_larger_machine():
    first = choose(wanted(model="cnn"), Machine(2, False))
    assert resume(wanted(model="cnn"), first, Machine(16, True)) == first
    assert resume(wanted(model="cnn", threads=4), first, Machine(16, True)).shards == 4
