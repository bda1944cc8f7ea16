"""The optimizers: for each, one of TensorFlow's fused update kernels, its slots and its default rates."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple


class Rates(NamedTuple):
    """The default peak rate for each family of models."""

    dense: float
    convolutional: float
    recurrent: float


@dataclass(frozen=True)
class Rule:
    kernel: str  # in tf.raw_ops
    slots: Callable[[Any], Mapping[str, float]]  # config -> each slot's argument name and starting value
    # (config, rate, gradient, this update's number from 1) -> the kernel's other arguments
    arguments: Callable[[Any, Any, Any, Any], Mapping[str, Any]]
    rates: Rates
    scale_free: bool = False  # steps do not grow with the gradient, so a summed loss needs no smaller rate
    rebuilds: bool = False  # weights are rebuilt from slots at each step, so a falling rate shrinks them
    decoupled: bool = False  # the weight decay is applied to the weights, not added to the gradient
    moves_rare_tokens: bool = False  # a vector that is seldom used still learns at the full rate
    whole_count: bool = False  # the update's number comes as an int64, not a float


def _adam(c: Any, rate: Any, gradient: Any, count: Any) -> dict[str, Any]:
    return dict(
        lr=rate,
        grad=gradient,
        beta1=c.adam_beta1,
        beta2=c.adam_beta2,
        beta1_power=c.adam_beta1**count,
        beta2_power=c.adam_beta2**count,
        epsilon=c.opt_epsilon,
    )


_ADAM = Rule(
    "ResourceApplyAdam",
    lambda c: dict(m=0, v=0),
    _adam,
    Rates(4e-3, 3e-3, 1e-2),
    scale_free=True,
    moves_rare_tokens=True,
)

OPTIMIZERS = {
    "sgd": Rule(
        "ResourceApplyGradientDescent",
        lambda c: {},
        lambda c, rate, gradient, count: dict(alpha=rate, delta=gradient),
        Rates(0.4, 0.3, 2.0),
    ),
    "momentum": Rule(
        "ResourceApplyMomentum",
        lambda c: dict(accum=0),
        lambda c, rate, gradient, count: dict(lr=rate, grad=gradient, momentum=c.momentum, use_nesterov=c.nesterov),
        Rates(0.1, 0.05, 0.3),
    ),
    "adagrad": Rule(
        "ResourceApplyAdagrad",
        lambda c: dict(accum=c.adagrad_initial_accumulator_value),
        lambda c, rate, gradient, count: dict(lr=rate, grad=gradient),
        Rates(0.15, 0.1, 0.5),
    ),
    "adagrad_da": Rule(
        "ResourceApplyAdagradDA",
        lambda c: dict(gradient_accumulator=0, gradient_squared_accumulator=c.adagrad_initial_accumulator_value),
        lambda c, rate, gradient, count: dict(
            lr=rate, grad=gradient, l1=c.adagrad_da_l1, l2=c.adagrad_da_l2, global_step=count
        ),
        Rates(0.05, 0.05, 0.2),
        rebuilds=True,
        whole_count=True,
    ),
    "adam": _ADAM,
    "adamw": replace(_ADAM, decoupled=True),
    "ftrl": Rule(
        "ResourceApplyFtrl",
        lambda c: dict(accum=c.ftrl_initial_accumulator_value, linear=0),
        lambda c, rate, gradient, count: dict(
            lr=rate, grad=gradient, l1=c.ftrl_l1, l2=c.ftrl_l2, lr_power=c.ftrl_learning_rate_power
        ),
        Rates(0.05, 0.05, 0.2),
        rebuilds=True,
    ),
    "rmsprop": Rule(
        "ResourceApplyRMSProp",
        lambda c: dict(ms=1, mom=0),
        lambda c, rate, gradient, count: dict(
            lr=rate, grad=gradient, rho=c.rmsprop_decay, momentum=c.rmsprop_momentum, epsilon=c.opt_epsilon
        ),
        Rates(2e-3, 2e-3, 6e-3),
        scale_free=True,
    ),
    "adadelta": Rule(
        "ResourceApplyAdadelta",
        lambda c: dict(accum=0, accum_update=0),
        lambda c, rate, gradient, count: dict(lr=rate, grad=gradient, rho=c.adadelta_rho, epsilon=c.opt_epsilon),
        Rates(4.0, 4.0, 10.0),
        scale_free=True,
    ),
}
