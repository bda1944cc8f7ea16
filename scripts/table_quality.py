"""Scores and times the defaults on public tables, beside the defaults of CatBoost and AutoGluon on the same splits.

    python -m scripts.table_quality FOLDER [--only=adult,telco] [--runs=3] [--autogluon=PYTHON] [name=value ...]

FOLDER holds the files named in TABLES. Small tables are drawn many times, each draw with its own seed. The loss is
the log loss or the RMSE on the test split, and a peer trains on all the other rows. Each time is a whole process's.
AutoGluon needs an environment of its own: `pip install "autogluon.tabular[lightgbm,catboost,xgboost,fastai]"`.
"""

import argparse
import hashlib
import json
import logging
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

from scripts.measuring import PEER_PYTHON, PEERS, measure, train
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
    "phoneme": ("phoneme/phoneme.csv", dict(target=6), range(5)),
    "abalone": ("abalone/abalone.csv", dict(target=9), range(5)),
}


def draws(name, folder, scratch):
    """The settings of each run on a table."""
    file, settings, split_seeds = TABLES[name]
    settings = settings | {"data": folder / file}
    if name == "adult":  # its test labels end in a full stop
        (scratch / "adult.test").write_text((folder / "adult/adult.test").read_text().replace(".\n", "\n"))
        settings["test_data"] = scratch / "adult.test"
    return [settings | {"split_seed": split_seed, "seed": seed} for seed, split_seed in enumerate(split_seeds, 1)]


def job_of(settings):
    """The rows and columns that trainer would use, but for texts. Categories are given as numbers from 0."""
    config = settings_from(settings)
    data = dataset.load(config, readers.read(config.data, dataset.read_options(config))).with_validation_in_training()
    train = data.train.table.columns
    names = [name for name, entry in data.inputs.encoders.items() if entry != "text"]

    def values(part, name):
        column = part.table.columns[name]
        if column.levels is None:
            return column.values[part.rows]
        codes = labels.encode(column, train[name].levels.tolist())[part.rows]
        return np.where(codes < 0, np.nan, codes)

    categories = [position for position, name in enumerate(names) if train[name].levels is not None]
    job = {"task": np.array(data.task), "categories": np.array(categories, int)}
    for name, part in (("train", data.train), ("held", data.splits["test"])):
        job[f"x_{name}"] = np.stack([values(part, column) for column in names], axis=1)
        job[f"y_{name}"] = values(part, data.target)
    return job


def ours(settings):
    """The loss and the seconds."""
    measured, results = train(*(f"--{name}={value}" for name, value in settings.items()))
    return results["test"].get("rmse", results["test"]["loss"]), measured.seconds


def theirs(peer, python, job, cache):
    """As `ours`. A peer runs once on each job in `cache`."""
    key = hashlib.sha256(b"".join(array.tobytes() for array in job.values())).hexdigest()[:16]
    if not (result := cache / f"{peer}-{key}.json").exists():
        np.savez(path := cache / f"{key}.npz", **job)
        measured = measure(python, PEERS / "tables.py", peer, path)
        result.write_text(json.dumps([json.loads(measured.printed.splitlines()[-1]), measured.seconds]))
        path.unlink()
    return json.loads(result.read_text())


def compare(name, options, peers, scratch):
    """Prints a table's row. Returns the ratio of our loss to each peer's, and each tool's mean seconds."""
    extra, runs = dict(setting.split("=") for setting in options.settings), []
    for settings in draws(name, options.folder, scratch)[: options.runs]:
        job, cache = job_of(settings), options.cache or scratch
        runs.append([ours(settings | extra), *(theirs(peer, python, job, cache) for peer, python in peers.items())])
    losses, seconds = np.moveaxis(np.array(runs), 2, 0)
    means = losses.mean(0)
    errors = (losses[:, :1] - losses[:, 1:]).std(0) / means[1:] / max(1, len(runs) - 1) ** 0.5
    ratios = means[0] / means[1:]
    cells = [f"{ratio:.3f} ± {error:.3f}" for ratio, error in zip(ratios, errors, strict=True)]
    row(name, len(runs), *(f"{mean:.5g}" for mean in means), *cells, *(f"{mean:.1f}" for mean in seconds.mean(0)))
    return ratios, seconds.mean(0)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--only", default=",".join(TABLES))
    parser.add_argument("--runs", type=int, help="the most for each table")
    parser.add_argument("--catboost", default=PEER_PYTHON, metavar="PYTHON")
    parser.add_argument("--autogluon", metavar="PYTHON")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' losses and times")
    options = parser.parse_intermixed_args()
    logging.getLogger("trainer").setLevel(logging.ERROR)
    peers = {peer: python for peer in ("catboost", "autogluon") if (python := getattr(options, peer))}
    tools = ["trainer", *peers]
    header = ["table", "runs", *tools, *(f"over {peer}" for peer in peers), *(f"{tool}, s" for tool in tools)]
    row(*header)
    row(*["---"] * len(header))
    with tempfile.TemporaryDirectory() as scratch:
        compared = [compare(name, options, peers, Path(scratch)) for name in options.only.split(",")]
    ratios, seconds = map(np.array, zip(*compared, strict=True))
    means = (f"{statistics.geometric_mean(column):.3f}" for column in ratios.T)
    row("geometric mean; total", *[""] * (1 + len(tools)), *means, *(f"{total:.0f}" for total in seconds.sum(0)))
    imports = (measure(sys.executable, "-c", "import tensorflow").seconds for _ in range(3))
    print(f"\nImporting TensorFlow takes {statistics.median(imports):.1f} s.")


if __name__ == "__main__":
    main()
