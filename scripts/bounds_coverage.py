"""Prints how many fresh rows `predict --interval=0.9` covers, in the calm and the noisy half of generated tables.

python -m scripts.bounds_coverage [ROWS [SEEDS [TABLE...]]]
"""

import logging
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import trainer
from trainer.data.table import Array

FRESH_ROWS = 40_000
Columns = dict[str, Array]
# From the inputs and a generator: the target, and what its noise grows with.
Rule = Callable[[Columns, np.random.Generator], tuple[Array, Array]]


def _mean(x: Columns) -> Array:
    return np.asarray(3 * x["a"] + 2 * np.sin(6 * x["b"]))


def _normal(deviation: Callable[[Columns], Array]) -> Rule:
    return lambda x, random: (random.normal(_mean(x), deviation(x)), deviation(x))


def _claims(x: Columns, random: np.random.Generator) -> tuple[Array, Array]:
    """Mostly 0."""
    rate = 0.1 * np.exp(3 * x["a"])
    return random.gamma(2 * random.poisson(rate), 500), rate


TABLES: dict[str, Rule] = {
    "even": lambda x, random: (random.normal(_mean(x), 0.5), x["a"]),
    "by an input": _normal(lambda x: 0.1 + 2 * x["a"]),
    "by an idle input": _normal(lambda x: 0.1 + 2 * x["idle"]),
    "step": _normal(lambda x: np.where(x["idle"] > 0.5, 3, 0.3)),
    "by a category": _normal(lambda x: np.where(np.isin(x["shop"], ["p", "r"]), 2, 0.4)),
    "heavy tails": lambda x, random: (_mean(x) + (0.2 + x["idle"]) * random.standard_t(2, len(x["a"])), x["idle"]),
    "log-normal": lambda x, random: (random.lognormal(_mean(x), 0.5), _mean(x)),
    "claims": _claims,
    "nearly exact": _normal(lambda x: np.where(x["idle"] > 0.5, 0.3, 0.03)),
}


def generated(name: str, rows: int, seed: int) -> tuple[Columns, Array]:
    """The columns with the target `y`, and whether each row is in the noisy half."""
    random = np.random.default_rng([seed, list(TABLES).index(name)])
    x = {name: random.random(rows).round(4) for name in ("a", "b", "idle")} | {"shop": random.choice([*"pqrs"], rows)}
    y, noise = TABLES[name](x, random)
    return x | {"y": y}, noise > (np.median(noise) if len(np.unique(noise)) > 2 else noise.mean())


def main(rows: str = "5000", seeds: str = "3", *names: str) -> None:
    logging.getLogger("trainer").setLevel("ERROR")
    print(f"{'noise':18}seed   calm  noisy  width ratio")
    for name in names or TABLES:
        for seed in range(int(seeds)):
            with tempfile.TemporaryDirectory() as folder:
                run, (fresh, noisy) = Path(folder, "run"), generated(name, FRESH_ROWS, 1000 + seed)
                trainer.train(data=generated(name, int(rows), seed)[0], target="y", logdir=run, summaries=False)
                answer = trainer.predict(run, fresh, interval=0.9)
            lower, upper = np.array(answer["lower"]), np.array(answer["upper"])
            covered, width = (lower <= fresh["y"]) & (fresh["y"] <= upper), upper - lower
            ratio = width[noisy].mean() / width[~noisy].mean()
            print(
                f"{name:18}{seed:4}{covered[~noisy].mean():7.1%}{covered[noisy].mean():7.1%}{ratio:13.1f}", flush=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
