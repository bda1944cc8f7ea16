"""Whatever happens to a run's files, the message is clear and the earlier state is intact."""

import functools
import json
import resource
import shutil

import pytest

import trainer
from tests.processes import Forked
from tests.support import assert_same_bits, command, curve, results, snapshot, steps_saved, tensors
from trainer.artifacts.folder import RunFolder


@pytest.fixture(scope="module")
def original(tmp_path_factory, digits):
    run = tmp_path_factory.mktemp("original")
    trainer.train(data=digits, logdir=run, max_steps=30, eval_every=10, log_every=5, hidden_units=64, xla=False)
    return run


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


HARMS = {"truncated": lambda p: p.write_bytes(p.read_bytes()[:-9]), "flipped": flip, "deleted": lambda p: p.unlink()}


@pytest.mark.parametrize("harm", HARMS)
@pytest.mark.parametrize("suffix", [".index", ".data-00000-of-00001", ".json"])
def test_a_damaged_newest_checkpoint_falls_back(cli, original, run, harm, suffix):
    HARMS[harm](run / "checkpoints" / f"ckpt-30{suffix}")
    assert [c["step"] for c in trainer.inspect(logdir=run)["checkpoints"]] == [10, 20]
    result = cli(f"--logdir={run}")
    assert result.status == 0
    assert f"ckpt-30{suffix} is {'missing' if harm == 'deleted' else 'damaged'}" in result.err
    assert "Resuming at step 20" in result.err
    assert len(list((run / "checkpoints" / "damaged").iterdir())) == 3 - (harm == "deleted")
    assert_same_bits(tensors(run), tensors(original))
    for split in ("train", "validation", "test"):
        assert curve(run, split, "loss") == curve(original, split, "loss")


def test_with_no_whole_checkpoint_nothing_is_touched(cli, run):
    for path in (run / "checkpoints").glob("*.index"):
        flip(path)
    before = snapshot(run)
    for arguments in ([], ["evaluate"]):
        result = cli(*arguments, f"--logdir={run}")
        assert (result.status, "ckpt-30.index is damaged" in result.err) == (2, True)
    assert snapshot(run) == before


@pytest.mark.parametrize("name", ["results.json", "checkpoints/checkpoint"])
def test_a_damaged_state_or_results_file_is_written_anew(cli, original, run, name):
    HARMS["truncated"](run / name)
    result = cli(f"--logdir={run}")
    assert (result.status, f"{name} is damaged" in result.err) == (0, True)
    assert results(run)["test"] == results(original)["test"]
    assert_same_bits(tensors(run), tensors(original))


@pytest.mark.parametrize("name", ["run.json", "fitted.json"])
def test_a_damaged_description_is_refused(cli, run, name):
    flip(run / name)
    before = snapshot(run)
    result = cli(f"--logdir={run}", "--max_steps=40")
    assert (result.status, f"{name} is damaged" in result.err) == (2, True)
    assert snapshot(run) == before


def test_lost_checkpoints_and_altered_scores_do_not_pass_unnoticed(cli, original, run):
    text = (run / "results.json").read_text()
    (run / "results.json").write_text(text.replace('"examples": 200', '"examples": 201'))
    assert "results.json is damaged" in cli(f"--logdir={run}").err
    assert results(run)["test"] == results(original)["test"]
    shutil.rmtree(run / "checkpoints")
    result = cli(f"--logdir={run}")
    assert (result.status, "are missing" in result.err) == (2, True)


def test_a_newer_format_is_refused(cli, run):
    record = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps(record | {"format_version": 99}))
    result = cli(f"--logdir={run}")
    assert (result.status, "version 99" in result.err, "Upgrade" in result.err) == (2, True, True)


def test_a_full_disk(original, run):
    allow_small_files_only = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (100_000, 100_000))
    process = Forked(f"--logdir={run}", "--max_steps=40", prepare=allow_small_files_only)
    said = process.communicate()[1].decode()
    assert process.returncode == 1
    assert "error: Cannot write" in said
    assert "File too large" in said
    assert "Traceback" not in said
    assert snapshot(run / "checkpoints") == snapshot(original / "checkpoints")
    assert trainer.train(logdir=run)["step"] == 40


def test_a_second_writer_is_refused_but_a_reader_is_not(run):
    before = snapshot(run)
    with RunFolder(run).locked():
        done = command(f"--logdir={run}", "--max_steps=40")
        assert trainer.evaluate(run)["examples"] == 200
    assert (done.returncode, "Another process is training" in done.stderr) == (2, True)
    assert snapshot(run) == before


def test_leftovers_of_a_killed_save_go_and_other_files_stay(run):
    for name in ("ckpt-35.index", "ckpt-35.data-00000-of-00001.tempstate7", "ckpt-30.json.partial", "notes.txt"):
        (run / "checkpoints" / name).write_text("x")
    trainer.train(logdir=run, max_steps=40)
    assert steps_saved(run) == [20, 30, 40]
    assert len(list((run / "checkpoints").iterdir())) == 3 * 3 + 2
    assert (run / "checkpoints" / "notes.txt").exists()


@pytest.mark.parametrize("name", ["run [1]*", "实验 1"])
@pytest.mark.usefixtures("graphs_as_traced")
def test_odd_folder_names(train, tmp_path, name):
    sibling = train(logdir=tmp_path / "run 1")
    before = snapshot(sibling)
    run = train(logdir=tmp_path / name, save_every=5, keep_checkpoints=1)
    assert trainer.train(logdir=run, max_steps=40)["test"]["loss"] == trainer.evaluate(run)["loss"]
    trainer.export(run, tmp_path / f"{name} model")
    assert (tmp_path / f"{name} model" / "1" / "saved_model.pb").is_file()
    assert snapshot(sibling) == before
