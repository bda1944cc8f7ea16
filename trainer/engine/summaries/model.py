"""The model itself: its graph, its settings, its inputs, and histograms of its layers."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras

from trainer.artifacts.board import graph, pictures, values
from trainer.artifacts.board.events import Events
from trainer.config import settings
from trainer.config.request import spell, why_inapplicable
from trainer.engine.learner import Learner
from trainer.models.network import Values

SETTINGS_KEY = "train/settings"  # in Events
SHOWN = 16  # inputs
COMPARED = (settings.ModelSettings, settings.OptimizerSettings, settings.ScheduleSettings, settings.AverageSettings)


def boxes(learner: Learner) -> graph.Boxes:
    network = learner.network
    models = [layer.name for layer in (network.model, *network.layers) if isinstance(layer, keras.Model)]
    return graph.Boxes([layer.name for layer in network.leaves()], models)


def readable_graph(learner: Learner) -> tuple[Any, dict[str, str]]:
    traced = learner.stepper.single(0)[0].graph.as_graph_def(add_shapes=True)
    return graph.readable(traced, boxes(learner), next(iter(learner.context.own.values())))


class ModelSummaries:
    def __init__(self, learner: Learner, events: Events) -> None:
        self.learner, self.config, self.events = learner, learner.config, events

    def begin(self, step: int, state: Values) -> None:
        self.events.write("train", graph_def=readable_graph(self.learner)[0].SerializeToString())
        used = vars(self.config) | vars(self.learner.context.plan)
        applied = {name: used[name] for name in settings.SETTINGS if not why_inapplicable(name, self.config)}
        spelt = {
            name: value if isinstance(value, bool | int | float) else spell(name, value).partition("=")[2]
            for name, value in applied.items()
            if value not in (None, ()) and name != "logdir"
        }
        self.events.show(SETTINGS_KEY, step, [values.table("settings", ["setting", "value"], list(spelt.items()))])
        compared = {"data", "batch_size", "max_steps", "seed"}.union(*map(settings.settings_of, COMPARED))
        spelt["data"] = Path(self.config.data).name
        trial = "/".join(self.events.folder.parts[-2:])
        split = "validation" if "validation" in self.learner.examples else "train"
        self.events.show(
            f"{split}/hparams", step, [values.hparams({n: v for n, v in spelt.items() if n in compared}, trial)]
        )
        self.weights(step, state, inputs=True)

    def weights(self, step: int, state: Values, inputs: bool = False) -> None:
        """Gradients and activations are those of the next step's first shard."""
        result = self.learner.stepper.probe(state, step)
        shown = [values.histogram(f"{name}/weights", state[name]) for name in self.learner.network.variables]
        shown += [values.histogram(f"{name}/gradients", tensor) for name, tensor in result.gradients.items()]
        shown += [values.histogram(f"{name}/activations", tensor) for name, tensor in result.activations.items()]
        self.events.show("train/weights", step, shown + (list(self._inputs(result.activations)) if inputs else []))

    def _inputs(self, activations: Values) -> Iterator[Any]:
        """The first batch, as the first hidden layer gets it."""
        batch = self.learner.examples["train"].take(self.learner.stepper.order.rows(0, 1)[0, :SHOWN])
        for name, encoder in self.learner.head.encoders.by_input.items():
            seen = activations.get(f"augment_{name}", activations.get(f"scale_{name}"))
            if seen is not None and seen.shape.rank == 4:
                yield values.image(f"inputs/{name}", pictures.sheet(pictures.stretched(seen[:SHOWN])))
            elif (rows := encoder.tokens(batch[name])) is not None:
                texts = [[" · ".join(tokens[:100]).strip("\n ·")] for tokens in rows]
                yield values.table(f"inputs/{name}", [f"tokens of {encoder.columns[0]}"], texts)
