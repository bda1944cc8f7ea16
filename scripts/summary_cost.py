"""What the default summaries add to the default run: time, and bytes, also on a run 100 times as long.

python -m scripts.summary_cost [--rounds=7]
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from scripts.measuring import TRAINER, measure


def run(*flags):
    """Seconds, the megabytes outside the checkpoints, the number of steps, and the last checkpoint."""
    with tempfile.TemporaryDirectory() as folder:
        seconds = measure(*TRAINER, f"--logdir={folder}", *flags).seconds
        files = [path for path in Path(folder).rglob("*") if path.is_file() and path.parent.name != "checkpoints"]
        steps = json.loads(Path(folder, "results.json").read_text())["step"]
        weights = next(Path(folder, "checkpoints").glob(f"ckpt-{steps}.data-*")).read_bytes()
        return seconds, sum(path.stat().st_size for path in files) / 1e6, steps, weights


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = [(run(), run("--nosummaries")) for _ in range(parser.parse_args().rounds)]
    shown, plain = rounds[0]
    for name, runs in zip(("with", "without"), zip(*rounds, strict=True), strict=True):
        times = [one[0] for one in runs]
        print(f"{name}: {statistics.median(times):.2f} s ({min(times):.2f} to {max(times):.2f}), {runs[0][1]:.2f} MB")
    print(f"The median of each round's ratio is {statistics.median(a[0] / b[0] for a, b in rounds):.3f}.")
    print(f"The same weights: {shown[3] == plain[3]}", flush=True)
    print(f"100 times as long: {run(f'--max_steps={100 * shown[2]}')[1]:.2f} MB")


if __name__ == "__main__":
    main()
