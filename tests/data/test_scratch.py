"""What a command leaves behind when a signal ends it in the middle of a read."""

import signal
import subprocess
import sys

import pytest

from trainer.data.scratch import scratch_folder

# The real command, with a query that never ends in place of the table.
ENDLESS_READ = """
from trainer.cli.main import run
from trainer.data import readers
from trainer.data.readers.tables.cells import open_cells

def read(*arguments):
    with open_cells() as cells:
        cells.scratch_file().write_text("rows")
        cells.fetch("SET threads = 4")  # so that the main thread is seldom the one that runs the query
        print("reading", flush=True)
        cells.fetch("SELECT sum(hash(i)) FROM range(10000000000000) AS numbers(i)")

readers.read = read
run()
"""


@pytest.fixture
def reading(tmp_path, monkeypatch):
    monkeypatch.setenv("TRAINER_CACHE", str(tmp_path))
    arguments = [sys.executable, "-c", ENDLESS_READ, "inspect", "--data=mnist"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, preexec_fn=default_signals) as process:
        try:
            assert process.stdout.readline() == b"reading\n"
            yield process
        finally:
            process.kill()


def default_signals():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a job in the background inherits SIG_IGN


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGINT, 130)])
def test_a_signal_gives_its_status_and_leaves_nothing(reading, tmp_path, number, status):
    with pytest.raises(subprocess.TimeoutExpired):
        reading.wait(0.2)  # by now the query is running
    reading.send_signal(number)
    assert (reading.wait(60), list(tmp_path.iterdir())) == (status, [])


def test_any_command_sweeps_up_after_a_killed_one(reading, tmp_path, cli):
    (tmp_path / "cifar10").mkdir()
    in_use = set(tmp_path.rglob("*"))
    cli("--print_config")
    assert set(tmp_path.rglob("*")) == in_use
    reading.kill()
    reading.wait()
    cli("--print_config")
    assert list(tmp_path.iterdir()) == [tmp_path / "cifar10"]


def test_a_partial_output_is_swept_by_the_next_one_beside_it(tmp_path):
    code = (
        "import os, pathlib; from trainer.data.scratch import scratch_folder\n"
        "with scratch_folder(pathlib.Path()): os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, timeout=60)
    assert list(tmp_path.iterdir())
    with scratch_folder(tmp_path) as first, scratch_folder(tmp_path):
        assert first.is_dir()
    assert not list(tmp_path.iterdir())
