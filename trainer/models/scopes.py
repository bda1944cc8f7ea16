"""Scopes, which name some of a model's weights: to leave out of a warm start, or to train alone."""

from collections.abc import Sequence

from trainer.config.errors import InputError, suggest
from trainer.models.network import Network


def in_scope(name: str, scopes: Sequence[str]) -> bool:
    """`conv` covers conv_1/kernel and conv_2/bias; `dense_1` does not cover dense_10."""
    ends = [name[len(scope) :][:1] for scope in (scope.rstrip("/") for scope in scopes) if name.startswith(scope)]
    return any(not end.isalnum() for end in ends)


def check_scopes(flag: str, scopes: Sequence[str], names: Sequence[str]) -> None:
    for scope in scopes:
        if not any(in_scope(name, [scope]) for name in names):
            layers = dict.fromkeys(name.rpartition("/")[0] for name in names)
            raise InputError(f"--{flag}: no weights are under {scope!r}. {suggest(scope, layers)}")


def freeze_outside(network: Network, scopes: Sequence[str]) -> None:
    """A layer with nothing in scope is frozen whole, so batch normalization keeps its statistics."""
    check_scopes("trainable_scopes", scopes, list(network.trainable))
    for layer in network.layers:
        if layer.weights and not any(in_scope(name, scopes) for name in network.names_in(layer)):
            layer.trainable = False
    for name, weight in network.weights.items():
        weight.trainable = weight.trainable and in_scope(name, scopes)
