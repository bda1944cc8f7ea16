"""Times `predict` on a million rows: the default ensemble, the single MLP and CatBoost, each as a whole process.

    python -m scripts.table_prediction_speed FOLDER [--only=california,adult] [--rows=1000000]

Each model is trained on a table of scripts/table_quality.py, whose rows are then repeated.
"""

import argparse
import itertools
import statistics
import tempfile
from pathlib import Path

from scripts.measuring import PEER_PYTHON, PEERS, TRAINER, measure
from scripts.table_quality import draws, row
from trainer.config.request import settings_from
from trainer.data import dataset, readers

OUTPUT = "predictions.csv"


def commands(settings, options, scratch):
    """Trains the three models, and yields the command that predicts with each."""
    config = settings_from(settings)
    source = readers.read(config.data, dataset.read_options(config))
    data, many, output = dataset.load(config, source), scratch / "many.csv", scratch / OUTPUT
    lines = [line + "\n" for line in Path(config.data).read_text().splitlines() if line]
    header = lines[: len(lines) - len(source.train)]
    with many.open("w") as file:
        file.writelines([*header, *itertools.islice(itertools.cycle(lines[len(header) :]), options.rows)])
    for name, more in {"ensemble": {}, "mlp": {"model": "mlp"}}.items():
        run = f"--logdir={scratch / name}"
        measure(*TRAINER, run, *(f"--{key}={value}" for key, value in (settings | more).items()))
        yield [*TRAINER, "predict", run, f"--data={many}", f"--output={output}"]
    positions = [list(source.train.columns).index(name) for name in (data.target, *data.inputs.encoders)]
    peer = [options.catboost, PEERS / "catboost_prediction.py", scratch / "model.cbm", len(header)]
    measure(*peer, "train", config.data, data.task, *positions)
    yield [*peer, "predict", many, output, *positions]


def timed(command, scratch):
    (scratch / OUTPUT).unlink(missing_ok=True)
    return measure(*command).seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="california,adult,telco", help="tables in CSV files")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--catboost", default=PEER_PYTHON, metavar="PYTHON")
    options = parser.parse_args()
    row("table", "ensemble, s", "--model=mlp, s", "CatBoost, s", "ensemble over MLP")
    row(*["---"] * 5)
    for name in options.only.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            each = list(commands(draws(name, options.folder, Path(scratch))[0], options, Path(scratch)))
            runs = [[timed(command, Path(scratch)) for command in each] for _ in range(options.runs)]
        seconds = list(map(statistics.median, zip(*runs, strict=True)))
        row(name, *(f"{value:.1f}" for value in seconds), f"{seconds[0] / seconds[1]:.2f}")


if __name__ == "__main__":
    main()
