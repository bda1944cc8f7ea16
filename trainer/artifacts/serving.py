"""A model as a function from raw values to answers, which is what every export format holds."""

import keyword
import re
from collections.abc import Iterable, Sequence
from typing import Any

import tensorflow as tf

from trainer.artifacts.cleaning import cleaned
from trainer.data.spec import TableSpec
from trainer.heads.base import Calibration, Head
from trainer.heads.forecast import Forecast
from trainer.models.network import Network


def _identifiers(columns: Iterable[str]) -> dict[str, str]:
    """Input name -> column. A signature takes lower-case identifiers, and would rewrite others on its own."""
    names: dict[str, str] = {}
    for column in columns:
        name = re.sub(r"[^a-z0-9]+", "_", column.lower()).strip("_")
        if not name[:1].isalpha() or keyword.iskeyword(name) or name == "self":
            name = f"column_{name or len(names) + 1}"
        while name in names:
            name += "_2"
        names[name] = column
    return names


class Servable:
    def __init__(
        self,
        head: Head[Any],
        network: Network,
        calibration: Calibration,
        table: TableSpec,
        left_out: Sequence[str] = (),
    ) -> None:
        self._head, self._network, self._calibration = head, network, calibration
        self._table = table.for_prediction()
        specs = self._raw_specs()
        self.columns = _identifiers(specs)
        self.specs = {name: specs[column] for name, column in self.columns.items()}
        inputs = {
            name: {"column": self.columns[name], "dtype": spec.dtype.name, "shape": spec.shape.as_list()}
            | ({"unit": "seconds since 1970, UTC"} if table.columns[self.columns[name]].kind == "date" else {})
            for name, spec in self.specs.items()
        }
        self.description = {"inputs": inputs} | head.description(calibration)
        self._left_out = left_out  # of the head's outputs

    def _raw_specs(self) -> dict[str, tf.TensorSpec]:
        return self._head.encoders.raw_specs()

    def _serve(self, *raw: tf.Tensor) -> dict[str, tf.Tensor]:
        batch = self._head.encoders.encode(cleaned(dict(zip(self.columns.values(), raw, strict=True)), self._table))
        answer = self._head.answer(self._head.infer(self._network, {}, batch), self._calibration)
        return {name: values for name, values in answer.items() if name not in self._left_out}

    def module(self, batch: int | None = None) -> Any:
        """Has the function as `serve`, and holds the variables and lookup tables that it uses."""
        signature = [tf.TensorSpec([batch, *spec.shape[1:]], spec.dtype, name) for name, spec in self.specs.items()]
        module = tf.Module()
        encoding = [resource for encoder in self._head.encoders.by_input.values() for resource in encoder.resources]
        frozen = [variable for backbone in self._network.backbones.values() for variable in backbone.frozen]
        module.resources = [*self._network.variables.values(), *frozen, *encoding]
        module.serve = tf.function(lambda *raw: self._serve(*raw), input_signature=signature, autograph=False)
        return module


class ForecastServable(Servable):
    """Takes a history of any length for each series, and gives [series, horizon]."""

    _head: Forecast

    def _raw_specs(self) -> dict[str, tf.TensorSpec]:
        return self._head.raw_specs()

    def _serve(self, *raw: tf.Tensor) -> dict[str, tf.Tensor]:
        head = self._head
        answers: dict[str, tf.Tensor] = {}
        columns = {
            name: tf.reshape(cleaned({name: tf.reshape(cells, [-1])}, self._table)[name], tf.shape(cells))
            for name, cells in zip(self.columns.values(), raw, strict=True)
        }
        for suffix, batch in zip(head.suffixes, head.encode_raw(columns), strict=True):
            answer = head.answer(head.infer(self._network, {}, batch), self._calibration)
            answers |= {name + suffix: values for name, values in answer.items()}
        return answers
