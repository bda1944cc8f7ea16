"""Times steady training steps: trainer's own count in results.json, and the peers' on the same batches."""

import json
import math
import statistics
from collections import defaultdict
from dataclasses import dataclass

import trainer
from scripts.benchmark import jobs, report
from scripts.benchmark.peers import JAX_CACHE
from scripts.measuring import TRAINER, apart, measure

# Nothing that a peer would have to imitate, and no evaluation or checkpoint among the steps.
BARE = "--moving_average_decay=0 --label_smoothing=0 --validation_fraction=0 --test_fraction=0 --save_every=1000000"
BARE += " --nosummaries"
PEER_SECONDS = 1.2
CONTENDER = 1.25  # a variant that takes over this many times the fastest peer's time is not timed again


@dataclass(frozen=True)
class Step:
    milliseconds: float
    megabytes: float


def milliseconds(run, batch_size):
    speed = json.loads((run / "results.json").read_text())["examples_per_second"]
    return 1000 * batch_size / speed if speed else math.inf


def median(steps):
    return statistics.median(step.milliseconds for step in steps) if steps else math.inf


def cell(steps):
    return report.spread([step.milliseconds for step in steps]) if steps else ""


class Race:
    def __init__(self, workloads, peers, options, scratch):
        """`workloads` holds (flags, steps) by name."""
        self.peers = [peer for peer in peers if peer.option in options.peers]
        self.scratch, self.scale, self.rounds = scratch, options.scale, 0
        self.flags = {
            name: [
                *flags,
                *BARE.split(),
                f"--precision={options.precision}",
                f"--max_steps={max(4, round(steps * self.scale))}",
            ]
            for name, (flags, steps) in workloads.items()
        }
        self.runs, self.settings, self.notes = {}, {}, []
        self.ours = defaultdict(list)
        self.theirs = {name: defaultdict(list) for name in workloads}  # then by (peer, variant)

    def round(self):
        for name, flags in self.flags.items():
            run = self.scratch / f"{name}-{self.rounds}"
            measured = measure(*TRAINER, *flags, f"--logdir={run}")
            self.runs.setdefault(name, run)
            self.settings[name] = trainer.inspect(logdir=run)["settings"]
            self.ours[name].append(Step(milliseconds(run, self.settings[name]["batch_size"]), measured.megabytes))
            report.progress(f"{name}, trainer: {cell(self.ours[name][-1:])} ms")
        if not self.rounds:
            apart(
                jobs.save,
                list(self.runs.values()),
                0,
                {"seconds": PEER_SECONDS * self.scale, "lr_schedule": "constant"},
            )
        entries = {peer: self._entries(peer) for peer in self.peers}
        for peer in self.peers:
            if entries[peer]:
                self._time(peer, entries[peer])
        self.rounds += 1

    def _entries(self, peer):
        if not self.rounds:
            return [
                (name, variant) for name, run in self.runs.items() for variant in peer.suited(jobs.settings_of(run))
            ]
        return [
            (name, variant)
            for name, timed in self.theirs.items()
            for (who, variant), steps in timed.items()
            if who == peer and median(steps) <= CONTENDER * median(self.best(name)[1])
        ]

    def _time(self, peer, entries):
        arguments = (f"{self.runs[name]}.npz:{variant}" for name, variant in entries)
        measured, results = peer.run("time", *arguments, environment=JAX_CACHE)
        for (name, variant), result in zip(entries, results, strict=True):
            label = f"{name}, {peer.column} ({variant}{peer.detail})"
            if "absent" in result:
                self.notes.append(f"{label}: {result['absent']}.")
                report.progress(f"{self.notes[-1]}\n{measured.complaints[-3000:]}")
                continue
            jobs.check(self.runs[name], peer.column, result)
            first, last = result["losses"]
            if not last < first:
                self.notes.append(f"{label}: the loss did not fall, but went from {first:.3g} to {last:.3g}.")
            self.theirs[name][peer, variant].append(Step(result["milliseconds"], result["megabytes"]))
            report.progress(f"{label}: {report.number(result['milliseconds'])} ms; loss {first:.3g} to {last:.3g}")

    def best(self, name, column=None):
        """The fastest variant's name and its steps: in one column, or among all the peers."""
        timed = [
            (variant + peer.detail, steps)
            for (peer, variant), steps in self.theirs[name].items()
            if column in (None, peer.column)
        ]
        return min(timed, key=lambda entry: median(entry[1]), default=("", []))
