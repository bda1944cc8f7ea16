"""The tasks, with what the settings must know of each before TensorFlow loads."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TaskEntry:
    implementation: str  # its subclass of `Task`, as MODULE:CLASS in trainer.tasks
    metrics: tuple[str, ...]  # the choices of --best_metric
    labelled: bool = True  # whether its loss is over labels, which can be smoothed


TASKS = {
    "classification": TaskEntry("classification:Classification", ("loss", "accuracy", "auc", "f1")),
    "regression": TaskEntry("regression:Regression", ("loss", "rmse", "mae", "r2"), labelled=False),
    "tagging": TaskEntry("tagging:Tagging", ("loss", "accuracy", "f1")),
    "seq2seq": TaskEntry("seq2seq:Seq2Seq", ("loss", "perplexity", "exact_match", "bleu")),
    "language_model": TaskEntry("language_model:LanguageModel", ("loss", "perplexity", "accuracy")),
}
METRICS = tuple(dict.fromkeys(metric for task in TASKS.values() for metric in task.metrics))
