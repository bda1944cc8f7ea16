"""Writes a run's model for deployment, and proves the copy before it takes its place."""

import keyword
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from trainer import terminal
from trainer.api.trained import Model, Trained
from trainer.artifacts import files
from trainer.config.errors import InputError, RunError
from trainer.config.request import parse
from trainer.config.settings import EXPORT_FORMAT
from trainer.data.batches import Examples
from trainer.data.table import Array
from trainer.engine import runtime

if TYPE_CHECKING:
    from trainer.artifacts.exports import Servable

TOLERANCE = 1e-4
PROBES = 33


def export(
    logdir: str | Path,
    output: str | Path,
    format: str | None = None,
    *,
    overwrite: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Returns the model's `path`, its `inputs` and `outputs`, and its largest `difference` from the checkpoint."""
    with terminal.reporting():
        run = Trained(logdir, settings)
        if not output:
            raise InputError("Say where to write the model, with --output.")
        output = Path(parse("logdir", output))
        by_suffix = {".onnx": "onnx", ".tflite": "litert"}.get(output.suffix, "saved_model")
        format = parse("format", format or by_suffix, {"format": EXPORT_FORMAT})
        _check_destination(output, format, overwrite)
        with run.model(device=("cpu",)) as model, tempfile.TemporaryDirectory() as scratch:
            from trainer.artifacts import exports

            exports.require(format)
            servable = _servable(model)
            if refused := {spec.dtype.name for spec in servable.inputs.values()} & {*exports.FORMATS[format].refuses}:
                raise InputError(
                    f"This model has {' and '.join(sorted(refused))} inputs, which --format={format} cannot express. "
                    "Use --format=saved_model."
                )
            # TensorFlow Serving looks for BASE/VERSION/.
            inner = "1" if format == "saved_model" and not output.name.isdecimal() else ""
            built = Path(scratch, "model")
            probes, expected = _probes(model, servable)
            try:
                with runtime.quietly(show_on_failure=False):
                    exports.FORMATS[format].write(servable, built / inner)
                    found = exports.FORMATS[format].run(built / inner, probes)
            except Exception as error:
                reason = f"{type(error).__name__}: {str(error).strip()[:400]}"
                raise RunError(
                    f"The model cannot be exported as {format}, and nothing was written. {reason}"
                ) from error
            difference = _compare(found, expected, model.task.target.get("deviation", 1.0), format)
            _place(built, output)
        return {
            "path": str(output / inner),
            "format": format,
            "step": model.step,
            "difference": difference,
        } | (servable.description | {"outputs": list(expected)})


def _check_destination(output: Path, format: str, overwrite: bool) -> None:
    if not output.exists() or (format == "saved_model" and output.is_dir() and not any(output.iterdir())):
        return
    if not overwrite:
        raise InputError(f"{output} already exists. Name another path, or add --overwrite.")
    if output.is_dir():
        parts = [output] if output.name.isdecimal() else list(output.iterdir())
        if not all((part / "saved_model.pb").is_file() for part in parts):
            raise InputError(f"{output} holds more than exported models, so it is left alone. Name another path.")


def _identifiers(columns: Iterable[str]) -> dict[str, str]:
    """Input name -> column. A signature takes lower-case identifiers, and would rewrite others on its own."""
    names: dict[str, str] = {}
    for column in columns:
        name = re.sub(r"[^a-z0-9]+", "_", column.lower()).strip("_")
        if not name[:1].isalpha() or keyword.iskeyword(name) or name == "self":
            name = f"column_{name or len(names) + 1}"
        while name in names:
            name += "_2"
        names[name] = column
    return names


def _servable(model: Model) -> "Servable":
    from trainer.artifacts.exports import Servable

    task, specs = model.task, model.task.schema.raw_specs()
    columns = _identifiers(specs)

    def serve(raw: Mapping[str, Any]) -> dict[str, Any]:
        batch = task.schema.encode({column: raw[name] for name, column in columns.items()})
        return task.answer(task.infer(model.network, {}, batch), model.temperature)

    resources = [*model.network.variables.values(), *(t for f in task.schema.features for t in f.lookups)]
    inputs = {
        name: {"column": column, "dtype": specs[column].dtype.name, "shape": specs[column].shape.as_list()}
        for name, column in columns.items()
    }
    labels = {"labels": task.target["labels"]} if "labels" in task.target else {}
    return Servable(
        serve,
        {name: specs[column] for name, column in columns.items()},
        resources,
        {"inputs": inputs, **labels},
    )


def _probes(model: Model, servable: "Servable") -> tuple[dict[str, Array], dict[str, Array]]:
    """Invented inputs, and what `predict` answers to them. So an export needs no data, and holds none."""
    import tensorflow as tf

    random, task = np.random.default_rng(0), model.task
    raw = {feature.column: feature.invent(random, PROBES) for feature in reversed(task.schema.features)}
    encoded = task.schema.encode({column: tf.constant(values) for column, values in raw.items()})
    examples = Examples({name: array.numpy() for name, array in encoded.items()}, np.arange(PROBES))
    answer = task.answer(model.outputs(examples), model.temperature)
    inputs = {name: raw[about["column"]] for name, about in servable.description["inputs"].items()}
    return inputs, {name: value.numpy() for name, value in answer.items()}


def _compare(found: Mapping[str, Array], expected: Mapping[str, Array], unit: float, format: str) -> float:
    """The largest difference in probability, or in the target's deviations."""
    difference = 0.0
    for name, wanted in expected.items():
        if name not in found or found[name].shape != wanted.shape:
            difference = np.inf
        elif wanted.dtype.kind == "f":
            difference = float(np.maximum(difference, np.abs(found[name] - wanted).max() / unit))
        else:
            texts = [
                [x.decode() if isinstance(x, bytes) else x for x in array.tolist()] for array in (found[name], wanted)
            ]
            differs = np.not_equal(*(np.array(text, object) for text in texts))
            if "probabilities" in expected:  # a near tie may fall either way
                differs &= np.ptp(np.sort(expected["probabilities"])[:, -2:], axis=1) > 2 * TOLERANCE
            difference = np.inf if differs.any() else difference
    if not difference <= TOLERANCE:
        raise RunError(
            f"The {format} copy differs from the checkpoint by {difference:.2g}, more than {TOLERANCE:g}, "
            "so nothing was written. Try another --format."
        )
    return difference


def _place(built: Path, output: Path) -> None:
    """Moves the copy beside its place first, so that the last step is a rename."""
    with files.writing(output):
        output.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=output.parent, prefix=".export-") as beside:
            staged = Path(shutil.move(built, beside))
            if output.is_dir() or (output.exists() and staged.is_dir()):
                output.rename(Path(beside, "replaced"))
            staged.replace(output)
