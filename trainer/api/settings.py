"""Gathers a call's settings, with those of the run that it resumes. Quick: it loads no numerical library."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from trainer.artifacts.files import checksum
from trainer.artifacts.folder import CONFIG, RECORD, Record, RunFolder
from trainer.config import files
from trainer.config.errors import SetupError
from trainer.config.models import is_code
from trainer.config.request import Request, parse, resolve, settings_from, spell, why_inapplicable
from trainer.config.settings import SETTINGS, ModelSettings, Settings, TextSettings, settings_of

log = logging.getLogger(__name__)

LENGTH = ("epochs", "max_steps")
ONE_OFF: dict[str, Any] = {"profile": False, "log_device_placement": False}  # asked of a launch, and not stored
FOLLOW_LENGTH = ("warmup_steps", "decay_steps", "lr_boundaries")


def gather(config_file: str | Path | None, flags: Mapping[str, Any]) -> tuple[Request, Record | None]:
    """The request, and the stored run if `logdir` holds one."""
    sources = [(str(config_file), files.read(config_file))] if config_file else []
    logdir = parse("logdir", flags.get("logdir") or (sources[0][1].get("logdir") if sources else None))
    folder = RunFolder(logdir) if logdir else None
    if folder and not folder.is_run() and folder.selection().is_run():  # --refit was stopped while it chose the length
        stored = [(f"{folder.selection()}/{RECORD}", folder.selection().record().given | {"refit": True})]
        return resolve(stored + sources, flags), None
    if not (folder and folder.is_run()):
        init_from = parse("init_from", flags.get("init_from") or (sources[0][1].get("init_from") if sources else None))
        return resolve(_architecture(init_from) + sources, flags), None
    record = folder.record()
    stored = [(f"{folder}/{RECORD}", record.given)]
    if (folder.path / CONFIG).exists():  # which the user may have edited
        stored.append((f"{folder}/{CONFIG}", files.read(folder.path / CONFIG)))
    return resolve(stored + sources, flags), record


def _architecture(init_from: str | None) -> list[tuple[str, dict[str, Any]]]:
    """A run that starts from another's weights has that run's model, wherever it does not say otherwise."""
    if not init_from:
        return []
    record = RunFolder(init_from).record()
    names = [name for name in {**settings_of(ModelSettings), **settings_of(TextSettings)} if name != "embeddings"]
    return [
        (
            f"{init_from}/{RECORD}",
            {name: record.settings.get(name) for name in names if not why_inapplicable(name, record.config)},
        )
    ]


def as_stored(config: Settings) -> dict[str, Any]:
    return {name: getattr(config, name) for name in SETTINGS} | {"logdir": None}


def code_checksum(model: str | None) -> int | None:
    file = Path((model or "").rpartition(":")[0])
    return checksum(file) if is_code(model) and file.is_file() else None


def check_code(model: str | None, folder: RunFolder) -> None:
    if is_code(model) and code_checksum(model) not in (None, folder.fitted().code):
        log.warning(
            "The file of --model=%s has changed since %s began. Its model must still be the same.", model, folder
        )


def continuing(request: Request, record: Record, folder: RunFolder) -> Settings:
    """The request, held to what the stored run derived. A new length frees only what follows from length."""
    given, stored, stored_given = request.given, record.config, settings_from(record.given)
    same_length = all(getattr(given, name) == getattr(stored_given, name) for name in LENGTH)
    freed = {*(() if same_length else FOLLOW_LENGTH), *["model"] * (is_code(given.model) and is_code(stored.model))}
    fixed = [
        name
        for name, setting in SETTINGS.items()
        if not (setting.free or why_inapplicable(name, stored) or name in freed)
    ]
    changed = [
        name for name in fixed if essence(given, name) not in (None, essence(stored, name), essence(stored_given, name))
    ]
    if changed:
        differences = "; ".join(
            f"{spell(name, getattr(given, name))} (it has {spell(name, getattr(stored, name))})"
            if name != "layers"
            else "these `layers`"
            for name in changed
        )
        raise conflict(folder, f"settings that differ from {differences}")
    held = (*fixed, *LENGTH * same_length, "log_every", "save_every")
    return replace(given, **{name: getattr(stored, name) for name in held if getattr(given, name) is None})


def essence(config: Settings, name: str) -> Any:
    """Where a layer runs is no part of what the model is."""
    if name == "layers" and config.layers is not None:
        return [{key: value for key, value in layer.items() if key != "device"} for layer in config.layers]
    return getattr(config, name)


def conflict(folder: RunFolder, what: str) -> SetupError:
    init_from = folder.flag().replace("--logdir", "--init_from", 1)
    remedy = f"To start from its weights, give a new --logdir and {init_from}."
    if folder.record().config.horizon:  # a forecast refuses --init_from
        remedy = "To train anew, give a new --logdir."
    return SetupError(f"{folder} holds a run with {what}. To resume it, leave those as they were. {remedy}")
