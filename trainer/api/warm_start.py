"""Starts a run from another run's weights."""

import logging

from trainer.api.trained import read_best
from trainer.artifacts.folder import RunFolder
from trainer.config.errors import InputError, some
from trainer.config.models import is_code
from trainer.data.schema import Schema
from trainer.engine.learner import chosen_weights
from trainer.models.network import Network, check_scopes, in_scope
from trainer.tasks import Task

log = logging.getLogger(__name__)


def inherit(task: Task, earlier: RunFolder) -> Task:
    """Weights mean something only with the encoding they learnt, so the new run takes that over too."""
    config, fitted = task.config, earlier.fitted()
    schema = Schema.from_json(fitted["features"])
    if schema.raw_specs() != task.schema.raw_specs():
        differing = {*schema.raw_specs().items()} ^ {*task.schema.raw_specs().items()}
        names = some(sorted({name for name, _ in differing}), 10)
        if not config.checkpoint_exclude_scopes:
            raise InputError(
                f"{earlier} was trained on other inputs: the two differ in {names}. Give it the same columns, "
                "or leave out its first layer with --checkpoint_exclude_scopes."
            )
        log.warning("The inputs differ from those of %s in %s, so all are encoded anew.", earlier, names)
        schema = task.schema
    # A user's model may end in a layer of any name; `load` then checks that it is left out.
    excluded = config.checkpoint_exclude_scopes
    renewed = in_scope("output/", excluded) or (is_code(config.model) and excluded)
    target = task.inherited_target(fitted["target"]) if earlier.record().config.task == config.task else None
    return type(task)(config, schema, task.target if renewed or target is None else target)


def load(task: Task, network: Network, earlier: RunFolder) -> None:
    """Loads the weights that the earlier run scored, by name."""
    config, record = task.config, earlier.record()
    checkpoint, state = read_best(earlier)
    state = chosen_weights(state, record.config.weights)
    variables, excluded = network.variables, config.checkpoint_exclude_scopes
    theirs = [scope for layer in record.layers for scope in layer["scopes"]]
    check_scopes("checkpoint_exclude_scopes", excluded, [*variables, *(f"{scope}/" for scope in theirs)])
    last, fitted = network.layer_names()[-1], earlier.fitted()["target"]
    same = record.config.task == config.task and fitted.get("labels") == task.target.get("labels")
    if not same and not in_scope(f"{last}/", excluded):
        raise InputError(
            f"{earlier} predicts something other than these {task.describe()}. "
            f"Train a new last layer with --checkpoint_exclude_scopes={last}."
        )
    loaded = [name for name in variables if not in_scope(name, excluded)]
    for name in loaded:
        shape = tuple(variables[name].shape)
        if name not in state or state[name].shape != shape:
            found = f"has the shape {state[name].shape} there" if name in state else "is not there"
            raise InputError(
                f"--init_from={earlier}: {name} of shape {shape} {found}. Give the model's settings of that "
                f"run, or add {name.rpartition('/')[0]} to --checkpoint_exclude_scopes."
            )
        variables[name].assign(state[name])
    log.info("loaded     %s from %s, step %d", ", ".join(network.layer_names(loaded)), earlier, checkpoint.step)
    if left_out := network.layer_names(name for name in variables if name not in loaded):
        log.info("left out   %s", ", ".join(left_out))
    if unused := [scope for scope in theirs if scope not in network.layer_names()]:
        log.warning("This model has no place for %s of %s, so it computes something else.", ", ".join(unused), earlier)
