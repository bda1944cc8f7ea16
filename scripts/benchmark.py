"""Times whole commands beside a bare TensorFlow import, and training steps beside Keras `fit`.

    python -m scripts.benchmark [--rounds=3] [--adult=adult.data]

Each measurement is a fresh process. Rounds are interleaved, and the median is reported with the range.
"""

import argparse
import platform
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from scripts.measuring import PEERS, ROOT, TRAINER, measure, train

# name: (optimizer, batch size, steps, the flags that make our model the same as in peers/keras_fit.py)
STEPS = {
    "softmax": ("sgd", 100, 1000, ""),
    "mlp": ("adam", 128, 300, "--hidden_units=512,256 --activation=relu"),
    "cnn": ("adam", 128, 45, "--dropout=0"),
    "lstm": ("adam", 128, 70, "--clip_norm=0"),
}
BARE = "--moving_average_decay=0 --label_smoothing=0 --precision=float32 --validation_fraction=0"


def spread(values):
    return f"{statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


def commands(rounds, adult):
    times = defaultdict(list)
    with tempfile.TemporaryDirectory() as run:
        measure(*TRAINER, f"--logdir={run}")
        jobs = {
            "import tensorflow": lambda: measure(sys.executable, "-c", "import tensorflow"),
            "default MLP": lambda: train()[0],
            "softmax recipe": lambda: train(f"--config={ROOT}/configs/mnist_softmax.yaml")[0],
            "evaluate, 10,000 images": lambda: measure(*TRAINER, "evaluate", f"--logdir={run}"),
            "predict, 10,000 images": lambda: measure(*TRAINER, "predict", f"--logdir={run}", "--data=mnist"),
            "--help": lambda: measure(*TRAINER, "--help"),
            "--print_config": lambda: measure(*TRAINER, "--print_config"),
            "a flag error": lambda: measure(*TRAINER, "--optimiser=adam", status=2),
        }
        if adult:
            jobs["Adult"] = lambda: train(f"--data={adult}", "--target=15", "--test_fraction=0")[0]
        for _ in range(rounds):
            for name, job in jobs.items():
                times[name].append(job())
    bare = statistics.median(one.seconds for one in times["import tensorflow"])
    print("| whole process | seconds | times the import | peak MB |\n|---|---|---|---|")
    for name, measured in times.items():
        seconds, peak = [one.seconds for one in measured], max(one.megabytes for one in measured)
        print(f"| {name} | {spread(seconds)} | {statistics.median(seconds) / bare:.2f} | {peak:,.0f} |", flush=True)


def steps(rounds):
    print("\n| ms per step | trainer | Keras `fit` | times as fast |\n|---|---|---|---|")
    for name, (optimizer, batch_size, count, flags) in STEPS.items():
        own = f"--model={name} --optimizer={optimizer} --batch_size={batch_size} --max_steps={count} {flags} {BARE}"
        ours, theirs = [], []
        for _ in range(rounds):
            ours.append(1000 * batch_size / train(*own.split())[1]["examples_per_second"])
            peer = measure(sys.executable, PEERS / "keras_fit.py", name, optimizer, batch_size, count)
            theirs.append(float(peer.printed))
        ratio = statistics.median(theirs) / statistics.median(ours)
        print(f"| {name} | {spread(ours)} | {spread(theirs)} | {ratio:.1f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--adult", type=Path, help="the UCI Adult training file, to time a table too")
    options = parser.parse_args()
    info = Path("/proc/cpuinfo")
    names = (
        [line.partition(":")[2] for line in info.read_text().splitlines() if "model name" in line]
        if info.exists()
        else []
    )
    print(f"Processor:{names[0]}, {len(names)} cores\n" if names else f"Processor: {platform.processor()}\n")
    commands(options.rounds, options.adult)
    steps(options.rounds)


if __name__ == "__main__":
    main()
