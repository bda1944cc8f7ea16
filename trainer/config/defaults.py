"""Fills in the settings that were left unset, from the others and from the data's size and shape."""

import math
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from trainer.config import finetuning
from trainer.config.architectures import NO_PRETRAINED
from trainer.config.ensembles import FULL_SIZE
from trainer.config.errors import InputError
from trainer.config.finetuning import Workload
from trainer.config.models import model_of
from trainer.config.optimizers import OPTIMIZERS
from trainer.config.recipes import (
    CLIPPED_ENSEMBLE,
    DOCUMENT_WORDS,
    ENSEMBLE,
    FINETUNING,
    LARGE_SIDE,
    PROBLEMS,
    Problem,
    Recipe,
)
from trainer.config.settings import SETTINGS, Config, Settings
from trainer.config.tasks import TASKS

S = TypeVar("S", bound=Settings)
SAFE_EPOCHS = 6  # up to this many, the last checkpoint is about as good as the best
EXAMPLES_PER_CLASS, MOST_EPOCHS_FOR_CLASSES = 1000, 20  # a run shows each class this often, within that many epochs
BATCH_PIXELS, BATCH_TOKENS = 1 << 20, 1 << 15  # the most in a default batch, which then takes under 1 GB
MAX_LENGTH = 512  # tokens
ORDER_EXAMPLES = 20_000  # from this many short texts on, a model that reads in order beats one of n-grams
FEW_CLASSES = 8
ENSEMBLE_SIZES = {FULL_SIZE: (200_000, 500), 6: (1_000_000, 2000)}  # up to so many rows, and so wide a table


@dataclass(frozen=True)
class DataShape:
    """All that the defaults may know of the data."""

    modality: str  # table, image, series, text, tree, or the features of a pretrained model
    sides: tuple[int, ...]  # an image's height and width, or a series' length
    examples: int  # in the training split; for a language model, tokens
    validated: bool
    words: float | None = None  # in an input text, on average; None where there is no text
    target_words: float = math.nan
    classes: float = 0.0  # how many there are, where rare ones count less: the perplexity of the training labels
    longest: int = 0  # the tokens of the longest text, input or target
    pretrained: Workload | None = None
    width: float = 0.0  # about how many inputs and outputs a table's model has; 0 where there is more than a table
    spare: int = 0  # the validation rows that an ensemble would train on too
    wordy: bool = False  # whether a table's short texts have more words than an ensemble would read
    season: int | None = None  # of series to forecast, in steps
    window: int | None = None  # and the past that suits them


def _fill(config: S, **values: Any) -> S:
    return replace(config, **{name: value for name, value in values.items() if getattr(config, name) is None})


def derive_without_data(config: S) -> S:
    return _fill(
        config,
        lr_schedule="constant" if OPTIMIZERS[config.optimizer].rebuilds else "linear",
        opt_epsilon=1e-10 if config.optimizer == "rmsprop" else 1e-8,
        weight_decay=0.01 if OPTIMIZERS[config.optimizer].decoupled else 0.0,
        weights="average" if config.moving_average_decay else "raw",
    )


def derive(settings: Settings, data: DataShape) -> Config:
    """Only the schedule depends on the run's length, so that a run can be extended."""
    asked = {name: getattr(settings, name) for name in SETTINGS}
    config = derive_without_data(Config(**asked, text_input=data.words is not None))
    return _derive(_pretrained(_fill(config, season=data.season, window=data.window), data), data)


def _pretrained(config: Config, data: DataShape) -> Config:
    if not (work := data.pretrained):
        return replace(config, pretrained=NO_PRETRAINED)
    config, task = replace(config, pretrained=work.name, pretrained_folder=work.folder), TASKS[config.task]
    if config.finetune_layers is not None:
        return replace(config, finetune_layers=finetuning.checked(config.finetune_layers, work))
    if task.generates or data.modality not in ("features", "table"):  # then another model needs most of the steps
        return replace(config, finetune_layers=0)
    usual: dict[str, Any] = {"epochs": None, "max_steps": None, "batch_size": None}  # a length never changes the model
    tuned = _derive(replace(config, finetune_layers=work.depth, **usual), data)
    seen = tuned.max_steps * tuned.batch_size
    return replace(
        config, finetune_layers=finetuning.choose_layers(work, data.examples, seen, data.classes, task.aligned)
    )


