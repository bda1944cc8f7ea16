"""The job that every peer reads, and the two things that it is asked to do with one.

    python with_torch.py time JOB.npz:VARIANT ...         prints a line of JSON for each
    python with_torch.py learn JOB.npz:VARIANT CHANGES    CHANGES is JSON, laid over the job's settings

A job is written by scripts/benchmark/jobs.py. It holds a trainer run's `settings`, its encoded examples (`x`, `y`,
`x_test`, `y_test`) and the `rows` of each of its batches. Padding is 0 in `x` and -1 in `y`.

A peer is a class that is made from (settings, variant, one batch), and has:

    parameters              how many numbers it trains
    bucketed                whether it compiles for each shape, so that texts must be padded to few lengths
    load(batches)           the batches in the library's own form
    train(loaded, passes)   takes a step on each, and returns the mean loss and the seconds that the steps took
    predict(inputs)         the likeliest classes
"""

import json
import math
import multiprocessing
import resource
import signal
import sys
import time
from types import SimpleNamespace

import numpy as np

BUCKETS = (4, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 1024)
BOUNDARY = 2  # the token that a decoder starts from
PATIENCE = 150  # seconds for one variant, with its compilation
SCORED_BATCH = 250


class Job:
    def __init__(self, path, **changes):
        self.arrays = dict(np.load(path))
        self.settings = SimpleNamespace(**json.loads(str(self.arrays["settings"])) | changes)

    def batch(self, rows, bucketed=False, split=""):
        """(inputs, y). Texts are cut to the longest among them, or to the next bucket."""
        x, y, kind = self.arrays["x" + split][rows], self.arrays["y" + split][rows], self.settings.kind

        def cut(array, present):
            longest = present.sum(1).max()
            return array[:, : next(size for size in BUCKETS if size >= longest) if bucketed else longest]

        if self.settings.ragged:
            x = cut(x, x[..., 0] > 0)
        if kind in ("tagging", "tree"):
            y = y[:, : x.shape[1]]
        if kind == "seq2seq":
            y = cut(y, y >= 0)
            return (x, np.pad(y[:, :-1].clip(0), [(0, 0), (1, 0)], constant_values=BOUNDARY)), y
        return (x,), y

    def batches(self, first, stop, bucketed=False):
        return [self.batch(rows, bucketed) for rows in self.arrays["rows"][first:stop]]

    def accuracy(self, peer):
        x = self.arrays["x_test"]
        order = np.argsort(np.count_nonzero(x[..., 0], axis=1)) if self.settings.ragged else np.arange(len(x))
        right = total = 0
        for start in range(0, len(order), SCORED_BATCH):
            inputs, y = self.batch(order[start : start + SCORED_BATCH], peer.bucketed, "_test")
            right, total = right + np.sum(peer.predict(inputs) == y), total + np.sum(y >= 0)
        return float(right / total)


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10)


def time_steps(make, path, variant, parent_megabytes):
    """Texts differ in length, so they are timed on all of trainer's batches. Else a few are repeated."""
    signal.alarm(PATIENCE)
    libraries = parent_megabytes - peak_megabytes()  # a fork does not count the pages of files that it shares
    job = Job(path)
    c = job.settings
    c.steps_per_call = min(max(c.max_steps // 8, 2), 128)
    peer = make(c, variant, job.batches(0, 1)[0])
    batches = job.batches(1, c.max_steps if c.ragged else 1 + c.steps_per_call, peer.bucketed)
    loaded, shapes = peer.load(batches), {(inputs[0].shape, y.shape): (inputs, y) for inputs, y in batches}
    first_loss, _ = peer.train(peer.load(list(shapes.values())) if c.ragged else loaded, 1)  # compiles
    passes, (loss, seconds) = 1, peer.train(loaded, 1)
    if seconds < 0.8 * c.seconds:
        passes = math.ceil(c.seconds / seconds)
        loss, seconds = peer.train(loaded, passes)
    result = {
        "milliseconds": 1000 * seconds / (passes * len(batches)),
        "megabytes": peak_megabytes() + libraries,
        "parameters": peer.parameters,
        "losses": [first_loss, loss],
    }
    print(json.dumps(result), flush=True)


def learn(make, path, variant, changes):
    """With a `mark`, scores each epoch until it is reached. Without, takes the job's steps and scores once.

    Gives up when the next epoch would end after the `deadline`.
    """
    job = Job(path, steps_per_call=32, **changes)
    c = job.settings
    peer, epoch = make(c, variant, job.batches(0, 1)[0]), math.ceil(len(job.arrays["x"]) / c.batch_size)
    steps = len(job.arrays["rows"]) if c.mark else c.max_steps
    for first in range(0, steps, epoch):
        stop = min(first + epoch, steps)
        _, seconds = peer.train(peer.load(job.batches(first, stop, peer.bucketed)), 1)
        accuracy = job.accuracy(peer) if c.mark else None
        finished = accuracy >= c.mark if c.mark else stop == steps
        if finished or time.time() + (seconds if first else 0) > c.deadline:  # the first epoch compiles
            break
    result = {"accuracy": accuracy or job.accuracy(peer), "epochs": stop / epoch, "finished": finished}
    print(json.dumps(result | {"parameters": peer.parameters}))


def main(make):
    command, *arguments = sys.argv[1:]
    if command == "learn":
        learn(make, *arguments[0].rsplit(":", 1), json.loads(arguments[1]))
        return
    for argument in arguments:  # a fork spares the import, but starts with no other job's memory or threads
        child = multiprocessing.get_context("fork").Process(
            target=time_steps, args=(make, *argument.rsplit(":", 1), peak_megabytes())
        )
        child.start()
        child.join()
        if child.exitcode == -signal.SIGALRM:
            print(json.dumps({"absent": f"not done in {PATIENCE} s"}), flush=True)
        elif child.exitcode:
            print(json.dumps({"absent": f"failed with status {child.exitcode}"}), flush=True)
