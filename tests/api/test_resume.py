import shutil
import signal
import subprocess
import time

import pytest

import trainer
from scripts import kill_and_resume
from tests.processes import Forked
from tests.support import COMMAND, assert_same_bits, curve, flags, results, snapshot, steps_saved, tensors

STEADY = dict(lr_schedule="constant", warmup_steps=3, dropout=0.2, eval_every=5, log_every=5, optimizer="ftrl")


@pytest.mark.parametrize("model", kill_and_resume.RECIPES)
def test_sigkill_loses_nothing(tmp_path, digits, monkeypatch, model):
    monkeypatch.setattr(kill_and_resume, "launch", lambda run, flags: Forked(f"--logdir={run}", *flags))
    common = flags(data=digits, max_steps=60, save_every=10, eval_every=20, test_every=40, log_every=7)
    common += flags(summaries=model == "mlp")
    landed = kill_and_resume.trial(tmp_path, [*kill_and_resume.RECIPES[model].split(), *common], kills=1, seed=0)
    assert len(landed) == 1


def afresh(*arguments):
    return subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE)


@pytest.mark.parametrize(("number", "start"), [(signal.SIGINT, afresh), (signal.SIGTERM, Forked)])
def test_a_signal_saves_and_a_live_run_can_be_read(tmp_path, digits, number, start):
    run = tmp_path / "run"
    settings = flags(data=digits, logdir=run, max_steps=10**8, eval_every=10**7, save_interval_secs=0.1)
    process = start(*settings, "--keep_checkpoints=1", "--hidden_units=16")
    try:
        while not (run / "checkpoints" / "checkpoint").exists():  # saved by the clock
            assert process.poll() is None
            time.sleep(0.05)
        assert trainer.evaluate(run)["examples"] == 200
        assert results(run)["status"] == "running"
        process.send_signal(number)
        said = process.communicate(timeout=60)[1].decode()
    finally:
        process.kill()
    assert process.returncode == 128 + number
    assert results(run)["status"] == "interrupted"
    assert steps_saved(run) == [results(run)["step"]]
    assert f"saved at step {results(run)['step']:,}" in said


def test_an_extended_run_equals_an_unbroken_one(train, capsys):
    unbroken, run = train(max_steps=20, **STEADY), train(max_steps=8, **STEADY)
    trainer.train(logdir=run, max_steps=20, save_every=3)
    assert "The schedule so far is the same" in capsys.readouterr().err
    assert_same_bits(tensors(run), tensors(unbroken))
    assert results(run)["test"] == results(unbroken)["test"]
    assert curve(run, "train", "loss")[-3:] == curve(unbroken, "train", "loss")[-3:]


def test_extending_a_decayed_run_says_what_the_rate_does(train, cli):
    run = train(epochs=1, max_steps=None)
    assert "linear schedule is laid over the new length" in cli(f"--logdir={run}", "--epochs=2").err
    assert results(run)["step"] == 2 * 29
    assert "already finished" in cli(f"--logdir={run}").err


def test_an_extension_that_does_harm_keeps_the_first_model(train):
    run = train(
        max_steps=60, eval_every=50, optimizer="sgd", lr_schedule="piecewise", lr_boundaries=60, lr_values="0.2,30"
    )
    first = results(run)
    assert trainer.train(logdir=run, max_steps=300, lr_boundaries=58)["test"] == first["test"]


def test_a_finished_run_trains_nothing(train, cli, digits):
    run = train(layers=[dict(type="conv", filters=2, kernel_size=(3, 3))])
    assert trainer.train(logdir=run, layers=[dict(type="conv", filters=2, kernel_size=(3, 3))])["step"] == 20
    run = train()
    before = snapshot(run)
    result = cli(f"--logdir={run}", f"--data={digits}", "--optimizer=adam", "--model=mlp", "--threads=1")
    assert (result.status, "already finished" in result.err) == (0, True)
    assert f"{results(run)['test']['accuracy']:.2%}" in result.out
    assert snapshot(run) == before


def test_conflicts_are_refused_by_name(train, cli, digits, tmp_path):
    run = train()
    before = snapshot(run)
    other = shutil.copytree(digits, tmp_path / "other") / "train-images-idx3-ubyte"
    other.write_bytes(other.read_bytes()[:-1] + b"\x07")
    for flag, words in {
        "--learning_rate=0.5": "--learning_rate=0.5 (it has --learning_rate=0.004)",
        "--hidden_units=4,4": "--hidden_units=4,4 (it has --hidden_units=16)",
        "--seed=2": "--seed=2 (it has --seed=1)",
        f"--data={other.parent}": "other data",
    }.items():
        result = cli(f"--logdir={run}", flag, "--max_steps=40")
        assert (result.status, words in result.err, "--init_from=" in result.err) == (2, True, True), result.err
    assert "already at step 20" in cli(f"--logdir={run}", "--max_steps=10").err
    assert snapshot(run) == before
