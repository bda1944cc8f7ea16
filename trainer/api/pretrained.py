"""--pretrained: reads the data as the model needs it, and hands the model the columns that it can read."""

from dataclasses import replace

from trainer.config.architectures import NO_PRETRAINED
from trainer.config.defaults import DataShape
from trainer.config.encoders import ENCODERS
from trainer.config.errors import InputError
from trainer.config.models import model_of
from trainer.config.settings import Config, Settings, TextSettings, settings_of
from trainer.config.tasks import TASKS
from trainer.data.dataset import Dataset
from trainer.data.pretrained import hub
from trainer.data.pretrained.folder import ModelFolder


def model_for(config: Settings) -> ModelFolder | None:
    return None if config.pretrained == NO_PRETRAINED else hub.find(config.pretrained)


def sized(config: Settings, model: ModelFolder) -> Settings:
    """With the model's own size of image, unless another was asked for."""
    if model.architecture.reads != "image":
        return config
    size, patch = config.image_size or model.image_size, model.number("patch_size")
    if any(side % patch for side in size):
        remedy = f"Give an --image_size that is a multiple of {patch}."
        raise model.refusal(f"reads patches of {patch} pixels, which do not fill {size[0]}x{size[1]}", remedy)
    return replace(config, image_size=size)


def read_by(model: ModelFolder, data: Dataset) -> Dataset:
    kind, encoders = model.architecture.reads, data.inputs.encoders
    if not TASKS[data.task].per_example or "tree" in encoders.values():
        served = ", ".join(name for name, task in TASKS.items() if task.per_example)
        raise model.refusal(
            f"does not serve {'trees' if TASKS[data.task].per_example else data.task} yet, only {served}", "Remove it."
        )
    if kind not in encoders.values():
        remedy = f"Choose a model that suits the data, or name such a column, as in --column_types=NAME:{kind}."
        raise model.refusal(f"reads {kind}s, and no input in {data.train.table.source} is one", remedy)
    (encoder,) = (name for name, entry in ENCODERS.items() if entry.pretrained == kind)
    encoders = {name: encoder if entry == kind else entry for name, entry in encoders.items()}
    return replace(data, inputs=replace(data.inputs, encoders=encoders), spec=replace(data.spec, encoders=encoders))


def check_settings(config: Config, typed: frozenset[str], shape: DataShape, data: Dataset) -> None:
    """Refuses the settings that would have no effect, because the pretrained model does that work."""
    kinds = {ENCODERS[entry].pretrained for entry in data.inputs.encoders.values()}
    if "text" in kinds and (unused := typed & settings_of(TextSettings).keys()):
        raise InputError(f"--{min(unused)} has no effect: a --pretrained model reads texts in its own way. Remove it.")
    if shape.modality == "features" and model_of(config).needs_order:
        raise InputError(
            f"--pretrained gives one vector for each example, which --model={config.model} cannot read. "
            "Use --model=mlp or --model=softmax, or remove it."
        )
