"""Shapes that nothing was tuned to: the plan that trainer chooses, beside its other plans and tuned Keras."""

import logging
import math
import os
import signal
import threading
from collections import defaultdict
from contextlib import contextmanager, suppress

import trainer
from scripts.benchmark import peers, report, steps
from scripts.benchmark.race import Race, Step, cell, median, milliseconds
from scripts.measuring import apart

MLP, CNN, LSTM = (steps.USUAL[name][2] for name in ("mlp", "cnn", "row_lstm"))
# As steps.USUAL, for about one second. Of two flags, the later counts.
SHAPES = {
    "mlp_batch_16": (900, None, f"{MLP} --batch_size=16"),
    "mlp_batch_1024": (70, None, f"{MLP} --batch_size=1024"),
    "mlp_narrow": (3000, None, f"{MLP} --hidden_units=32,32"),
    "mlp_wide": (32, None, f"{MLP} --hidden_units=2048,2048"),
    "cnn_batch_16": (160, None, f"{CNN} --batch_size=16"),
    "cnn_batch_1024": (6, None, f"{CNN} --batch_size=1024"),
    "cnn_colour_64": (10, ("colour.npz", 640), f"{CNN} --filters=32,64,128 --batch_size=64"),
    "lstm_batch_16": (200, None, f"{LSTM} --batch_size=16"),
    "lstm_batch_1024": (10, None, f"{LSTM} --batch_size=1024"),
    "lstm_narrow": (240, None, f"{LSTM} --hidden_units=32"),
    "lstm_wide": (8, None, f"{LSTM} --hidden_units=512"),
    "lstm_500_steps": (16, ("series.npz", 640), f"{LSTM} --hidden_units=64 --batch_size=32"),
    "mlp_one_core": (240, None, MLP),
    "cnn_one_core": (20, None, CNN),
    "lstm_one_core": (36, None, LSTM),
}
NAMES, ROUNDS = list(SHAPES), 1
PATIENCE = 10  # seconds for another plan, after which the steps so far count


def plans(cores):
    return {
        "XLA": dict(xla=True, shards=1, op_threads=cores),
        "graph": dict(xla=False, shards=1, op_threads=cores),
        "graph, 1 thread per operation": dict(xla=False, shards=1, op_threads=1),
        "shards": dict(xla=False, shards=cores, op_threads=1),
        "XLA shards": dict(xla=True, shards=cores, op_threads=1),
    }


def time_plans(runs):
    """Milliseconds per step for each (config, logdir, settings). They share a process, and so their op_threads."""
    logging.getLogger("trainer").setLevel(logging.ERROR)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    times = []
    for config, run, settings in runs:
        timer = threading.Timer(PATIENCE * (1 if times else 1.5), os.kill, (os.getpid(), signal.SIGINT))  # the import
        timer.start()
        with suppress(KeyboardInterrupt, trainer.Interrupted, trainer.InputError):  # the last, for a plan it refuses
            try:
                trainer.train(config, logdir=run, **settings)
            finally:
                timer.cancel()
        times.append(milliseconds(run, settings["batch_size"]) if (run / "results.json").exists() else math.inf)
    return times


@contextmanager
def confined(cores):
    """Children inherit the affinity."""
    if cores == report.cores():
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def other_plans(race, cores):
    """Each shape's plans that differ from the chosen one and from each other, as (shape, label, settings)."""
    for name, chosen in race.settings.items():
        seen = [{key: chosen[key] for key in ("xla", "shards", "op_threads")}]
        for label, plan in plans(cores).items():
            if plan not in seen:
                seen.append(plan)
                yield name, label, plan | {"batch_size": chosen["batch_size"]}


def compare(race, rounds, cores):
    others = defaultdict(lambda: defaultdict(list))
    for number in range(rounds):
        race.round()
        for threads in {1, cores}:
            entries = [entry for entry in other_plans(race, cores) if entry[2]["op_threads"] == threads]
            runs = [
                (race.runs[name] / "config.yaml", race.scratch / f"{name}-{label}-{number}", settings)
                for name, label, settings in entries
            ]
            for (name, label, _), time in zip(entries, apart(time_plans, runs), strict=True):
                others[name][label] += [Step(time, 0)] if math.isfinite(time) else []
                report.progress(f"{name}, {label}: {report.number(time)} ms")
    for name, ours in race.ours.items():
        timed, (variant, keras) = others[name], race.best(name)
        chosen = next(
            (label for label, plan in plans(cores).items() if plan.items() <= race.settings[name].items()), ""
        )
        report.row(
            name,
            f"{cell(ours)}, {chosen or 'another'}",
            *(cell(timed[label]) or "no time" if label in timed else "" for label in plans(cores)),
            f"{median(ours) / min(map(median, [ours, *timed.values()])):.2f}",
            *([f"{cell(keras)}, {variant}", f"{median(keras) / median(ours):.2f}"] if keras else ["", ""]),
            report.peak(ours),
            report.peak(keras),
        )


def run(names, rounds, options, scratch):
    report.header(
        "ms per step", "chosen plan", *plans(1), "times the best plan's time", "Keras tuned", "times its speed",
        "peak MB", "Keras's",
    )  # fmt: skip
    notes = []
    for alone in (False, True):
        workloads = {
            name: steps.workload(*SHAPES[name], scratch) for name in names if name.endswith("one_core") == alone
        }
        if workloads and alone and not hasattr(os, "sched_setaffinity"):
            notes.append("Skipped one core: this system cannot set a process's affinity.")
        elif workloads:
            race = Race(workloads, [peers.KERAS_TUNED], options, scratch)
            with confined(cores := 1 if alone else report.cores()):
                compare(race, rounds, cores)
            notes += race.notes
    print()
    report.note(
        f"An empty cell repeats another plan. One with no time was refused, or took over {PATIENCE} s to start."
    )
    for note in dict.fromkeys(notes):
        report.note(note)
