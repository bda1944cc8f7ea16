"""Real worker processes, in a network of their own."""

import functools
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scripts import cluster
from tests.engine import alike
from tests.processes import Forked, become_worker
from tests.support import COMMAND, flags, results, steps_saved
from trainer.config.cluster import Cluster
from trainer.config.errors import InputError

ROOT = Path(__file__).parents[2]
# Trains each of a list of settings in turn, and prints how each ended.
SEVERAL = """
import json, sys, trainer
for settings in json.loads(sys.argv[1]):
    try:
        print(trainer.train(strategy="multi_worker", **settings)["test"]["loss"])
    except trainer.TrainerError as error:
        print(error.exit_status, error)
"""


@pytest.fixture
def inside():
    if not cluster.can_isolate():
        pytest.skip("no private network can be made here")
    with cluster.private_network() as words:
        yield words


@pytest.fixture
def started(inside):
    """The workers, which end before their network does."""
    processes = []
    yield processes
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def start(inside, started):
    """Starts one worker of two."""

    def worker(index, command, **options):
        options |= dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        started.append(cluster.start(inside, cluster.loopback(2), index, command, **options))
        return started[-1]

    return worker


@pytest.fixture
def fork(inside, started):
    """Forks one worker of two."""

    def worker(index, arguments):
        started.append(Forked(*arguments, prepare=functools.partial(become_worker, inside, cluster.loopback(2), index)))
        return started[-1]

    return worker


def wait_for(condition, *workers):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        assert all(worker.poll() is None for worker in workers), [worker.communicate(timeout=60) for worker in workers]
        time.sleep(0.02)


def test_two_workers_compute_what_one_device_does(start, train, tmp_path, digits, customers):
    """They see different folders, as on two machines. Their proxy leads nowhere."""
    cases = {
        name: case
        for name, case in alike.cases(tmp_path, digits).items()
        if name in ("mean", "sum", "normalized", "tagging")
    }
    cases["tagging"] |= dict(bidirectional=False)
    cases["mean"] |= dict(lr_schedule="constant", summaries=True)
    table = dict(data=str(customers), target="spend", max_steps=2, xla=False, logdir="table")
    jobs = [case | dict(logdir=name) for name, case in cases.items()]
    jobs = [jobs[0] | dict(max_steps=20, profile=True), *jobs[:1], *jobs[1:]]
    jobs[1] |= dict(profile=False)
    unlike = [[table | dict(learning_rate=0.1 * rank), table | dict(split_seed=rank), table] for rank in (1, 2)]
    workers = []
    for rank, own in enumerate(unlike):
        (tmp_path / str(rank)).mkdir()
        command = [sys.executable, "-c", SEVERAL, json.dumps(jobs + own)]
        workers.append(start(rank, command, cwd=tmp_path / str(rank), env={"http_proxy": "http://127.0.0.1:9"}))
    alone = {name: train(**case) for name, case in cases.items()}
    (chief, said), (other, _) = (worker.communicate(timeout=200) for worker in workers)
    assert chief == other, said
    *_, rates, rows, agreed = chief.splitlines()
    assert rates.startswith("2 worker 0 (127.0.0.1:23456) and worker 1 (127.0.0.1:23457) differ in --learning_rate.")
    assert "differ in their train examples" in rows
    assert float(agreed) == results(tmp_path / "0" / "table")["test"]["loss"]
    assert list((tmp_path / "1").iterdir()) == []
    assert "Resuming at step 20" in said
    for name, run in alone.items():
        alike.assert_alike(tmp_path / "0" / name, run)


