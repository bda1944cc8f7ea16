"""Writes small run folders with the installed release, and records its answers, for tests/released/.

    python -m scripts.released_runs tests/released/format-1.tar.xz

Run it on the commit of a release. A run folder names the paths it was trained with, so the work is done in /data,
which must be empty and writable, as in a container.
"""

import csv
import json
import os
import shutil
import signal
import sys
import tarfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

import trainer

ROOT = Path("/data")
WORDS = ["zero", "one", "two", "three", "four", "five"]
COMMON = dict(precision="float32", summaries=False, xla=False, device="cpu", batch_size=16, keep_checkpoints=1)
# With a constant rate and a given warm-up, an extended run equals an unbroken one.
EXTENDABLE = dict(lr_schedule="constant", warmup_steps=2, learning_rate=0.02, max_steps=40, eval_every=20)
RECURRENT = dict(hidden_units=8, embedding_size=8)
SEQ2SEQ = RECURRENT | dict(task="seq2seq", beam_size=2)


def write_table(name, columns, encoding="utf-8", delimiter=","):
    with (ROOT / name).open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=delimiter).writerows([list(columns), *zip(*columns.values(), strict=True)])


def sentences(random, count):
    return [random.choice(WORDS, random.integers(1, 6)).tolist() for _ in range(count)]


