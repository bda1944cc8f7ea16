"""Several targets at once. Each has a head of its own, which gets its share of one output layer."""

import functools
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self, cast

import numpy as np
import tensorflow as tf

from trainer.config.errors import InputError, suggest
from trainer.config.settings import Config
from trainer.config.tasks import TASKS
from trainer.data import labelling
from trainer.data.batches import Examples
from trainer.data.dataset import Dataset
from trainer.data.splits import Split
from trainer.data.table import Array
from trainer.encoders.inputs import Encoders
from trainer.heads import head_of
from trainer.heads.base import Calibration, ExampleHead, Losses, Measured, Outputs, Review, Target
from trainer.heads.intervals import Estimate
from trainer.heads.residuals import Predicted
from trainer.models.network import Values


@dataclass(frozen=True)
class Targets(Target):
    tasks: list[str]
    targets: list[dict[str, Any]]  # what each head fitted

    @property
    def meaning(self) -> Any:
        return [(task, target.get("labels")) for task, target in zip(self.tasks, self.targets, strict=True)]


@dataclass(frozen=True)
class Part:
    """One target's head, and where its values lie among those of all."""

    head: ExampleHead[Any]
    number: int
    units: slice  # of the output layer
    suffix: str  # of its outputs in an exported model

    @property
    def name(self) -> str:
        return str(self.head.target.column)

    def key(self, name: str) -> str:
        return f"{name}_of_{self.number}"

    def arrays(self, arrays: Mapping[str, Any]) -> dict[str, Any]:
        """Its own, by the names that its head gave them."""
        own = self.key("")
        return {name.removesuffix(own): array for name, array in arrays.items() if name.endswith(own)}

    def output(self, name: str) -> str:
        return f"{name}_{self.suffix}"

    def answer(self, answer: Outputs) -> Outputs:
        """Its own, by the names that its head gave them, which are single words."""
        pairs = ((name.partition("_"), values) for name, values in answer.items())
        return {name: values for (name, _, suffix), values in pairs if suffix == self.suffix}

    def scorable(self, outputs: Outputs, examples: Examples) -> tuple[Outputs, Examples] | None:
        """Its outputs and examples for the rows that have this target, unless those weigh nothing."""
        known, weights = examples[self.key("known")] > 0, examples.given_weights
        if not (known if weights is None else weights[known]).any():
            return None
        own = replace(examples.where(known), arrays=self.arrays(examples.arrays))
        return {"output": outputs["output"][slice(None) if known.all() else known, self.units]}, own