def test_a_signal_saves_on_all_and_a_dead_worker_ends_the_other(fork, train, tmp_path, digits):
    run = tmp_path / "run"
    common = alike.cases(tmp_path, digits)["sum"] | dict(lr_schedule="constant", eval_every=40, log_every=10)
    endless = flags(strategy="multi_worker", logdir=run, worker_timeout=16, **common | dict(max_steps=10**7))
    workers = [fork(rank, endless) for rank in (0, 1)]
    wait_for((run / "checkpoints" / "checkpoint").exists, *workers)
    workers[1].send_signal(signal.SIGTERM)
    said = [worker.communicate(timeout=60)[1].decode() for worker in workers]
    assert [worker.returncode for worker in workers] == [143, 143], said
    stopped = results(run)["step"]
    assert (results(run)["status"], steps_saved(run)[-1]) == ("interrupted", stopped)
    assert all(f"saved at step {stopped:,}" in text for text in said)

    workers = [fork(rank, endless) for rank in (0, 1)]
    wait_for(lambda: results(run)["step"] > stopped, *workers)
    workers[1].send_signal(signal.SIGSTOP)  # silent, as behind a pulled cable: no connection is reset
    said = workers[0].communicate(timeout=60)[1].decode()
    assert workers[0].returncode == 1
    assert said.splitlines()[-1].startswith("error: Lost contact with worker 1 (127.0.0.1:23457). Start all")
    assert "Traceback" not in said
    assert results(run)["status"] == "failed"

    steps = steps_saved(run)[-1] + 10
    train(logdir=run, strategy="single", **common | dict(max_steps=steps))
    assert results(run)["step"] == steps


def test_a_missing_worker_is_named_and_nothing_is_written(start, tmp_path, digits):
    worker = start(0, [*COMMAND, *flags(strategy="multi_worker", data=digits, worker_timeout=0.5)], cwd=tmp_path)
    said = worker.communicate(timeout=60)[1]
    assert (worker.returncode, "worker 1 (127.0.0.1:23457) did not answer" in said) == (1, True), said
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(not Path("/proc/net/tcp").exists(), reason="needs Linux")
def test_no_other_strategy_opens_a_port(train, monkeypatch, capsys):
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": {"worker": cluster.loopback(2)}}))
    train(virtual_devices=3, strategy="mirrored", max_steps=1, summaries=False)
    tables = [path.read_text().splitlines()[1:] for path in Path("/proc/net").glob("tcp*")]
    listening = {f"socket:[{line.split()[9]}]" for table in tables for line in table if line.split()[3] == "0A"}
    assert not listening & {Path(os.path.realpath(link)).name for link in Path("/proc/self/fd").iterdir()}
    train(max_steps=1, summaries=False)
    assert "TF_CONFIG lists a cluster, but this process trains alone" in capsys.readouterr().err


def test_the_launcher_refuses_an_open_network(tmp_path):
    done = subprocess.run(
        [sys.executable, "-m", "scripts.cluster"], env={"PATH": str(tmp_path)}, cwd=ROOT, capture_output=True, text=True
    )
    assert (done.returncode, "--trusted_network" in done.stderr.splitlines()[-1]) == (2, True)


def task(jobs, job="worker", index=0):
    return json.dumps({"cluster": jobs, "task": {"type": job, "index": index}})


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "needs the cluster in TF_CONFIG"),
        ("{'cluster': 1}", "cannot be used: Expecting property name"),
        ("{}", "it needs a `cluster`"),
        (task({"worker": ["a:1"]}, index=1), "this task is worker 1"),
        (task({"worker": ["a:1"], "ps": ["b:1"]}), "holds 'ps'"),
        (task({"worker": ["a:1", "a:1"]}), "lists a:1 twice"),
        (task({"worker": ["a"]}), "'a' is not HOST:PORT"),
    ],
)
def test_a_bad_cluster_is_refused_before_any_work(cli, monkeypatch, tmp_path, text, words):
    monkeypatch.setenv("TF_CONFIG", text)
    result = cli("--strategy=multi_worker")
    assert (result.status, words in result.err, list(tmp_path.iterdir())) == (2, True, [])


def test_a_chief_comes_first(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", task({"worker": ["a:1", "b:1"], "chief": ["[::1]:1"]}, index="1"))
    assert (Cluster.from_environment().rank, Cluster.from_environment().name(0)) == (2, "chief 0 ([::1]:1)")


WORDS = st.sampled_from(["worker", "chief", "a:1", "b:2", "", "1"])
VALUES = st.recursive(
    st.none() | st.integers(-1, 2) | WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner)
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.dictionaries(WORDS, VALUES, max_size=2), WORDS, VALUES)
def test_any_cluster_is_read_or_refused(jobs, job, index):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TF_CONFIG", task(jobs, job, index))
        try:
            found = Cluster.from_environment()
        except InputError:
            return
    assert found.name(found.rank) == f"{job} {index} ({jobs[job][int(index)]})"
