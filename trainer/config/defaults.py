"""Fills in the settings that were left unset, from the others and from the data's size and shape."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

from trainer.config.models import family
from trainer.config.optimizers import OPTIMIZERS
from trainer.config.settings import Config


@dataclass(frozen=True)
class DataShape:
    """All that the defaults may know of the data."""

    input: str  # table, image, series, text or tree
    sides: tuple[int, ...]  # an image's height and width, or a series' length
    examples: int  # in the training split; for a language model, tokens
    validated: bool
    words: float | None = None  # in an input text, on average; None where there is no text
    target_words: float = math.nan


@dataclass(frozen=True)
class Recipe:
    """What suits one kind of problem and family of models. The values were chosen on validation data."""

    hidden_units: tuple[int, ...]
    epochs: int  # on plenty of data
    least_steps: int  # little data gets more epochs, up to this many steps
    batch_size: int = 128
    pace: float = 1.0  # times the optimizer's default rate
    activation: str = "relu"
    dropout: float = 0.0
    label_smoothing: float = 0.0
    bidirectional: bool = False
    embedding_size: int = 128
    best_metric: str = "loss"
    without_adam: int = 1  # times as long with the other optimizers, which move a rare token's vector slowly


_BOTH_WAYS = functools.partial(Recipe, batch_size=64, label_smoothing=0.1, bidirectional=True)

# By the task where it is one of the last three, else by the input; then by family, where the first stands in.
RECIPES = {
    "table": {"dense": Recipe((256, 128), 5, 1000, dropout=0.1, embedding_size=32)},
    "image": {
        "dense": Recipe((384, 256), 4, 800, batch_size=256, activation="gelu", label_smoothing=0.1),
        "convolutional": Recipe((128,), 4, 600, dropout=0.25, label_smoothing=0.1),
        "recurrent": Recipe((128,), 3, 1200, label_smoothing=0.1),
    },
    "series": {
        "convolutional": Recipe((128,), 5, 600, dropout=0.25),
        "dense": Recipe((256, 128), 5, 1000, dropout=0.1),
        "recurrent": Recipe((64,), 5, 600),
    },
    "text": {
        "recurrent": _BOTH_WAYS((64,), 2, 200, pace=1.2, dropout=0.2, embedding_size=64, without_adam=4),
        "convolutional": Recipe((128,), 4, 400, 64, dropout=0.4, label_smoothing=0.1),
        "dense": Recipe((128,), 4, 400, 64, dropout=0.5, label_smoothing=0.1),
    },
    "tree": {"recurrent": Recipe((128,), 5, 500, 64, pace=0.5, dropout=0.4)},
    "tagging": {
        "recurrent": _BOTH_WAYS(
            (128,), 3, 400, pace=1.5, dropout=0.15, embedding_size=48, best_metric="accuracy", without_adam=2
        )
    },
    "seq2seq": {"recurrent": Recipe((256,), 6, 1000, pace=0.5, dropout=0.2, label_smoothing=0.1, bidirectional=True)},
    "language_model": {"recurrent": Recipe((256, 256), 3, 600, 32, pace=0.6, dropout=0.0, embedding_size=64)},
}
DEFAULT_MODELS = {"table": "mlp", "image": "mlp", "series": "cnn", "tree": "tree_lstm"}  # else lstm
MODEL_PACE = {"rnn": 0.25, "softmax": 2.0}  # a plain recurrence explodes at a gated one's rate
MOST_EPOCHS = 200


def _fill(config: Config, **values: Any) -> Config:
    return replace(config, **{name: value for name, value in values.items() if getattr(config, name) is None})


def derive_without_data(config: Config) -> Config:
    return _fill(
        config,
        lr_schedule="constant" if OPTIMIZERS[config.optimizer].rebuilds else "linear",
        opt_epsilon=1e-10 if config.optimizer == "rmsprop" else 1e-8,
        weight_decay=0.01 if OPTIMIZERS[config.optimizer].decoupled else 0.0,
        weights="average" if config.moving_average_decay else "raw",
    )


def derive(config: Config, data: DataShape) -> Config:
    """Only the schedule depends on the run's length, so that a run can be extended."""
    config = derive_without_data(config)
    kind = config.task if config.task in RECIPES else data.input
    if config.layers is None:
        large_images = kind == "image" and min(data.sides) >= 32
        config = _fill(config, model="cnn" if large_images else DEFAULT_MODELS.get(kind, "lstm"))
    recipe = RECIPES[kind].get(family(config)) or next(iter(RECIPES[kind].values()))
    if config.task == "language_model":
        data = replace(data, examples=math.ceil(data.examples / config.sequence_length))
    config = _text(_model(config, data, recipe), data, recipe)
    config = _length(config, data, recipe)
    return _schedule(_optimizer(config, data, recipe))


