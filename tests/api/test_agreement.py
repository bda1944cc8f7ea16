from dataclasses import replace

import pytest

from trainer.api.agreement import agree
from trainer.config.request import config_from
from trainer.engine.hardware.team import Team


@pytest.mark.parametrize(
    ("own", "other", "agreed"),
    [("bfloat16", "float32", "float32"), ("float32", "bfloat16", "float32"), ("bfloat16", "bfloat16", "bfloat16")],
)
def test_workers_use_bfloat16_only_if_all_chose_it(own, other, agreed):
    team, asked = Team({"cpu:0": "/device:CPU:0"}), config_from({})
    team.gather = lambda value: [value, other if value == own else value]
    assert agree(team, asked, replace(asked, precision=own), {}).precision == agreed
