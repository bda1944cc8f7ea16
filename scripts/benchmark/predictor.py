"""A loaded model on one row, and the memory that many classes take."""

import logging
import statistics
import time

import numpy as np

import trainer
from scripts.benchmark import generated, report
from scripts.measuring import TRAINER, apart, measure

NAMES, ROUNDS = ["one_row", "many_classes"], 1
ROWS, CLASSES = 100_000, 5000


def _milliseconds(call, rows):
    def timed(row):
        started = time.perf_counter()
        call([row])
        return 1000 * (time.perf_counter() - started)

    return statistics.median(map(timed, rows))


def _one_row(run, table, rounds):
    logging.getLogger("trainer").setLevel(logging.ERROR)
    header, *lines = (line.split(",") for line in table.read_text().splitlines())
    rows = [dict(zip(header, cells, strict=True)) for cells in lines]
    loaded = _milliseconds(trainer.load(run).predict, rows[: 1000 * rounds])
    return loaded, _milliseconds(lambda data: trainer.predict(run, data), rows[: 10 * rounds])


def run(names, rounds, options, scratch):
    if "one_row" in names:
        table = generated.made(scratch, "table.csv", 10_000)
        measure(*TRAINER, f"--data={table}", "--target=y", "--max_steps=20", f"--logdir={scratch / 'table'}")
        loaded, unloaded = apart(_one_row, scratch / "table", table, rounds)
        report.header("one row of a table", "ms", "share")
        report.row("`trainer.predict`", report.number(unloaded), "1")
        report.row("`trainer.load(RUN).predict`", report.number(loaded), f"{loaded / unloaded:.4f}")
        print()
    if "many_classes" in names:
        rows, random = round(ROWS * options.scale), np.random.default_rng(0)
        classes, data, logdir = (
            np.arange(rows) % round(CLASSES * options.scale),
            scratch / "classes.csv",
            scratch / "run",
        )
        cells = np.column_stack([random.normal(size=(rows, 8)), classes])
        np.savetxt(data, cells, ["%.4f"] * 8 + ["c%d"], ",", header="a,b,c,d,e,f,g,h,y", comments="")
        measure(*TRAINER, f"--data={data}", "--target=y", "--max_steps=5", "--nosummaries", f"--logdir={logdir}")
        report.header(f"{rows:,} rows of {classes.max() + 1:,} classes", "seconds", "peak MB")
        for command in ("predict", "evaluate"):
            measured = [measure(*TRAINER, command, f"--logdir={logdir}", f"--data={data}") for _ in range(rounds)]
            report.row(f"`{command}`", report.seconds(measured), report.peak(measured))
