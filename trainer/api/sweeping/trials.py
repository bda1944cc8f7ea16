"""Runs a sweep's trials one after another in this process, and then tests the best."""

import gc
import io
import logging
import re
import signal
import sys
import time
from collections.abc import Mapping
from contextlib import redirect_stderr, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from trainer.api import training
from trainer.api.sweeping.search import Search
from trainer.api.sweeping.shared_data import SharedData
from trainer.api.sweeping.study import Study
from trainer.artifacts import files, survey
from trainer.artifacts.sweep_folder import BASE, BEST, SweepFolder, SweepRecord
from trainer.config.errors import InputError, Interrupted, RunError, TrainerError
from trainer.config.request import Request, config_from, parse
from trainer.config.scores import merit
from trainer.config.settings import DeviceSettings, settings_of
from trainer.config.spaces import UNSEARCHABLE, Point
from trainer.engine import runtime
from trainer.engine.oversight import Oversight

log = logging.getLogger(__name__)

PLAN = ("threads", "op_threads", "shards", "xla", "precision")  # what the last bits of a score depend on
SHARED = {"logdir", "best_metric", *(UNSEARCHABLE.keys() & settings_of(DeviceSettings).keys())}
SECONDS_BETWEEN_LINES = 15.0


class _Terse(io.StringIO):
    """Stands in for standard error. Of all that a trial's train.log gets, shows new warnings and some progress."""

    def __init__(self, warned: set[str]) -> None:
        super().__init__()
        self._terminal, self._warned, self._shown = sys.stderr, warned, time.monotonic()

    def write(self, text: str) -> int:
        if text.startswith("warning: ") and text not in self._warned:
            self._warned.add(text)
            print(text, file=self._terminal)
        elif text.startswith("step ") and time.monotonic() - self._shown >= SECONDS_BETWEEN_LINES:
            self._shown = time.monotonic()
            print(text, file=self._terminal)
        return len(text)


def _stops_the_sweep(error: TrainerError) -> bool:
    """Whether any trial would meet it: a full disk, a device that is not there, or a score that the task lacks."""
    named = set(re.findall(r"--(\w+)", str(error)))
    return isinstance(error, Interrupted) or str(error).startswith("Cannot write") or bool(named & SHARED)


class Trials:
    def __init__(self, folder: SweepFolder, record: SweepRecord, search: Search, data: SharedData) -> None:
        self._folder, self._record, self._search, self._data = folder, record, search, data
        self._study = Study(folder, record, search)
        self._warned: set[str] = set()

    def run(self) -> dict[str, Any]:
        if ended := sum(trial["status"] != "running" for trial in self._study.trials()):
            log.info("%d of %d trials have ended already.", ended, max(ended, self._record.trials))
        try:
            while self._run_next():
                gc.collect()  # a model and its copy of the examples are held by cycles
            with self._folder.locked():  # so that one process tests the winner, and the others find it done
                return self._conclude()
        except (Interrupted, KeyboardInterrupt) as stop:
            number = stop.exit_status - 128 if isinstance(stop, Interrupted) else signal.SIGINT
            raise Interrupted(f"Stopped and saved. To go on: trainer sweep {self._folder.flag()}", number) from None

    def _launch(self, number: int, point: Point, oversight: Oversight) -> dict[str, Any]:
        own = {"logdir": self._folder.trial(number).path, "best_metric": self._record.metric, "test_every": 0}
        config = self._folder.path / BASE if self._record.config else None
        runtime.load()
        with redirect_stderr(_Terse(self._warned)):
            return training.run(config, self._search.trial_flags(point) | own, self._data.load, oversight)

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
        runtime.load()
        started = time.monotonic()
        outcome: dict[str, Any]
        try:
            results = self._launch(number, point, Oversight(partial(self._study.goes_on, number), final=False))
        except Exception as error:
            if isinstance(error, TrainerError) and _stops_the_sweep(error):
                raise
            status, outcome, remark = "failed", {"error": str(error)}, str(error).partition(". ")[0]
        else:
            status = "finished" if results["status"] == "finished" else "pruned"
            settings = run.record().settings
            outcome = {
                "step": results["step"],
                "validation": survey.numbers(results["validation"]),
                "plan": {name: settings[name] for name in PLAN},
            }
            remark = f"{metric} {results['validation'][metric]:.5g}"
            if status == "pruned":
                files.write(run.path / survey.PRUNED, "")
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
            return place, -merit(metric, trial.get("validation", {}).get(metric, 0))

        return sorted(self._study.trials(), key=rank)

    def _conclude(self) -> dict[str, Any]:
        trials = self._ranked()
        if not trials:
            raise InputError("None of the values drawn go together. Narrow --search.")
        if (winner := trials[0])["status"] != "finished":
            failure = RunError if self._folder.has_runs() else InputError
            raise failure(f"No trial finished. Trial {winner['trial']} failed with: {winner.get('error')}")
        run = self._folder.trial(winner["trial"])
        results = run.results() or {}
        if not results or ("test" in self._record.fingerprints and "test" not in results):
            results = self._launch(winner["trial"], winner["point"], Oversight())
        record = run.record()
        request = Request(config_from(record.given | winner["plan"]), frozenset())
        files.write(self._folder.path / BEST, request.as_yaml(replace(record.config, **winner["plan"])))
        reports = list(map(self._report, trials))
        scores = {split: results[split] for split in ("validation", "test") if split in results}
        return {
            "logdir": str(self._folder),
            "metric": self._record.metric,
            "search": self._record.search,
            "best": reports[0] | scores | {"config": f"{self._folder}/{BEST}", "model": record.settings["model"]},
            "trials": reports,
        }

    def _report(self, trial: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in trial.items() if name not in ("point", "plan")} | {
            "logdir": str(self._folder.trial(trial["trial"])),
            "settings": {name: parse(name, value) for name, value in trial["point"].items()},
        }
