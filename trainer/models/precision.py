"""Mixed precision for one thread, so that training can be traced in bfloat16 while scoring is traced in float32."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import keras

_MIXED: ContextVar[str | None] = ContextVar("mixed_precision", default=None)


class _ThreadPolicy(keras.DTypePolicy):
    """A layer's own policy, except within `computing_in`."""

    @property
    def compute_dtype(self) -> str:
        return _MIXED.get() or str(super().compute_dtype)


def enable(layers: Iterable[keras.Layer]) -> None:
    for layer in layers:
        layer.dtype_policy = _ThreadPolicy(layer.dtype_policy.name)


@contextmanager
def computing_in(precision: str) -> Iterator[None]:
    """Enabled layers that this thread calls multiply in `precision`. Their weights stay float32."""
    token = _MIXED.set(None if precision == "float32" else precision)
    try:
        yield
    finally:
        _MIXED.reset(token)
