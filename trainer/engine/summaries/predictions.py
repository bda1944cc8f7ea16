"""What a model makes of a split: samples, its worst mistakes, its confusions, and its vectors for the projector."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from trainer.artifacts import predictions
from trainer.artifacts.board import charts, pictures, projector, values
from trainer.artifacts.board.events import Events
from trainer.data import labels
from trainer.data.dataset import Dataset
from trainer.data.splits import Split
from trainer.data.table import Array
from trainer.engine.hardware.context import DistributedContext
from trainer.engine.inference import Inference
from trainer.engine.learner import Learner, Scored
from trainer.heads.base import Review
from trainer.models.network import Values
from trainer.models.sequences import Embedding

SAMPLED_TOKENS = 200
SHOWN = 16  # examples in a sheet or a table
MOST_COLUMNS, MOST_LETTERS, MOST_CURVES, MOST_CLASSES = 8, 300, 20, 30


class PredictionSummaries:
    def __init__(self, learner: Learner, data: Dataset, events: Events) -> None:
        self.learner, self.data, self.events = learner, data, events
        alone = DistributedContext(learner.context.plan, learner.context.names)
        self.inference = Inference(learner.network, learner.head, alone, self._last_hidden)
        self._suffixes = {name: f"_{name}" * (len(data.targets) > 1) for name in data.targets}  # of their columns

    def write(self, split: str, step: int, scored: Scored) -> None:
        head, examples = self.learner.head, self.learner.examples[split]
        shown, clouds = [], self._embeddings(scored)
        if sampler := head.sampler(self.learner.network, scored.weights):
            text = "".join(itertools.islice(sampler("", temperature=0.8, top_k=0, seed=0), SAMPLED_TOKENS))
            shown.append(values.text("generated", text))
        drawings = head.charts(scored.outputs, examples, scored.calibration)
        shown += [values.image(tag, charts.forecast(**lines)) for tag, lines in drawings.items()]
        if review := head.review(scored.outputs, examples, scored.calibration):
            drawn = np.random.default_rng(0).permutation(len(examples))
            worst = np.argsort(-review.errors, kind="stable")[: min(SHOWN, np.count_nonzero(review.errors))]
            shown += self._examples("samples", split, scored, drawn[:SHOWN])
            shown += self._examples("mistakes", split, scored, worst) if len(worst) else []
            shown += _classes(review, head.labels)
            for target, own in review.targets.items():
                shown += _classes(own, list(own.labels), f"{target}/")
            clouds = self._features(split, scored, drawn) | clouds
        self.events.show(f"{split}/answers", step, shown)
        projector.write(self.events.folder / split, clouds)

    def _columns(self, split: str, scored: Scored, positions: Array) -> dict[str, list[str]]:
        """What the chosen examples hold, and the answers to them. The target and `prediction` come first."""
        head, source = self.learner.head, self.data.splits[split]
        answer = head.answer({name: output[positions] for name, output in scored.outputs.items()}, scored.calibration)
        answers = head.columns({name: tensor.numpy() for name, tensor in answer.items()})
        inputs = [name for name in self.data.inputs.encoders if source.table.columns[name].values.ndim == 1]
        return {
            **{f"truth{suffix}": _spelt(source, name, positions) for name, suffix in self._suffixes.items()},
            **{
                name: [f"{x:.4g}" if isinstance(x, float) else str(x) for x in predictions.plain(column)]
                for name, column in answers.items()
            },
            **{f"{name} ": _spelt(source, name, positions) for name in inputs[:MOST_COLUMNS]},
        }

    def _images(self, split: str, positions: Array) -> Array | None:
        source = self.data.splits[split]
        columns = (source.table.columns[name] for name in self.data.inputs.encoders)
        return next((column.values[source.rows[positions]] for column in columns if column.kind == "image"), None)

    def _examples(self, tag: str, split: str, scored: Scored, positions: Array) -> list[Any]:
        columns = self._columns(split, scored, positions)
        rows = zip(self.data.splits[split].rows[positions] + 1, *columns.values(), strict=True)
        shown = [values.table(f"{tag}/table", ["row", *map(str.strip, columns)], list(rows))]
        if (images := self._images(split, positions)) is not None:
            names = pictures.legible(self.learner.head.labels)
            first = self._suffixes[self.data.target]
            pairs = zip(columns[f"truth{first}"], columns[f"prediction{first}"], strict=True)
            captions = [f"is {names.get(a, a[:12])}\nsaid {names.get(b, b[:12])}" for a, b in pairs]
            shown.append(values.image(f"{tag}/images", pictures.sheet(images, captions)))
        return shown

    def _last_hidden(self, weights: Values, batch: Values) -> dict[str, tf.Tensor]:
        """By its name, the last layer before the output that gives one vector per example, if there is one. Of an
        ensemble, that is its first member's."""
        with self.learner.network.activations.recording() as outputs:
            self.learner.network.infer(weights, batch)
        hidden = list(outputs.items())[:-1]
        hidden += [(name, y[:, 0]) for name, y in hidden[-1:] if self.learner.config.ensemble > 1]
        return dict([(name, y) for name, y in hidden if y.shape.rank == 2][-1:])

    def _features(self, split: str, scored: Scored, positions: Array) -> dict[str, projector.Cloud]:
        examples = self.learner.examples[split]

        def hidden(count: int) -> dict[str, Array]:
            return self.inference(scored.weights, replace(examples, rows=examples.rows[positions[:count]]))

        for name, first in hidden(1).items():
            if (count := projector.capacity(first.shape[1])) >= SHOWN:
                columns, images = (
                    self._columns(split, scored, positions[:count]),
                    self._images(split, positions[:count]),
                )
                return {f"examples after {name}": projector.Cloud(hidden(count)[name], columns, images)}
        return {}

    def _embeddings(self, scored: Scored) -> dict[str, projector.Cloud]:
        """The commonest tokens."""
        network, clouds = self.learner.network, {}
        for layer in [layer for layer in network.layers if isinstance(layer, Embedding)][:2]:
            (name,) = network.names_in(layer)
            kept = slice(1, 1 + projector.capacity(scored.weights[name].shape[1]))
            clouds[name] = projector.Cloud(scored.weights[name][kept].numpy(), {"token": layer.words()[kept]})
        return clouds