def customers(random, name, rows):
    """Every kind of column. The last twentieth of the rows repeat earlier ones."""
    income, plan = random.lognormal(10, 1, rows), random.choice(["basic", "plus", "pro"], rows)
    joined, active = np.datetime64("2020-01-01") + random.integers(0, 1000, rows), random.random(rows) < 0.5
    odds = 2 * (np.log(income) - 10) + 3 * (plan == "pro") - 2 * active + random.logistic(0, 0.5, rows)
    columns = {
        "customer id": [f"C{row:05}" for row in range(rows)],
        "Income ($)": [f"{value:.2f}" if row % 10 else "" for row, value in enumerate(income)],
        "plan": [value if row % 13 else "" for row, value in enumerate(plan)],
        "town": [f"town-{number}" for number in random.integers(0, 150, rows)],
        "joined": joined.astype(str),
        "active": np.where(active, "Yes", "No"),
        "country": ["NZ"] * rows,
        "note": [" ".join(random.choice([*WORDS, "Late,", "café", "thanks!"], 5)) for _ in range(rows)],
        "churn": np.where(odds > 0, "left", "stayed"),
    }
    write_table(name, {column: [*cells, *cells[: rows // 20]] for column, cells in columns.items()})


def sales(random, name, rows):
    """As a European spreadsheet saves it: in date order, with a blank row and a skewed target."""
    days = np.datetime64("2022-01-01") + np.sort(random.integers(0, 700, rows))
    area, region = random.uniform(20, 200, rows), random.choice(["Zürich", "Genève", "Bâle", "NA"], rows)
    price = np.exp(6 + area / 50 + (region == "Zürich") + random.normal(0, 0.2, rows))
    columns = {
        "Datum": [day.item().strftime("%d/%m/%Y") for day in days],
        "Fläche": [f"{value:.1f}".replace(".", ",") for value in area],
        "Region": list(region),
        "Preis": [f"{value:.2f}".replace(".", ",") for value in price],
    }
    write_table(name, {column: [*cells[:5], "", *cells[5:]] for column, cells in columns.items()}, "cp1252", ";")


def shapes(random, name, rows):
    for row in range(rows):
        label, pixels = ["across", "down"][row % 2], random.integers(0, 4, (8, 8, 3), "u1") * 20
        (pixels if row % 2 else pixels.swapaxes(0, 1))[:, random.integers(8)] = 255
        (ROOT / name / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(ROOT / name / label / f"{row:03}.png")


def waves(random, name, rows):
    fast = np.arange(rows) % 2
    values = np.sin(np.outer(0.1 + 0.2 * fast, np.arange(24)) + random.uniform(0, 6, (rows, 1)))
    write_table(name, {f"t{step}": values[:, step].round(3) for step in range(24)} | {"label": fast})


def signals(random, name, rows):
    x = random.normal(size=(rows, 6, 2)).round(2).astype("float32")
    np.savez(ROOT / name, x=x, y=(x[:, :, 0].sum(axis=1) > 0).astype(int))


def points(random, name, rows):
    x, colour = random.normal(size=rows).round(3), random.choice(["red", "green", "blue"], rows)
    write_table(name, {"x": x, "colour": colour, "label": np.where(x + (colour == "red") > 0, "high", "low")})


def reviews(random, name, rows):
    texts = [f"It's {' '.join(words)}, No. {row}!" for row, words in enumerate(sentences(random, rows))]
    write_table(name, {"text": texts, "label": ["good" if "one" in text else "bad" for text in texts]})


def names(random, name, rows):
    def token(word):
        return f"{''.join(random.choice(list('bcdfgh'), 5)).title()}\tB-PER\n" if word == "zero" else f"{word}\tO\n"

    (ROOT / name).write_text("\n".join("".join(map(token, words)) for words in sentences(random, rows)))


def pairs(random, name, rows):
    sources = sentences(random, rows)
    digits = [", ".join(str(WORDS.index(word)) for word in words) + "!" for words in sources]
    write_table(name, {"words": map(" ".join, sources), "digits": digits})


def story(random, name, rows):
    (ROOT / name).write_text("".join(" ".join(words).capitalize() + ".\n" for words in sentences(random, rows)))


def trees(random, name, rows):
    def grow(depth):
        if depth == 0 or (depth < 3 and random.random() < 0.4):
            label = random.integers(3)
            return label, f"({label} {WORDS[label]})"
        (_, left), (label, right) = grow(depth - 1), grow(depth - 1)
        return label, f"({label} {left} {right})"

    (ROOT / name).write_text("\n".join(grow(3)[1] for _ in range(rows)))


# Each run's writer, the ending of its files, its number of rows, and its settings.
RUNS = {
    "customers": (customers, ".csv", 900, dict(target="churn", **RECURRENT)),
    "sales": (sales, ".csv", 200, dict(target="Preis", hidden_units=8, test_data=ROOT / "sales-new.csv")),
    "shapes": (shapes, "", 60, dict(model="cnn", filters=4, hidden_units=8, batch_norm=True, augment=True)),
    "waves": (waves, ".csv", 100, dict(target="label", filters=4, hidden_units=8)),
    "signals": (signals, ".npz", 150, dict(model="gru", hidden_units=8)),
    "reviews": (reviews, ".csv", 200, dict(target="label", **RECURRENT)),
    "names": (names, ".conll", 150, RECURRENT),
    "pairs": (pairs, ".csv", 300, dict(target="digits", column_types="words:text", **SEQ2SEQ)),
    "story": (story, ".txt", 300, dict(task="language_model", sequence_length=16, **RECURRENT)),
    "trees": (trees, ".txt", 100, RECURRENT),
    "interrupted": (points, ".csv", 200, dict(target="label", hidden_units=8, max_steps=200, eval_every=20, xla=None)),
    "converted": (points, ".csv", 200, dict(target="label", hidden_units=8)),
}
# Raw inputs for the exported models, by the input's name or else its type.
RAW = {
    "plan": ["pro", "", "unheard of"],
    "town": ["town-3", "town-77", "nowhere"],
    "active": ["Yes", "No", ""],
    "region": ["Zürich", "", "Bâle"],
    "colour": ["red", "blue", ""],
    "income": [52000.0, float("nan"), 900.0],
    "fl_che": [35.5, float("nan"), 180.0],
    "joined": [1.6e9, 1.65e9, float("nan")],
    "datum": [1.65e9, 1.68e9, float("nan")],
    "tree": ["(1 (0 zero) (1 one))", "(2 two)", "(0 (2 (1 one) (2 two)) (0 unseen))"],
    "string": ["one two three", "Five, Bcdfg café!", "zero"],
}


def interrupt_after_first_checkpoint(run):
    while not any(run.glob("checkpoints/*.json")):
        time.sleep(0.001)
    os.kill(os.getpid(), signal.SIGINT)


def served(run, random):
    import tensorflow as tf

    exported = trainer.export(run, ROOT / "scratch" / "served", overwrite=True)
    inputs = {}
    for name, spec in exported["inputs"].items():
        shape = (3, *(size or 6 for size in spec["shape"][1:]))
        drawn = random.integers(0, 256, shape) if spec["dtype"] == "uint8" else random.normal(size=shape).round(2)
        inputs[name] = RAW.get(name, RAW.get(spec["dtype"], drawn.tolist()))
    model = tf.saved_model.load(exported["path"])
    tensors = {name: tf.constant(values, exported["inputs"][name]["dtype"]) for name, values in inputs.items()}
    outputs = {name: value.numpy().tolist() for name, value in model.signatures["serving_default"](**tensors).items()}
    return {"signature": exported["inputs"], "labels": exported.get("labels"), "inputs": inputs, "outputs": outputs}


def scores(results):
    return {name: results[name] for name in ("status", "step", "checkpoint_step", "validation", "test")}


def record_run(name):
    write, ending, rows, settings = RUNS[name]
    random, run, data, new = np.random.default_rng(0), ROOT / "runs" / name, name + ending, f"{name}-new{ending}"
    write(random, data, rows)
    write(random, new, 20)
    if name == "converted":
        trainer.convert(ROOT / data, ROOT / name)
        data = name
    settings = COMMON | ({} if name == "interrupted" else EXTENDABLE) | settings | {"data": ROOT / data}
    if name == "interrupted":
        threading.Thread(target=interrupt_after_first_checkpoint, args=[run], daemon=True).start()
    with suppress(trainer.Interrupted):
        trainer.train(logdir=run, **settings)
    report = trainer.inspect(logdir=run)
    answers = {
        "settings": {key: value for key, value in settings.items() if not isinstance(value, Path | None)},
        "paths": {key: value.name for key, value in settings.items() if isinstance(value, Path)},
        "new": new,
        "status": report["results"]["status"],
        "checkpoints": report["checkpoints"],
        "scores": trainer.evaluate(run, ROOT / new),
    }
    if name == "story":
        samples = [dict(prompt="One t", length=40, seed=3), dict(prompt="Two", length=40, temperature=0)]
        answers["samples"] = [{"settings": each, "text": trainer.generate(run, **each)} for each in samples]
    answers["probabilities"] = report["settings"]["task"] == "classification"
    answers["predictions"] = trainer.predict(run, ROOT / new, probabilities=answers["probabilities"])
    answers["served"] = served(run, random)

    copy = shutil.copytree(run, ROOT / "scratch" / name)
    answers["finished"] = scores(trainer.train(logdir=copy))
    answers["test scores"] = trainer.evaluate(copy)
    answers["extended"] = scores(trainer.train(logdir=copy, max_steps=answers["finished"]["step"] + 20))
    answers["extended checkpoints"] = trainer.inspect(logdir=copy)["checkpoints"]
    return answers


def record_sweep():
    sweep = ROOT / "runs" / "sweep"
    points(np.random.default_rng(1), "sweep.csv", 200)
    settings = COMMON | EXTENDABLE | dict(data=ROOT / "sweep.csv", target="label", hidden_units=8)
    del settings["learning_rate"]
    trainer.sweep(logdir=sweep, search="learning_rate=1e-3:1e-1:log", sampler="random", trials=2, **settings)
    copy = shutil.copytree(sweep, ROOT / "scratch" / "sweep")
    return {"compared": trainer.compare(sweep), "extended": trainer.sweep(logdir=copy, trials=3)}


def anonymous(member):
    """Leaves out the logs and locks, and the owner's name."""
    if Path(member.name).name in ("train.log", ".lock", ".locks", "scratch"):
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def main(archive):
    ROOT.mkdir(exist_ok=True)
    if any(ROOT.iterdir()):
        sys.exit(f"{ROOT} must be empty.")
    (ROOT / "answers").mkdir()
    for name in [*RUNS, "sweep"]:
        answers = record_sweep() if name == "sweep" else record_run(name)
        (ROOT / "answers" / f"{name}.json").write_text(json.dumps(answers, indent=1, default=bytes.decode))
    with tarfile.open(archive, "w:xz") as tar:
        for path in sorted(ROOT.iterdir()):
            tar.add(path, path.name, filter=anonymous)


if __name__ == "__main__":
    main(sys.argv[1])
