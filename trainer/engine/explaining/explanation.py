"""What `explain` returns, put together from its parts."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trainer import terminal
from trainer.data import labelling
from trainer.data.batches import Examples
from trainer.data.spec import TableSpec
from trainer.data.splits import Split
from trainer.data.table import Array
from trainer.engine.explaining import budget, effects, related, words
from trainer.engine.explaining.importance import Importance, Rise, within
from trainer.engine.explaining.regions import regions
from trainer.engine.explaining.variants import Model, Variants
from trainer.models.network import Network

log = logging.getLogger(__name__)

MOST_EFFECTS, MOST_SETS = 5, 10
LEAST_NEW_ROWS = 10


@dataclass(frozen=True)
class Regions:
    """Where some images' answers come from."""

    images: Array
    falls: Array  # [images, cells, cells]
    subjects: list[str]  # the label that falls
    answers: list[float]  # its probability, or the value
    names: list[str]  # each image's file or row


class Explanation:
    def __init__(self, model: Model, network: Network, spec: TableSpec, split: Split) -> None:
        model.encoders.check(split.table)
        self._head, self._spec = model.head, spec
        self._split = split = _held_out(split).sample(budget.rows(split, spec))
        self._table = split.taken(model.encoders.columns)
        examples = model.encoders.encoded(self._table)
        self._variants, self._passes = Variants(model, self._table, examples), budget.passes(network, examples)

    def report(self) -> dict[str, Any]:
        """JSON values. With several targets, each one's own are under `targets`."""
        outcomes = self._variants.outcomes
        ranks = labelling.has_target(self._split.table, [it.name for it in outcomes])[self._split.rows].sum() > 1
        *targets, overall = self._rankings() if ranks else [{"importance": {}} for _ in range(len(outcomes) + 1)]
        in_texts = {name: self._words(name) for name, column in self._table.columns.items() if column.kind == "text"}
        for target, own in enumerate(targets):
            own["effects"] = self._effects(list(own["importance"] or self._table.columns), target)
            own["words"] = {
                name: words.strongest(self._variants, name, found, target) for name, found in in_texts.items()
            }
        if len(outcomes) > 1:
            targets = [overall | {"targets": {it.name: own for it, own in zip(outcomes, targets, strict=True)}}]
        return targets[0] | {"examples": len(self._split)}

    def regions(self) -> dict[tuple[str, str], Regions]:
        """By column and target."""
        variants, found = self._variants, {}
        rows = np.sort(np.random.default_rng(0).permutation(variants.count)[: budget.IMAGES])
        for name, column in self._table.columns.items():
            if column.kind != "image":
                continue
            falls = np.array([regions(variants, name, row) for row in terminal.tracked("regions", list(rows))])
            paths = column.paths
            names = [f"row {self._split.rows[row] + 1}" if paths is None else str(paths[row]) for row in rows]
            for target, outcome in enumerate(variants.outcomes):
                subjects, values = variants.subjects[target][rows], variants.values[target][rows]
                # Of two classes, the regions are those of the one that was answered.
                answered = values.argmax(axis=1)
                own = falls[..., target] * np.where(answered == subjects, 1, -1)[:, None, None]
                labels = [outcome.labels[n] for n in answered]
                found[name, outcome.name] = Regions(column.values[rows], own, labels, values.max(1).tolist(), names)
        return found

    def _rankings(self) -> list[dict[str, Any]]:
        """One for each target, and last one for all."""
        split, variants = self._split, self._variants
        targets = self._head.encode(split, Examples({}, split.rows)).weighted(split.weights)
        units = np.arange(len(split)) if split.units is None else np.unique(split.units, return_inverse=True)[1]
        importance = Importance(variants, targets, units, self._passes)
        rises = importance.of_columns()
        ranked = sorted(rises, key=lambda name: -rises[name].mean[-1])
        sets = related.related_sets(Split.whole(self._table), ranked)
        together = list(zip(sets, importance.of_sets(sets), strict=True))
        for columns, rise in together:
            rises |= zip(columns, within([rises[name] for name in columns], rise), strict=True)

        def ranking(target: int) -> dict[str, Any]:
            names = sorted(rises, key=lambda name: -rises[name].mean[target])
            return {
                "importance": {name: float(rises[name].mean[target]) for name in names},
                "intervals": {name: _interval(rises[name], target) for name in names},
                "related": [
                    {"columns": columns, "importance": float(rise.mean[target]), "interval": _interval(rise, target)}
                    for columns, rise in sorted(together, key=lambda pair: -pair[1].mean[target])[:MOST_SETS]
                ],
            }

        scores = zip(variants.outcomes, importance.scores(), strict=True)
        own = [ranking(n) | {"score": {outcome.score_name: score}} for n, (outcome, score) in enumerate(scores)]
        return [*own, ranking(-1)]

    def _effects(self, ranked: list[str], target: int) -> dict[str, Any]:
        columns, weights = self._table.columns, self._split.weights
        weights = np.ones(len(self._split)) if weights is None else weights
        names = [name for name in ranked if effects.has_values(columns[name])][:MOST_EFFECTS]
        passes = self._passes // (2 * MOST_EFFECTS * len(self._variants.outcomes))
        return {name: effects.effect(self._variants, name, weights, target, passes) for name in names}

    def _words(self, name: str) -> list[tuple[int, words.Effects]]:
        rows = budget.texts(words.texts_of(self._table.columns[name]), self._spec, name)
        with terminal.progress("words", len(rows)) as update:
            return words.word_effects(self._variants, name, rows, lambda done: update(done, name))


def _interval(rise: Rise, target: int) -> list[float]:
    return [float(rise.mean[target] + sign * rise.margin[target]) for sign in (-1, 1)]


def _held_out(split: Split) -> Split:
    """The rows that weigh something and, if there are enough of those, that the model has not met."""
    if split.weights is not None:
        split = split.where(split.weights > 0)
    if split.overlap is None or (new := ~split.overlap).sum() < min(LEAST_NEW_ROWS, len(split) / 2):
        return split
    log.info("Explaining the %s other rows.", f"{new.sum():,}")
    return replace(split.where(new), overlap=None)
