"""Per kind of problem: the target's encoding, the output layer, the loss, the scores and the answers."""

import pkgutil
from typing import cast

from trainer.config.settings import Config
from trainer.config.tasks import TASKS
from trainer.tasks.base import Task

__all__ = ["Task", "task_of"]


def task_of(config: Config) -> type[Task]:
    name = "trees:TreeClassification" if config.model == "tree_lstm" else TASKS[config.task].implementation
    return cast(type[Task], pkgutil.resolve_name(f"{__name__}.{name}"))
