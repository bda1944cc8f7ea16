"""Checks a derived length by a pilot run, where there is no validation data to pick the best checkpoint.

The pilot holds out some training rows and writes nothing. The real run then trains on all the rows.
"""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from trainer import terminal
from trainer.config.errors import InputError
from trainer.config.settings import Config
from trainer.data.dataset import Dataset
from trainer.data.splitting import splitter
from trainer.engine.learner import Learner

log = logging.getLogger(__name__)

HELD_OUT = 0.2
LEAST_HELD_OUT = 20  # examples; fewer say too little
LOSS_TOLERANCE, ANSWER_TOLERANCE = 0.005, 0.003  # a smaller difference counts as none
ANSWER_SCORES = ("auc", "accuracy", "bleu")  # the first that a task has; none depends on the model's confidence

Curve = dict[int, Mapping[str, Any]]  # the held-out scores by step


def choose_length(config: Config, data: Dataset, learner_for: Callable[[Dataset], Learner]) -> int:
    """The derived number of steps, or fewer if those overfit."""
    shares, how = {"validation": HELD_OUT}, data.spec.splitter
    try:
        with terminal.reporting(shows=lambda line: False):
            splits = splitter.draw(how, data.train, data.target, data.tasks[data.target], shares, config.split_seed)
            learner = learner_for(replace(data, splits=splits))
    except InputError:  # the rows cannot be divided, or the real run is about to say what is wrong
        return config.max_steps
    best = _best_step(_train(learner))
    if best is None:
        return config.max_steps
    steps = min(round(best / (1 - HELD_OUT)), config.max_steps)  # as many passes, over all the rows
    log.info(
        "length     %s steps, not %s: a pilot run overfit the training rows beyond that",
        *(f"{count:,}" for count in (steps, config.max_steps)),
    )
    return steps


def _train(learner: Learner) -> Curve:
    """Empty if the run diverges, or has too little to score."""
    config, step = learner.config, 0
    curve: Curve = {}
    with terminal.progress("pilot", config.max_steps) as show:
        while step < config.max_steps:
            until_due = min(config.eval_every - step % config.eval_every, config.max_steps - step)
            steps = min(*learner.context.gather(learner.stepper.most_steps), until_due, 50)
            learner.stepper.run(step, steps)
            step += steps
            show(step, "")
            if steps == until_due:
                scored = learner.score(learner.state(step), config.weights, "validation", None, lambda done: None)
                if not scored or (scored.scores.get("tokens") or scored.scores["examples"]) < LEAST_HELD_OUT:
                    return {}
                curve[step] = scored.scores
    return curve


def _best_step(curve: Curve) -> int | None:
    """None unless the end is clearly worse. On data without noise, the loss may rise while the answers improve."""
    if not curve:
        return None
    step = min(curve, key=lambda step: curve[step]["loss"])
    best, last = curve[step], curve[max(curve)]
    name = next((name for name in ANSWER_SCORES if name in last and name in best), None)
    worse_answers = name is None or last[name] < best[name] - ANSWER_TOLERANCE
    return step if worse_answers and last["loss"] > best["loss"] + LOSS_TOLERANCE else None
