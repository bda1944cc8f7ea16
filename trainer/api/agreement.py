"""What the workers of one run must have alike."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from trainer.api.settings import ONE_OFF, code_checksum, essence
from trainer.config.architectures import NO_PRETRAINED
from trainer.config.errors import InputError, some
from trainer.config.settings import SETTINGS, Config
from trainer.engine.hardware.context import DistributedContext


def agree(context: DistributedContext, config: Config, fingerprints: Mapping[str, str]) -> None:
    """Refuses workers that were asked for different things, and gives all one precision."""
    everyones = context.gather(_terms(config, fingerprints))
    context.from_chief(lambda: _check_alike(context, everyones))
    # They differ only under --precision=auto, where some processor would have to emulate bfloat16.
    if len(set(context.gather(context.plan.precision))) > 1:
        context.plan = replace(context.plan, precision="float32")


def agree_on_files(context: DistributedContext, checksums: Mapping[str, str]) -> None:
    """Each worker has its own copy of a pretrained model, which may be of another revision."""
    everyones = context.gather({f"the pretrained model's {name}": it for name, it in checksums.items()})
    context.from_chief(lambda: _check_alike(context, everyones))


def _terms(config: Config, fingerprints: Mapping[str, str]) -> dict[str, Any]:
    """By how a message names each. Paths may differ."""
    in_step = ("max_steps", "test_every", "summaries", "precision", *ONE_OFF)
    values = {name: essence(config, name) for name, setting in SETTINGS.items() if not setting.free or name in in_step}
    values |= {"init_from": bool(config.init_from), "embeddings": bool(config.embeddings)}
    values["pretrained"] = config.pretrained != NO_PRETRAINED
    values["model"] = code_checksum(config.model) or config.model
    data = {f"their {split} examples": fingerprints.get(split) for split in ("train", "validation", "test")}
    return data | {f"--{name}": value for name, value in values.items()}


def _check_alike(context: DistributedContext, everyones: list[dict[str, Any]]) -> None:
    chiefs = everyones[0]
    for rank, theirs in enumerate(everyones):
        if context.cluster and (names := [name for name in chiefs | theirs if chiefs.get(name) != theirs.get(name)]):
            raise InputError(
                f"{context.cluster.name(0)} and {context.cluster.name(rank)} differ in {some(names, 8)}. "
                "Give every worker the same command and the same data."
            )
