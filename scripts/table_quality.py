"""Scores the defaults on public tables, beside LightGBM's defaults on the same rows and columns.

    python -m scripts.table_quality FOLDER [--only=adult,telco] [--split=validation] [name=value ...]

FOLDER holds the files named in TABLES. Small tables are drawn many times, each draw with its own seed.
Use --split=validation to choose settings; the test split is for the published table alone.
"""

import argparse
import json
import logging
import statistics
import tempfile
from pathlib import Path

import numpy as np

import trainer
from scripts.measuring import PEER_PYTHON, PEERS, measure
from trainer.config.request import settings_from
from trainer.data import dataset, labels, readers

# name: (file, settings, the split seeds)
TABLES = {
    "adult": ("adult/adult.data", dict(target=15), [0] * 3),
    "california": ("california-housing/housing.csv", dict(target="median_house_value"), range(3)),
    "telco": ("telco-churn/Telco-Customer-Churn.csv", dict(target="Churn"), range(5)),
    "titanic": ("titanic/train.csv", dict(target="Survived"), range(12)),
    "penguins": ("penguins/penguins.csv", dict(target="species"), range(12)),
    "red wine": ("wine-quality/winequality-red.csv", dict(target="quality"), range(12)),
    "white wine": ("wine-quality/winequality-white.csv", dict(target="quality"), range(6)),
    "energy": ("energy-efficiency-xlsx/ENB2012_data.xlsx", dict(target="Y1", ignore_columns="Y2"), range(12)),
    "taxi": ("parquet-taxi/data.parquet", dict(target="tips"), range(5)),
}


def write_job(settings, split, path):
    """The rows and columns that trainer would use, for a peer. Categories are given as numbers from 0."""
    config = settings_from(settings)
    data = dataset.load(config, readers.read(config.data, dataset.read_options(config)))
    train = data.train.table.columns

    names = [name for name, entry in data.inputs.encoders.items() if entry != "text"]

    def values(part, name):
        column = part.table.columns[name]
        if column.levels is None:
            return column.values[part.rows]
        codes = labels.encode(column, train[name].levels.tolist())[part.rows]
        return np.where(codes < 0, np.nan, codes)

    arrays = {}
    for name, part in (("train", data.train), ("held", data.splits[split])):
        arrays[f"x_{name}"] = np.stack([values(part, column) for column in names], axis=1)
        arrays[f"y_{name}"] = values(part, data.target)
    categories = [position for position, name in enumerate(names) if train[name].levels is not None]
    np.savez(path, task=data.task, categories=np.array(categories, int), **arrays)


def compare(name, folder, split, extra, scratch):
    file, settings, split_seeds = TABLES[name]
    settings = settings | {"data": folder / file}
    if name == "adult":  # its test labels end in a full stop
        (scratch / "adult.test").write_text((folder / "adult/adult.test").read_text().replace(".\n", "\n"))
        settings["test_data"] = scratch / "adult.test"
    ours, jobs = [], []
    for seed, split_seed in enumerate(split_seeds, 1):
        drawn = settings | {"split_seed": split_seed}
        ours.append(trainer.train(logdir=scratch / f"run{seed}", seed=seed, **drawn | extra)[split])
        jobs.append(scratch / f"job{seed}.npz")
        write_job(drawn, split, jobs[-1])
    theirs = json.loads(measure(PEER_PYTHON, PEERS / "boosted_trees.py", *jobs).printed)
    for metric in theirs[0]:
        a, b = ([scores[metric] for scores in side] for side in (ours, theirs))
        error = statistics.stdev(np.subtract(a, b).tolist()) / len(a) ** 0.5
        print(f"| {name} | {len(a)} | {metric} | {np.mean(a):.5g} | {np.mean(b):.5g} | {error:.2g} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--only", default=",".join(TABLES))
    parser.add_argument("--split", default="test", choices=["validation", "test"])
    options = parser.parse_intermixed_args()
    logging.getLogger("trainer").setLevel(logging.ERROR)
    print("| table | runs | score | trainer | LightGBM | standard error of the difference |\n|---|---|---|---|---|---|")
    for name in options.only.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            compare(name, options.folder, options.split, dict(s.split("=") for s in options.settings), Path(scratch))


if __name__ == "__main__":
    main()
