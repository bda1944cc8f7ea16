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


@contextmanager
def _users_code(file: Path) -> Iterator[None]:
    """Lets the file import its neighbours, and reports its failure by its own line."""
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
    with _users_code(file):
        functions = {key: value for key, value in runpy.run_path(path).items() if callable(value)}
        if function_name not in functions:
            raise InputError(f"{file} has no function {function_name!r}. {suggest(function_name, functions)}")
        model = _call(functions[function_name], tuple(x.shape[1:]), outputs)
        if not isinstance(model, keras.Model):
            raise InputError(f"{name} must return a keras.Model, not {type(model).__name__}.")
        model.name = "model"
        y = model(x)
    last = model.layers[-1] if model.layers else None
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
