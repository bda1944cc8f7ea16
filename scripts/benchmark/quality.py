"""The whole process's time to a test accuracy: trainer's defaults, beside each peer's stock recipe and ours."""

import json
import math
import statistics
import time
from collections import defaultdict

from scripts.benchmark import jobs, peers, report
from scripts.measuring import TRAINER, apart, measure

# name: (the accuracy to reach; the option that names the data's folder, and the path in that; flags)
MARKS = {
    "mnist_mlp": (0.982, None, "--model=mlp"),
    "mnist_lstm": (0.985, None, "--model=lstm"),
    "mnist_cnn": (0.991, None, "--model=cnn"),
    "fashion_cnn": (0.91, ("fashion", ""), "--model=cnn"),
    "sst2": (0.80, ("data", "sst2"), "--target=2 --model=lstm"),
    "ewt": (0.94, ("data", "ud-english-ewt"), "--model=lstm"),
}
NAMES, ROUNDS = list(MARKS), 1
SHORT = ("mnist_mlp", "sst2")  # the others run only in PyTorch, unless --peers is given
STOCK = dict(learning_rate=1e-3, lr_schedule="constant", clip_norm=0, label_smoothing=0, mean=0, deviation=255)
MOST_EPOCHS = 40


def compare(name, flags, rounds, options, scratch):
    mark, first, runs = MARKS[name][0], scratch / f"{name}-0", defaultdict(list)
    rivals = [
        peer
        for peer in (peers.KERAS_TUNED, peers.TORCH, peers.JAX)
        if peer.option in options.peers and (name in SHORT or options.every_peer or peer is peers.TORCH)
    ]
    for number in range(rounds):
        run, seed = scratch / f"{name}-{number}", number + 1
        ours = measure(*TRAINER, *flags, f"--logdir={run}", f"--seed={seed}")
        accuracy = json.loads((run / "results.json").read_text())["test"]["accuracy"]
        runs["trainer", "defaults"].append((ours, {"accuracy": accuracy, "finished": True}))
        report.progress(f"{name}, trainer: {ours.seconds:.1f} s, {accuracy:.2%}")
        if rivals and not number:
            apart(jobs.save, [first], MOST_EPOCHS, {})
        cap = options.cap * runs["trainer", "defaults"][0][0].seconds
        for peer in rivals:
            variant = "xla" if peer is peers.KERAS_TUNED and name.endswith("mlp") else peer.variants[0]
            for recipe, changes in {"stock": STOCK | {"mark": mark}, "ours": {"mark": None}}.items():
                changes = json.dumps(changes | {"seed": seed, "deadline": time.time() + cap})
                measured, (result,) = peer.run("learn", f"{first}.npz:{variant}", changes)
                jobs.check(first, peer.column, result)
                runs[peer.column, recipe].append((measured, result))
                report.progress(f"{name}, {peer.column}, {recipe}: {measured.seconds:.1f} s, {result['accuracy']:.2%}")

    base = statistics.median(measured.seconds for measured, _ in runs["trainer", "defaults"])
    for (who, recipe), both in runs.items():
        processes, results = zip(*both, strict=True)
        seconds = statistics.median(one.seconds if result["finished"] else math.inf for one, result in both)
        accuracy, over = statistics.median(result["accuracy"] for result in results), math.isinf(seconds)
        report.row(
            f"{name}, {mark:.1%}",
            who,
            recipe,
            f"over {cap:.0f}" if over else report.seconds(processes),
            f"over {cap / base:.2f}" if over else f"{seconds / base:.2f}",
            f"{accuracy:.2%}" + ", short of the mark" * (accuracy < mark),
            "" if who == "trainer" else f"{statistics.median(result['epochs'] for result in results):.3g}",
            report.peak(processes),
        )


def run(names, rounds, options, scratch):
    workloads = {}
    for name in names:
        _, place, flags = MARKS[name]
        if not place or report.has_data(name, getattr(options, place[0]), place[1]):
            data = getattr(options, place[0]) / place[1] if place else "mnist"
            shortened = [f"--epochs={options.scale}"] if options.scale < 1 else []
            workloads[name] = [f"--data={data}", *flags.split(), *shortened]
    report.header("mark", "", "recipe", "seconds", "times trainer's", "test accuracy", "epochs", "peak MB")
    for name, flags in workloads.items():
        compare(name, flags, rounds, options, scratch)
    print()
    report.note("The peers get arrays that are already decoded, tokenized and ordered. trainer reads the files.")
