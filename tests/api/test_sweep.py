"""`trainer sweep`, on real runs and processes."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import pytest
import yaml

import trainer
from tests.processes import Forked
from tests.support import COMMAND, assert_same_bits, curve, flags, results, snapshot, tensors
from trainer.api.sweeping import study
from trainer.api.sweeping.search import Search
from trainer.artifacts.sweep_folder import SweepFolder, SweepRecord
from trainer.config.optimizers import OPTIMIZERS
from trainer.config.spaces import parse_search
from trainer.data import readers

pytestmark = pytest.mark.usefixtures("graphs_as_traced")


@pytest.fixture(scope="module")
def small(digits):
    return dict(data=digits, model="softmax", max_steps=20, xla=False, summaries=False)


@pytest.fixture(scope="module")
def swept(small, tmp_path_factory):
    """Its second trial diverges."""
    logdir = tmp_path_factory.mktemp("swept")
    return logdir, trainer.sweep(search={"learning_rate": [1e-4, 1e38, 0.02]}, logdir=logdir, **small)


def record(run):
    return json.loads((run / "run.json").read_text())


def test_a_diverging_trial_fails_alone_and_only_the_winner_is_tested(swept):
    logdir, report = swept
    assert [(t["trial"], t["status"]) for t in report["trials"]] == [(3, "finished"), (1, "finished"), (2, "failed")]
    assert [path.parent.name for path in logdir.glob("*/test")] == ["trial-003"]
    assert report["best"]["test"] == results(logdir / "trial-003")["test"]
    assert len(curve(logdir / "trial-003", "test", "loss")) == 1


def test_the_best_config_repeats_its_trial(swept, tmp_path):
    logdir, report = swept
    again = trainer.train(logdir / "best.yaml", logdir=tmp_path)
    assert again["validation"] == report["best"]["validation"]
    assert_same_bits(tensors(tmp_path), tensors(logdir / "trial-003"))
    best, had = yaml.safe_load((logdir / "best.yaml").read_text()), record(logdir / "trial-003")["settings"]
    assert [name for name in ("threads", "op_threads", "shards", "xla", "precision") if best[name] != had[name]] == []


def test_a_finished_sweep_can_move_and_repeats_nothing(swept, cli, tmp_path):
    moved = shutil.copytree(swept[0], tmp_path / "moved")
    before = snapshot(moved)
    done = cli("sweep", "--logdir=moved")
    assert done.status == 0
    assert "trainer --config=moved/best.yaml" in done.out
    assert snapshot(moved / "trial-003").items() == {
        (name.partition("/")[2], content) for name, content in before.items() if name.startswith("trial-003/")
    }


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("--search=learning_rate=0.1,0.2", "--search=learning_rate=0.0001,1e+38,0.02"),
        ("--max_steps=30", "--max_steps=20"),
        ("--seed=2", "--seed=1"),
        ("--sampler=tpe", "--sampler=grid"),
        ("--data=mnist", "other data"),
    ],
)
def test_a_changed_sweep_is_refused(swept, cli, change, message):
    before = snapshot(swept[0])
    done = cli("sweep", f"--logdir={swept[0]}", change)
    assert done.status == 2
    assert message in done.err
    assert snapshot(swept[0]) == before


def test_inapplicable_settings_derived_rates_and_shared_data(cli, small, tmp_path, monkeypatch):
    reads, read = [], readers.read
    monkeypatch.setattr(readers, "read", lambda *arguments: reads.append(1) or read(*arguments))
    (tmp_path / "given.yaml").write_text("test_every: 5\nvocabulary_size: 9\nmomentum: 0.1\n")
    search = ["--search=optimizer=sgd,momentum", "--search=nesterov=false,true"]
    done = cli("sweep", *search, "--momentum=0.8", "--config=given.yaml", *flags(**small))
    assert done.status == 0, done.err
    had = [record(run)["settings"] for run in sorted(tmp_path.glob("runs/*-sweep/trial-*"))]
    assert [(s["optimizer"], s["nesterov"], s["momentum"], s["learning_rate"]) for s in had] == [
        ("sgd", False, 0.9, 0.8),
        ("momentum", False, 0.8, 0.2),
        ("momentum", True, 0.8, 0.2),
    ]
    assert len(reads) == len(list(tmp_path.glob("runs/*/*/test"))) == 1
    assert len(done.err.splitlines()) == 5 + len(had)


def test_a_poor_trial_is_pruned_whatever_its_batch_size(digits, tmp_path):
    search = {"batch_size": [20, 25, 30, 36, 450], "epochs": [4]}
    settings = dict(data=digits, model="softmax", xla=False, summaries=False, eval_every=4, learning_rate=0.002)
    report = trainer.sweep(search=search, prune=True, logdir=tmp_path, **settings)
    assert [trial["status"] for trial in report["trials"]] == ["finished"] * 4 + ["pruned"]
    assert results(tmp_path / "trial-005")["step"] == 4
    assert trainer.compare(tmp_path)["runs"][-1]["status"] == "pruned"


def test_peers_are_read_at_the_same_share_of_their_runs():
    peers = [{2000: top - 4, 6000: top, 10_000: top + 9} for top in (4, 5, 6, 7)]  # at 4000, a median of 3.5
    assert study.behind({4000: 3.4}, peers)
    assert not study.behind({4000: 3.6}, peers)
    assert not study.behind({3000: 3.6, 4000: 0}, peers)
    assert not study.behind({4000: 0}, peers[1:])
    assert not study.behind({1000: -9}, peers)
    assert not study.behind({9000: -9}, peers)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "needs a setting to vary"),
        ("--search=learning_rat=1,2", "Did you mean learning_rate?"),
        ("--search=dropout", "lacks a value"),
        ("--search=dropout=0:1", "below 1"),
        ("--search=dropout=0.5:0.1", "lower end first"),
        ("--search=dropout=0:0.5:log", "above 0"),
        ("--search=batch_size=1.5:9", "whole number"),
        ("--search=optimizer=sgd,adma", "Did you mean adam?"),
        ("--search=hidden_units=64,128", "64/128"),
        ("--search=seed=1,2 --search=seed=3,4", "twice"),
        ("--search=seed=1,2 --seed=3", "both given and searched"),
        ("--search=epochs=1,2 --max_steps=3", "would replace max_steps"),
        ("--search=threads=1,2", "share a process"),
        ("--search=split_seed=1,2", "different data"),
        ("--search=best_metric=loss,f1", "one score"),
        ("--search=momentum=0.5,0.9", "No trial would use --momentum"),
        ("--search=optimizer=sgd,adam --momentum=0.5", "No trial would use --momentum"),
        ("--search=optimizer=sgd,ftrl --lr_schedule=cosine", "No trial can have optimizer=ftrl"),
        ("--search=dropout=0:0.5 --sampler=grid", "List its values"),
        ("--search=seed=1,2 --test_every=5", "Remove --test_every"),
        ("--search=tokenizer=word,char --task=language_model", "changes the tokens"),
        ("--search=seed=1,2 --strategy=multi_worker", "--strategy"),
        ("--search=seed=1,2 --data=DIGITS --validation_fraction=0", "chooses on validation"),
        ("--search=filters=4/8 --data=DIGITS", "No trial would use --filters"),
        ("--search=max_length=4,8 --data=DIGITS", "this data has none"),
        ("--search=seed=1,2 --data=DIGITS --best_metric=rmse", "not a score of classification"),
        ("--search=seed=1,2 --data=DIGITS --device=gpu:99", "gpu:99"),
    ],
)
def test_bad_input_leaves_nothing_behind(cli, tmp_path, digits, arguments, message):
    done = cli("sweep", "--logdir=sweep", *arguments.replace("DIGITS", str(digits)).split())
    assert done.status == 2
    assert message in done.err
    assert list(tmp_path.iterdir()) == []


def test_a_bad_search_loads_no_numerical_library():
    arguments = ["sweep", "--search=momentum=0:0.9"]
    code = f"import sys; from trainer.cli.main import main; sys.exit(main({arguments}) + ('numpy' in sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 2


def test_without_optuna_the_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    assert "pip install -e '.[sweep]'" in cli("sweep", "--search=seed=1,2").err


def test_a_run_is_not_taken_for_a_sweep(cli, swept):
    assert "holds a run" in cli("sweep", "--search=seed=1,2", f"--logdir={swept[0]}/trial-001").err


def test_a_file_never_runs_code(cli, tmp_path):
    (tmp_path / "own.py").write_text("raise SystemExit")
    (tmp_path / "given.yaml").write_text("model: own.py:build")
    assert "If you trust it" in cli("sweep", "--search=seed=1,2", "--config=given.yaml").err


def opened(path, search, sampler, trials):
    stored = SweepRecord({}, {}, {}, sampler, 0, trials, False, "loss", {})
    return study.Study(SweepFolder(path), stored, Search(parse_search(search), {}, {}))


def points(path, search, sampler, trials, loss=lambda point: 0):
    """What a sweep would try, where a formula stands in for training. A loss of None is a failure."""
    with study.quietly():
        trying = opened(path, search, sampler, trials)
        while True:
            with trying.next_trial() as trial:
                if not trial:
                    return [trial["point"] for trial in trying.trials()]
                score = loss(trial[1])
                trying.end(trial[0], "failed" if score is None else "finished", {"validation": {"loss": score}})


@pytest.mark.parametrize("sampler", ["grid", "random", "tpe"])
def test_no_point_is_tried_twice(tmp_path, sampler):
    tried = points(tmp_path, {"optimizer": list(OPTIMIZERS), "nesterov": "true,false"}, sampler, 99)
    assert sorted(point["optimizer"] for point in tried) == sorted([*OPTIMIZERS, "momentum"])


def test_tpe_closes_in_shuns_failures_and_draws_the_same_after_a_break(tmp_path):
    def loss(point):
        return None if point["dropout"] > 0.5 else abs(point["dropout"] - 0.2)

    straight = points(tmp_path / "a", "dropout=0:0.9", "tpe", 30, loss)
    assert sum(abs(point["dropout"] - 0.2) < 0.15 for point in straight[10:]) >= 12  # a third, by chance
    points(tmp_path / "b", "dropout=0:0.9", "tpe", 13, loss)
    with (tmp_path / "b" / "journal.log").open("a") as journal:
        journal.write('{"op_code":4,"wor')
    assert points(tmp_path / "b", "dropout=0:0.9", "tpe", 16, loss) == straight[:16]


def test_a_trial_that_keeps_killing_its_process_is_given_up(tmp_path):
    taken = []
    for _ in range(4):
        with opened(tmp_path, "seed=1,2", "grid", 2).next_trial() as trial:
            taken.append(trial[0])
    assert taken == [1, 1, 1, 2]


def wait_for(path, process):
    deadline = time.monotonic() + 200
    while not list(path.parent.glob(path.name)):
        assert time.monotonic() < deadline, f"{path} never came"
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)


def test_processes_share_a_sweep_and_take_over_from_one_that_is_killed_or_stopped(digits, tmp_path):
    settings = dict(data=digits, model="softmax", xla=False, batch_size=16, eval_every=100, threads=1, summaries=False)
    arguments = ["sweep", "--search=max_steps=10,3000,3001,11", *flags(logdir=tmp_path / "s", **settings)]
    started = []

    def follow(process, trial):
        started.append(process)
        wait_for(tmp_path / "s" / trial / "checkpoints" / "*.json", process)
        return process

    try:
        first = follow(subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE), "trial-002")
        with SweepFolder(tmp_path / "s").locked():  # so that it is not frozen with the journal in hand
            first.send_signal(signal.SIGSTOP)  # alive, and so its trial stays its own
            os.waitpid(first.pid, os.WUNTRACED)
        finished = snapshot(tmp_path / "s" / "trial-001")
        second = follow(Forked(*arguments), "trial-003")
        second.send_signal(signal.SIGINT)
        said = second.communicate()[1].decode()
        assert second.returncode == 130
        assert re.search("To go on: trainer sweep --logdir=.*/s$", said)
        assert trainer.compare(tmp_path / "s" / "trial-002")["runs"][0]["status"] == "running"
    finally:
        for process in started:
            process.kill()
            process.communicate()
    assert trainer.compare(tmp_path / "s" / "trial-002")["runs"][0]["status"] == "killed"

    report = trainer.sweep(logdir=tmp_path / "s")
    ends = sorted((trial["trial"], trial["status"], trial["step"]) for trial in report["trials"])
    assert ends == [(number, "finished", step) for number, step in enumerate((10, 3000, 3001, 11), 1)]
    assert snapshot(tmp_path / "s" / "trial-001") == finished
    for trial in ("trial-002", "trial-003"):
        assert "Resuming at step" in (tmp_path / "s" / trial / "train.log").read_text()
