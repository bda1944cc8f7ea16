"""Forecast quality and scale with the default settings, and optionally beside NHITS and AutoETS.

    python -m scripts.forecast_quality DATA [--only m4 etth1 cars scale] [--peers PYTHON] [-- FLAG ...]

DATA holds m4-hourly/Hourly-{train,test}.csv.gz, etth1/ETTh1.csv.gz and car-sales/monthly-car-sales.csv, as published.
PYTHON has neuralforecast and statsforecast. Times are of whole commands: reading, training and predicting.
"""

import argparse
import csv
import gzip
import json
import tempfile
from pathlib import Path

import duckdb
import numpy as np

from scripts.measuring import PEERS, TRAINER, measure

M4_HORIZON, M4_SEASON = 48, 24
ETT_ENDS, ETT_HORIZON = {"train": 8640, "validation": 11_520, "test": 14_400}, 96


def read(path: Path) -> list[list[str]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="") as file:
        return list(csv.reader(file))


def write(path: Path, rows) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def numbers(path: Path) -> dict[str, np.ndarray]:
    """The columns of a forecast that hold its values."""
    header, *rows = read(path)
    names = [name for name in header if name.startswith(("prediction", "lower", "upper"))]
    return {name: np.array([float(row[header.index(name)]) for row in rows]) for name in names}


def forecast(data: Path, *flags: str) -> tuple[Path, float, float]:
    """The file of the forecast, and the seconds and megabytes that training and predicting took."""
    run, output = data.with_suffix(".run"), data.with_suffix(".forecast.csv")
    trained = measure(*TRAINER, f"--data={data}", f"--logdir={run}", *flags)
    predicted = measure(*TRAINER, "predict", f"--logdir={run}", f"--data={data}", f"--output={output}")
    validation = json.loads((run / "results.json").read_text())["validation"]
    print(f"  validation MASE {validation['mase']:.4f}; seasonal naive {validation['baseline']['mase']:.4f}")
    return output, trained.seconds + predicted.seconds, max(trained.megabytes, predicted.megabytes)


def m4(folder: Path, work: Path, flags: list[str], peers: str | None) -> None:
    past, future = (
        {name: np.array([float(cell) for cell in cells if cell]) for name, *cells in read(path)[1:]}
        for path in (folder / "m4-hourly" / f"Hourly-{part}.csv.gz" for part in ("train", "test"))
    )
    rows = ((name, step, value) for name, values in past.items() for step, value in enumerate(values, 1))
    data = write(work / "m4.csv", [("unique_id", "ds", "y"), *rows])
    scales = {name: np.abs(values[M4_SEASON:] - values[:-M4_SEASON]).mean() for name, values in past.items()}

    def report(who: str, output: Path, seconds: float) -> None:
        names = [row[0] for row in read(output)[1::M4_HORIZON]]
        found = {name: values.reshape(-1, M4_HORIZON) for name, values in numbers(output).items()}
        truth = np.array([future[name] for name in names])
        mase = np.mean(np.abs(found["prediction"] - truth).mean(axis=1) / [scales[name] for name in names])
        inside = np.mean((found["lower"] <= truth) & (truth <= found["upper"])) if "lower" in found else None
        covered = "" if inside is None else f", 80% bounds cover {inside:.1%}"
        print(f"M4 hourly, {who}: MASE {mase:.3f}{covered}, {seconds:.0f} s", flush=True)

    keys = ["--target=y", f"--horizon={M4_HORIZON}", "--group_column=unique_id", "--time_column=ds"]
    report("trainer", *forecast(data, *keys, *flags)[:2])
    for model in ("NHITS", "AutoETS") if peers else ():
        output = work / f"{model}.csv"
        report(
            model, output, measure(peers, PEERS / "forecasts.py", model, data, output, M4_HORIZON, M4_SEASON).seconds
        )


def etth1(folder: Path, work: Path, flags: list[str], peers: str | None) -> None:
    """The published protocol trains on the first 8,640 rows alone, so there is no refit."""
    header, *rows = read(folder / "etth1" / "ETTh1.csv.gz")
    splits = [next(name for name, end in ETT_ENDS.items() if row < end) for row in range(ETT_ENDS["test"])]
    data = write(work / "etth1.csv", [[*header, "split"], *([*row, s] for row, s in zip(rows, splits, strict=False))])
    values = np.array([row[1:] for row in rows[: ETT_ENDS["test"]]], float)
    run, output = work / "etth1.run", work / "etth1.forecast.csv"
    keys = [f"--target={','.join(header[1:])}", f"--horizon={ETT_HORIZON}", "--split_column=split", "--norefit"]
    trained = measure(*TRAINER, f"--data={data}", f"--logdir={run}", *keys, *flags)
    validation = json.loads((run / "results.json").read_text())["validation"]
    print(f"  validation MASE {validation['mase']:.4f}; seasonal naive {validation['baseline']['mase']:.4f}")
    wanted = ",".join(f"prediction_{name}" for name in header[1:])
    measure(*TRAINER, "predict", f"--logdir={run}", "--on=test", f"--output={output}", f"--output_columns={wanted}")
    origins = np.arange(ETT_ENDS["validation"], ETT_ENDS["test"] - ETT_HORIZON + 1)
    truth = values[(origins[:, None] + np.arange(ETT_HORIZON)).ravel()]
    errors = (np.stack(list(numbers(output).values()), 1) - truth) / values[: ETT_ENDS["train"]].std(axis=0)
    print(f"ETTh1: MSE {np.mean(errors**2):.3f} over {len(origins):,} windows, {trained.seconds:.0f} s", flush=True)


def cars(folder: Path, work: Path, flags: list[str], peers: str | None) -> None:
    rows = [row for row in read(folder / "car-sales" / "monthly-car-sales.csv") if row]
    output, seconds, _ = forecast(write(work / "cars.csv", rows[:-12]), "--target=Sales", "--horizon=12", *flags)
    before, truth = np.array([row[1] for row in rows[-24:]], float).reshape(2, 12)
    rmse, naive = (np.sqrt(np.mean((each - truth) ** 2)) for each in (numbers(output)["prediction"], before))
    print(f"Car sales, 1968: RMSE {rmse:,.0f}; repeating 1967, {naive:,.0f}; {seconds:.0f} s", flush=True)


def scale(folder: Path, work: Path, flags: list[str], peers: str | None) -> None:
    for count in (1000, 10_000):
        data = work / f"series-{count}.csv"
        value = "(10 + s % 50) * (2 + sin(2 * pi() * (t + s) / 24) + hash(s, t) % 1000 / 2000)"
        duckdb.sql(
            f"COPY (SELECT 's' || s AS series, TIMESTAMP '2024-01-01' + to_hours(t) AS time, round({value}, 2) AS y "
            f"FROM range({count}) a(s), range(1000) b(t)) TO '{data}'"
        )
        _, seconds, megabytes = forecast(data, "--target=y", "--horizon=24", "--group_column=series", *flags)
        print(f"{count:,} series of 1,000 steps: {seconds:.0f} s, {megabytes:,.0f} MB", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (m4, etth1, cars, scale)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--peers")
    options, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as work:
        for name in options.only:
            parts[name](options.data, Path(work), [flag for flag in flags if flag != "--"], options.peers)


if __name__ == "__main__":
    main()
