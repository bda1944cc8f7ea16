"""Measures how often the 95% intervals of test scores hold the true score.

    python -m scripts.interval_coverage --tables=1000

Each case draws a model's outputs and the true targets from a known process, and gives them to the real head. The true
score is that of a million rows. Nothing is trained.
"""

import argparse
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from trainer.config.settings import Config
from trainer.data.batches import Examples
from trainer.data.spec import Splitter
from trainer.data.splits import Split
from trainer.data.splitting import splitter
from trainer.data.table import Array, Column, Table
from trainer.heads import Head
from trainer.heads.classes import Labels
from trainer.heads.classification import Classification
from trainer.heads.regression import Regression, Scale

SCORES = ("accuracy", "loss", "auc", "f1", "rmse", "mae", "r2")
Noise = Callable[[], Array]  # a standard normal number per row, alike for rows that are not independent
Drawn = tuple[Head[Any], Array, dict[str, Array]]  # the head, the model's outputs and the targets


@dataclass(frozen=True)
class Rows:
    """How the rows of a test split hang together."""

    count: int
    group: int = 1  # rows in a group, on average; they share half of their variance
    memory: float = 0.0  # the correlation of neighbours in time
    weighted: bool = False

    def __str__(self) -> str:
        how = f" in {self.count // self.group} groups" * (self.group > 1) + " in time" * bool(self.memory)
        return f"{self.count:,}{how}{', weighted' * self.weighted}"

    def draw(self, random: np.random.Generator) -> tuple[Split, Noise]:
        groups = self.count // self.group
        keys = np.arange(self.count)
        if self.group > 1:  # of unequal sizes
            keys = np.append(
                keys[:groups], random.choice(groups, self.count - groups, p=random.dirichlet([4] * groups))
            )

        def noise() -> Array:
            if self.memory:
                kernel = self.memory ** np.arange(40)
                return np.convolve(random.normal(size=self.count + 39), kernel / np.linalg.norm(kernel), "valid")
            return (random.normal(size=groups)[keys] + random.normal(size=self.count)) / np.sqrt(2)

        how = Splitter("time", time=("key",)) if self.memory else Splitter(group="key" if self.group > 1 else None)
        return splitter.with_units(how, Split.whole(Table("", {"key": Column("number", keys.astype(float))}))), noise


def _head(kind: type[Head[Any]], target: Any) -> Head[Any]:
    return kind(Config(), cast(Any, None), target)


def two_classes(noise: Noise, cut: float = 0.0, strength: float = 1.5) -> Drawn:
    signal = strength * noise() - cut
    logits = np.stack([np.zeros_like(signal), 1.7 * signal], axis=1)
    head = _head(Classification, Labels("y", ["no", "yes"], [2, 1]))
    return head, logits, {"target": (signal + noise() > 0).astype(int)}


def several_classes(noise: Noise, count: int) -> Drawn:
    signal, errors = (np.stack([noise() for _ in range(count)], axis=1) for _ in range(2))
    signal = 2 * signal + np.linspace(0, 1.5, count)
    head = _head(Classification, Labels("y", list(map(str, range(count))), [1] * count))
    return head, 1.3 * signal, {"target": (signal + errors).argmax(axis=1)}


def number(noise: Noise, unevenness: float = 0.0) -> Drawn:
    signal = noise()
    truth = signal + 0.6 * noise() * np.exp(unevenness * noise())
    return _head(Regression, Scale("y", 0.0, 1.0)), signal[:, None], {"target": truth, "truth": truth}


TARGETS: dict[str, Callable[[Noise], Drawn]] = {
    "two classes": two_classes,
    "a class of 5%": lambda noise: two_classes(noise, cut=3),
    "97% right": lambda noise: two_classes(noise, strength=10),
    "5 classes": lambda noise: several_classes(noise, 5),
    "30 classes": lambda noise: several_classes(noise, 30),
    "a number": number,
    "heavy tails": lambda noise: number(noise, unevenness=0.5),
}
SPLITS = (
    Rows(30),
    Rows(100),
    Rows(2000),
    Rows(300, weighted=True),
    Rows(100, group=10),
    Rows(2000, group=20),
    Rows(1000, memory=0.8),
)


def report(target: str, rows: Rows, random: np.random.Generator, intervals: bool = True) -> dict[str, Any]:
    split, noise = rows.draw(random)
    head, outputs, arrays = TARGETS[target](noise)
    examples = Examples(arrays, split.rows, units=split.units)
    examples = examples.weighted(random.lognormal(0, 0.7, rows.count) if rows.weighted else None)
    return head.report({"output": outputs.astype(np.float32)}, examples, [], intervals=intervals)


def truth(target: str, count: int = 1_000_000) -> dict[str, Any]:
    return report(target, Rows(count), np.random.default_rng(0), intervals=False)


def coverage(target: str, rows: Rows, true: dict[str, Any], tables: int) -> dict[str, float]:
    """Per score, the share of the tables that have it whose interval holds the `true` one."""
    random, held, scored = np.random.default_rng(1), Counter[str](), Counter[str]()
    for _ in range(tables):
        for name, (low, high) in report(target, rows, random)["intervals"].items():
            scored[name] += 1
            held[name] += low <= true[name] <= high
    return {name: held[name] / count for name, count in scored.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=1000)
    tables = parser.parse_args().tables
    print(f"| target | test rows | {' | '.join(SCORES)} |\n|{'---|' * (len(SCORES) + 2)}")
    for target in TARGETS:
        true = truth(target)
        for rows in SPLITS:
            shares = coverage(target, rows, true, tables)
            cells = (f"{shares[name]:.1%}" if name in shares else "" for name in SCORES)
            print(f"| {target} | {rows} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