def _problem(config: Config, data: DataShape) -> Problem:
    task = TASKS[config.task]
    if config.pretrained_in_step and not task.generates:
        return FINETUNING["tagging" if task.aligned else "alone" if data.modality == "features" else "beside"]
    return PROBLEMS.get(config.task) or PROBLEMS[data.modality]


def _derive(config: Config, data: DataShape) -> Config:
    problem = _problem(config, data)
    config = _ensemble(config, data)
    if config.layers is None:
        config = _fill(config, model=_default_model(config, data, problem))
    recipes = problem.recipes
    recipe = recipes.get(config.model) or recipes.get(model_of(config).family.name) or next(iter(recipes.values()))
    if config.ensemble > 1:
        recipe = ENSEMBLE if OPTIMIZERS[config.optimizer].scale_free else CLIPPED_ENSEMBLE
        data = replace(data, examples=data.examples + data.spare, words=None, longest=0)
        config = replace(config, text_input=False)  # it reads a short text as a few more columns
    if TASKS[config.task].causal:
        data = replace(data, examples=math.ceil(data.examples / config.sequence_length))
    config = _text(_model(config, data, problem, recipe), data, problem, recipe)
    config = _length(config, data, recipe)
    return _schedule(_optimizer(config, data, recipe))


def may_overfit(asked: Settings, config: Config, data: DataShape) -> bool:
    """Whether the length was derived, and is so long that it relies on a best checkpoint which the run cannot pick."""
    return asked.epochs is None and asked.max_steps is None and not data.validated and config.epochs > SAFE_EPOCHS


def largest_batch(pixels: int, tokens: int) -> int:
    """The most examples of that size to take at once by default."""
    return _power_of_two(min(BATCH_PIXELS / max(pixels, 1), BATCH_TOKENS / max(tokens, 1)))


def _ensemble(config: Config, data: DataShape) -> Config:
    """A large table leaves less to gain, and takes longer."""
    obstacles = {
        "a table of numbers and categories, with no long text or image": not data.width,
        "--model=mlp, or none": config.model not in (None, "mlp") or config.layers is not None,
        "layers without --batch_norm": config.batch_norm,
    }
    obstacle = next((what for what, applies in obstacles.items() if applies), None)
    if obstacle and config.ensemble not in (None, 1):
        raise InputError(f"--ensemble={config.ensemble} needs {obstacle}. Give --ensemble=1.")
    sizes = (size for size, (rows, width) in ENSEMBLE_SIZES.items() if data.examples <= rows and data.width <= width)
    return _fill(config, ensemble=1 if obstacle or config.model or data.wordy else next(sizes, 1))


def _default_model(config: Config, data: DataShape, problem: Problem) -> str:
    if "ngrams" in problem.recipes and _suits_ngrams(config, data):
        return "ngrams"
    large = min(data.sides, default=0) >= LARGE_SIDE
    return (large and problem.model_if_large) or problem.model


def _suits_ngrams(config: Config, data: DataShape) -> bool:
    """Whether the texts are few or long, and no setting was given that asks for a recurrent model."""
    assert data.words is not None
    recurrent = config.hidden_units, config.bidirectional, config.max_length, config.embeddings
    if any(value is not None for value in recurrent) or not OPTIMIZERS[config.optimizer].moves_rare_tokens:
        return False
    by_word = (config.tokenizer or _tokenizer(data.words)) != "char"
    return by_word and (data.examples < ORDER_EXAMPLES or data.words > DOCUMENT_WORDS)


def _tokenizer(words: float) -> str:
    """A column of single words is read by character."""
    return "char" if words < 1.5 else "word"


def _text(config: Config, data: DataShape, problem: Problem, recipe: Recipe) -> Config:
    task = TASKS[config.task]
    if task.tokenizes_target:
        config = _fill(config, target_tokenizer=_tokenizer(data.target_words))
    if data.words is None:
        config = replace(config, tokenizer=None)  # type: ignore[arg-type]
    else:
        config = _fill(config, tokenizer=problem.tokenizer or _tokenizer(data.words))
    if not config.variable_length:
        return config
    keeps_all = config.embeddings or (task.causal and config.tokenizer == "char")
    narrow = task.quantity or 0 < data.classes <= FEW_CLASSES
    return _fill(
        config,
        lowercase=problem.lowercase,
        max_length=None if model_of(config).reads_ngrams else MAX_LENGTH,
        min_token_count=1 if keeps_all else recipe.min_token_count,
        embedding_size=(narrow and recipe.narrow_embedding_size) or recipe.embedding_size,
    )


