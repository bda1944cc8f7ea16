"""What TensorBoard shows of a run besides its curves."""

from trainer.artifacts.events import Events
from trainer.engine.step import Stepper


def write_graph(events: Events, stepper: Stepper) -> None:
    arrays, per_step, first_step, _ = stepper.arguments(0, 1)
    graph = stepper._step.get_concrete_function(arrays, *(values[0] for values in per_step), first_step).graph
    events.write("train", graph_def=graph.as_graph_def().SerializeToString())