class Multitarget(ExampleHead[Targets]):
    """A row that lacks a target weighs 0 for it. The loss is the mean of the targets' losses.

    Its calibration lists, for each head, the length of that head's calibration and then its values.
    """

    target_type = Targets

    @classmethod
    def fit(cls, config: Config, dataset: Dataset) -> Self:
        tasks, train = dataset.tasks, dataset.train
        unweighted = replace(config, class_weight=None)  # its labels may be those of another target
        encoders, fitted = Encoders.fit(config, dataset), []
        for column, task in tasks.items():
            rows = train.where(labelling.has_target(train.table, [column])[train.rows])
            if not len(rows) or (rows.weights is not None and not rows.weights.any()):
                raise InputError(f"{train.table.source}: no training row has the target {column!r}. Check --target.")
            kind = head_of(own := replace(unweighted, task=task))
            tuned = kind(own, encoders, kind.fit_target(own, rows, column)).tuned(rows)
            encoders = tuned.encoders
            fitted.append(asdict(tuned.target))
        head = cls(config, encoders, Targets(",".join(tasks), list(tasks.values()), fitted))
        head._check_class_weight()
        return head

    @classmethod
    def fit_target(cls, config: Config, train: Split, column: str) -> Targets:
        raise NotImplementedError("`fit` fits each target by itself")

    def _check_class_weight(self) -> None:
        given = self.config.class_weight
        heads = [part.head for part in self.parts if "class_weight" in TASKS[part.head.config.task].settings]
        classes = [label for head in heads for label in head.labels]
        if given and not classes:
            raise InputError("--class_weight applies to classification, which none of these targets is. Remove it.")
        for label in given if isinstance(given, Mapping) else ():
            if label not in classes:
                raise InputError(f"--class_weight: there is no class {label!r}. {suggest(label, classes)}")

    @functools.cached_property
    def parts(self) -> list[Part]:
        heads = [self._head(task, target) for task, target in zip(self.target.tasks, self.target.targets, strict=True)]
        ends = itertools.pairwise(itertools.accumulate((head.units for head in heads), initial=0))
        suffixes = _suffixes([head.target.column for head in heads])
        return [Part(heads[n], n, slice(*end), suffixes[n]) for n, end in enumerate(ends)]

    def _head(self, task: str, target: Mapping[str, Any]) -> ExampleHead[Any]:
        kind = head_of(config := replace(self.config, task=task))
        return cast(ExampleHead[Any], kind(config, self.encoders, kind.target_type(**target)))

    def _calibrated(self, calibration: Calibration) -> Iterator[tuple[Part, Calibration]]:
        values = iter(calibration)
        for part in self.parts:
            yield part, list(itertools.islice(values, int(next(values, 0))))

    @property
    def units(self) -> int:
        return self.parts[-1].units.stop or 0

    @property
    def takes_threshold(self) -> bool:
        return any(part.head.takes_threshold for part in self.parts)

    def describe(self) -> str:
        return "; ".join(part.head.describe() for part in self.parts)

    def inherited_target(self, earlier: Targets) -> Targets | None:
        """Targets are paired by name if both runs have the same names, and else by position."""
        by_name, names = {part.name: part for part in self.parts}, [target["column"] for target in earlier.targets]
        parts = [by_name[name] for name in names] if by_name.keys() == set(names) else self.parts
        if [part.head.config.task for part in parts] != earlier.tasks:
            return None
        pairs = zip(parts, earlier.targets, strict=True)
        targets = [part.head.inherited_target(part.head.target_type(**target)) for part, target in pairs]
        if None in targets:
            return None
        return replace(self.target, tasks=earlier.tasks, targets=[asdict(cast(Target, target)) for target in targets])

    def encode(self, split: Split, inputs: Examples) -> Examples:
        arrays: dict[str, Array] = {}
        for part in self.parts:
            known = labelling.has_target(split.table, [part.name])
            own = split.where(known[split.rows])
            encoded = part.head.encode(own, replace(inputs, arrays={})).arrays
            # A weight of 0 would not hide a NaN.
            arrays |= {part.key(name): it if known.all() else np.nan_to_num(it) for name, it in encoded.items()}
            arrays[part.key("known")] = known.astype(np.float32)
        return inputs.with_targets(split.rows, arrays)

    def losses(self, outputs: tf.Tensor, batch: Values) -> Losses:
        each = []
        for part in self.parts:
            own = part.arrays(batch)
            own["weight"] = own["known"] * batch.get("weight", 1.0)
            each.append(part.head.losses(outputs[:, part.units], own))
        objective = tf.add_n([losses.objective for losses in each]) / len(each)
        return Losses(objective, {"loss": tf.add_n([losses.curves["loss"] for losses in each]) / len(each)})

    def calibrate(self, outputs: Outputs, examples: Examples) -> Calibration:
        calibration: list[float] = []
        for part in self.parts:
            fitted = part.head.calibrate(*own) if (own := part.scorable(outputs, examples)) else []
            calibration += [len(fitted), *fitted]
        return calibration

    def measure(self, outputs: Outputs, examples: Examples, calibration: Calibration, detail: bool) -> Measured:
        measured = [
            (part, part.head.measure(*own, fitted, detail))
            for part, fitted in self._calibrated(calibration)
            if (own := part.scorable(outputs, examples))
        ]
        targets = {part.name: own.scores for part, own in measured}
        loss = float(np.mean([scores["loss"] for scores in targets.values()]))

        def estimates() -> dict[str, Estimate]:
            each = {
                f"{part.name}/{name}": estimate.among(examples[part.key("known")] > 0)
                for part, own in measured
                for name, estimate in own.estimates().items()
            }
            return {"loss": Estimate.mean(each[f"{name}/loss"] for name in targets)} | each

        return Measured({"examples": len(examples), "loss": loss, "targets": targets}, estimates)

    @property
    def quantities(self) -> dict[str, str]:
        return {part.name: f"_{part.name}" for part in self.parts if part.head.quantities}

    def predicted(self, outputs: Outputs, examples: Examples, calibration: Calibration) -> dict[str, Predicted]:
        found: dict[str, Predicted] = {}
        for part, fitted in self._calibrated(calibration):
            if own := part.scorable(outputs, examples):
                found |= part.head.predicted(own[0], replace(own[1], arrays=examples.arrays | own[1].arrays), fitted)
        return found

    def review(self, outputs: Outputs, examples: Examples, calibration: Calibration) -> Review:
        errors, reviews = np.zeros(len(examples)), {}
        for part, fitted in self._calibrated(calibration):
            if (own := part.scorable(outputs, examples)) and (review := part.head.review(*own, fitted)):
                errors[examples[part.key("known")] > 0] += review.errors / (review.errors.mean() or 1)
                reviews[part.name] = replace(review, labels=part.head.labels)
        return Review(errors, targets=reviews)

    def answer(self, outputs: Values, calibration: Calibration) -> dict[str, tf.Tensor]:
        return {
            part.output(name): values
            for part, fitted in self._calibrated(calibration)
            for name, values in part.head.answer({"output": outputs["output"][:, part.units]}, fitted).items()
        }

    def columns(self, answer: Outputs, probabilities: bool = False) -> dict[str, Array]:
        columns: dict[str, Array] = {}
        for part in self.parts:
            for name, values in part.head.columns(part.answer(answer), probabilities).items():
                if columns.setdefault(column := f"{name}_{part.name}", values) is not values:
                    raise InputError(f"Two targets would both answer in the column {column!r}. Rename {part.name!r}.")
        return columns

    def description(self, calibration: Calibration) -> dict[str, Any]:
        return {
            "targets": {
                part.name: {"task": part.head.config.task, "suffix": part.suffix} | part.head.description(fitted)
                for part, fitted in self._calibrated(calibration)
            }
        }

    @property
    def joined_outputs(self) -> list[str]:
        return [part.output(name) for part in self.parts for name in part.head.joined_outputs]

    def output_units(self, answer: Outputs) -> dict[str, float]:
        units = ((part, part.head.output_units(part.answer(answer))) for part in self.parts)
        return {part.output(name): unit for part, own in units for name, unit in own.items()}

    def margins(self, answer: Outputs, calibration: Calibration) -> dict[str, Array]:
        return {
            part.output(name): margin
            for part, fitted in self._calibrated(calibration)
            for name, margin in part.head.margins(part.answer(answer), fitted).items()
        }


def _suffixes(names: Sequence[str]) -> list[str]:
    """The names in letters, digits and underscores, or the targets' positions if that does not tell them apart."""
    plain = [re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_") for name in names]
    return plain if all(plain) and len(set(plain)) == len(plain) else [str(n + 1) for n in range(len(names))]
