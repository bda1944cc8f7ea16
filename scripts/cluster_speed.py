"""Two workers on two hosts (network namespaces with a cable between them), each on one core.

    python -m scripts.cluster_speed [--rounds=3]

Kills one of a pair and starts both again, times the CNN on one worker and on two, and times an all-reduce alone.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scripts import cluster
from scripts.measuring import TRAINER

CNN = ["--model=cnn", "--max_steps=100", "--validation_fraction=0", "--nosummaries"]
CNN_PARAMETERS = 421_642
ALL_REDUCE = """
import os, sys, time
from trainer.engine import runtime
runtime.load()
import tensorflow as tf
from trainer.config.cluster import Cluster
from trainer.config.settings import Plan
from trainer.engine.hardware.workers import MultiWorkerContext
context = MultiWorkerContext(Plan(device=("cpu:0",)), {"cpu:0": "/device:CPU:0"}, Cluster.from_environment())
for size in map(int, sys.argv[1:]):
    body = lambda i, x: (i + 1, context.run(lambda replica: context.all_reduce(x)) / 2)
    repeat = lambda x: tf.while_loop(lambda i, x: i < 200, body, (0, x), parallel_iterations=1)
    loop = tf.function(repeat, autograph=False)
    loop(tf.ones(size))
    started = time.perf_counter()
    loop(tf.ones(size))
    print((time.perf_counter() - started) * 5, flush=True)
context.close()
os._exit(0)
"""


def start(hosts, command, count=2):
    addresses, cores = [f"{host}:2222" for host in hosts][:count], sorted(os.sched_getaffinity(0))
    quiet = dict(stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    insides = list(hosts.values())[:count]
    return [cluster.start(inside, addresses, n, command, [cores[n]], **quiet) for n, inside in enumerate(insides)]


def finish(workers):
    printed = [worker.communicate() for worker in workers]
    if any(worker.returncode for worker in workers):
        raise RuntimeError(printed)
    return printed[0][0]


def train(hosts, run, *flags, count=2):
    strategy = "multi_worker" if count > 1 else "single"
    return start(hosts, [*TRAINER, f"--strategy={strategy}", f"--logdir={run}", *flags], count)


def results(run):
    return json.loads((run / "results.json").read_text())


def kill_one(hosts, scratch):
    whole, broken = scratch / "whole", scratch / "broken"
    finish(train(hosts, whole))
    chief, other = train(hosts, broken)
    while chief.poll() is None and len(list(broken.glob("checkpoints/*.json"))) < 2:
        time.sleep(0.05)
    other.kill()
    killed, said = time.perf_counter(), chief.communicate()[1].splitlines()[-1]
    print(f"{time.perf_counter() - killed:.1f} s after the kill, near step {results(broken)['step']}: {said}")
    finish(train(hosts, broken))
    last = f"checkpoints/ckpt-{results(whole)['step']}.data-00000-of-00001"
    same = (whole / last).read_bytes() == (broken / last).read_bytes() and results(whole)["test"] == results(broken)[
        "test"
    ]
    print(
        f"MLP test accuracy {results(whole)['test']['accuracy']:.2%}; the same bytes and scores after the kill: {same}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder, cluster.two_hosts() as hosts:
        kill_one(hosts, Path(folder))
        steps = {1: [], 2: []}
        for number in range(rounds):
            for count, times in steps.items():
                finish(train(hosts, run := Path(folder, f"{count}-{number}"), *CNN, count=count))
                times.append(128_000 / results(run)["examples_per_second"])
        for count, times in steps.items():
            print(f"CNN on {count}: {statistics.median(times):.1f} ms per step ({min(times):.1f} to {max(times):.1f})")
        print(f"Two are {statistics.median(steps[1]) / statistics.median(steps[2]):.2f} times as fast as one.")
        least, whole = map(float, finish(start(hosts, [sys.executable, "-c", ALL_REDUCE, 64, CNN_PARAMETERS])).split())
        print(
            f"An all-reduce takes {least:.2f} ms for 64 numbers, and {whole:.2f} ms for the CNN's {CNN_PARAMETERS:,}."
        )


if __name__ == "__main__":
    main()
