"""Describes data or a run, without TensorFlow."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from trainer import terminal
from trainer.api.data import divide
from trainer.artifacts.checkpoints import best
from trainer.artifacts.folder import RunFolder
from trainer.config import files
from trainer.config.errors import InputError
from trainer.config.request import parse, resolve, why_inapplicable
from trainer.config.settings import Settings
from trainer.config.tasks import TASKS
from trainer.data import dataset, description, label_sets, labels, readers, roles
from trainer.data.splits import Split
from trainer.data.table import Source


def inspect(
    data: Any = None,
    logdir: str | Path | None = None,
    config: str | Path | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """With `data`, how training with the same settings would read it. With `logdir`, the run."""
    with terminal.reporting():
        data = None if data is None else parse("data", data)
        if logdir and not (data or config or settings):
            return _run(RunFolder(parse("logdir", logdir)))
        if logdir or not (data or config):
            raise InputError("Give either --data, with any flags on how to read it, or --logdir alone.")
        sources = [(str(config), files.read(config))] if config else []
        return _data(resolve(sources, settings | ({"data": data} if data else {})).given)


def _data(config: Settings) -> dict[str, Any]:
    source = readers.read(config.data, dataset.read_options(config))
    table = source.train
    with ThreadPoolExecutor(2) as pool:  # NumPy sorts outside the interpreter's lock
        described = pool.map(description.describe_column, table.columns.values())
        uses = _uses(config, source)
    columns = dict(zip(table.columns, described, strict=True))
    return {"source": table.source, "rows": len(table), "columns": columns} | uses


def _uses(config: Settings, source: Source) -> dict[str, Any]:
    table = source.train
    if config.target is None and roles.usual_target(source) is None:
        return {"left_out": roles.useless_columns(Split.whole(table), list(table.columns))}
    data = divide(config, source)
    report: dict[str, Any] = {
        "left_out": data.inputs.left_out,
        "target": data.target,
        "targets": list(data.targets),
        "task": data.task,
        "tasks": data.tasks,
        "split": data.split,
        "split_description": description.describe_split(data),
        "copies": data.spec.splitter.copy_count,
        "overlap": {name: int(it.overlap.sum()) for name, it in data.splits.items() if it.overlap is not None},
        "splits": {name: len(split) for name, split in data.splits.items()},
        "gives_target_away": list(description.giveaways(data)),
    }
    if TASKS[data.task].probabilities:
        column = table.columns[data.target]
        count = labels.class_counts if TASKS[data.task].classes else label_sets.counts
        report["classes"] = count(column, np.arange(len(table)))
    return report


def _run(folder: RunFolder) -> dict[str, Any]:
    record, whole = folder.record(), folder.scan()
    config = record.config
    return {
        "logdir": str(folder),
        "results": folder.results(),
        "device": record.device,
        "layers": record.layers,
        "settings": {name: value for name, value in record.settings.items() if not why_inapplicable(name, config)},
        "checkpoints": [
            {"step": c.step, "chosen": c is best(whole), "validation": c.evaluation and c.evaluation.scores}
            for c in whole
        ],
    }
