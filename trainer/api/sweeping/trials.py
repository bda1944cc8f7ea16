"""Runs a sweep's trials one after another in this process, and then tests the best."""

import gc
import logging
import signal
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from trainer import terminal
from trainer.api import differences, training
from trainer.api.sweeping.search import Search
from trainer.api.sweeping.shared_data import SharedData
from trainer.api.sweeping.study import Study, ranking_scores
from trainer.artifacts import files, run_index
from trainer.artifacts.sweep_folder import BASE, BEST, SweepFolder, SweepRecord
from trainer.config.errors import InputError, Interrupted, NoScoreError, RunError, SetupError, TrainerError, WriteError
from trainer.config.request import Request, parse, settings_from
from trainer.config.scores import CROSS_VALIDATION, merit
from trainer.config.spaces import Point
from trainer.engine import runtime
from trainer.engine.callbacks import Callbacks

log = logging.getLogger(__name__)

PLAN = ("threads", "op_threads", "shards", "xla", "precision")  # what the last bits of a score depend on
FATAL = (Interrupted, SetupError, WriteError, NoScoreError)  # the next trial would fare no better
RANKING = ("validation", CROSS_VALIDATION)
SECONDS_BETWEEN_LINES = 15.0


class _Terse:
    """Of all that the trials log, picks for the terminal each new warning, and some of a long trial's progress."""

    def __init__(self) -> None:
        self._warned: set[str] = set()
        self._shown = time.monotonic()

    def __call__(self, record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING:
            new = record.getMessage() not in self._warned
            self._warned.add(record.getMessage())
            return new
        if not hasattr(record, "progress") or time.monotonic() - self._shown < SECONDS_BETWEEN_LINES:
            return False
        self.restart()
        return True

    def restart(self) -> None:
        self._shown = time.monotonic()


class Trials:
    def __init__(self, folder: SweepFolder, record: SweepRecord, search: Search, data: SharedData) -> None:
        self._folder, self._record, self._search, self._data = folder, record, search, data
        self._study = Study(folder, record, search)
        self._terse = _Terse()

    def run(self) -> dict[str, Any]:
        if ended := sum(trial["status"] != "running" for trial in self._study.trials()):
            log.info("%d of %d trials have ended already.", ended, max(ended, self._record.trials))
        try:
            while self._run_next():
                gc.collect()  # a model and its copy of the examples are held by cycles
            with self._folder.locked():  # so that one process tests the winner, and the others find it done
                return self._conclude()
        except (Interrupted, KeyboardInterrupt) as stop:
            number = stop.signal_number if isinstance(stop, Interrupted) else signal.SIGINT
            raise Interrupted(f"Stopped and saved. To go on: trainer sweep {self._folder.flag()}", number) from None

    def _launch(self, number: int, point: Point, callbacks: Callbacks) -> dict[str, Any]:
        own = {"logdir": self._folder.trial(number).path, "best_metric": self._record.metric, "test_every": 0}
        config = self._folder.path / BASE if self._record.config else None
        self._terse.restart()
        with terminal.reporting(self._terse):
            return training.run(config, self._search.trial_flags(point) | own, self._data.load, callbacks)

    def _run_next(self) -> bool:
        with self._study.next_trial() as trial:
            if trial:
                try:
                    self._try(*trial)
                except (TrainerError, KeyboardInterrupt, SystemExit):
                    with suppress(RunError):
                        self._study.put_back(trial[0])
                    raise
        return trial is not None

    def _try(self, number: int, point: Point) -> None:
        run, metric = self._folder.trial(number), self._record.metric
        runtime.load()  # so that the first trial's seconds compare with the others'
        started = time.monotonic()
        outcome: dict[str, Any]
        try:
            results = self._launch(number, point, Callbacks(partial(self._study.should_continue, number), final=False))
        except FATAL:
            raise
        except Exception as error:
            status, outcome, remark = "failed", {"error": str(error)}, str(error).partition(". ")[0]
        else:
            status = "finished" if results["status"] == "finished" else "pruned"
            settings = run.record().settings
            outcome = {
                "step": results["step"],
                **{split: run_index.scores(results, split) for split in RANKING if split in results},
                "plan": {name: settings[name] for name in PLAN},
            }
            if metric not in ranking_scores(outcome):
                raise NoScoreError(
                    f"The folds are too uniform to have a {metric}. Give fewer, or another --best_metric."
                )
            remark = f"{metric} {ranking_scores(outcome)[metric]:.5g}"
            if status == "pruned":
                files.write(run.path / run_index.PRUNED, "")
                remark += f" at {results['step'] / settings['max_steps']:.0%}"
        seconds = time.monotonic() - started
        self._study.end(number, status, outcome | {"seconds": round(seconds, 2)})
        if status == "finished" and self._ranked()[0]["trial"] == number:
            remark += ", the best so far"
        values = " ".join(f"{name}={value}" for name, value in point.items())
        log.info("%-10s %s: %s in %.1f s, %s", f"{number}/{self._record.trials}", values, status, seconds, remark)

    def _ranked(self) -> list[dict[str, Any]]:
        metric = self._record.metric

        def rank(trial: Mapping[str, Any]) -> tuple[int, float]:
            place = ("finished", "pruned", "running", "failed").index(trial["status"])
            return place, -merit(metric, ranking_scores(trial).get(metric, 0))

        return sorted(self._study.trials(), key=rank)

    def _conclude(self) -> dict[str, Any]:
        trials = self._ranked()
        if not trials:
            raise InputError("None of the values drawn go together. Narrow --search.")
        if (winner := trials[0])["status"] != "finished":
            failure = RunError if self._folder.runs() else InputError
            raise failure(f"No trial finished. Trial {winner['trial']} failed with: {winner.get('error')}")
        run = self._folder.trial(winner["trial"])
        results = run.results() or {}
        if not results or ("test" not in results and self._study.crowned() != winner["trial"]):
            results = self._launch(winner["trial"], winner["point"], Callbacks(again=True))
            self._study.crown(winner["trial"])
        record = run.record()
        request = Request(settings_from(record.given | winner["plan"]), frozenset())
        files.write(self._folder.path / BEST, request.as_yaml(record.config, replace(record.plan, **winner["plan"])))
        reports = list(map(self._report, trials))
        metric, ranked_by = self._record.metric, CROSS_VALIDATION if CROSS_VALIDATION in winner else "validation"
        paths = [self._folder.trial(trial["trial"]).path for trial in trials]
        if ranked_by == "validation" and (warning := differences.unlike_validation(list(map(run_index.read, paths)))):
            log.warning(warning)
        evidence = differences.evidence([[path] for path in paths], ranked_by, metric)
        for report, difference in zip(reports[1:], differences.from_first(evidence, metric), strict=True):
            report |= {"difference": difference} if difference else {}
        scores = {split: results[split] for split in (*RANKING, "test") if split in results}
        return {
            "logdir": str(self._folder),
            "metric": metric,
            "ranked_by": ranked_by,
            "search": self._record.search,
            "best": reports[0] | scores | {"config": f"{self._folder}/{BEST}", "model": record.settings["model"]},
            "trials": reports,
        }

    def _report(self, trial: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in trial.items() if name not in ("point", "plan")} | {
            "logdir": str(self._folder.trial(trial["trial"])),
            "settings": {name: parse(name, value) for name, value in trial["point"].items()},
        }
