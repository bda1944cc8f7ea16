"""One head for each kind of target: its encoding, the output layer, the loss, the scores and the answers."""

import pkgutil
from typing import Any, cast

from trainer.config.models import model_of
from trainer.config.settings import Config
from trainer.config.tasks import TASKS
from trainer.heads.base import Head

__all__ = ["Head", "head_of"]


def head_of(config: Config) -> type[Head[Any]]:
    name = model_of(config).head or TASKS[config.task].head
    return cast(type[Head[Any]], pkgutil.resolve_name(f"{__name__}.{name}"))