def _text(config: Config, data: DataShape, recipe: Recipe) -> Config:
    """A column of single words is read by character. `tokenizer` stays unset only where no input is text."""
    if config.task == "seq2seq":
        config = _fill(config, target_tokenizer="char" if data.target_words < 1.5 else "word")
    if data.words is None:
        config = replace(config, tokenizer=None)  # type: ignore[arg-type]
    else:
        fixed = "space" if data.input == "tree" else {"tagging": "space", "language_model": "char"}.get(config.task)
        config = _fill(config, tokenizer=fixed or ("char" if data.words < 1.5 else "word"))
    if data.words is None and config.task != "seq2seq":
        return config
    return _fill(
        config,
        lowercase=config.task != "language_model",
        min_token_count=1 if config.embeddings or (config.task, config.tokenizer) == ("language_model", "char") else 2,
        embedding_size=recipe.embedding_size,
    )


def _model(config: Config, data: DataShape, recipe: Recipe) -> Config:
    side = max(data.sides, default=1)
    halvings = max(2, math.ceil(math.log2(side / 8)))  # until the picture is at most 8 wide
    return _fill(
        config,
        hidden_units=recipe.hidden_units,
        activation=recipe.activation,
        dropout=recipe.dropout,
        bidirectional=recipe.bidirectional,
        filters=tuple(min(32 << block, 128) for block in range(halvings)) if data.sides else (128, 128),
        kernel_size=7 if data.input == "series" else 3,
        augment_shift=max(1, round(side / 14)),
    )


def _length(config: Config, data: DataShape, recipe: Recipe) -> Config:
    # A power of two that gives an epoch at least 8 steps, and grows once an epoch has 2,000.
    grown = _power_of_two(data.examples / 1000) if data.words is None else 1
    batch_size = min(recipe.batch_size, max(16, _power_of_two(data.examples / 8)), data.examples)
    config = _fill(config, batch_size=min(max(batch_size, grown), 1024))
    epoch = math.ceil(data.examples / config.batch_size)
    if config.max_steps is None:
        stretch = 1 if config.optimizer in ("adam", "adamw") else recipe.without_adam
        epochs = min(stretch * max(recipe.epochs, math.ceil(recipe.least_steps / epoch)), MOST_EPOCHS)
        config = _fill(config, epochs=float(epochs))
        config = _fill(config, max_steps=math.ceil(round(config.epochs * epoch, 6)))
    config = _fill(config, eval_every=epoch * math.ceil(50 / epoch), best_metric=recipe.best_metric)
    return _fill(config, save_every=config.eval_every, log_every=50 * math.ceil(config.max_steps / 10_000))


def _power_of_two(at_most: float) -> int:
    return 1 << max(0, math.floor(math.log2(at_most)))


def _optimizer(config: Config, data: DataShape, recipe: Recipe) -> Config:
    rule, kind = OPTIMIZERS[config.optimizer], family(config)
    rate = (
        recipe.pace * MODEL_PACE.get(config.model, 1) * rule.rates[("dense", "convolutional", "recurrent").index(kind)]
    )
    summed = config.batch_size if config.loss_reduction == "sum" else 1
    # Smoothing leaves probabilities under-confident, so a classifier gets it only where calibration undoes that.
    smoothing = (
        recipe.label_smoothing if config.task != "classification" or (config.calibrate and data.validated) else 0.0
    )
    return _fill(
        config,
        learning_rate=float(f"{rate if rule.scale_free else rate / summed:.3g}"),
        clip_norm=float(summed) if kind == "recurrent" else 0.0,
        label_smoothing=smoothing if config.task != "regression" else 0.0,
        keep_initial_weights=config.model != "softmax" or config.init_from is not None,
    )


def _schedule(config: Config) -> Config:
    steps, to_the_end = config.max_steps, config.lr_schedule in ("linear", "cosine")
    return _fill(
        config,
        warmup_steps=min(steps, config.decay_steps or steps) // 10 if to_the_end else 0,
        decay_steps=steps if to_the_end else math.ceil(steps / 5),
        lr_boundaries=tuple(sorted({math.ceil(steps * share) for share in (0.5, 0.75, 0.9)})),
    )
