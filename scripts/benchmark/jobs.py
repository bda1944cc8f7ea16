"""Turns a finished run into a job for the peers (see scripts/peers/job.py), and counts the job's arithmetic."""

import json
import logging
import math

import numpy as np

import trainer
from scripts.peers.job import Job


def save(runs, epochs, extra):
    """Writes RUN.npz for each, with batches for its own steps or for `epochs`, and `extra` settings."""

    from trainer.api.data import load_data
    from trainer.data.batches import Order

    logging.getLogger("trainer").setLevel(logging.ERROR)
    for run in runs:
        predictor = trainer.load(run)
        head, config, record = predictor.head, predictor.run.config, predictor.run.record
        data = load_data(config, predictor.run.folder)
        splits = head.examples({name: data.splits[name] for name in (["train", "test"] if epochs else ["train"])})
        train = splits["train"]
        steps = max(config.max_steps, epochs * math.ceil(len(train) / config.batch_size))
        used, rows = np.unique(Order(train, config.batch_size, config.seed).rows(0, steps), return_inverse=True)
        source = next(name for name in train.arrays if name not in ("target", "nodes"))
        kind = config.task if config.task != "classification" else source if source in ("text", "tree") else "array"

        arrays = {"rows": rows.reshape(steps, -1).astype(np.int32)}
        for name, examples in splits.items():
            taken, suffix = (examples.take(used), "") if name == "train" else (examples.take(examples.rows), "_test")
            arrays |= {"x" + suffix: taken[source], "y" + suffix: _labels(kind, taken)}
        settings = {
            "kind": kind,
            "ragged": kind not in ("array", "language_model"),
            "shape": arrays["x"].shape[1:],
            "mean": float(arrays["x"][:2000].mean()),
            "deviation": float(arrays["x"][:2000].std()),
            "words": len(getattr(head.encoders.only, "words", ())),
            "outputs": len(head.labels or head.target.words),
            "parameters": sum(layer["parameters"] for layer in trainer.inspect(logdir=run)["layers"]),
        }
        np.savez(f"{run}.npz", settings=json.dumps(record.settings | settings | extra), **arrays)


def _labels(kind, taken):
    """With -1 at the padding."""
    y = taken.get("nodes", taken["target"]).astype(np.int32)
    if kind == "tree":
        return np.where(taken["tree"][..., 0] > 0, y, -1)
    return np.where(y > 0, y, -1) if kind in ("seq2seq", "language_model") else y.clip(-1)


def settings_of(run):
    with np.load(f"{run}.npz") as job:
        return json.loads(str(job["settings"]))


def check(run, peer, result):
    if result["parameters"] != (ours := settings_of(run)["parameters"]):
        raise RuntimeError(f"{peer} has {result['parameters']:,} parameters for {run.name}, but trainer has {ours:,}.")


def flops(run):
    """Of the matrix products in the mean timed step, with each batch of texts as long as its longest."""
    job = Job(f"{run}.npz")
    c = job.settings
    batches = job.batches(1, c.max_steps if c.ragged else 2)
    return 2 * c.batch_size * np.mean([_multiplications(c, inputs[0].shape[1], y.shape[-1]) for inputs, y in batches])


def _multiplications(c, length, answer_length):
    """For one example. Each product has two more in the backward pass, but one that reads the data has only one."""
    products, width = [], c.embedding_size

    def lstm(steps, width, units):
        return [steps * width * 4 * units, steps * units * 4 * units]

    if c.kind == "array":
        *sides, width = c.shape
        for filters in c.filters if c.model == "cnn" else ():
            products.append(math.prod(sides) * c.kernel_size ** len(sides) * width * filters)
            sides, width = [math.ceil(side / 2) for side in sides], filters
        width *= math.prod(sides)
        for units in () if c.model == "softmax" else c.hidden_units:
            products += lstm(length, width // length, units) if c.model == "lstm" else [width * units]
            width = units
        products.append(width * c.outputs)
        return 3 * sum(products) - products[0]
    if c.kind == "tree":
        return math.nan  # it depends on each tree's shape
    directions = 1 if c.kind == "language_model" else 2
    for units in c.hidden_units:
        products += directions * lstm(length, width, units)
        width = directions * units
    if c.kind == "seq2seq":
        products += [width * 2 * units, 2 * length * width * units]  # the first state; keys and values
        products += lstm(answer_length, c.embedding_size, units)
        products += [2 * answer_length * length * units, answer_length * units * units]  # attention; combining
        width = units
    return 3 * (sum(products) + (1 if c.kind == "text" else answer_length) * width * c.outputs)
