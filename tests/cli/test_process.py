"""The command as a real process."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import command, curve, results
from trainer.cli.commands import COMMANDS
from trainer.config.settings import SETTINGS

ROOT = Path(__file__).parents[2]


def test_the_classic_softmax_recipe(tmp_path):
    done = command(f"--config={ROOT}/configs/mnist_softmax.yaml", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    (run,) = (tmp_path / "runs").iterdir()
    assert results(run)["test"]["examples"] == 10_000
    assert 0.91 < results(run)["test"]["accuracy"] < 0.925
    assert [step for step, _ in curve(run, "test", "accuracy")] == list(range(100, 1001, 100))
    assert f"{results(run)['test']['accuracy']:.2%}" in done.stdout
    topics = {line.split()[0] for line in done.stderr.splitlines()} - {"step"}
    assert topics == {"data", "split", "image", "model", "training", "device", "logdir"}, "no start-up noise"

    program, *arguments = shlex.split(done.stdout.splitlines()[-1].partition(": ")[2])
    pasted = subprocess.run([program, *arguments, "--inspect"], env={}, capture_output=True, text=True, cwd="/")
    assert "learning_rate" in pasted.stdout, pasted.stderr


@pytest.mark.parametrize("arguments", ["--help", "--print_config", "--nonsense", "predict --help"])
def test_quick_answers_load_no_numerical_library(arguments):
    code = f"import sys; from trainer.cli.main import main; main({arguments.split()}); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_reading_curves_loads_no_numerical_library():
    code = "import sys, trainer.artifacts.curves; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_inspecting_a_table_loads_no_tensorflow(customers):
    arguments = ["inspect", f"--data={customers}", "--target=churn"]
    code = f"import sys; from trainer.cli.main import main; sys.exit(main({arguments}) or 'tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_help_lists_every_setting_and_command(cli):
    text = cli("--help").out.replace("[no]", "")
    assert [name for name in SETTINGS if f"  --{name}" not in text] == []
    for name in COMMANDS:
        assert f"\n  {name} " in text
        assert cli(name, "--help").out.startswith("Usage: trainer")