def _classes(review: Review, names: list[str], prefix: str = "") -> Iterator[Any]:
    """Of many classes, the commonest."""
    members, truth = review.members, review.truth
    if members is not None:
        commonest = np.argsort(-members.sum(axis=0), kind="stable")
    elif truth is not None and review.predicted is not None:
        commonest = np.argsort(-np.bincount(truth[truth >= 0], minlength=len(names)), kind="stable")
        yield from _confusions(truth, review.predicted, names, np.sort(commonest[:MOST_CLASSES]), prefix)
    else:
        return
    if (probabilities := review.probabilities) is not None:
        for n in sorted(commonest[:MOST_CURVES]):
            positive = truth == n if members is None else members[:, n]
            yield values.precision_recall(f"{prefix}precision_recall/{names[n]}", positive, probabilities[:, n])


def _confusions(truth: Array, predicted: Array, names: list[str], kept: Array, prefix: str) -> Iterator[Any]:
    places, known = np.full(len(names), len(kept)), truth >= 0
    places[kept] = range(len(kept))
    counts = np.zeros((len(kept) + 1,) * 2, int)
    np.add.at(counts, (places[truth[known]], places[predicted[known]]), 1)
    drawn = [list(pictures.legible(names).values())[n] for n in kept] + ["others"] * (len(kept) < len(names))
    yield values.image(f"{prefix}confusion_matrix", pictures.confusion(counts[: len(drawn), : len(drawn)], drawn))
    rows = [[n + 1, names[n], row.sum(), row[place]] for place, (n, row) in enumerate(zip(kept, counts, strict=False))]
    yield values.table(f"{prefix}classes", ["#", "class", "examples", "right"], rows)


def _spelt(split: Split, name: str, positions: Array) -> list[str]:
    return [cell[:MOST_LETTERS] for cell in labels.spell_cells(split.table.columns[name], split.rows[positions])]
