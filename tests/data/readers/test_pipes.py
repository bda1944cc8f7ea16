import gzip
import io
import os
import sys

import pytest

import trainer
from trainer.config.errors import InputError
from trainer.data.readers import read
from trainer.data.table import ReadOptions

TABLE = ("x,y\n" + "".join(f"{row % 7}.5,{'ab'[row % 7 > 3]}\n" for row in range(60))).encode()


@pytest.fixture
def piped(monkeypatch):
    def piped(content):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        return "-"

    return piped


def test_every_command_reads_standard_input_as_it_reads_a_file(piped, tmp_path):
    (file := tmp_path / "data.csv").write_bytes(TABLE)
    run = tmp_path / "run"
    assert trainer.inspect(data=piped(TABLE)) == trainer.inspect(data=file) | {"source": "standard input"}
    trainer.train(data=piped(TABLE), target="y", logdir=run, max_steps=2, ensemble=1)
    assert trainer.predict(run, piped(TABLE)) == trainer.predict(run, file)
    assert trainer.evaluate(run, piped(TABLE))["loss"] == trainer.evaluate(run, file)["loss"]


def test_a_pipe_is_read_by_its_path():
    reader, writer = os.pipe()
    os.write(writer, gzip.compress(TABLE))
    os.close(writer)
    table = read(f"/dev/fd/{reader}", ReadOptions()).train
    os.close(reader)
    assert (table.source, list(table.columns), len(table)) == (f"/dev/fd/{reader}", ["x", "y"], 60)


@pytest.mark.parametrize(
    ("content", "message"), [(b"", "No data came from"), (TABLE + b"1\n", "^standard input, line 62")]
)
def test_errors_name_standard_input(piped, content, message):
    with pytest.raises(InputError, match=message):
        read(piped(content), ReadOptions())
