"""Times the first steps of the sequence runs beside PyTorch, on the same batches, model and settings.

python -m scripts.sequence_speed FOLDER [--only=sst2,ewt] [--steps=48]
"""

import argparse
import json
import logging
import tempfile
from pathlib import Path

import numpy as np

from scripts.measuring import PEER_PYTHON, PEERS, TRAINER, measure
from scripts.sequence_quality import RUNS, flags_of
from trainer.api.trained import Trained
from trainer.api.training import load_data
from trainer.data.batches import Order


def save_job(run, path):
    trained = Trained(run, {})
    config, data = trained.config, load_data(trained.config, trained.folder)
    with trained.model() as model:
        task = model.task
        examples = task.examples({"train": data.train})["train"]
    rows = Order(examples, config.batch_size, config.seed).rows(0, config.max_steps)
    sizes = {
        "words": len(getattr(task.schema.features[0], "words", ())),
        "outputs": len(task.labels or task.target["words"]),
    }
    np.savez(path, settings=json.dumps(vars(config) | sizes), **examples.take(rows))
    return config.batch_size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="as for scripts.sequence_quality")
    parser.add_argument("--only", default=",".join(name for name in RUNS if name != "digits"))
    parser.add_argument("--steps", type=int, default=48)
    options = parser.parse_args()
    logging.getLogger("trainer").setLevel(logging.ERROR)
    print("| ms per step | trainer | PyTorch | times as fast |\n|---|---|---|---|")
    for name in options.only.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            run, job, flags = Path(scratch, "run"), Path(scratch, "job.npz"), flags_of(name, options.folder, scratch)
            unscored = ["--test_fraction=0", "--validation_fraction=0.001"]
            measure(*TRAINER, *flags, *unscored, f"--max_steps={options.steps}", f"--logdir={run}")
            ours = 1000 * save_job(run, job) / json.loads((run / "results.json").read_text())["examples_per_second"]
            theirs = float(measure(PEER_PYTHON, PEERS / "torch_sequences.py", job).printed)
        print(f"| {name} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.2f} |", flush=True)


if __name__ == "__main__":
    main()
