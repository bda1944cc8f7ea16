"""Starts a run from another run's weights."""

import logging
from typing import Any

import numpy as np

from trainer.api.stored_run import read_best
from trainer.artifacts.folder import RunFolder
from trainer.config.errors import InputError, some
from trainer.config.models import is_code, model_of
from trainer.data.splits import Split
from trainer.data.table import Array
from trainer.data.tokens import UNKNOWN
from trainer.encoders.inputs import Encoders
from trainer.engine.building import blueprint
from trainer.engine.learner import chosen_weights
from trainer.heads import Head
from trainer.models.network import Network
from trainer.models.scopes import check_scopes, in_scope

log = logging.getLogger(__name__)


def inherit(head: Head[Any], earlier: RunFolder, train: Split) -> Head[Any]:
    """Weights mean something only with the encoding they learnt, so the new run takes that over and extends it."""
    config, fitted = head.config, earlier.fitted()
    if model_of(config).reads_ngrams != model_of(earlier.record().config).reads_ngrams:
        raise InputError(
            f"Only one of this run and {earlier} has --model=ngrams, which shares no weights with other models. "
            "Remove --model, or --init_from."
        )
    encoders = Encoders.from_json(fitted.encoders).with_files_in(earlier.pretrained)
    if encoders.raw_specs() != head.encoders.raw_specs():
        differing = {*encoders.raw_specs().items()} ^ {*head.encoders.raw_specs().items()}
        names = some(sorted({name for name, _ in differing}), 10)
        if not config.checkpoint_exclude_scopes:
            raise InputError(
                f"{earlier} was trained on other inputs: the two differ in {names}. Give it the same columns, "
                "or leave out its first layer with --checkpoint_exclude_scopes."
            )
        log.warning("The inputs differ from those of %s in %s, so all are encoded anew.", earlier, names)
        encoders = head.encoders
    else:
        encoders = encoders.extended(config, train)
    # A user's model may end in a layer of any name; `load` then checks that it is left out.
    excluded = config.checkpoint_exclude_scopes
    renewed = in_scope("output/", excluded) or (is_code(config.model) and excluded)
    same_task = earlier.record().config.task == config.task
    target = head.inherited_target(head.target_type(**fitted.target)) if same_task else None
    return type(head)(config, encoders, head.target if renewed or target is None else target)


def load(head: Head[Any], network: Network, earlier: RunFolder) -> None:
    """Loads the weights that the earlier run scored, by name."""
    config, record = head.config, earlier.record()
    checkpoint, state = read_best(earlier)
    state = chosen_weights(state, record.config.weights)
    variables, excluded = network.variables, config.checkpoint_exclude_scopes
    theirs = [scope for layer in record.layers for scope in layer["scopes"]]
    check_scopes("checkpoint_exclude_scopes", excluded, [*variables, *(f"{scope}/" for scope in theirs)])
    last, fitted = network.layer_names()[-1], earlier.fitted().target
    same = record.config.task == config.task and head.target_type(**fitted).meaning == head.target.meaning
    if not same and not in_scope(f"{last}/", excluded):
        raise InputError(
            f"{earlier} predicts something other than these {head.describe()}. "
            f"Train a new last layer with --checkpoint_exclude_scopes={last}."
        )
    shapes = _shapes_before_additions(head, earlier)
    loaded = [name for name in variables if name in shapes and not in_scope(name, excluded)]
    for name in loaded:
        shape = shapes[name]
        if name not in state or state[name].shape != shape:
            found = f"has the shape {state[name].shape} there" if name in state else "is not there"
            raise InputError(
                f"--init_from={earlier}: {name} of shape {shape} {found}. Give the model's settings of that "
                f"run, or add {name.rpartition('/')[0]} to --checkpoint_exclude_scopes."
            )
        variables[name].assign(_grown(name, state[name], tuple(variables[name].shape)))
    log.info("loaded     %s from %s, step %d", ", ".join(network.layer_names(loaded)), earlier, checkpoint.step)
    if left_out := network.layer_names(name for name in variables if in_scope(name, excluded)):
        log.info("left out   %s", ", ".join(left_out))
    if unused := [scope for scope in theirs if scope not in network.layer_names()]:
        log.warning("This model has no place for %s of %s, so it computes something else.", ", ".join(unused), earlier)


def _shapes_before_additions(head: Head[Any], earlier: RunFolder) -> dict[str, tuple[int, ...]]:
    """The weights that this run's model would have if its data held nothing new."""
    config, fitted = head.config, earlier.fitted()
    encoders = Encoders.from_json(fitted.encoders).with_files_in(earlier.pretrained)
    target = head.target_type(**fitted.target) if earlier.record().config.task == config.task else head.target
    alike = encoders.raw_specs() == head.encoders.raw_specs()
    model = blueprint(type(head)(config, encoders if alike else head.encoders, target))
    return {name: tuple(weight.shape) for name, weight in model.weights.items()}


def _grown(name: str, weight: Array, shape: tuple[int, ...]) -> Array:
    """Adds weights that change no answer. A new token starts as the unknown token that it was, a new input has no
    effect, and a new output is the mean of the others, so it is never the highest."""
    if weight.shape == shape:
        return weight
    *rows, columns = ((0, new - old) for new, old in zip(shape, weight.shape, strict=True))
    if name.endswith("embeddings"):
        return np.concatenate([weight, weight[[UNKNOWN] * rows[0][1]]])
    weight = np.pad(weight, [(0, 0)] * len(rows) + [columns], "mean")
    return np.pad(weight, [*rows, (0, 0)])
