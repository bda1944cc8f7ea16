"""Merges defaults, config files and flags into what the user asks for, and checks that it makes sense."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from trainer.config import files, slim
from trainer.config.architectures import NO_PRETRAINED
from trainer.config.defaults import S, derive_without_data
from trainer.config.errors import InputError, suggest
from trainer.config.models import MODELS, is_code, model_of
from trainer.config.optimizers import OPTIMIZERS
from trainer.config.settings import FROM_SCRATCH, SETTINGS, Plan, Setting, Settings
from trainer.config.tasks import FORECAST, TASKS

log = logging.getLogger(__name__)

# Giving one of a pair unsets the other.
RIVALS = {"epochs": "max_steps", "max_steps": "epochs", "model": "layers", "layers": "model"}


def parse(name: str, value: Any, table: Mapping[str, Setting] = SETTINGS, file: str | None = None) -> Any:
    """One checked value; None means the default. `file` is where it stood, if not in a flag."""
    prefix, place = ("", f"{file}: ") if file else ("--", "")
    if name not in table:
        hint = slim.advice(name, table, prefix) or suggest(name, table, prefix)
        raise InputError(f"{place}{prefix}{name} is not a known setting. {hint}")
    value = table[name].default if value is None else value
    try:
        return None if value is None else table[name].kind.parse(value)
    except ValueError as error:
        raise InputError(f"{place}{prefix}{name} {error}") from None


def settings_from(values: Mapping[str, Any], file: str | None = None) -> Settings:
    return Settings(**{name: parse(name, values.get(name), file=file) for name in {**SETTINGS, **values}})


def spell(name: str, value: Any) -> str:
    """A setting as one would type it."""
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no{name}"
    if value is None or value == ():
        return f"no --{name}"
    if isinstance(value, Mapping) and "type" in value:
        parameters = ",".join(f"{key}={item}" for key, item in value.items() if key != "type")
        value = f"{value['type']}:{parameters}".rstrip(":")
    elif isinstance(value, Mapping):
        value = tuple(f"{key}:{item}" for key, item in value.items())
    return f"--{name}={','.join(map(str, value)) if isinstance(value, tuple) else value}"


def why_inapplicable(name: str, config: Settings) -> str | None:
    """Why a setting has no effect under `config`, if it has none."""
    for chooser, choices in SETTINGS[name].only.items():
        chosen = getattr(config, chooser)
        listed = chooser == "model" and config.layers is not None
        if listed or chosen not in (None, *choices):
            wanted = " or ".join(spell(chooser, choice) for choice in choices)
            return f"applies to {wanted}, but this run has {'`layers`' if listed else spell(chooser, chosen)}"
    if name.startswith("moving_average_") and name != "moving_average_decay" and not config.moving_average_decay:
        return "applies to the moving average, but this run has --moving_average_decay=0"
    if name in ("learning_rate", "decay_rate") and config.lr_schedule == "piecewise" and config.lr_values:
        return "has no effect beside --lr_values"
    if name.startswith("finetune_") and config.pretrained == NO_PRETRAINED:
        return "applies to a pretrained model, but this run has --pretrained=none"
    if name == "finetune_learning_rate" and config.finetune_layers == 0:
        return "applies to fine-tuning, but this run has --finetune_layers=0"
    if name == "checkpoint_exclude_scopes" and not config.init_from:
        return "applies to --init_from, which this run lacks"
    return None


@dataclass(frozen=True)
class Request:
    given: Settings
    typed: frozenset[str]  # the settings that came as flags
    from_scratch: str | None = None  # the setting that turned --pretrained=auto into none, if one did

    def checked(self, config: S) -> S:
        """`config`, however far derived, with its inapplicable settings dropped and the rest consistent."""
        inapplicable = {name: reason for name in SETTINGS if (reason := why_inapplicable(name, config))}
        for name in sorted(self.typed & inapplicable.keys()):
            raise InputError(f"--{name} {inapplicable[name]}. Remove it, or change that choice.")
        config = replace(config, **{name: parse(name, None) for name in inapplicable})
        _check_together(config)
        return config

    def as_yaml(self, config: Settings, plan: Plan | None = None) -> str:
        config = replace(config, **vars(plan)) if plan else config
        names = [name for name in SETTINGS if name != "logdir" and not why_inapplicable(name, config)]
        given = {name: getattr(self.given, name) for name in names}
        derived = {name: getattr(config, name) for name in names if getattr(config, name) != given[name]}
        return files.dump(given, derived)


def resolve(sources: Sequence[tuple[str, Mapping[str, Any]]], flags: Mapping[str, Any]) -> Request:
    """Later wins: the defaults, each (file name, settings) of `sources`, then the flags in their order."""
    values: dict[str, Any] = {}
    for file, given in [*sources, (None, flags)]:
        if given.get("model") is not None and given.get("layers") is not None:
            raise InputError(f"{file or 'The call'} gives both `model` and `layers`. Keep one of them.")
        for name, value in given.items():
            values[name] = parse(name, value, file=file)
            if value is not None and name in RIVALS:
                values[RIVALS[name]] = None
        if file:
            _warn_of_inapplicable(file, given, settings_from(values))
    config = _with_forecast(settings_from(values), [flags, *(given for _, given in sources)])
    if is_code(config.model) and flags.get("model") is None:
        raise InputError(
            f"The config's model is Python code, which a config never runs. If you trust that file, "
            f"add --model={config.model} to the command."
        )
    typed = frozenset(name for name, value in flags.items() if value is not None)
    chosen = (name for name in FROM_SCRATCH if name in typed or getattr(config, name) != parse(name, None))
    from_scratch = None if config.pretrained or config.finetune_layers is not None else next(chosen, None)
    request = Request(replace(config, pretrained=NO_PRETRAINED) if from_scratch else config, typed, from_scratch)
    request.checked(derive_without_data(request.given))
    return request


def _with_forecast(config: Settings, given: Sequence[Mapping[str, Any]]) -> Settings:
    """--horizon implies the task, and a forecast learns from its newest data unless told otherwise."""
    config = replace(config, task=FORECAST) if config.horizon and not config.task else config
    is_open = all(each.get("refit") is None for each in given)
    return replace(config, refit=True) if is_open and config.task and TASKS[config.task].forecasts else config


def _warn_of_inapplicable(file: str, given: Mapping[str, Any], config: Settings) -> None:
    """Warns only where the file itself made the choice that leaves its own setting without effect."""
    for name in given:
        chosen_here = any(given.get(chooser) is not None for chooser in SETTINGS[name].only)
        if chosen_here and getattr(config, name) != parse(name, None) and (reason := why_inapplicable(name, config)):
            log.warning("%s: %s is ignored: it %s.", file, name, reason)


def _check_together(c: Settings) -> None:
    if c.group_column and c.split == "random":
        raise InputError(
            "--split=random draws single rows, so the groups of --group_column would cross the splits. Remove "
            "--split to draw whole groups at random, or move the column to --ignore_columns."
        )
    if c.warmup_steps and c.max_steps and c.warmup_steps > c.max_steps:
        raise InputError(
            f"--warmup_steps={c.warmup_steps} exceeds the run's {c.max_steps} steps; "
            "shorten the warm-up or train longer."
        )
    if c.bias_initializer["type"] == "orthogonal":
        raise InputError("--bias_initializer=orthogonal needs a matrix, and a bias is a vector. Choose another.")
    if c.task:
        _check_task(c)
    if OPTIMIZERS[c.optimizer].rebuilds and c.lr_schedule in ("linear", "cosine") and not c.end_learning_rate:
        raise InputError(
            f"{c.optimizer} rebuilds the weights in proportion to the current rate, so a decay to 0 wipes them. "
            "Use --lr_schedule=constant, or an --end_learning_rate."
        )
    if c.unroll and c.tokenizer:
        raise InputError("--unroll needs sequences of one length, and texts differ. Remove it.")
    if c.model and model_of(c).reads_ngrams and (c.max_length or c.embeddings):
        name = "max_length" if c.max_length else "embeddings"
        raise InputError(f"--{name} does not apply to --model={c.model}. Remove it, or use --model=lstm.")
    if c.weights == "average" and not c.moving_average_decay:
        raise InputError("--weights=average needs a --moving_average_decay above 0; or use --weights=raw.")
    if c.lr_boundaries and list(c.lr_boundaries) != sorted(set(c.lr_boundaries)):
        raise InputError(f"{spell('lr_boundaries', c.lr_boundaries)} must rise from each step to the next.")
    if c.lr_values is not None and len(c.lr_values) != len(c.lr_boundaries or ()) + 1:
        raise InputError("--lr_values needs --lr_boundaries, and one rate more than there are boundaries.")
    if c.hidden_units == () or c.filters == () or not c.device:
        raise InputError("--hidden_units, --filters and --device each need at least one entry.")
    if "auto" in c.device and len(c.device) > 1:
        raise InputError(f"{spell('device', c.device)} mixes auto with named devices; give one or the other.")


def _check_task(c: Settings) -> None:
    task = TASKS[c.task]
    if c.best_metric not in (None, *task.metrics):
        choices = ", ".join(task.metrics)
        raise InputError(f"--best_metric={c.best_metric} is not a score of {c.task}. Choose from: {choices}.")
    if task.forecasts:
        _check_forecast(c)
    if task.generates and (c.model or c.layers is not None) and not model_of(c).decodes:
        choices = ", ".join(name for name, model in MODELS.items() if model.decodes)
        raise InputError(f"--task={c.task} writes with a recurrent model. Choose --model from: {choices}.")
    if task.aligned and c.model and model_of(c).reads_ngrams:
        raise InputError(f"--model={c.model} gives one answer for a whole text, so it cannot tag. Use --model=lstm.")
    if task.generates and c.weight_column:
        raise InputError(f"--task={c.task} cannot weigh rows. Remove --weight_column, or repeat the rows that matter.")
    if task.causal and c.bidirectional:
        raise InputError("--bidirectional would let a language model see the token that it predicts. Remove it.")
    if task.aligned and c.tokenizer == "word":
        raise InputError(f"Tags must line up with tokens, so {c.task} takes --tokenizer=space or char.")


def _check_forecast(c: Settings) -> None:
    if not c.horizon:
        raise InputError("Say how many steps to forecast, as in --horizon=12.")
    given = "It is divided in time: give one table as --data, with a --split_column to choose the splits."
    obstacles = {
        "folds": c.folds and "Its scores already come from many origins; a larger --test_fraction adds more.",
        "validation_data": c.validation_data and given,
        "test_data": c.test_data and given,
        "split": c.split not in ("auto", "time") and "It is always divided in time.",
        "validation_fraction": not c.validation_fraction and "Its mix and its bounds need validation data.",
        "weight_column": c.weight_column and "Every series counts alike.",
        "ensemble": (c.ensemble or 1) > 1 and "It already mixes several forecasts.",
        "pretrained": c.pretrained not in (None, NO_PRETRAINED) and "It reads no photos or texts.",
        "init_from": c.init_from and "Train a new run on the longer history.",
        "model": c.model
        and (model_of(c).reads_ngrams or model_of(c).encoder or model_of(c).own_code or model_of(c).linear)
        and "Choose from mlp, cnn, lstm, gru and rnn, or list `layers`.",
    }
    for name, reason in obstacles.items():
        if reason:
            raise InputError(f"A forecast cannot take {spell(name, getattr(c, name))}. {reason}")
    if c.window and c.season and c.window <= c.season:
        raise InputError(
            f"--window={c.window} must be longer than the season of {c.season}. Raise it, or set --season."
        )
