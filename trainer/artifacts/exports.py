"""The export formats: how each is written, and how it is run again in its own runtime."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from trainer.artifacts.serving import Servable
from trainer.data.table import Array

Arrays = dict[str, Array]


@dataclass(frozen=True)
class Format:
    write: Callable[[Servable, Path], None]
    run: Callable[[Path, Arrays], Arrays]
    modules: tuple[str, ...] = ()  # that its extra installs
    refuses: tuple[str, ...] = ()  # the types of input that it cannot express


def _write_saved_model(model: Servable, path: Path) -> None:
    module = model.module()
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, str(path), {"serving_default": module.serve}, options)
    (path / "assets.extra").mkdir()
    (path / "assets.extra" / "model.json").write_text(json.dumps(model.description, indent=2) + "\n")


def _run_saved_model(path: Path, inputs: Arrays) -> Arrays:
    loaded = tf.saved_model.load(str(path))
    outputs = loaded.signatures["serving_default"](**{name: tf.constant(x) for name, x in inputs.items()})
    return {name: value.numpy() for name, value in outputs.items()}


def _write_onnx(model: Servable, path: Path) -> None:
    import tf2onnx

    def erfc(graph: Any, node: Any, name: str, arguments: Any) -> Any:
        """ONNX lacks this operation, which GELU is made of."""
        one = graph.make_const(f"{name}/one", np.float32(1)).output[0]
        node.type = "Sub"
        graph.replace_inputs(node, [one, graph.make_node("Erf", node.input).output[0]])
        return node

    function = model.module().serve
    converted, _ = tf2onnx.convert.from_function(
        function, function.input_signature, opset=17, custom_op_handlers={"Erfc": (erfc, [])}
    )
    converted.metadata_props.add(key="trainer", value=json.dumps(model.description))
    path.write_bytes(converted.SerializeToString())


def _run_onnx(path: Path, inputs: Arrays) -> Arrays:
    import onnxruntime

    session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, inputs), strict=True))


def _write_litert(model: Servable, path: Path) -> None:
    module = model.module(batch=1)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([module.serve.get_concrete_function()], module)
    path.write_bytes(converter.convert())


def _run_litert(path: Path, inputs: Arrays) -> Arrays:
    from ai_edge_litert.interpreter import Interpreter

    run = Interpreter(model_content=path.read_bytes()).get_signature_runner()
    rows = range(len(next(iter(inputs.values()))))
    answers = [run(**{name: x[row : row + 1] for name, x in inputs.items()}) for row in rows]
    return {name: np.concatenate([answer[name] for answer in answers]) for name in answers[0]}


FORMATS = {
    "saved_model": Format(_write_saved_model, _run_saved_model),
    "onnx": Format(_write_onnx, _run_onnx, ("tf2onnx", "onnxruntime"), ("string",)),
    "litert": Format(_write_litert, _run_litert, ("ai_edge_litert",), ("string", "float64")),
}
