"""How much work an explanation may take. It is counted and not timed, so that a result can be repeated."""

import math
from collections.abc import Sequence

import numpy as np

from trainer.config.encoders import ENCODERS
from trainer.data.batches import Examples
from trainer.data.spec import TableSpec
from trainer.data.splits import Split
from trainer.engine.explaining import words
from trainer.models.network import Network

MULTIPLICATIONS = 3e11  # for the importance of all columns
LEAST_PASSES, MOST_PASSES = 200, 1_000_000
MOST_POSITIONS = 256  # most weights of an image model are applied at no more places than this
LEAST_ROWS, MOST_ROWS, MOST_CELLS = 100, 20_000, 1 << 25
PRETRAINED_IMAGES, PRETRAINED_CHARACTERS = 200, 200_000  # that a pretrained model reads as they are
WORD_CHARACTERS, PRETRAINED_WORD_CHARACTERS = 15_000_000, 400_000  # in the texts that have lost a word
LEAST_TEXTS, IMAGES = 3, 8


def rows(split: Split, spec: TableSpec) -> int:
    """How many rows to encode."""
    columns = {name: split.table.columns[name] for name in spec.encoders}
    limits = [MOST_ROWS, MOST_CELLS // sum(math.prod(column.values.shape[1:]) for column in columns.values())]
    for name, column in columns.items():
        if _is_pretrained(spec, name) and column.levels is None:
            limits.append(PRETRAINED_IMAGES)
        elif _is_pretrained(spec, name):
            texts = words.texts_of(split.sample(LEAST_ROWS).taken([name]).columns[name])
            limits.append(PRETRAINED_CHARACTERS * len(texts) // sum(len(text) + 10 for text in texts))
    return max(LEAST_ROWS, min(limits))


def passes(network: Network, examples: Examples) -> int:
    """How many rows to run through the network. Each weight is counted once for each token or pixel."""
    applied = [weight for name, weight in network.weights.items() if "embedding" not in name]
    for backbone in network.backbones.values():
        applied += [weight for block in backbone.blocks[: -backbone.tuned or None] for weight in block.values()]
    weights = sum(math.prod(weight.shape) for weight in applied)
    positions = max(math.prod(array.shape[1:-1]) for array in examples.arrays.values())
    if (lengths := examples.lengths()) is not None:
        positions = 1 + int(lengths.mean())
    return int(np.clip(MULTIPLICATIONS / (1 + weights * min(positions, MOST_POSITIONS)), LEAST_PASSES, MOST_PASSES))


def texts(all_texts: Sequence[str], spec: TableSpec, name: str) -> list[int]:
    """The rows whose words are left out in turn. Of equal texts, one."""
    firsts = list({text: row for row, text in enumerate(all_texts) if text}.values())
    order = np.random.default_rng(0).permutation(firsts).tolist()
    costs = np.cumsum([words.cost(all_texts[row]) for row in order])
    most = PRETRAINED_WORD_CHARACTERS if _is_pretrained(spec, name) else WORD_CHARACTERS
    return list(order[: max(LEAST_TEXTS, np.searchsorted(costs, most))])


def _is_pretrained(spec: TableSpec, name: str) -> bool:
    return bool(ENCODERS[spec.encoders[name]].pretrained)
