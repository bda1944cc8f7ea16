"""Presses Tab in real shells."""

import os
import pty
import re
import select
import shutil
import subprocess

import pytest

from trainer.cli.commands import completion

SET_UP = {
    "bash": (["--norc", "-i"], ""),
    "zsh": (["-f", "-i"], "autoload compinit; compinit -u -D;"),
    "fish": (["--no-config", "-i"], ""),
}
# What is typed before Tab, and the arguments that the command then gets.
LINES = {
    "pred": "predict",
    "--stair": "--staircase",
    "--optimizer=adade": "--optimizer=adadelta",
    "train --seed=1 --lr_schedule cos": "train --seed=1 --lr_schedule cosine",
    "--noxl": "--noxla",
    "--data=fash": "--data=fashion_mnist",
    "--model=tree": "--model=tree_lstm",
    "export --format=on": "export --format=onnx",
    "predict --prob": "predict --probabilities",
    "predict --optimi": "predict --optimi",
    "predict --data=cust": "predict --data=customers 2.csv",
    "evaluate --logdir=ru\tfir\tconf": "evaluate --logdir=runs/first/config.yaml",
    "--epochs=cust": "--epochs=cust",
    "compare ru\tfir\tconf": "compare runs/first/config.yaml",
    "sweep --sampler=gr": "sweep --sampler=grid",
    "completion zs": "completion zsh",
    "inspect --vers": "inspect --version",
}


def read_until(terminal, pattern):
    seen = ""
    while not (match := re.search(pattern, seen)):
        assert select.select([terminal], [], [], 60)[0], seen
        seen += os.read(terminal, 65536).decode(errors="replace")
    return match


@pytest.mark.parametrize("shell", completion.WORDS)
def test_tab_completes(shell, cli, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    (tmp_path / "runs" / "first").mkdir(parents=True)
    (tmp_path / "runs" / "first" / "config.yaml").touch()
    (tmp_path / "customers 2.csv").touch()
    (tmp_path / "script").write_text(cli("completion", shell).out)
    (tmp_path / "trainer").write_text('#!/bin/sh\necho "got<$*>"\n')
    (tmp_path / "trainer").chmod(0o755)
    options, start = SET_UP[shell]
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "HOME": str(tmp_path), "TERM": "dumb"}
    terminal, far_end = pty.openpty()
    streams = dict(stdin=far_end, stdout=far_end, stderr=far_end)
    with subprocess.Popen([shell, *options], env=environment, preexec_fn=lambda: os.login_tty(0), **streams) as process:
        try:
            os.write(terminal, f"{start} source script; trainer ready\n".encode())
            read_until(terminal, "got<ready>")
            got = {}
            for line in LINES:
                os.write(terminal, f"trainer {line}\t\n".encode())
                got[line] = read_until(terminal, "got<(.*)>")[1]
        finally:
            process.kill()
            os.close(terminal)
            os.close(far_end)
    assert got == LINES


@pytest.mark.parametrize("words", [[], ["tcsh"], ["bash", "zsh"]])
def test_a_shell_must_be_named(cli, words):
    result = cli("completion", *words)
    assert (result.status, result.out) == (2, "")
    assert "sh" in result.err
