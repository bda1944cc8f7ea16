"""Times the first steps of any sequence run beside PyTorch, on the same batches, model and settings.

python -m scripts.sequence_speed --data=sst2 --target=2 --max_steps=40
"""

import json
import logging
import sys
import tempfile
from pathlib import Path

import numpy as np

from scripts.measuring import PEER_PYTHON, PEERS, TRAINER, measure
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
    logging.getLogger("trainer").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        run, job = Path(scratch, "run"), Path(scratch, "job.npz")
        measure(*TRAINER, *sys.argv[1:], f"--logdir={run}")
        ours = 1000 * save_job(run, job) / json.loads((run / "results.json").read_text())["examples_per_second"]
        theirs = float(measure(PEER_PYTHON, PEERS / "torch_sequences.py", job).printed)
    print(f"ms per step: trainer {ours:.1f}, PyTorch {theirs:.1f}; {theirs / ours:.2f} times as fast")


if __name__ == "__main__":
    main()
