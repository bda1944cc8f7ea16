"""Looks inside a few steps: where each operation runs, and what it costs. The steps are then undone."""

import importlib.util
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import context as eager

from trainer.artifacts import files
from trainer.artifacts.board import trace
from trainer.artifacts.board.events import Events
from trainer.artifacts.board.graph import Boxes
from trainer.engine.learner import Learner
from trainer.engine.summaries.model import boxes, readable_graph
from trainer.optimizers.variables import snapshot

log = logging.getLogger(__name__)

WARM_UP, STEPS, MOST_ROWS = 3, 5, 10


@contextmanager
def _undone(learner: Learner) -> Iterator[Callable[[int], Any]]:
    """Yields a function that takes the step of that number, operation by operation."""
    before = snapshot(learner.stepper.variables)

    def take(step: int) -> Any:
        function, arguments = learner.stepper.single(step)
        return function(*arguments).numpy()

    yield take
    learner.restore(before)


def log_placement(learner: Learner, step: int) -> None:
    """TensorFlow's own switch would also list thousands of operations that only set the run up."""
    with _undone(learner) as take:
        eager.enable_run_metadata()
        try:
            take(step)
            functions = eager.export_run_metadata().function_graphs
        finally:
            eager.disable_run_metadata()
    nodes = [node for function in functions for part in function.partition_graphs for node in part.node]
    for node in sorted(nodes, key=lambda node: node.name):
        if node.op not in ("Const", "NoOp", "Identity", "_Arg", "_Retval"):
            log.info("%s: (%s): %s", trace.bare(node.name), node.op, node.device)


def profile(learner: Learner, step: int, events: Events | None) -> None:
    """Every worker takes the steps, and the one with `events` records them."""
    with _undone(learner) as take:
        for number in range(WARM_UP):
            take(step + number)
        if not events:
            for number in range(STEPS):
                take(step + number)
            return
        folder = events.folder / "train"
        with files.writing(folder, tf.errors.OpError), tf.profiler.experimental.Profile(str(folder)):
            started = time.perf_counter()
            for number in range(STEPS):
                with tf.profiler.experimental.Trace("train", step_num=step + number, _r=1):
                    take(step + number)
            seconds = (time.perf_counter() - started) / STEPS
    costs = trace.costs(max(folder.rglob("*.xplane.pb"), key=lambda path: path.stat().st_mtime), STEPS)
    metadata = trace.run_metadata(costs, *readable_graph(learner)).SerializeToString()
    tagged = {"tag": f"profile at step {step}", "run_metadata": metadata}
    events.write("train", step=step + 1, tagged_run_metadata=tagged)
    plain = ", without XLA, which would hide the layers" * learner.context.plan.xla
    log.info("profile    %.3g ms per step%s. The times below add up over all cores.", seconds * 1000, plain)
    _report(costs, boxes(learner))
    if not importlib.util.find_spec("xprof"):
        log.info("For TensorBoard's Profile tab, run `pip install -e '.[profile]'` in the project.")


def _report(costs: list[trace.Cost], layers: Boxes) -> None:
    whole = sum(cost.microseconds for cost in costs)
    stages: dict[str, list[float]] = defaultdict(lambda: [0, 0, 0])
    for cost in costs:
        stage, back = cost.stage(layers)
        stages[stage][back] += cost.microseconds
        stages[stage][2] += cost.allocated
    log.info("\n%-24s %11s %11s %6s %13s", "layer", "forward ms", "backward ms", "share", "allocated MB")
    for stage, (forward, backward, size) in sorted(stages.items(), key=lambda item: -sum(item[1][:2]))[:MOST_ROWS]:
        log.info(
            "%-24s %11.3f %11.3f %5.0f%% %13.2f",
            stage,
            forward / 1e3,
            backward / 1e3,
            100 * (forward + backward) / whole,
            size / 1e6,
        )
    log.info(
        "\n%-24s %11s %11s %6s %13s  %s", "operation", "forward ms", "backward ms", "share", "allocated MB", "name"
    )
    for cost in costs[:MOST_ROWS]:
        stage, back = cost.stage(layers)
        times = [f"{cost.microseconds / 1e3:.3f}" * (back == side) for side in (False, True)]
        figures = *times, 100 * cost.microseconds / whole, cost.allocated / 1e6
        name = cost.name.partition(f"{stage}/")[2] or cost.name
        log.info("%-24s %11s %11s %5.0f%% %13.2f  %s: %s", cost.kind[:24], *figures, stage, name)
    log.info("")
