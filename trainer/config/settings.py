"""Every setting, declared once. Each is a flag, a YAML key, a line of help and a row of the reference."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from trainer.config import kinds, models
from trainer.config.architectures import NO_PRETRAINED
from trainer.config.column_types import COLUMN_TYPES
from trainer.config.finetuning import ALL
from trainer.config.kinds import (
    BOOLEAN,
    COUNT,
    DEVICE,
    IN_MEMORY,
    PATH,
    PROBABILITY,
    SHARE,
    SIZE,
    TEXT,
    InMemory,
    Kind,
    choice,
    integer,
    number,
    several,
)
from trainer.config.models import models_with
from trainer.config.optimizers import OPTIMIZERS
from trainer.config.tasks import METRICS, TASKS, tasks_with

AUTO = None  # the default of a setting that `defaults.derive` fills in from the others and the data


@dataclass(frozen=True)
class Setting:
    default: Any
    kind: Kind
    help: str
    only: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)  # the choices under which it applies
    free: bool = False  # whether it may change when a run resumes


def setting(default: Any, kind: Kind, help: str, *, free: bool = False, **only: tuple[Any, ...]) -> Any:
    return field(default=default, metadata={"setting": Setting(default, kind, help, only, free)})


def _data(value: Any) -> str:
    is_paths = isinstance(value, list | tuple) and all(isinstance(item, str | os.PathLike) for item in value)
    if not (is_paths or isinstance(value, str | os.PathLike | int | float)):
        return InMemory.of(value)
    if isinstance(value, str) and value == IN_MEMORY:
        return value
    name: str = TEXT.parse(value)
    named = name.lower() in ("mnist", "fashion_mnist", "cifar10") and (name.islower() or not Path(name).exists())
    return name.lower() if named or name == STANDARD_INPUT else str(PATH.parse(name))


def _pretrained(value: Any) -> str | None:
    """A folder becomes an absolute path, which no name on the Hub is."""
    name: str = TEXT.parse(value)
    if name.lower() in (NO_PRETRAINED, "auto"):
        return AUTO if name.lower() == "auto" else NO_PRETRAINED
    if not name:
        raise ValueError("needs auto, none, a folder, or a model's name such as facebook/dinov2-small.")
    is_path = os.path.isdir(name) or name.startswith((".", "~", "/"))  # noqa: PTH112 - false for any bad name
    return str(PATH.parse(name)) if is_path else name


def _finetune_layers(value: Any) -> Any:
    try:
        return ALL if str(value).strip().lower() == ALL else STEPS.parse(value)
    except ValueError:
        raise ValueError(f"must be a number of blocks from 0 up, or all, not {value!r}.") from None


def _class_weight(value: Any) -> Any:
    return value if value == "balanced" else kinds.pairs(number(0)).parse(value)


def _folds(value: Any) -> int:
    count: int = integer(0, MOST_FOLDS).parse(value)
    if count == 1:
        raise ValueError("must be at least 2, as each fold is scored by a model of the others; 5 is usual, 0 is none.")
    return count


STANDARD_INPUT = "-"
DATA = Kind(_data, "NAME|PATH")
MOST_SHARDS, MOST_FOLDS = 64, 100
POSITIVE = number(above=0)
STEPS = integer(0)
SEED = integer(0, 2**32 - 1)
TOKENIZER = choice(("word", "char", "space"))


@dataclass(frozen=True)
class DataSettings:
    """Data"""

    data: str = setting("mnist", DATA, "mnist, fashion_mnist, cifar10, a file, a folder, or - for a pipe.", free=True)
    validation_data: str | None = setting(None, DATA, "Data that picks the best checkpoint.", free=True)
    test_data: str | None = setting(None, DATA, "Data for the final score.", free=True)
    validation_fraction: float = setting(0.1, SHARE, "The share held out if there is no validation data.")
    test_fraction: float = setting(0.1, SHARE, "The share held out if there is no test data.")
    split: str = setting(
        "auto", choice(("auto", "random", "group", "time")), "How held-out rows are drawn. auto judges by the rows."
    )
    group_column: str | None = setting(None, TEXT, "Rows with one value of this column stay in one split.")
    time_column: str | None = setting(None, TEXT, "A date or a step number. The newest rows are held out.")
    split_column: str | None = setting(None, TEXT, "A column that holds train, validation or test.")
    weight_column: str | None = setting(None, TEXT, "A column that weighs each row in the loss and the scores.")
    split_seed: int = setting(0, SEED, "Draws the splits, and nothing else.")
    target: str = setting(AUTO, kinds.NAMES, "The column to predict, by name or by position from 1; a,b for several.")
    task: str = setting(AUTO, choice(TASKS), "The kind of problem.")
    horizon: int = setting(
        None, integer(1, 10_000), "Forecast this many steps of the target.", task=tasks_with("horizon")
    )
    known_columns: tuple[str, ...] = setting(
        (), several(TEXT), "Columns whose future is known, such as a price.", task=tasks_with("known_columns")
    )
    season: int = setting(AUTO, integer(1, 10_000), "The steps in a season; 1 for none.", task=tasks_with("season"))
    ignore_columns: tuple[str, ...] = setting((), several(TEXT), "Columns to leave out.")
    standardize: bool = setting(
        True, BOOLEAN, "Give pixels mean 0 and deviation 1; else they lie in [0, 1].", pretrained=(NO_PRETRAINED,)
    )
    augment: bool = setting(False, BOOLEAN, "Shift training images at random.", pretrained=(NO_PRETRAINED,))
    augment_shift: int = setting(AUTO, integer(0, 4096), "The largest shift, in pixels.", augment=(True,))
    augment_flip: bool = setting(False, BOOLEAN, "Also mirror half of the images.", augment=(True,))


@dataclass(frozen=True)
class ReadingSettings:
    """Reading files"""

    header: bool | None = setting(AUTO, BOOLEAN, "Whether a table's first row holds the column names.")
    column_types: Mapping[str, str] | None = setting(
        None,
        kinds.pairs(choice(sorted(COLUMN_TYPES))),
        "Overrides the inferred types, as in zip:category. A column named here is never left out.",
    )
    encoding: str | None = setting(AUTO, TEXT, "The encoding of text that is not UTF-8, such as cp1252.", free=True)
    delimiter: str | None = setting(AUTO, TEXT, "What separates a table's cells.")
    decimal: str | None = setting(AUTO, choice(("point", "comma")), "The decimal mark.")
    date_order: str | None = setting(AUTO, choice(("dmy", "mdy")), "How to read a date such as 01/02/2024.")
    sheet: str | None = setting(AUTO, TEXT, "The sheet of an Excel workbook.")
    image_size: tuple[int, int] | None = setting(AUTO, SIZE, "Resizes images: 96, or 96x128.")


@dataclass(frozen=True)
class TextSettings:
    """Text"""

    tokenizer: str = setting(
        AUTO, TOKENIZER, "How inputs are split. `word` sets punctuation and Chinese characters apart."
    )
    target_tokenizer: str = setting(AUTO, TOKENIZER, "How the target is split.", task=tasks_with("target_tokenizer"))
    lowercase: bool = setting(AUTO, BOOLEAN, "Ignore the inputs' case. On, but for a language model.")
    vocabulary_size: int = setting(30_000, integer(1, 10**7), "The most tokens to know; others are unknown.")
    min_token_count: int = setting(AUTO, COUNT, "How often training must hold a token for it to be known.")
    max_length: int = setting(
        AUTO,
        integer(1, 20_000),
        "The most tokens in a text; the rest is truncated. 512, but --model=ngrams reads all.",
    )
    embedding_size: int = setting(AUTO, integer(1, 4096), "The width of each token's vector.")
    embeddings: str | None = setting(None, PATH, "GloVe or word2vec text vectors to start from.")
    sequence_length: int = setting(
        64, integer(1, 4096), "Tokens per row of a batch.", task=tasks_with("sequence_length")
    )
    beam_size: int = setting(1, integer(1, 64), "Beams in decoding; 1 is greedy.", task=tasks_with("beam_size"))


@dataclass(frozen=True)
class ModelSettings:
    """Model"""

    model: str = setting(AUTO, models.MODEL, "A built-in model, or FILE.py:function for your own.")
    pretrained: str = setting(
        AUTO,
        Kind(_pretrained, "NAME|FOLDER"),
        "Reads the photos or texts: auto, none, a Hugging Face name or a folder.",
    )
    finetune_layers: int = setting(
        AUTO, Kind(_finetune_layers, "N|all"), "How many of its top blocks train; 0 keeps it frozen."
    )
    layers: tuple[models.Layer, ...] | None = setting(
        None, models.LAYERS, "In a config file: any stack of layers, in place of model."
    )
    ensemble: int = setting(
        AUTO, integer(1, 200), "Small MLPs trained side by side on a table, and mixed. 1 once model or layers is given."
    )
    window: int = setting(AUTO, integer(2, 20_000), "The past steps that a forecast sees.", task=tasks_with("window"))
    hidden_units: tuple[int, ...] = setting(
        AUTO,
        several(integer(1, 65536)),
        "The width of each dense or recurrent layer.",
        model=models_with("hidden_units"),
    )
    filters: tuple[int, ...] = setting(
        AUTO, several(integer(1, 4096)), "The channels of each convolution.", model=models_with("filters")
    )
    kernel_size: int = setting(AUTO, integer(1, 256), "The side of each convolution.", model=models_with("kernel_size"))
    activation: str = setting(AUTO, models.ACTIVATION, "Follows each hidden layer.", model=models_with("activation"))
    batch_norm: bool = setting(False, BOOLEAN, "Normalize before each activation.", model=models_with("batch_norm"))
    dropout: float = setting(AUTO, SHARE, "The share of hidden units dropped.", model=models_with("dropout"))
    bidirectional: bool = setting(AUTO, BOOLEAN, "Read sequences from both ends.", model=models_with("bidirectional"))
    unroll: bool = setting(False, BOOLEAN, "Write out the time steps in place of a loop.", model=models_with("unroll"))
    initializer: Mapping[str, Any] = setting(
        "xavier_uniform", models.INITIALIZER, "The first weights, as in truncated_normal:stddev=0.1."
    )
    bias_initializer: Mapping[str, Any] = setting("zeros", models.INITIALIZER, "The first biases.")


@dataclass(frozen=True)
class OptimizerSettings:
    """Optimizer and loss"""

    optimizer: str = setting("adam", choice(OPTIMIZERS), "The update rule.")
    learning_rate: float = setting(AUTO, POSITIVE, "The peak rate.")
    finetune_learning_rate: float = setting(AUTO, POSITIVE, "The peak rate of a pretrained model's blocks.")
    weight_decay: float = setting(AUTO, number(0), "Decoupled for adamw, L2 for the others; spares biases.")
    clip_norm: float = setting(AUTO, number(0), "Limits the global norm of the gradients; 0 for no limit.")
    label_smoothing: float = setting(
        AUTO,
        SHARE,
        "The share of each label spread over all classes.",
        task=tasks_with("label_smoothing"),
    )
    loss_reduction: str = setting("mean", choice(("mean", "sum")), "How a batch's losses combine.")
    class_weight: str | Mapping[str, float] | None = setting(
        None,
        Kind(_class_weight, "balanced|LABEL:X,..."),
        "Weighs each class in the loss.",
        task=tasks_with("class_weight"),
    )
    calibrate: bool = setting(
        True, BOOLEAN, "Fit temperatures and label thresholds on validation data.", task=tasks_with("calibrate")
    )
    threshold: float | None = setting(
        None,
        PROBABILITY,
        "Predict the positive one of two classes, or a label of a set, from this probability up.",
        task=tasks_with("threshold"),
    )
    momentum: float = setting(0.9, SHARE, "The share of the last step kept.", optimizer=("momentum",))
    nesterov: bool = setting(False, BOOLEAN, "Use Nesterov's momentum.", optimizer=("momentum",))
    adam_beta1: float = setting(0.9, SHARE, "Decay of the gradient's mean.", optimizer=("adam", "adamw"))
    adam_beta2: float = setting(
        AUTO, SHARE, "Decay of its mean square: 0.999, or 0.95 in an ensemble.", optimizer=("adam", "adamw")
    )
    opt_epsilon: float = setting(
        AUTO,
        POSITIVE,
        "Keeps the divisor from zero: 1e-10 for rmsprop, else 1e-8.",
        optimizer=("adam", "adamw", "rmsprop", "adadelta"),
    )
    adagrad_initial_accumulator_value: float = setting(
        0.1, POSITIVE, "The first sum of squares.", optimizer=("adagrad", "adagrad_da")
    )
    adagrad_da_l1: float = setting(0.0, number(0), "L1 strength.", optimizer=("adagrad_da",))
    adagrad_da_l2: float = setting(0.0, number(0), "L2 strength.", optimizer=("adagrad_da",))
    ftrl_learning_rate_power: float = setting(-0.5, number(most=0), "How steps shrink.", optimizer=("ftrl",))
    ftrl_initial_accumulator_value: float = setting(0.1, POSITIVE, "The first sum of squares.", optimizer=("ftrl",))
    ftrl_l1: float = setting(0.0, number(0), "L1 strength.", optimizer=("ftrl",))
    ftrl_l2: float = setting(0.0, number(0), "L2 strength.", optimizer=("ftrl",))
    keep_initial_weights: bool = setting(
        AUTO,
        BOOLEAN,
        "Learn an offset from the first weights, which these rules would wipe. On, but for a new softmax.",
        optimizer=("adagrad_da", "ftrl"),
    )
    rmsprop_decay: float = setting(0.9, SHARE, "Decay of the mean square.", optimizer=("rmsprop",))
    rmsprop_momentum: float = setting(0.0, SHARE, "The share of the last step kept.", optimizer=("rmsprop",))
    adadelta_rho: float = setting(0.95, SHARE, "Decay of both mean squares.", optimizer=("adadelta",))


@dataclass(frozen=True)
class ScheduleSettings:
    """Learning-rate schedule"""

    lr_schedule: str = setting(
        AUTO,
        choice(("constant", "exponential", "linear", "cosine", "piecewise")),
        "Linear, but constant for adagrad_da and ftrl.",
    )
    warmup_steps: int = setting(AUTO, STEPS, "The rise from zero: a tenth of a linear or cosine run, else 0.")
    decay_steps: int = setting(
        AUTO,
        COUNT,
        "The period of exponential decay; the step where linear or cosine decay ends.",
        lr_schedule=("exponential", "linear", "cosine"),
    )
    decay_rate: float = setting(
        0.5,
        number(above=0, most=1),
        "The factor per period or boundary.",
        lr_schedule=("exponential", "piecewise"),
    )
    staircase: bool = setting(False, BOOLEAN, "Decay at each period's end.", lr_schedule=("exponential",))
    end_learning_rate: float = setting(0.0, number(0), "The last rate.", lr_schedule=("linear", "cosine"))
    lr_boundaries: tuple[int, ...] = setting(
        AUTO, several(COUNT), "The last step of each piece but the final one.", lr_schedule=("piecewise",)
    )
    lr_values: tuple[float, ...] | None = setting(
        None, several(number(0)), "Each piece's rate, in place of decay_rate.", lr_schedule=("piecewise",)
    )


@dataclass(frozen=True)
class AverageSettings:
    """Moving average"""

    moving_average_decay: float = setting(0.999, SHARE, "Decay of the weights' average; 0 for none.")
    moving_average_ramp: bool = setting(True, BOOLEAN, "Limit the decay to (1 + step) / (10 + step).")
    moving_average_zero_debias: bool = setting(False, BOOLEAN, "Give the first weights no share in the average.")
    weights: str = setting(AUTO, choice(("average", "raw")), "The weights that are scored and used.")


@dataclass(frozen=True)
class RunSettings:
    """Run"""

    logdir: str | None = setting(None, PATH, "The run's folder; a new one under runs/ if unset.", free=True)
    epochs: float = setting(AUTO, POSITIVE, "The total length, in passes over the data.", free=True)
    max_steps: int = setting(AUTO, COUNT, "The total length, in steps.", free=True)
    batch_size: int = setting(AUTO, integer(1, 2**20), "Examples per step, over all devices.")
    seed: int = setting(1, SEED, "Draws the first weights, batch order, dropout and augmentation.")
    log_every: int = setting(AUTO, COUNT, "Steps between points of the training curves.", free=True)
    eval_every: int = setting(AUTO, COUNT, "Steps between scores on the validation data.")
    test_every: int = setting(0, STEPS, "Steps between points of a test curve; 0 for none.", free=True)
    summaries: bool = setting(True, BOOLEAN, "Give TensorBoard more than curves: graph, images and so on.", free=True)
    profile: bool = setting(False, BOOLEAN, "Record each operation's time and memory over a few steps.", free=True)
    save_every: int = setting(AUTO, COUNT, "Steps between checkpoints.", free=True)
    save_interval_secs: float = setting(60.0, POSITIVE, "The longest time between checkpoints.", free=True)
    keep_checkpoints: int = setting(3, COUNT, "How many of the latest to keep, beside the best.", free=True)
    best_metric: str = setting(AUTO, choice(METRICS), "The validation score that picks the best checkpoint.")
    patience: int = setting(0, STEPS, "Stop after this many evaluations with no gain; 0 never stops.")
    refit: bool = setting(
        False, BOOLEAN, "Choose the length on validation data, then train anew with those rows too. On for a forecast."
    )
    folds: int = setting(0, Kind(_folds, "K"), "Also cross-validate on the rows outside the test split.", free=True)
    init_from: str | None = setting(None, PATH, "A run whose weights to start from.")
    checkpoint_exclude_scopes: tuple[str, ...] = setting((), several(TEXT), "Layers not taken from init_from.")
    trainable_scopes: tuple[str, ...] = setting((), several(TEXT), "The layers to train; all if unset.")


@dataclass(frozen=True)
class DeviceSettings:
    """Devices"""

    device: tuple[str, ...] = setting("auto", several(DEVICE), "auto, cpu, gpu, gpu:1, or a list.", free=True)
    strategy: str = setting(
        AUTO,
        choice(("single", "mirrored", "multi_worker", "model_parallel")),
        "How devices share the work; mirrored if several are listed.",
        free=True,
    )
    virtual_devices: int = setting(1, integer(1, 64), "Splits the CPU into cpu:0, cpu:1 and so on.", free=True)
    worker_timeout: float = setting(
        45.0, number(above=0, most=3000), "Seconds that a multi_worker run waits for all its workers.", free=True
    )
    log_device_placement: bool = setting(False, BOOLEAN, "Print the device of each operation of a step.", free=True)
    threads: int = setting(AUTO, integer(1, 1024), "Processor cores to use; all if unset.", free=True)
    precision: str = setting(
        "auto", choice(("auto", "float32", "bfloat16", "float16")), "The type of training's products.", free=True
    )
    xla: bool = setting(AUTO, BOOLEAN, "Compile the training loop with XLA.", free=True)
    shards: int = setting(AUTO, integer(1, MOST_SHARDS), "Parts of a batch that run in parallel.", free=True)
    op_threads: int = setting(AUTO, integer(1, 1024), "Threads inside one operation.", free=True)


GROUPS = (
    DataSettings,
    ReadingSettings,
    TextSettings,
    ModelSettings,
    OptimizerSettings,
    ScheduleSettings,
    AverageSettings,
    RunSettings,
    DeviceSettings,
)


@dataclass(frozen=True)
class Settings(
    DeviceSettings,
    RunSettings,
    AverageSettings,
    ScheduleSettings,
    OptimizerSettings,
    ModelSettings,
    TextSettings,
    ReadingSettings,
    DataSettings,
):
    """What was asked for. None leaves a setting to be derived. `request.resolve` makes one from flags and files."""


@dataclass(frozen=True)
class Config(Settings):
    """What is trained: the settings once `defaults.derive` has filled them in. None means that one does not apply.

    Where it runs is a `Plan`. The device settings here stay as they were asked for.
    """

    text_input: bool = False  # whether any input is tokenized
    pretrained_folder: str = ""  # where the pretrained model's files are while it trains

    @property
    def peak_rate(self) -> float:
        return max(self.lr_values) if self.lr_schedule == "piecewise" and self.lr_values else self.learning_rate

    @property
    def pretrained_in_step(self) -> bool:
        """Whether a pretrained model runs at each step. If not, it gives each example's features once."""
        return self.pretrained != NO_PRETRAINED and (bool(self.finetune_layers) or TASKS[self.task].aligned)

    @property
    def variable_length(self) -> bool:
        """Whether examples differ in length, so that batches differ in shape."""
        return self.text_input or TASKS[self.task].tokenizes_target


@dataclass(frozen=True)
class Plan(DeviceSettings):
    """Where and how a run computes: the device settings once `hardware.planning.choose` has filled them in."""

    @property
    def on_cpu(self) -> bool:
        return all(name.startswith("cpu") for name in self.device)


def settings_of(group: Any) -> dict[str, Setting]:
    return {item.name: item.metadata["setting"] for item in fields(group)}


SETTINGS = settings_of(Settings)
_ANY_MODEL = ("pretrained", "finetune_layers", "ensemble", "dropout", "activation", "initializer", "bias_initializer")
# Giving one of these turns --pretrained=auto into none, unless fine-tuning is asked for.
FROM_SCRATCH = tuple(
    name
    for name in (*settings_of(ModelSettings), *settings_of(TextSettings), "standardize", "augment")
    if name not in _ANY_MODEL
)
PLANNED = tuple(settings_of(DeviceSettings))
