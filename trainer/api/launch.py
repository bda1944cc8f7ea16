"""The part of training that needs TensorFlow: builds the model, opens the folder and runs the loop."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from trainer.api import agreement, warm_start
from trainer.api.settings import ONE_OFF, as_stored, code_checksum
from trainer.artifacts.checkpoints import Checkpoint
from trainer.artifacts.folder import LOG, Record, RunFolder
from trainer.config.cluster import Cluster
from trainer.config.errors import TrainerError
from trainer.config.request import Request
from trainer.config.settings import Config
from trainer.data.dataset import Dataset
from trainer.data.schema import Schema
from trainer.engine.hardware import devices, placement, plan
from trainer.engine.hardware.team import Team
from trainer.engine.journal import Journal
from trainer.engine.learner import Learner
from trainer.engine.loop import Loop
from trainer.engine.oversight import Oversight
from trainer.engine.views import profiling
from trainer.models import custom
from trainer.models.network import Network
from trainer.optimizers.schedules import learning_rates
from trainer.tasks import Task, task_of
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

    def run(
        self, held: ExitStack, transcript: Transcript, oversight: Oversight, cluster: Cluster | None
    ) -> dict[str, Any]:
        """The folder is made last, so that bad input leaves nothing behind."""
        workers = len(cluster.addresses) if cluster else 1
        before = self.record.config if self.record else None
        planned = plan.resume(self.config, before, devices.machine(self.config), workers)
        planned, team = held.enter_context(devices.running(planned, cluster))
        self.config = agreement.agree(team, self.config, planned, self.fingerprints)
        start, fitted = team.from_chief(self._resumed)
        learner = self._learner(team, start, fitted)
        with custom.blamed(self.config.model):
            learner.stepper.single(0)
        self._announce(learner, start)

        journal = None
        if team.rank == 0:
            self.folder = self._open_folder(held, learner, fresh=start is None)
            transcript.file_in(self.folder.path / LOG)
            if start and before:
                start = _extend(self.folder, start, before, self.config)
            journal = Journal(learner, self.data, self.folder, start)
            held.enter_context(journal.kept_open())
        try:
            with devices.explained(self.config, team):
                start = team.from_chief(lambda: start)
                _look_inside(learner, start.step if start else 0, journal)
                results = Loop(learner, start, journal, oversight).run()
        except TrainerError as error:
            transcript.note(str(error))
            raise
        transcript.note(str(results))
        return results | {"logdir": str(self.folder or "")}

    def _resumed(self) -> tuple[Checkpoint | None, dict[str, Any] | None]:
        """The checkpoint to go on from, and what was fitted to the data."""
        if self.folder and self.folder.checkpoints.whole:
            return self.folder.checkpoints.whole[-1], self.folder.fitted()
        return None, None

    def _task(self, fitted: dict[str, Any] | None) -> Task:
        kind = task_of(self.config)
        if fitted:
            return kind(self.config, Schema.from_json(fitted["features"]), fitted["target"])
        return kind(self.config, Schema.fit(self.config, self.data), kind.fit_target(self.config, self.data))

    def _learner(self, team: Team, start: Checkpoint | None, fitted: dict[str, Any] | None) -> Learner:
        config = self.config
        task = self._task(fitted)
        earlier = RunFolder(config.init_from) if config.init_from and not start else None
        if earlier:
            task = warm_start.inherit(task, earlier)
        examples = task.examples(self.data.splits)
        spread = config.strategy == "model_parallel"
        network = Network(task.build, config.seed, placement.on_host if spread else team.scope)
        if spread:
            placement.place(config, network, team.names)
        if team.replicas > 1:
            network.share_statistics()
        if config.trainable_scopes:
            network.freeze_outside(config.trainable_scopes)
        if config.device[0].startswith("gpu"):
            network.use_cudnn()
        if config.embeddings and not start:
            network.load_vectors(config.embeddings)
        if earlier:
            warm_start.load(task, network, earlier)
        if frozen := [name for name in network.layer_names() if name not in network.layer_names(network.trainable)]:
            log.info("frozen     %s", ", ".join(frozen))
        learner = Learner(config, network, task, examples, team)
        if start or team.size > 1:
            learner.restore(team.from_chief(lambda: self._first_state(learner, start)))
        return learner

    def _first_state(self, learner: Learner, start: Checkpoint | None) -> dict[str, Any]:
        if self.folder and start:
            return self.folder.checkpoints.read(start)
        return {name: variable.numpy() for name, variable in learner.stepper.variables.items()}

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
        log.info("device     %s", device := devices.describe(c, learner.team))
        if start:
            log.info("Resuming at step %s.", f"{start.step:,}")
        if start and self.record and (self.record.device, self.record.config.op_threads) != (device, c.op_threads):
            log.info("It ran on %s before, so the last bits may differ from an unbroken run's.", self.record.device)

    def _open_folder(self, held: ExitStack, learner: Learner, fresh: bool) -> RunFolder:
        config, task = replace(self.config, **ONE_OFF), learner.task
        request = replace(self.request, given=replace(self.request.given, **ONE_OFF))
        folder = self.folder or RunFolder.new(f"{Path(config.data).stem}-{Path(config.model or 'layers').stem}")
        if not self.record:
            held.enter_context(folder.locked())
            folder.check_free()
        outline, device = learner.network.outline(), devices.describe(config, learner.team)
        record = Record(as_stored(request.given), as_stored(config), self.fingerprints, outline, device)
        folder.describe(record, request.as_yaml(config))
        if fresh:
            fitted = {"spec": self.data.spec.to_json(), "features": task.schema.to_json(), "target": task.target}
            folder.write_fitted(fitted | {"code": code_checksum(config.model)})
        folder.checkpoints.prune(config.keep_checkpoints)
        log.info("logdir     %s", folder)
        return folder


def _look_inside(learner: Learner, step: int, journal: Journal | None) -> None:
    """What is asked for before the first step. None of it changes a weight."""
    config = learner.config
    if config.log_device_placement:
        profiling.log_placement(learner, step)
    if config.profile:
        profiling.profile(learner, step, journal.events if journal else None)


def _extend(folder: RunFolder, start: Checkpoint, before: Config, after: Config) -> Checkpoint:
    """Says what a new length does to the schedule. Returns the checkpoint to go on from."""
    if before.max_steps == after.max_steps:
        return start
    log.info("The run now ends at step %s, not %s.", f"{after.max_steps:,}", f"{before.max_steps:,}")
    old, new = (learning_rates(config, np.arange(start.step + 1)) for config in (before, after))
    if np.array_equal(old[:-1], new[:-1]):
        log.info("The schedule so far is the same, and goes on at a rate of %.3g.", new[-1])
        return start
    log.info(
        "The %s schedule is laid over the new length, so the rate moves from %.3g to %.3g, and the result will "
        "differ from an unbroken run's.", after.lr_schedule, old[-2], new[-1],
    )  # fmt: skip
    if start.evaluation:  # the end of the first schedule may well stay the best, so it goes on competing
        start = replace(start, evaluation=replace(start.evaluation, scheduled=True))
        folder.checkpoints.save(start, {}, after.keep_checkpoints)
    return start
