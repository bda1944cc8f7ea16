"""The part of training that needs TensorFlow: builds the model, opens the folder and runs the loop."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from trainer.api import agreement, pilot, refit, warm_start
from trainer.api.settings import ONE_OFF, as_stored, code_checksum
from trainer.api.stored_run import read_best
from trainer.artifacts import seen
from trainer.artifacts.checkpoints import Checkpoint
from trainer.artifacts.folder import LOG, Fitted, Record, RunFolder
from trainer.artifacts.sweep_folder import relatives
from trainer.config.cluster import Cluster
from trainer.config.errors import TrainerError
from trainer.config.models import is_code
from trainer.config.request import Request, spell
from trainer.config.settings import Config, Plan
from trainer.data.dataset import Dataset
from trainer.engine import recording, runtime
from trainer.engine.building import blueprint, build_network
from trainer.engine.callbacks import Callbacks
from trainer.engine.hardware import devices, machine, memory, planning
from trainer.engine.hardware.context import DistributedContext
from trainer.engine.learner import Learner
from trainer.engine.loop import Loop
from trainer.engine.summaries import profiling
from trainer.heads import head_of
from trainer.models import custom, scopes, word_vectors
from trainer.optimizers.schedules import learning_rates
from trainer.terminal import Transcript

log = logging.getLogger(__name__)


@dataclass
class Launch:
    request: Request
    config: Config
    data: Dataset
    fingerprints: dict[str, str]
    aliases: dict[str, list[str]]
    folder: RunFolder | None
    record: Record | None  # of the run that is resumed
    with_length: Callable[[int], Config] | None  # derives the config for a number of steps, if a pilot is to choose it

    def run(
        self, held: ExitStack, transcript: Transcript, callbacks: Callbacks, cluster: Cluster | None
    ) -> dict[str, Any]:
        """The folder is made last, so that bad input leaves nothing behind."""
        workers = len(cluster.addresses) if cluster else 1
        config, before = self.config, self.record.plan if self.record else None
        context = devices.start(planning.resume(config, before, devices.machine(config), workers), cluster)
        held.callback(context.close)
        held.enter_context(devices.using(context, config.batch_size))
        agreement.agree(context, config, self.fingerprints)
        start, fitted = context.from_chief(self._resumed)
        if self.with_length:
            with custom.blamed(config.model):
                steps = pilot.choose_length(config, self.data, lambda data: replace(self, data=data)._learner(context))
            config = self.config = config if steps == config.max_steps else self.with_length(steps)
        learner = self._learner(context, start, fitted)
        with custom.blamed(config.model):
            learner.stepper.single(0)
        self._announce(learner, start, transcript)
        runtime.release_freed_memory()

        writers = None
        if context.rank == 0:
            self.folder = self._open_folder(held, learner, fresh=start is None)
            transcript.file_in(self.folder.path / LOG)
            if start and self.record:
                start = _extend(self.folder, start, self.record.config, config)
            writers = held.enter_context(recording.writers(learner, self.data, self.folder, start))
            if config.refit and not start:
                writers.progress.calibration = refit.chosen(self.folder).calibration
                learner.set_mix(read_best(self.folder.selection())[1] if learner.mixer else {})
        try:
            with devices.using(context, config.batch_size):
                start = context.from_chief(lambda: start)
                _look_inside(learner, start.step if start else 0, writers)
                results = Loop(learner, start, writers, callbacks).run()
        except TrainerError as error:
            transcript.note(str(error))
            raise
        transcript.note(str(results))
        return results | {"logdir": str(self.folder or "")}

    def _resumed(self) -> tuple[Checkpoint | None, Fitted | None]:
        """The checkpoint to go on from, and what was fitted to the data."""
        if self.folder and self.folder.checkpoints.whole:
            return self.folder.checkpoints.whole[-1], self.folder.fitted()
        return None, None

    def _learner(
        self, context: DistributedContext, start: Checkpoint | None = None, fitted: Fitted | None = None
    ) -> Learner:
        config, kind = self.config, head_of(self.config)
        if fitted:
            head = kind.from_json(config, fitted.encoders, fitted.target, Path(config.pretrained_folder))
        else:
            head = kind.fit(config, self.data)
        agreement.agree_on_files(context, head.encoders.checksums)
        earlier = RunFolder(config.init_from) if config.init_from and not start else None
        if earlier:
            head = warm_start.inherit(head, earlier, self.data.train)
        head.check_threshold()
        examples = head.examples(self.data.splits)
        if not is_code(config.model):
            memory.check(config, blueprint(head), examples["train"], context, machine.memory())
        network = build_network(head, context)
        if config.trainable_scopes:
            scopes.freeze_outside(network, config.trainable_scopes)
        if config.embeddings and not start:
            word_vectors.load(network, config.embeddings)
        if earlier:
            warm_start.load(head, network, earlier)
        if frozen := [name for name in network.layer_names() if name not in network.layer_names(network.trainable)]:
            log.info("frozen     %s", ", ".join(frozen))
        learner = Learner(network, head, examples, context)
        if start or context.size > 1:
            learner.restore(context.from_chief(lambda: self._first_state(learner, start)))
        return learner

    def _first_state(self, learner: Learner, start: Checkpoint | None) -> dict[str, Any]:
        if self.folder and start:
            return self.folder.checkpoints.read(start)
        return {name: variable.numpy() for name, variable in learner.stepper.variables.items()}

    def _announce(self, learner: Learner, start: Checkpoint | None, transcript: Transcript) -> None:
        c, plan = self.config, learner.context.plan
        name = "layers" if c.layers is not None else Path(c.model).name
        name = f"an ensemble of {c.ensemble} small MLPs" if c.ensemble > 1 else name
        log.info(
            "model      %s, %s parameters -> %s",
            name,
            f"{learner.network.parameters():,}",
            learner.head.describe(),
        )
        rate = f"{c.lr_values[0] if c.lr_values else c.learning_rate:g}, {c.lr_schedule}"
        log.info("training   %s at %s; %s steps of %s", c.optimizer, rate, f"{c.max_steps:,}", f"{c.batch_size:,}")
        log.info("device     %s", where := devices.describe(learner.context))
        transcript.note(f"plan       {' '.join(spell(name, value) for name, value in vars(plan).items())}")
        if start:
            log.info("Resuming at step %s.", f"{start.step:,}")
        if start and self.record and not _same_arithmetic(self.record, plan, where):
            log.info("It ran on %s before, so the last bits may differ from an unbroken run's.", self.record.device)

    def _open_folder(self, held: ExitStack, learner: Learner, fresh: bool) -> RunFolder:
        config, head = replace(self.config, profile=False), learner.head
        plan = replace(learner.context.plan, log_device_placement=False)
        request = replace(self.request, given=replace(self.request.given, **ONE_OFF))
        folder = self.folder or RunFolder.new(f"{Path(config.data).stem}-{Path(config.model or 'layers').stem}")
        if not self.record:
            held.enter_context(folder.locked())
            folder.check_free()
        outline, device = learner.network.outline(), devices.describe(learner.context)
        settings = as_stored(config) | vars(plan)
        record = Record(
            as_stored(request.given), settings, self.fingerprints, self.aliases, outline, device, config.text_input
        )
        folder.describe(record, request.as_yaml(config, plan))
        if fresh:
            seen.write(folder.path, self.data.history())
            folder.keep(head.encoders.files, relatives(folder))
            encoders, target = head.encoders.to_json(), asdict(head.target)
            folder.write_fitted(Fitted(self.data.spec, encoders, target, code_checksum(config.model)))
        folder.checkpoints.prune(config.keep_checkpoints)
        log.info("logdir     %s", folder)
        return folder


def _same_arithmetic(record: Record, plan: Plan, where: str) -> bool:
    before = record.plan
    return record.device == where and (before.xla, before.shards, before.op_threads) == (
        plan.xla,
        plan.shards,
        plan.op_threads,
    )


def _look_inside(learner: Learner, step: int, writers: recording.Writers | None) -> None:
    """What is asked for before the first step. None of it changes a weight."""
    config = learner.config
    if config.log_device_placement:
        profiling.log_placement(learner, step)
    if config.profile:
        profiling.profile(learner, step, writers.summaries.events if writers else None)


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
