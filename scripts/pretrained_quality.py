"""Test scores, times and peak memory of default runs on photos and texts, which start from a pretrained model.

python -m scripts.pretrained_quality FOLDER [--only=sst2,trashnet] [--race]

FOLDER is laid out as for scripts.sequence_quality, with trashnet/. With --race, the Trainer of `transformers` then
fine-tunes the same model until it reaches our test score, or has taken 2.1 times as long.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

from scripts import sequence_quality
from scripts.measuring import PEER_PYTHON, PEERS, TRAINER, apart, measure

NAMES = ("trashnet", "sst2", "banking77", "polarity", "waimai", "goemotions", "wnut17", "ewt")
RACED = NAMES[:3]
MARKS = (1.0, 1.5, 2.1)  # the multiples of our time at which the peer is scored, with its clock stopped


def flags_of(name, folder, scratch):
    return [f"--data={folder / name}"] if name == "trashnet" else sequence_quality.flags_of(name, folder, scratch)


def write_job(name, folder, scratch):
    """The inputs and labels of trainer's own splits. An image is given by its path."""
    from trainer.config.request import settings_from
    from trainer.data import dataset, labels, readers

    config = settings_from(dict(flag.removeprefix("--").split("=") for flag in flags_of(name, folder, scratch)))
    data = dataset.load(config, readers.read(config.data, dataset.read_options(config)))
    ((column, kind),) = data.inputs.encoders.items()
    job = {"images": kind == "image"}
    for part, split in data.splits.items():
        names = "file" if job["images"] else column, data.target
        inputs, answers = (list(labels.spell_cells(split.table.columns[it], split.rows)) for it in names)
        job[part] = [[str(Path(config.data, it)) for it in inputs] if job["images"] else inputs, answers]
    (path := Path(scratch, "job.json")).write_text(json.dumps(job))
    return path


def race(job, model, seconds, score):
    options = {"model": model, "started": time.time(), "marks": [seconds * it for it in MARKS], "score": score}
    printed = measure(PEER_PYTHON, PEERS / "with_transformers.py", "race", job, json.dumps(options)).printed
    return "; ".join(f"{it:.4g} at {at:.0f} s" for at, it in json.loads(printed.splitlines()[-1]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default=",".join(NAMES))
    parser.add_argument("--race", action="store_true")
    options = parser.parse_args()
    print("| data | model | blocks | validation | test | seconds | peak MB | transformers |\n" + "|---" * 8 + "|")
    for name in options.only.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["TRAINER_CACHE"], run = scratch, Path(scratch, "run")  # so that no features are cached
            measured = measure(*TRAINER, f"--logdir={run}", *flags_of(name, options.folder, scratch))
            results, record = (json.loads((run / file).read_text()) for file in ("results.json", "run.json"))
            model, blocks = (record["settings"][setting] for setting in ("pretrained", "finetune_layers"))
            metric = "accuracy" if name in RACED else sequence_quality.RUNS[name][1]
            validation, test = (results[split][metric] for split in ("validation", "test"))
            peer = ""
            if options.race and name in RACED:
                peer = race(apart(write_job, name, options.folder, scratch), model, measured.seconds, test)
        figures = f"{validation:.4g} | {test:.4g} | {measured.seconds:.0f} | {measured.megabytes:.0f}"
        print(f"| {name} | {model} | {blocks} | {figures} | {peer} |", flush=True)


if __name__ == "__main__":
    main()