def _model(config: Config, data: DataShape, problem: Problem, recipe: Recipe) -> Config:
    side = max(data.sides, default=1)
    halvings = max(2, math.ceil(math.log2(side / 8)))  # until the picture is at most 8 wide
    return _fill(
        config,
        hidden_units=recipe.hidden_units,
        activation=recipe.activation,
        dropout=recipe.dropout,
        bidirectional=recipe.bidirectional,
        filters=tuple(min(32 << block, 128) for block in range(halvings)) if data.sides else (128, 128),
        kernel_size=problem.kernel_size,
        augment_shift=max(1, round(side / 14)),
    )


def _length(config: Config, data: DataShape, recipe: Recipe) -> Config:
    # A power of two that gives an epoch at least 8 steps, and grows once an epoch has 2,000.
    grown = _power_of_two(data.examples / 1000) if data.words is None else 1
    grown = max(grown, min(_power_of_two(data.examples / 48), 256)) if config.ensemble > 1 else grown
    batch_size = min(recipe.batch_size, max(16, _power_of_two(data.examples / 8)), data.examples)
    usual = config.batch_size or min(max(batch_size, grown), 1024)
    steps = data.sides[0] if data.sides and model_of(config).family.recurrent else 0  # each costs as much as a token
    largest = largest_batch(math.prod(data.sides), max(steps, min(data.longest, config.max_length or MAX_LENGTH)))
    config = _fill(config, batch_size=min(usual, largest))  # which saves memory, and leaves the epochs as they are
    epoch = math.ceil(data.examples / config.batch_size)
    if config.max_steps is None:
        stretch = 1 if OPTIMIZERS[config.optimizer].moves_rare_tokens else recipe.without_adam
        for_steps = math.ceil(recipe.least_steps / math.ceil(data.examples / usual))
        for_classes = min(round(EXAMPLES_PER_CLASS * data.classes / data.examples), MOST_EPOCHS_FOR_CLASSES)
        epochs = min(stretch * max(recipe.epochs, for_steps, for_classes), recipe.most_epochs)
        config = _fill(config, epochs=float(min(epochs, (recipe.most_steps or math.inf) / epoch)))
        config = _fill(config, max_steps=math.ceil(round(config.epochs * epoch, 6)))
    apart = min(max(50, 3 * epoch), 250) if config.ensemble > 1 else 50  # out of fold, every row is scored
    if recipe.most_steps:
        config = _fill(config, eval_every=min(max(epoch, apart), recipe.most_steps // 10))
    config = _fill(config, eval_every=epoch * math.ceil(apart / epoch), best_metric=recipe.best_metric)
    return _fill(config, save_every=config.eval_every, log_every=50 * math.ceil(config.max_steps / 10_000))


def _power_of_two(at_most: float) -> int:
    return 1 << max(0, math.floor(math.log2(at_most)))


def _optimizer(config: Config, data: DataShape, recipe: Recipe) -> Config:
    rule, model, task = OPTIMIZERS[config.optimizer], model_of(config), TASKS[config.task]
    rate = recipe.pace * model.pace * getattr(rule.rates, model.family.name)
    summed = config.batch_size if config.loss_reduction == "sum" else 1
    # Smoothing leaves probabilities under-confident, so a classifier gets it only where calibration undoes that.
    smoothed = "label_smoothing" in task.settings and (not task.per_example or (config.calibrate and data.validated))
    scale = 1 if rule.scale_free else 1 / summed
    config = _fill(config, learning_rate=float(f"{rate * scale:.3g}"))
    if config.finetune_layers and data.pretrained:
        usual = float(f"{finetuning.PACE[data.pretrained.reads] * rule.rates.dense * scale:.3g}")
        config = _fill(config, finetune_learning_rate=min(usual, config.peak_rate))
    return _fill(
        config,
        adam_beta2=recipe.adam_beta2,
        clip_norm=summed * (1.0 if model.family.recurrent else recipe.clip_norm),
        label_smoothing=recipe.label_smoothing if smoothed else 0.0,
        keep_initial_weights=not model.linear or config.init_from is not None or bool(config.finetune_layers),
    )


def _schedule(config: Config) -> Config:
    steps, to_the_end = config.max_steps, config.lr_schedule in ("linear", "cosine")
    return _fill(
        config,
        warmup_steps=min(steps, config.decay_steps or steps) // 10 if to_the_end else 0,
        decay_steps=steps if to_the_end else math.ceil(steps / 5),
        lr_boundaries=tuple(sorted({math.ceil(steps * share) for share in (0.5, 0.75, 0.9)})),
    )
