import pytest

from trainer.api.agreement import agree
from trainer.config.request import settings_from
from trainer.config.settings import Plan
from trainer.engine.hardware.context import DistributedContext


@pytest.mark.parametrize(
    ("own", "other", "agreed"),
    [("bfloat16", "float32", "float32"), ("float32", "bfloat16", "float32"), ("bfloat16", "bfloat16", "bfloat16")],
)
def test_workers_use_bfloat16_only_if_all_chose_it(own, other, agreed):
    context = DistributedContext(Plan(device=("cpu:0",), precision=own), {"cpu:0": "/device:CPU:0"})
    context.gather = lambda value: [value, other if value == own else value]
    agree(context, settings_from({}), {})
    assert context.plan.precision == agreed
