"""The tasks, with what must be known of each before TensorFlow loads."""

from dataclasses import dataclass

STRINGS = ("category", "boolean", "text")
VOCABULARY = ("vocabulary_size", "min_token_count")
FORECAST = "forecast"  # the task that --horizon implies


@dataclass(frozen=True)
class TaskEntry:
    head: str  # its subclass of `Head`, as MODULE:CLASS in trainer.heads
    metrics: tuple[str, ...]  # the choices of --best_metric
    target_kinds: tuple[str, ...]  # the kinds of column that it can predict
    settings: tuple[str, ...] = ()  # those that apply to it and not to every task
    default_for: tuple[str, ...] = ()  # the kinds of target that imply it; numbers go by their values
    per_example: bool = False  # whether it answers from one vector that sums up the example
    classes: bool = False  # whether each example has one of some classes
    quantity: bool = False  # whether each example has a number, whose size matters
    probabilities: bool = False  # whether it gives each example a probability for each label
    encoder: str | None = None  # if it reads one column of text and nothing else, the encoder for that
    aligned: bool = False  # whether the target has a label for each token of the input
    generates: bool = False  # whether it writes text, which takes a model that can decode
    causal: bool = False  # whether its target is its own input, one token later
    forecasts: bool = False  # whether its examples are windows of series, and not rows
    scored_on: tuple[str, ...] = ()  # the settings that change the tokens that every score counts
    loss_scored_on: tuple[str, ...] = ()  # and those that change only what the loss counts

    @property
    def tokenizes_target(self) -> bool:
        return "target_tokenizer" in self.settings


TASKS = {
    "classification": TaskEntry(
        "classification:Classification",
        ("loss", "accuracy", "auc", "f1"),
        ("number", *STRINGS),
        ("label_smoothing", "class_weight", "calibrate", "threshold"),
        per_example=True,
        classes=True,
        probabilities=True,
    ),
    "regression": TaskEntry(
        "regression:Regression", ("loss", "rmse", "mae", "r2"), ("number",), per_example=True, quantity=True
    ),
    "multilabel": TaskEntry(
        "multilabel:Multilabel",
        ("loss", "f1", "micro_f1", "auc"),
        ("labels",),
        ("calibrate", "threshold"),
        default_for=("labels",),
        per_example=True,
        probabilities=True,
    ),
    "tagging": TaskEntry(
        "tagging:Tagging",
        ("loss", "accuracy", "f1"),
        STRINGS,
        ("label_smoothing",),
        encoder="words",
        aligned=True,
        scored_on=("tokenizer", "max_length"),
    ),
    "seq2seq": TaskEntry(
        "seq2seq:Seq2Seq",
        ("loss", "perplexity", "exact_match", "bleu"),
        STRINGS,
        ("label_smoothing", "target_tokenizer", "beam_size"),
        default_for=("text",),
        generates=True,
        loss_scored_on=("target_tokenizer", "max_length", *VOCABULARY),
    ),
    "language_model": TaskEntry(
        "language_model:LanguageModel",
        ("loss", "perplexity", "accuracy"),
        STRINGS,
        ("label_smoothing", "sequence_length"),
        encoder="prompt",
        generates=True,
        causal=True,
        scored_on=("tokenizer", "lowercase", *VOCABULARY),
    ),
    FORECAST: TaskEntry(
        "forecast:Forecast",
        ("loss", "mae", "rmse", "mase", "smape"),
        ("number",),
        ("horizon", "known_columns", "season", "window"),
        forecasts=True,
    ),
}
# The task of a run with several targets. Each of them has a task of its own, which answers from one vector.
MULTITARGET = "multitarget"
TASKS[MULTITARGET] = TaskEntry(
    "multitarget:Multitarget",
    ("loss",),
    (),
    tuple(dict.fromkeys(setting for task in TASKS.values() if task.per_example for setting in task.settings)),
    per_example=True,
)
METRICS = tuple(dict.fromkeys(metric for task in TASKS.values() for metric in task.metrics))


def tasks_with(setting: str) -> tuple[str, ...]:
    return tuple(name for name, task in TASKS.items() if setting in task.settings)
