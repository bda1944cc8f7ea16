"""A user's own model, from --model=FILE.py:function."""

import inspect
import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import keras

from trainer.config.errors import InputError, suggest
from trainer.config.models import is_code


@contextmanager
def blamed(model: str | None) -> Iterator[None]:
    """If `model` is a user's, lets its file import its neighbours, and reports its failure by its own line."""
    if not (model and is_code(model)):
        yield
        return
    file = Path(model.rpartition(":")[0])
    sys.path.insert(0, str(file.parent))
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        place = f"{file}, line {lines[-1]}" if lines else file
        raise InputError(f"The model in {place} failed: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(file.parent))


def apply(name: str, x: Any, outputs: int) -> Any:
    """Builds the model and applies it to `x`. Probabilities at its end are turned back into logits."""
    path, _, function_name = name.rpartition(":")
    file = Path(path)
    if not file.is_file():
        raise InputError(f"--model names {file}, which is not a file. Check the path.")
    with blamed(name):
        functions = {key: value for key, value in runpy.run_path(path).items() if callable(value)}
        if function_name not in functions:
            raise InputError(f"{file} has no function {function_name!r}. {suggest(function_name, functions)}")
        model = _call(functions[function_name], tuple(x.shape[1:]), outputs)
        if not isinstance(model, keras.Model):
            raise InputError(f"{name} must return a keras.Model, not {type(model).__name__}.")
        y = model(x)
    if not isinstance(y, keras.KerasTensor):
        raise InputError(f"The model of {name} must have one output, not a {type(y).__name__} of them.")
    last = model
    while getattr(last, "layers", None):
        last = last.layers[-1]
    if isinstance(last, keras.layers.Softmax) or getattr(last, "activation", None) is keras.activations.softmax:
        return keras.ops.log(keras.ops.maximum(y, 1e-30))
    return y


def _call(function: Any, input_shape: tuple[int, ...], outputs: int) -> Any:
    """Gives the shape and the number of outputs to the parameters named for them, else in that order."""
    arguments: dict[str, Any] = {}
    for parameter in inspect.signature(function).parameters.values():
        if "shape" in parameter.name:
            arguments[parameter.name] = input_shape
        elif "class" in parameter.name or "output" in parameter.name:
            arguments[parameter.name] = outputs
        elif parameter.default is parameter.empty and parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
            arguments[parameter.name] = outputs if input_shape in arguments.values() else input_shape
    return function(**arguments)
