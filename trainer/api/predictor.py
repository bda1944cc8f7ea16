"""A run's best checkpoint, loaded once, to answer any number of calls."""

import copy
import functools
import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
import tensorflow as tf

from trainer import terminal
from trainer.api import output_columns
from trainer.api.bounding import Bounder
from trainer.api.explanation import rows_to_explain
from trainer.api.output_columns import Columns
from trainer.api.question import Question
from trainer.api.stored_run import StoredRun, read_best
from trainer.config.commands import OWN_ROWS, SAMPLING
from trainer.config.request import parse
from trainer.data.batches import Examples
from trainer.data.readers.tables.spelling import normalize
from trainer.data.splits import Split
from trainer.data.table import Table
from trainer.engine.building import build_network
from trainer.engine.explaining import board
from trainer.engine.explaining.explanation import Explanation
from trainer.engine.explaining.reasons import Reasons
from trainer.engine.explaining.variants import Model
from trainer.engine.hardware import devices, planning
from trainer.engine.inference import Arrays, Inference
from trainer.engine.learner import assign_all, chosen_weights
from trainer.heads import head_of
from trainer.heads.base import Scores
from trainer.heads.sampling import Sampler

THRESHOLDS_KEPT = 16  # each has its own trace of the model


class Predictor:
    """`trainer.load` makes one. Its methods return what the functions of the same name do, and may be called from
    several threads at once."""

    def __init__(self, run: StoredRun) -> None:
        self.run, config = run, run.config
        alone = replace(config, strategy="single")
        self._context = devices.start(planning.choose(alone, devices.machine(alone)))
        with self.computing():
            self.head = head_of(config).from_json(config, run.fitted.encoders, run.fitted.target, run.folder.pretrained)
            self.head.check_threshold()
            self.network = build_network(self.head, self._context)
            checkpoint, state = read_best(run.folder)
            assign_all(self.network.variables, chosen_weights(state, config.weights))
        self.step, self.calibration = checkpoint.step, checkpoint.calibration
        self._answers, self._outputs = self._answering(), Inference(self.network, self.head, self._context)
        self._at_threshold = functools.lru_cache(THRESHOLDS_KEPT)(self._with_threshold)

    def _answering(self) -> Inference:
        answer = functools.partial(self.head.answer, calibration=self.calibration)
        return Inference(self.network, self.head, self._context, then=answer)

    def _with_threshold(self, threshold: float | None) -> Self:
        """A predictor that shares this one's weights."""
        if threshold is None:
            return self
        other, head = copy.copy(self), self.head
        other.head = type(head)(replace(head.config, threshold=threshold), head.encoders, head.target)
        other.head.check_threshold()
        other._answers = other._answering()
        return other

    def predict(self, data: Any = None, *, threshold: float | None = None, **asked: Any) -> Columns:
        """Columns with one value per row: its identifiers, the `prediction` and, for classes, its `probability`."""
        with terminal.reporting():
            question, model = Question.of(self.run, **asked), self._at_threshold(parse("threshold", threshold))
            return model.predict_rows(question.rows(self.run, data), question)

    def evaluate(self, data: Any = None, *, on: str | None = None, threshold: float | None = None) -> Scores:
        """The scores on `data`, or `on` the run's own validation or test split. By default, on its test split."""
        with terminal.reporting():
            model = self._at_threshold(parse("threshold", threshold))
            return model.score(self.run.read_labelled(data, parse("on", on, OWN_ROWS)))

    def explain(self, data: Any = None, *, on: str | None = None) -> dict[str, Any]:
        """Which columns and words the answers rest on. Charts and regions go to the run's TensorBoard."""
        with terminal.reporting():
            return self.explain_rows(rows_to_explain(self.run, data, on))

    def generate(self, prompt: str = "", *, on_text: Callable[[str], Any] = lambda text: None, **sampling: Any) -> str:
        """The prompt and what follows it. `on_text` gets each piece as it is drawn."""
        self.run.check_generation()
        options = {name: parse(name, sampling.get(name), SAMPLING) for name in (*SAMPLING, *sampling)}
        length, pieces = options.pop("length"), []
        prompt = normalize(prompt)
        prompt = prompt if self.run.config.tokenizer == "char" else prompt.rstrip(" ")  # a word brings its own
        with self.computing():
            for piece in itertools.chain([prompt], itertools.islice(self._sampler(prompt, **options), length)):
                on_text(piece)
                pieces.append(piece)
        return "".join(pieces)

    def predict_rows(self, split: Split, question: Question) -> Columns:
        if question.interval:
            self._bounder.check(question.interval)
        with self.computing():
            examples = replace(self.head.encoders.examples(split.table, new=not question.on), rows=split.rows)
            answer = self.answers(examples, functools.partial(self.head.columns, probabilities=question.probabilities))
        if question.interval:
            answer = self._bounder.added(answer, split, examples, question.interval)
        if question.reasons:
            with self.computing():
                answer |= Reasons(Model(self.head, self._answers), split.table, question.reasons).columns(examples)
        if question.output_columns:
            return output_columns.chosen(split, question.output_columns, answer)
        return output_columns.usual(split, self._echoed(split.table, labelled=bool(question.on)), answer)

    def _echoed(self, table: Table, labelled: bool) -> list[str]:
        """The columns that stand before the answer: what names each row and, for the run's own, the true targets."""
        inputs = self.head.encoders.columns
        echoed = [name for name in (*self.run.identifiers, "file") if name not in inputs]
        echoed += [name for name in inputs if table.columns[name].paths is not None]
        return echoed + inputs * self.head.echoes_inputs + list(self.run.tasks) * labelled

    def explain_rows(self, split: Split) -> dict[str, Any]:
        with self.computing():
            explanation = Explanation(Model(self.head, self._answers), self.network, self.run.spec, split)
            report, regions = explanation.report(), explanation.regions()
        board.write(self.run.folder.path, self.step, report, regions)
        return report

    def score(self, split: Split) -> Scores:
        return self.head.report(*self.outputs(split, "test"), self.calibration, detail=True, intervals=True)

    def outputs(self, split: Split, name: str) -> tuple[Arrays, Examples]:
        """The network's outputs for labelled rows, and their examples."""
        with self.computing():
            examples = self.head.examples({name: split})[name]
            return _run(self._outputs, examples), examples

    def answers(self, examples: Examples, reduce: Callable[[Arrays], Arrays] = lambda answer: answer) -> Arrays:
        """What an exported model answers, or what `reduce` makes of that for each batch."""
        return _run(self._answers, examples, reduce)

    def warm_up(self) -> None:
        """Traces prediction, so that the first call is as quick as any."""
        raw = self.head.encoders.invent(np.random.default_rng(0), 2)
        with self.computing():
            encoded = self.head.encoders.encode({column: tf.constant(values) for column, values in raw.items()})
            self.answers(Examples({name: array.numpy() for name, array in encoded.items()}, np.arange(2)))

    @contextmanager
    def computing(self) -> Iterator[None]:
        """On the model's device."""
        with devices.using(self._context, self.run.config.batch_size):
            yield

    @functools.cached_property
    def _bounder(self) -> Bounder:
        return Bounder(self)

    @functools.cached_property
    def _sampler(self) -> Sampler:
        return cast(Sampler, self.head.sampler(self.network, {}))


def _run(inference: Inference, examples: Examples, *reduce: Callable[[Arrays], Arrays]) -> Arrays:
    with terminal.progress("examples", len(examples)) as show:
        return inference({}, examples, lambda done: show(done, ""), *reduce)
