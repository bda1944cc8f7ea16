"""Adds `lower` and `upper` to a regression's predictions."""

from dataclasses import replace
from typing import TYPE_CHECKING

from trainer.artifacts import residuals
from trainer.config.errors import InputError
from trainer.data.batches import Examples
from trainer.data.splits import Split
from trainer.engine.inference import Arrays
from trainer.heads.bounds import Bounds
from trainer.heads.residuals import Residuals

if TYPE_CHECKING:
    from trainer.api.predictor import Predictor


class Bounder:
    def __init__(self, model: "Predictor") -> None:
        """After --refit, the errors are those of the run that chose the length, which held the validation rows out."""
        self._refit = model.run.config.refit
        self._model = model = type(model)(model.run.selection()) if self._refit else model
        found = residuals.read(model.run.folder.path, model.step, model.run.config.weights) or self._measured()
        self._bounds = {target: Bounds(own) for target, own in found.items()}

    def _measured(self) -> dict[str, Residuals]:
        """For a run that stored none: one of an earlier release, or one that has not finished."""
        model = self._model
        try:
            split = model.run.own_split("validation", remedy="Otherwise, train a new run.")
        except InputError as error:
            raise InputError(
                f"--interval needs the errors of step {model.step:,} on the validation rows, which {model.run.folder} "
                f"has not stored. {error}"
            ) from None
        predicted = model.head.predicted(*model.outputs(split, "validation"), model.calibration)
        return {target: Residuals.of(model.head.encoders, own) for target, own in predicted.items()}

    def check(self, level: float) -> None:
        for target in self._model.head.quantities:
            if target not in self._bounds:
                raise InputError(f"--interval needs validation rows that have {target!r}, and this run has none.")
            self._bounds[target].check(level, repr(target))

    def added(self, answer: Arrays, split: Split, examples: Examples, level: float) -> Arrays:
        """The answer, with bounds after each number that it predicts."""
        head, columns = self._model.head, {}
        if self._refit:  # its encoders were fitted on fewer rows
            with self._model.computing():
                examples = replace(head.encoders.examples(split.table, new=False), rows=split.rows)
        targets = {f"prediction{suffix}": (target, suffix) for target, suffix in head.quantities.items()}
        for name, values in answer.items():
            columns[name] = values
            if name in targets:
                target, suffix = targets[name]
                bounds = self._bounds[target].around(values, head.encoders, examples, level)
                columns |= {side + suffix: bound for side, bound in bounds.items()}
        return columns
