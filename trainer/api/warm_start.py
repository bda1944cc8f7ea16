"""Starts a run from another run's weights."""

import logging

from trainer.api.trained import read_best
from trainer.artifacts.folder import RunFolder
from trainer.config.errors import InputError
from trainer.config.settings import Config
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
        names = ", ".join(sorted({name for name, _ in differing})[:10])
        if not config.checkpoint_exclude_scopes:
            raise InputError(
                f"{earlier} was trained on other inputs: the two differ in {names}. Give it the same columns, "
                "or leave out its first layer with --checkpoint_exclude_scopes."
            )
        log.warning("The inputs differ from those of %s in %s, so all are encoded anew.", earlier, names)
        schema = task.schema
    if in_scope("output/kernel", config.checkpoint_exclude_scopes):
        return type(task)(config, schema, task.target)
    target = task.inherited_target(fitted["target"]) if earlier.record().config.task == config.task else None
    if target is None:
        raise InputError(
            f"{earlier} predicts something other than these {task.describe()}. "
            "Train a new last layer with --checkpoint_exclude_scopes=output."
        )
    return type(task)(config, schema, target)


def load(config: Config, network: Network, earlier: RunFolder) -> None:
    """Loads the weights that the earlier run scored, by name."""
    checkpoint, state = read_best(earlier)
    state = chosen_weights(state, earlier.record().config.weights)
    variables, excluded = network.variables, config.checkpoint_exclude_scopes
    check_scopes("checkpoint_exclude_scopes", excluded, [*variables, *state])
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
