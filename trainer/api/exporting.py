"""Writes a run's model for deployment, and proves the copy before it takes its place."""

import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from trainer import terminal
from trainer.api.loading import predictor_of
from trainer.api.stored_run import StoredRun
from trainer.artifacts import files
from trainer.config.commands import EXPORT_FORMAT
from trainer.config.errors import InputError, RunError, require_extra
from trainer.config.request import parse
from trainer.config.tasks import TASKS
from trainer.data.scratch import scratch_folder
from trainer.data.table import Array
from trainer.engine import runtime

log = logging.getLogger(__name__)

TOLERANCE = 1e-4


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
        run = StoredRun(logdir, settings | {"device": "cpu"})
        if not output:
            raise InputError("Say where to write the model, with --output.")
        output = Path(parse("logdir", output))
        by_suffix = {".onnx": "onnx", ".tflite": "litert"}.get(output.suffix, "saved_model")
        format = parse("format", format or by_suffix, {"format": EXPORT_FORMAT})
        if run.forecasts and format != "saved_model":
            raise InputError(f"A forecast cannot be exported as {format}. Use --format=saved_model.")
        # TensorFlow Serving looks for BASE/VERSION/.
        path = output / "1" if format == "saved_model" and not output.name.isdecimal() else output
        _check_destination(output, path, overwrite)
        model = predictor_of(run)
        with model.computing(), scratch_folder() as scratch:
            from trainer.api import probes
            from trainer.artifacts.exports import FORMATS
            from trainer.artifacts.serving import ForecastServable, Servable

            require_extra(format, FORMATS[format].modules, f"--format={format}")
            left_out = model.head.joined_outputs if "string" in FORMATS[format].refuses else []
            kind = ForecastServable if run.forecasts else Servable
            servable = kind(model.head, model.network, model.calibration, run.spec, left_out)
            types = {spec.dtype.name for spec in servable.specs.values()} | (
                {"string"} if TASKS[run.config.task].generates else set()
            )
            if refused := types & {*FORMATS[format].refuses}:
                raise InputError(
                    f"This model works on {' and '.join(sorted(refused))} values, which --format={format} cannot "
                    "express. Use --format=saved_model."
                )
            built = Path(scratch, "model")
            log.info("%-10s step %s as %s", "writing", f"{model.step:,}", format)
            with _converting(format):
                FORMATS[format].write(servable, built)
            log.info("%-10s the copy on %d invented rows", "checking", probes.ROWS)
            raw, expected = probes.forecast(model) if run.forecasts else probes.answered(model)
            with _converting(format):
                found = FORMATS[format].run(built, {name: raw[column] for name, column in servable.columns.items()})
            units, margins = model.head.output_units(expected), model.head.margins(expected, model.calibration)
            expected = {name: values for name, values in expected.items() if name not in left_out}
            difference = _compare(found, expected, units, margins, format)
            _place(built, path)
        facts = {"path": str(path), "format": format, "step": model.step, "difference": difference}
        return facts | servable.description | {"outputs": list(expected)}


@contextmanager
def _converting(format: str) -> Iterator[None]:
    try:
        with runtime.quietly(show_on_failure=False):
            yield
    except Exception as error:
        reason = f"{type(error).__name__}: {str(error).strip()[:400]}"
        raise RunError(f"The model cannot be exported as {format}; nothing was written. {reason}") from error


def _check_destination(output: Path, path: Path, overwrite: bool) -> None:
    """`path` is all that is ever replaced: other versions beside it stay."""
    files.check_writable(path.parent, "--output")
    if output.exists() and not overwrite and (output == path or any(output.iterdir())):
        raise InputError(f"{output} already exists. Name another path, or add --overwrite.")
    if path.is_dir() and any(path.iterdir()) and not (path / "saved_model.pb").is_file():
        raise InputError(f"{path} is not an exported model, so it is left alone. Name another path.")


def _compare(
    found: Mapping[str, Array],
    expected: Mapping[str, Array],
    units: Mapping[str, float],
    margins: Mapping[str, Array],
    format: str,
) -> float:
    """The largest difference in probability, or in the target's deviations."""
    difference = 0.0
    for name, wanted in expected.items():
        if name not in found or found[name].shape != wanted.shape:
            difference = np.inf
        elif wanted.dtype.kind == "f":
            difference = float(np.maximum(difference, np.abs(found[name] - wanted).max() / units[name]))
        else:
            texts = [
                [x.decode() if isinstance(x, bytes) else x for x in array.tolist()] for array in (found[name], wanted)
            ]
            differs = np.not_equal(*(np.array(text, object) for text in texts))
            differs &= margins.get(name, np.inf) > TOLERANCE  # a near tie may fall either way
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
        with scratch_folder(output.parent) as beside:
            staged = Path(shutil.move(built, beside))
            if output.is_dir() or (output.exists() and staged.is_dir()):
                output.rename(Path(beside, "replaced"))
            staged.replace(output)
