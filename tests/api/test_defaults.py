"""Each task, trained as a user trains it: in a new process, with no setting but the data, the target and the folder.

The other tests switch off summaries, graph rewriting or XLA's tuning to save time. These switch off nothing.
"""

import textwrap

import numpy as np
import pytest

import trainer
from tests.problems import NUMBERS, sentences, write_tags, write_trees
from tests.support import command, flags, results, shown, write_csv


@pytest.fixture
def train_by_default(tmp_path):
    """Returns the run's folder, once it has finished with the expected task and all its summaries."""

    def run(task, **settings):
        logdir = tmp_path / "run"
        finished = command(*flags(logdir=logdir, **settings))
        assert finished.returncode == 0, finished.stderr
        assert "warning" not in finished.stderr  # which is all that a failed summary causes
        assert trainer.inspect(logdir=logdir)["settings"]["task"] == task
        histograms = [steps for steps in shown(logdir, "train").values() if next(iter(steps.values())).ndim == 2]
        assert histograms
        return logdir

    return run


def test_classification(train_by_default, customers):
    run = train_by_default("classification", data=customers, target="churn")
    assert results(run)["test"]["auc"] > 0.85


def test_regression(train_by_default, customers):
    run = train_by_default("regression", data=customers, target="spend")
    assert results(run)["test"]["rmse"] < 2000  # the rule's noise is 1,000, and the target's deviation 11,000


def test_tagging(train_by_default, tmp_path):
    run = train_by_default("tagging", pretrained="none", **write_tags(tmp_path))
    assert results(run)["test"]["f1"] > 0.95


def test_seq2seq(train_by_default, tmp_path):
    """Each number is written as a digit, and no source occurs twice."""
    sources = list(dict.fromkeys(tuple(words) for words in sentences(900) if len(words) in (3, 4)))
    digits = [" ".join(str(NUMBERS.index(word)) for word in words) for words in sources]
    data = write_csv(tmp_path / "pairs.csv", {"words": map(" ".join, sources), "digits": digits})
    run = train_by_default("seq2seq", data=data, target="digits")
    assert results(run)["test"]["exact_match"] > 0.8


def test_language_model(train_by_default, tmp_path):
    """Each sentence ends in the name that it starts with."""
    names = np.random.default_rng(0).choice(["Al", "Bea", "Cyril", "Dora"], 80)
    (tmp_path / "story.txt").write_text(textwrap.fill(" ".join(f"{name} is {name}." for name in names), 200))
    run = train_by_default("language_model", data=tmp_path / "story.txt")
    for name in set(names):
        prompt = f"Al is Al. {name} is"
        assert trainer.generate(run, prompt, length=len(name) + 2, temperature=0) == f"{prompt} {name}."


def test_trees(train_by_default, tmp_path):
    run = train_by_default("classification", **write_trees(tmp_path))
    assert results(run)["test"]["accuracy"] > 0.95
