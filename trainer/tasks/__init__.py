"""Per kind of problem: the target's encoding, the output layer, the loss, the scores and the answers."""

from trainer.tasks.base import Task
from trainer.tasks.classification import Classification
from trainer.tasks.regression import Regression

__all__ = ["TASKS", "Task"]

TASKS: dict[str, type[Task]] = {"classification": Classification, "regression": Regression}
