"""How much of a pretrained model trains. It follows from counted operations, so it is the same on every processor."""

import math
from dataclasses import dataclass

from trainer.config.errors import InputError

ALL = "all"
# Operations for the training steps: a few minutes on two cores, and on a GPU about as long.
CPU_BUDGET, GPU_BUDGET = 6e13, 3e15
MOST_ENCODING = 5e14  # of one pass over the data, half an hour on two cores; `auto` takes no model that needs more
LEAST_PER_CLASS, LEAST_EXAMPLES = 250, 1000  # with fewer, frozen features do as well
OPERATIONS_PER_BYTE = 100  # a block's forward pass keeps about one byte for its backward pass from this many
MOST_BYTES = 1 << 30  # of those, for one example
PACE = {"text": 0.025, "image": 0.005}  # the blocks' rate, as a share of the optimizer's usual one
CORE_RATE, GPU_RATE = 7e10, 1e13  # operations per second, only to say how long a run will take


@dataclass(frozen=True)
class Workload:
    """What a pretrained model costs on some data."""

    name: str
    folder: str
    reads: str  # text or image
    depth: int  # its blocks
    block: float  # the operations of one block's forward pass over the mean example
    largest: float  # and over the longest
    filled: float  # the share of the examples that have something for it to read
    held_out: int  # examples
    on_gpu: bool

    def training(self, examples: float, tuned: int) -> float:
        """A backward pass costs two forward passes, and stops at the lowest block that trains."""
        return examples * self.block * (self.depth + 2 * tuned)


def checked(layers: int | str, work: Workload) -> int:
    if layers != ALL and int(layers) > work.depth:
        raise InputError(f"--finetune_layers={layers}, but the model has {work.depth} blocks. Lower it, or give all.")
    return work.depth if layers == ALL else int(layers)


def choose_layers(work: Workload, examples: int, seen: int, classes: float, must: bool) -> int:
    """As many blocks as the budget allows for steps that take `seen` examples in all, or none if that is under a
    third of them. `must` is for a task that has no use for frozen features."""
    if not must and examples * work.filled < max(LEAST_EXAMPLES, LEAST_PER_CLASS * classes):
        return 0
    budget, least = GPU_BUDGET if work.on_gpu else CPU_BUDGET, math.ceil(work.depth / 3)
    layers = int((budget / (seen * work.block) - work.depth) // 2)
    if must or (work.reads == "text" and seen < 1.1 * examples):  # one pass costs little more than the features would
        layers = max(layers, least)
    most = work.depth if work.on_gpu else 2 * least  # the lowest blocks gain least, and would take as much memory
    layers = min(layers, most, work.depth)
    if must:  # nor can it leave out the end of a long text
        return min(layers, int(MOST_BYTES * OPERATIONS_PER_BYTE / work.largest))
    return layers if layers >= least else 0
