"""Gathers a call's settings, with those of the run that it resumes. Quick: it loads no numerical library."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from trainer.artifacts.folder import CONFIG, RECORD, Record, RunFolder
from trainer.config import files
from trainer.config.errors import InputError
from trainer.config.request import Request, config_from, parse, resolve, spell, why_moot
from trainer.config.settings import SETTINGS, Config

LENGTH = ("epochs", "max_steps")
FOLLOW_LENGTH = ("warmup_steps", "decay_steps", "lr_boundaries")


def gather(config_file: str | Path | None, flags: Mapping[str, Any]) -> tuple[Request, Record | None]:
    """The request, and the stored run if `logdir` holds one."""
    sources = [(str(config_file), files.read(config_file))] if config_file else []
    logdir = parse("logdir", flags.get("logdir") or (sources[0][1].get("logdir") if sources else None))
    if logdir is None or not (folder := RunFolder(logdir)).is_run():
        return resolve(sources, flags), None
    record = folder.record()
    stored = [(f"{folder}/{RECORD}", record.given | {"logdir": None})]
    if (folder.path / CONFIG).exists():  # which the user may have edited
        stored.append((f"{folder}/{CONFIG}", files.read(folder.path / CONFIG)))
    return resolve(stored + sources, flags), record


def continuing(request: Request, record: Record, folder: RunFolder) -> Config:
    """The request, held to what the stored run derived. A new length frees only what follows from length."""
    given, stored, stored_given = request.given, record.config, config_from(record.given)
    fixed = [name for name, setting in SETTINGS.items() if not setting.free and not why_moot(name, stored)]
    changed = [
        name for name in fixed if getattr(given, name) not in (None, getattr(stored, name), getattr(stored_given, name))
    ]
    if changed:
        differences = "; ".join(
            f"{spell(name, getattr(given, name))} (it has {spell(name, getattr(stored, name))})"
            if name != "layers"
            else "other `layers`"
            for name in changed
        )
        raise conflict(folder, f"other settings than {differences}")
    same_length = all(getattr(given, name) == getattr(stored_given, name) for name in LENGTH)
    unset = [name for name in (*fixed, *LENGTH, "log_every", "save_every") if getattr(given, name) is None]
    freed = () if same_length else (*LENGTH, *(name for name in FOLLOW_LENGTH if record.given[name] is None))
    return replace(given, **{name: getattr(stored, name) for name in unset if name not in freed})


def conflict(folder: RunFolder, what: str) -> InputError:
    return InputError(
        f"{folder} holds a run with {what}. To resume it, leave those as they were. To start from its "
        f"weights, give a new --logdir and {folder.flag().replace('--logdir', '--init_from', 1)}."
    )
