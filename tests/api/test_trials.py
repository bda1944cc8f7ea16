"""How a sweep treats its trials: what stops it, what it prints of them, and what its winner gets."""

import logging

import pytest

import trainer
from tests.support import snapshot
from trainer import terminal
from trainer.api import training
from trainer.api.sweeping import trials
from trainer.config.errors import NoScoreError, SetupError, WriteError


@pytest.fixture
def sweep(tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("x,y\n" + "".join(f"{n / 7:.2f},{'ab'[n % 2]}\n" for n in range(40)))
    settings = dict(data=table, target="y", model="softmax", max_steps=2, xla=False, test_fraction=0)
    return lambda: trainer.sweep(search="seed=1,2", logdir=tmp_path / "s", **settings)


def test_a_winner_with_no_test_split_gets_the_views_of_its_answers_once(sweep, tmp_path, monkeypatch):
    best = sweep()["best"]
    shown = [path.parts[-3] for path in tmp_path.glob("s/*/validation/events*") if b"samples" in path.read_bytes()]
    assert shown == [f"trial-{best['trial']:03}"]
    before = snapshot(tmp_path / "s" / shown[0])
    monkeypatch.delattr(training, "run")
    assert sweep()["best"] == best
    assert snapshot(tmp_path / "s" / shown[0]) == before


@pytest.mark.parametrize(
    ("error", "launches"),
    [
        (SetupError("a"), 1),
        (WriteError("b"), 1),
        (NoScoreError("c"), 1),
        (trainer.RunError("Cannot write that with --device"), 2),
    ],
)
def test_an_errors_type_says_whether_the_sweep_goes_on(sweep, monkeypatch, error, launches):
    launched = []

    def run(*arguments):
        launched.append(1)
        raise error

    monkeypatch.setattr(training, "run", run)
    with pytest.raises(trainer.TrainerError, match=str(error)):
        sweep()
    assert len(launched) == launches


def test_of_a_trials_lines_only_new_warnings_and_progress_are_printed(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(terminal, "SECONDS_BETWEEN_LINES", 0)
    monkeypatch.setattr(trials, "SECONDS_BETWEEN_LINES", 0)
    log = logging.getLogger("trainer.trial")
    with terminal.reporting(trials._Terse()), terminal.reporting() as transcript:
        transcript.file_in(tmp_path / "train.log")
        log.info("step       the name of a column")
        log.warning("odd")
        log.warning("odd")
        with terminal.progress("rows", 2) as show:
            show(1, "")
    assert [line.split()[0] for line in capsys.readouterr().err.splitlines()] == ["warning:", "rows"]
    assert len((tmp_path / "train.log").read_text().splitlines()) == 5
