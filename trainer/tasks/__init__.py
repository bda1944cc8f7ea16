"""Per kind of problem: the target's encoding, the output layer, the loss, the scores and the answers."""

from trainer.config.settings import Config
from trainer.tasks.base import Task
from trainer.tasks.classification import Classification
from trainer.tasks.language_model import LanguageModel
from trainer.tasks.regression import Regression
from trainer.tasks.seq2seq import Seq2Seq
from trainer.tasks.tagging import Tagging
from trainer.tasks.trees import TreeClassification

__all__ = ["Task", "task_of"]

TASKS: dict[str, type[Task]] = {
    "classification": Classification,
    "regression": Regression,
    "tagging": Tagging,
    "seq2seq": Seq2Seq,
    "language_model": LanguageModel,
}


def task_of(config: Config) -> type[Task]:
    return TreeClassification if config.model == "tree_lstm" else TASKS[config.task]
