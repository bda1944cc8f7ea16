"""Time and memory on generated CSV files of 20 columns, one of them with 100,000 categories.

python -m scripts.large_table [ROWS ...]
"""

import json
import sys
import tempfile
from pathlib import Path

import duckdb

from scripts.measuring import TRAINER, measure


def generate(path, rows):
    def uniform(salt):
        return f"(hash(i, {salt}) % 1000000) / 1e6"

    numbers = [f"round({uniform(n)} * 100, 3) AS x{n}" for n in range(14)]
    categories = [f"'v' || hash(i, {20 + n}) % {size} AS c{n}" for n, size in enumerate((3, 8, 20, 50, 100_000))]
    target = f"CASE WHEN x0 + x1 + 30 * (c0 = 'v1')::INT + 40 * {uniform(99)} > 130 THEN 'high' ELSE 'low' END AS y"
    duckdb.sql(f"SELECT {', '.join([*numbers, *categories, target])} FROM range({rows}) t(i)").write_csv(str(path))


def main():
    print("| rows | train, 1 epoch: s | of which steps: s | peak MB | accuracy | predict: s | peak MB |")
    print("|---|---|---|---|---|---|---|")
    for rows in map(int, sys.argv[1:] or (500_000, 5_000_000)):
        with tempfile.TemporaryDirectory() as scratch:
            data, run = Path(scratch, "data.csv"), Path(scratch, "run")
            generate(data, rows)
            train = measure(*TRAINER, f"--data={data}", "--target=y", f"--logdir={run}", "--epochs=1")
            predict = measure(*TRAINER, "predict", f"--logdir={run}", f"--data={data}", f"--output={scratch}/out.csv")
            results = json.loads((run / "results.json").read_text())
        print(
            f"| {rows:,} | {train.seconds:.0f} | {results['training_seconds']:.1f} | {train.megabytes:,.0f} | "
            f"{results['test']['accuracy']:.1%} | {predict.seconds:.0f} | {predict.megabytes:,.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
