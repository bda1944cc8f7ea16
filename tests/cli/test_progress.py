"""Each stage that can take long says how far it is."""

import re

import pytest

from trainer import terminal
from trainer.data.readers import kinds
from trainer.encoders import base

pytestmark = pytest.mark.usefixtures("graphs_as_traced")


def test_reading_encoding_training_and_export_report_progress(cli, customers, monkeypatch):
    monkeypatch.setattr(terminal, "SECONDS_BETWEEN_LINES", 0)
    monkeypatch.setattr(kinds, "_MANY_CELLS", 1000)  # so that the table counts as large
    monkeypatch.setattr(base, "CHUNK_CELLS", 500)
    said = cli(f"--data={customers}", "--target=churn", "--logdir=run", "--max_steps=2", "--hidden_units=4", "--noxla")
    for stage, total in [("reading", "8"), ("encoding", "1,200"), ("step", "2")]:
        assert re.search(rf"^{stage} +[\d,]+/{total} .* left$", said.err, re.MULTILINE), stage
    said = cli("export", "--logdir=run", "--output=served")
    assert re.findall(r"^(writing|checking) ", said.err, re.MULTILINE) == ["writing", "checking"]
