"""A sweep against the same runs started one by one, and `compare` against a bare import of TensorFlow.

python -m scripts.sweep_speed [--trials=20] [--runs=200] [FLAGS FOR THE SWEEP ...]

Every run started alone goes to its end, so --noprune shows what sharing a process saves by itself.
"""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from scripts.measuring import TRAINER, measure, train
from trainer.artifacts.folder import RunFolder

SEARCH = ["--search=learning_rate=1e-4:1e-2:log", "--search=dropout=0.0:0.5"]


def sweep(folder, trials, flags):
    swept = measure(*TRAINER, "sweep", f"--logdir={folder}", f"--trials={trials}", "--json", *SEARCH, *flags)
    report = json.loads(swept.printed)
    alone = [train(f"--config={trial['logdir']}/config.yaml")[0] for trial in report["trials"]]
    seconds = sum(run.seconds for run in alone)
    pruned = sum(trial["status"] == "pruned" for trial in report["trials"])
    print(f"| a sweep of {len(alone)} trials, {pruned} pruned | {swept.seconds:.1f} | {swept.megabytes:,.0f} | |")
    peak = max(run.megabytes for run in alone)
    print(f"| the same runs, one by one | {seconds:.1f} | {peak:,.0f} | {swept.seconds / seconds:.2f} |", flush=True)
    _, again = train(f"--config={report['best']['config']}")
    return report, again["validation"]


def multiply(source, folder, count):
    """Copies of a real run with all its events, each with a rate of its own so that none are grouped."""
    for number in range(count):
        run = RunFolder(shutil.copytree(source, folder / f"run-{number}", ignore=shutil.ignore_patterns("ckpt-*")))
        record, rate = run.record(), {"learning_rate": (number + 1) / 10_000}
        run.describe(replace(record, given=record.given | rate, settings=record.settings | rate), "")


def compare(folder, count):
    commands = [*TRAINER, "compare", folder], [sys.executable, "-c", "import tensorflow"]
    rounds = [[measure(*command) for command in commands] for _ in range(3)]
    ours, bare = (statistics.median(run.seconds for run in runs) for runs in zip(*rounds, strict=True))
    print(f"| `compare` on {count} runs | {ours:.2f} | {rounds[0][0].megabytes:,.0f} | |")
    print(f"| `import tensorflow` | {bare:.2f} | {rounds[0][1].megabytes:,.0f} | {ours / bare:.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--runs", type=int, default=200)
    options, flags = parser.parse_known_args()
    print("| | seconds | peak MB | the row above, as a share of this |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        report, again = sweep(Path(scratch, "sweep"), options.trials, flags)
        multiply(report["best"]["logdir"], Path(scratch, "many"), options.runs)
        compare(Path(scratch, "many"), options.runs)
        refused = measure(*TRAINER, "sweep", f"--logdir={scratch}/bad", "--search=dropout=0:2", status=2)
        print(f"\nA bad --search is refused in {refused.seconds:.2f} s; folder made: {Path(scratch, 'bad').exists()}.")
    metric = report["metric"]
    in_sweep = report["best"]["validation"][metric]
    print(f"The best trial's validation {metric} is {in_sweep!r}; its config, run alone, gives {again[metric]!r}.")
    sys.exit(in_sweep != again[metric])


if __name__ == "__main__":
    main()
