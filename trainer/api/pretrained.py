"""--pretrained: chooses the model, hands it the columns that it can read, and says what that will cost."""

import functools
import logging
import shutil
from dataclasses import replace

from trainer.artifacts.folder import RunFolder
from trainer.config import finetuning
from trainer.config.architectures import (
    ENGLISH_MODEL,
    MANY_CLASSES,
    MULTILINGUAL_MODEL,
    NO_PRETRAINED,
    PHOTO_MODEL,
    TOPIC_MODEL,
)
from trainer.config.defaults import DataShape
from trainer.config.encoders import ENCODERS, PRETRAINED
from trainer.config.errors import InputError
from trainer.config.models import model_of
from trainer.config.request import Request, spell
from trainer.config.settings import Config, Settings, TextSettings, settings_of
from trainer.config.tasks import TASKS
from trainer.data.dataset import Dataset
from trainer.data.pretrained import hub, suitability, workload
from trainer.data.pretrained.folder import WEIGHTS, ModelFolder
from trainer.data.shape import count_classes
from trainer.engine import runtime
from trainer.engine.hardware.machine import Machine

log = logging.getLogger(__name__)


class Choice:
    """The model for one reading of the data. Under `auto`, the Hub is asked only for a model that suits the data."""

    def __init__(self, config: Settings, run: RunFolder | None) -> None:
        """`run` is the one that is resumed or started from, which keeps its model's files."""
        self._auto, self._config = config.pretrained is None and not run, config
        self._default = functools.cache(_default)
        self._named = None
        if run and (name := run.record().config.pretrained) != NO_PRETRAINED:
            self._named = ModelFolder(name, run.pretrained)
        elif not run and config.pretrained not in (None, NO_PRETRAINED):
            self._named = hub.find(config.pretrained)

    def photo_size(self, photos: int) -> tuple[int, int] | None:
        """What to read image files at: the model's own size, or half of it for very many. None leaves it open."""
        model = self._default(PHOTO_MODEL) if self._auto else self._named
        if not (isinstance(model, ModelFolder) and model.architecture.reads == "image"):
            return None
        sizes = [model.image_size, model.half_size]
        cheap = (it for it in sizes if photos * model.depth * model.image_operations(it) <= finetuning.MOST_ENCODING)
        return next(cheap, None) if self._auto else sizes[0]

    def attach(self, data: Dataset) -> Dataset:
        if self._named:
            return self._counted(_read_by(self._named, data))
        if not (self._auto and (name := suited_to(data))):
            return data
        model = self._default(name)
        if isinstance(model, hub.Unavailable):
            return _from_scratch(data, self._config, f"{name} cannot be downloaded: {model.cause}")
        work = (read := self._counted(_read_by(model, data))).workload
        if work and not work.on_gpu and work.training(len(data.train.table), 0) > finetuning.MOST_ENCODING:
            why = f"{name} would take over half an hour on two cores. To use it, give --pretrained={name}"
            return _from_scratch(data, self._config, why)
        return read

    def _counted(self, data: Dataset) -> Dataset:
        return replace(data, workload=workload.of(data, self._config.image_size, _on_gpu(self._config)))


def _on_gpu(config: Settings) -> bool:
    """TensorFlow is loaded to tell only where NVIDIA's driver is installed."""
    if config.device != ("auto",) or not shutil.which("nvidia-smi"):
        return any(name.startswith("gpu") for name in config.device)
    runtime.load()
    import tensorflow as tf

    return bool(tf.config.list_physical_devices("GPU"))


def _default(name: str) -> ModelFolder | hub.Unavailable:
    try:
        return hub.find(name)
    except hub.Unavailable as error:
        return error


def _from_scratch(data: Dataset, config: Settings, why: str) -> Dataset:
    if config.finetune_layers is not None:
        raise InputError(f"--finetune_layers needs a pretrained model, but {why}.")
    cost = "20 to 40 points on a few thousand photos" if suited_to(data) == PHOTO_MODEL else "up to 10 points on texts"
    log.warning("Training from scratch, which costs accuracy: often %s. %s.", cost, why)
    return data


def _columns(data: Dataset, kind: str) -> list[str]:
    """The inputs that a model of `kind` can read for this task. A task that writes text needs its source in order."""
    served = [entry for entry, new in PRETRAINED.items() if ENCODERS[new].pretrained == kind]
    writes = kind == "text" and TASKS[data.task].generates
    return [name for name, entry in data.inputs.encoders.items() if entry in served and not writes]


