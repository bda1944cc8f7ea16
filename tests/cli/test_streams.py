"""Closed pipes, closed streams and colour, in real processes."""

import os
import pty
import re
import subprocess
import sys
from contextlib import contextmanager, suppress

import pytest

import trainer
from tests.support import COMMAND, results
from trainer.cli.commands import COMMANDS


@contextmanager
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def without(stream, how, *arguments):
    """Runs the command with one stream gone, and gives the status and what the other stream got."""
    with closed_pipe() as pipe:
        shell = ["sh", "-c", f'exec "$@" {1 if stream == "stdout" else 2}>&-', "sh"] if how == "closed" else []
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: pipe}
        done = subprocess.run([*shell, *COMMAND, *map(str, arguments)], text=True, timeout=200, **streams)
    return done.returncode, done.stderr if stream == "stdout" else done.stdout


def on_a_terminal(arguments, **variables):
    terminal, far_end = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
    shown = b""
    with subprocess.Popen(arguments, stdout=far_end, stderr=far_end, env=environment) as process:
        os.close(far_end)
        with suppress(OSError):  # Linux's way to say that the other end is closed
            while more := os.read(terminal, 65536):
                shown += more
    os.close(terminal)
    assert process.returncode == 0, shown
    return shown.decode()


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_tells_the_version(cli, name):
    assert cli(name, "--version").out == f"trainer {trainer.__version__}\n"


@pytest.mark.parametrize("how", ["pipe", "closed"])
def test_a_lost_stream_changes_no_status(how, customers):
    for arguments in (["--help"], ["completion", "zsh"], ["inspect", f"--data={customers}"]):
        assert without("stdout", how, *arguments) == (0, "")
    assert without("stderr", how, "--nonsense") == (2, "")


def test_training_goes_on_without_standard_error(digits, tmp_path):
    status, out = without("stderr", "closed", f"--data={digits}", f"--logdir={tmp_path}", "--max_steps=2", "--noxla")
    assert (status, results(tmp_path)["status"]) == (0, "finished")
    assert out.startswith("Finished")


def test_no_color(train):
    bar = "from trainer.terminal import *\nwith reporting(), progress('step', 9) as show: time.sleep(0.2); show(3, '')"
    for arguments in ([sys.executable, "-c", bar], [*COMMAND, "compare", train(eval_every=5)]):
        colour = re.compile(r"\x1b\[[\d;]*[39]\d[\d;]*m")
        assert colour.search(on_a_terminal(arguments))
        assert not colour.search(on_a_terminal(arguments, NO_COLOR="1"))
