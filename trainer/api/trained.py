"""Opens a run's chosen checkpoint for use, from the run folder alone."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trainer import terminal
from trainer.api.settings import check_code
from trainer.artifacts.checkpoints import Checkpoint, best
from trainer.artifacts.folder import RunFolder
from trainer.config import models
from trainer.config.commands import USE_SETTINGS
from trainer.config.errors import InputError
from trainer.config.request import config_from, parse, why_moot
from trainer.config.settings import SETTINGS, Config
from trainer.data import dataset, readers
from trainer.data.batches import Examples
from trainer.data.readers.sequences.rows import text_column
from trainer.data.spec import TableSpec
from trainer.data.table import Array, Table
from trainer.engine import runtime
from trainer.engine.hardware import plan

if TYPE_CHECKING:
    from trainer.engine.hardware.team import Team
    from trainer.models.network import Network
    from trainer.tasks import Task

log = logging.getLogger(__name__)


def read_best(folder: RunFolder) -> tuple[Checkpoint, dict[str, Array]]:
    while whole := folder.checkpoints.whole or folder.scan():
        try:
            return best(whole), folder.checkpoints.read(best(whole))
        except FileNotFoundError:  # the run is still training, and has a better one by now
            if folder.checkpoints.scan() == whole:
                raise
    raise InputError(f"{folder} has no checkpoint yet. Train it further: trainer {folder.flag()}")


@dataclass(frozen=True)
class Model:
    config: Config
    task: "Task"
    network: "Network"
    team: "Team"
    step: int
    temperature: float

    def outputs(self, examples: Examples) -> dict[str, Array]:
        from trainer.engine.inference import Inference
        from trainer.optimizers.variables import snapshot

        values = snapshot(self.network.variables)
        with terminal.progress("examples", len(examples)) as show:
            inference = Inference(self.config, self.network, self.task, self.team)
            return inference(values, examples, lambda done: show(done, ""))


class Trained:
    """Checks a request to use a run, and reads data for it, before TensorFlow loads."""

    def __init__(self, logdir: str | Path | None, settings: Mapping[str, Any]) -> None:
        if not logdir:
            raise InputError("Say which run to use, with --logdir.")
        allowed = {name: SETTINGS[name] for name in USE_SETTINGS}
        self._given = {name: parse(name, value, allowed) for name, value in settings.items() if value is not None}
        if len(self._given.get("device", ())) > 1:
            raise InputError("Only training uses several devices. Give one --device.")
        self.folder = RunFolder(parse("logdir", logdir))
        self.record = self.folder.record()
        self.config = self.record.config
        self._check_model()
        if self._given.get("weights") == "average" and not self.config.moving_average_decay:
            raise InputError(f"{self.folder} kept no moving average. Remove --weights.")
        if not self.folder.scan():
            read_best(self.folder)
        self.fitted = self.folder.fitted()
        self.spec = TableSpec.from_json(self.fitted["spec"])
        check_code(self._given.get("model"), self.folder)
        if self._given.get("weights", self.config.weights) != self.config.weights and self.config.calibrate:
            log.info("The checkpoint and any calibration were chosen for the %s weights.", self.config.weights)
        if "beam_size" in self._given and (reason := why_moot("beam_size", self.config)):
            raise InputError(f"--beam_size {reason}. Remove it.")

    def _check_model(self) -> None:
        stored, given = self.config.model, self._given.get("model")
        if models.is_code(stored) and not models.is_code(given):
            raise InputError(
                f"The model of {self.folder} is Python code, which a run folder never runs. If you trust that "
                f"file, add --model={stored} to the command."
            )
        if not models.is_code(stored) and given not in (None, stored):
            raise InputError(f"{self.folder} holds another model than {given}. Remove --model.")

    def read(self, data: Any, *, labels: bool) -> Table:
        """A path or a name, an array, or columns by name, read as the training data was."""
        spec = self.spec if labels else self.spec.for_prediction()
        if spec.one_text and isinstance(data, list) and all(isinstance(text, str) for text in data):
            return Table("the texts", {spec.one_text: text_column(data)})
        options = dataset.read_options(config_from(self._given), spec, keep_gaps=True)
        if isinstance(data, str | Path):
            return dataset.held_out_table(readers.read(parse("data", data), options))
        return readers.read_arrays(data, options).train

    @contextmanager
    def model(self, **forced: Any) -> Iterator[Model]:
        runtime.load()
        from trainer.data.schema import Schema
        from trainer.engine.hardware import devices
        from trainer.engine.learner import assign_all, chosen_weights
        from trainer.models.network import Network
        from trainer.tasks import task_of

        unplanned: dict[str, Any] = {name: parse(name, None) for name in plan.PLANNED} | {"strategy": "single"}
        wanted = replace(self.config, **unplanned | self._given | forced)
        with devices.running(plan.choose(wanted, devices.machine(wanted))) as (config, team):
            task = task_of(config)(config, Schema.from_json(self.fitted["features"]), self.fitted["target"])
            network = Network(task.build, config.seed)
            if config.device[0].startswith("gpu"):
                network.use_cudnn()
            checkpoint, state = read_best(self.folder)
            assign_all(network.variables, chosen_weights(state, config.weights))
            yield Model(config, task, network, team, checkpoint.step, checkpoint.temperature)
