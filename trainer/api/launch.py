"""The part of training that needs TensorFlow: builds the model, opens the folder and runs the loop."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from trainer.api import warm_start
from trainer.artifacts.checkpoints import Checkpoint
from trainer.artifacts.folder import LOG, Record, RunFolder
from trainer.config.errors import InputError, TrainerError
from trainer.config.request import Request
from trainer.config.settings import Config
from trainer.data.dataset import Dataset
from trainer.data.schema import Schema
from trainer.engine import devices, plan, summaries
from trainer.engine.learner import Learner
from trainer.engine.loop import Loop
from trainer.models.network import Network
from trainer.optimizers.schedules import learning_rates
from trainer.tasks import TASKS, Task
from trainer.terminal import Transcript

log = logging.getLogger(__name__)


@dataclass
class Launch:
    request: Request
    config: Config
    data: Dataset
    fingerprints: dict[str, str]
    folder: RunFolder | None
    record: Record | None  # of the run that is resumed

    def run(self, held: ExitStack, transcript: Transcript) -> dict[str, Any]:
        """The folder is made last, so that bad input leaves nothing behind."""
        planned = plan.resume(self.config, self.record.config if self.record else None, devices.machine())
        self.config = held.enter_context(devices.running(planned))
        whole = self.folder.checkpoints.whole if self.folder else []
        start = whole[-1] if whole else None
        learner = self._learner(start)
        self._announce(learner, start)

        folder = self._open_folder(held, learner)
        transcript.file_in(folder.path / LOG)
        loop = Loop(learner, folder, start)
        if not start:
            summaries.write_graph(loop.events, learner.stepper)
        try:
            results = loop.run()
        except TrainerError as error:
            transcript.note(str(error))
            raise
        transcript.note(str(results))
        return results | {"logdir": str(folder)}

    def _task(self, fitted: dict[str, Any] | None) -> Task:
        kind = TASKS[self.config.task]
        if self.config.best_metric not in kind.metrics:
            raise InputError(
                f"--best_metric={self.config.best_metric} is no score of {self.config.task}. "
                f"Choose from: {', '.join(kind.metrics)}."
            )
        if fitted:
            return kind(self.config, Schema.from_json(fitted["features"]), fitted["target"])
        return kind(self.config, Schema.fit(self.config, self.data), kind.fit_target(self.config, self.data))

    def _learner(self, start: Checkpoint | None) -> Learner:
        config = self.config
        task = self._task(self.folder.fitted() if self.folder and start else None)
        earlier = RunFolder(config.init_from) if config.init_from and not start else None
        if earlier:
            task = warm_start.inherit(task, earlier)
        examples = task.examples(self.data.splits)
        network = Network(task.build, config.seed)
        if config.trainable_scopes:
            network.freeze_outside(config.trainable_scopes)
        if earlier:
            warm_start.load(config, network, earlier)
        if frozen := [name for name in network.layer_names() if name not in network.layer_names(network.trainable)]:
            log.info("frozen     %s", ", ".join(frozen))
        learner = Learner(config, network, task, examples)
        if self.folder and start:
            learner.restore(self.folder.checkpoints.read(start))
        return learner

    def _announce(self, learner: Learner, start: Checkpoint | None) -> None:
        c = self.config
        name = "layers" if c.layers is not None else Path(c.model).name
        log.info(
            "model      %s, %s parameters -> %s",
            name,
            f"{learner.network.parameters():,}",
            learner.task.describe(),
        )
        rate = f"{c.lr_values[0] if c.lr_values else c.learning_rate:g}, {c.lr_schedule}"
        log.info("training   %s at %s; %s steps of %s", c.optimizer, rate, f"{c.max_steps:,}", f"{c.batch_size:,}")
        log.info("device     %s", devices.describe(c))
        if not (start and self.record):
            return
        log.info("Resuming at step %s.", f"{start.step:,}")
        before = self.record.config
        if devices.describe(before) != devices.describe(c) or before.op_threads != c.op_threads:
            log.info("It ran on %s before, so the last bits may differ from an unbroken run's.", self.record.device)
        if before.max_steps != c.max_steps:
            log.info(
                "The run now ends at step %s, not %s. %s",
                f"{c.max_steps:,}",
                f"{before.max_steps:,}",
                _effect(before, c, start.step),
            )

    def _open_folder(self, held: ExitStack, learner: Learner) -> RunFolder:
        config, task = self.config, learner.task
        folder = self.folder or RunFolder.new(f"{Path(config.data).stem}-{Path(config.model or 'layers').stem}")
        if not self.record:
            held.enter_context(folder.locked())
            folder.check_free()
        given, settings = (vars(replace(c, logdir=None)) for c in (self.request.given, config))
        record = Record(given, settings, self.fingerprints, learner.network.outline(), devices.describe(config))
        fitted = {
            "layout": self.data.layout(),
            "features": task.schema.to_json(),
            "target": task.target,
            "identifiers": [name for name, why in self.data.left_out.items() if why == "identifier"],
        }
        folder.describe(record, fitted, self.request.as_yaml(config))
        folder.checkpoints.prune(config.keep_checkpoints)
        log.info("logdir     %s", folder)
        return folder


def _effect(before: Config, after: Config, step: int) -> str:
    """What a new length does to the schedule."""
    taken = np.arange(step)
    old, new = (learning_rates(config, np.array([step - 1, step])) for config in (before, after))
    if np.array_equal(learning_rates(before, taken), learning_rates(after, taken)):
        return f"The schedule so far is the same, and goes on at a rate of {new[1]:.3g}."
    return (
        f"The {after.lr_schedule} schedule is laid over the new length, so the rate moves from {old[0]:.3g} to "
        f"{new[1]:.3g}, and the result will differ from an unbroken run's."
    )
