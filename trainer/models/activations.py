"""Records each layer's output while a model is traced."""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import keras
import tensorflow as tf


def wrap_call(layer: keras.Layer, around: Callable[[Callable[[], Any]], Any]) -> None:
    """Makes the layer run `around(call)`, where `call()` does what the layer did."""
    call = layer.call
    layer.call = functools.wraps(call)(lambda *arguments, **options: around(lambda: call(*arguments, **options)))


class ActivationRecorder:
    def __init__(self, layers: Iterable[keras.Layer]) -> None:
        self._thread = threading.local()
        for layer in layers:
            wrap_call(layer, functools.partial(self._record, layer.name))

    @contextmanager
    def recording(self) -> Iterator[dict[str, tf.Tensor]]:
        """Yields a mapping that gets each layer's output, as this thread traces it."""
        self._thread.outputs, self._thread.graph = {}, tf.compat.v1.get_default_graph()
        try:
            yield self._thread.outputs
        finally:
            self._thread.graph = None

    def _record(self, name: str, call: Callable[[], Any]) -> Any:
        result = call()
        if getattr(self._thread, "graph", None) is tf.compat.v1.get_default_graph():  # and so not inside a loop
            first = next(iter(tf.nest.flatten(result)), None)
            if isinstance(first, tf.Tensor) and first.dtype.is_floating:
                self._thread.outputs[name] = first
        return result