def suited_to(data: Dataset) -> str | None:
    """The default model for the data's photos, or else for its natural language."""
    train, texts = data.train, _columns(data, "text")
    if any(suitability.are_photos(train.table.columns[name].values.shape[1:]) for name in _columns(data, "image")):
        return PHOTO_MODEL
    samples = [suitability.sample(train, name) for name in texts]
    natural = [it for it in samples if suitability.is_language(it, alone=len(texts) == len(data.inputs.encoders))]
    if not natural:
        return None
    if not suitability.is_english([text for it in natural for text in it]):
        return MULTILINGUAL_MODEL
    return (
        TOPIC_MODEL if TASKS[data.task].classes and count_classes(train, data.target) >= MANY_CLASSES else ENGLISH_MODEL
    )


def _read_by(model: ModelFolder, data: Dataset) -> Dataset:
    encoders = data.inputs.encoders
    if any(ENCODERS[entry].pretrained for entry in encoders.values()):  # as a resumed run has them
        return replace(data, pretrained=model)
    kind = model.architecture.reads
    if not (names := _columns(data, kind)):
        if kind == "text" and any(ENCODERS[entry].text for entry in encoders.values()):
            raise model.refusal(f"does not serve {data.task if TASKS[data.task].generates else 'trees'}", "Remove it.")
        remedy = f"Choose a model that suits the data, or name such a column, as in --column_types=NAME:{kind}."
        raise model.refusal(f"reads {kind}s, and no input in {data.train.table.source} is one", remedy)
    encoders = encoders | {name: PRETRAINED[encoders[name]] for name in names}
    inputs, spec = replace(data.inputs, encoders=encoders), replace(data.spec, encoders=encoders)
    return replace(data, inputs=inputs, spec=spec, pretrained=model)


def check_settings(config: Config, request: Request, shape: DataShape, data: Dataset) -> None:
    """Refuses the settings that would have no effect, because the pretrained model does that work."""
    if config.init_from and not (config.logdir and RunFolder(config.logdir).has_begun()):
        _check_inherited(config, request.given, RunFolder(config.init_from))
    if not data.pretrained:
        return
    if data.pretrained.architecture.reads == "text" and (unused := request.typed & settings_of(TextSettings).keys()):
        raise InputError(f"--{min(unused)} has no effect: a --pretrained model reads texts in its own way. Remove it.")
    if shape.modality == "features" and model_of(config).needs_order and TASKS[config.task].per_example:
        raise InputError(
            f"--pretrained gives one vector for each example, which --model={config.model} cannot read. "
            "Use --model=mlp or --model=softmax, or remove it."
        )


def _check_inherited(config: Config, given: Settings, run: RunFolder) -> None:
    """A run's weights mean something only on top of its own pretrained model."""
    earlier = run.record().config
    for name, asked in (("pretrained", given.pretrained), ("finetune_layers", config.finetune_layers)):
        if asked not in (None, theirs := getattr(earlier, name)):
            raise InputError(f"--init_from={run} has {spell(name, theirs)}, which cannot change. Remove --{name}.")


def _describe(model: ModelFolder) -> None:
    size = model.to_download or (model.path / WEIGHTS).stat().st_size
    revision = f" at {model.revision[:7]}" if model.revision else ""
    where = " to download" if model.to_download else ", on disk"
    log.info("pretrained %s%s; licence %s; %s MB%s", model.name, revision, model.licence, f"{size / 1e6:,.0f}", where)


def name_for_sweep(data: Dataset) -> None:
    """The trials themselves print little."""
    if data.pretrained:
        _describe(data.pretrained)
    elif name := suited_to(data):
        log.info("pretrained none; --pretrained=%s is often better", name)


def fetch(config: Config, request: Request, shape: DataShape, data: Dataset) -> None:
    """Before a new run: says what its model is and costs, and then downloads it."""
    model, work, tuned = data.pretrained, data.workload, config.finetune_layers
    if not (model and work):
        if request.from_scratch and (name := suited_to(data)):
            log.info("pretrained none, as --%s was given; --pretrained=%s is often better", request.from_scratch, name)
        return
    if not (model.to_download or (model.path / WEIGHTS).is_file()):
        return  # the run in --init_from is damaged, which is reported when its files are checked
    _describe(model)
    seen, runs = (
        (config.max_steps * config.batch_size, 1 + config.folds) if config.pretrained_in_step else (shape.examples, 1)
    )
    operations = runs * (work.training(seen, tuned) + work.training(work.held_out * (1 + config.pretrained_in_step), 0))
    machine = Machine.here(0)
    rate = finetuning.CORE_RATE * (config.threads or machine.cores) * (1 + machine.bfloat16)
    minutes = round(operations / (finetuning.GPU_RATE if work.on_gpu else rate) / 60)
    log.info(
        "           %s; %s%s",
        f"its top {tuned} of {work.depth} blocks train" if tuned else "frozen",
        f"about {minutes:,} minutes" if minutes > 1 else "about a minute" if minutes else "under a minute",
        "" if request.given.pretrained else ", and --pretrained=none is the quick way",
    )
    hub.fetch_weights(model)
