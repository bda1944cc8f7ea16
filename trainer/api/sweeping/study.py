"""A sweep's trials in Optuna's journal, which any number of processes share: who runs what next, and how it went."""

import math
import os
import statistics
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState, create_trial

from trainer.api.sweeping.search import Search
from trainer.artifacts import files
from trainer.artifacts.sweep_folder import JOURNAL, SweepFolder, SweepRecord
from trainer.config.scores import CROSS_VALIDATION, LESS_IS_BETTER, merit
from trainer.config.spaces import Choices, Point, Range, Space

STATES = {
    "finished": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
    "running": TrialState.RUNNING,
}
WHOLE = 10_000  # a trial reports its scores by the share of its length that is done, out of this
PRUNED_BETWEEN = (0.2 * WHOLE, 0.8 * WHOLE)  # before, scores say little; after, little is saved
LEAST_PEERS = 4
MOST_DEATHS = 3  # in a row with no new score, as when a trial takes more memory than there is
MOST_DRAWS = 200
SECONDS_BETWEEN_LOOKS = 0.2


@contextmanager
def quietly() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)


def behind(curve: Mapping[int, float], peers: Sequence[Mapping[int, float]]) -> bool:
    """Whether a trial's best merit is below the median of the best that its peers had at the same share of their runs.

    Optuna's own median rule needs equal steps, which trials with other batch sizes or lengths do not have.
    """
    now = max(curve)
    theirs = [
        np.interp(now, sorted(peer), np.maximum.accumulate([peer[share] for share in sorted(peer)]))
        for peer in peers
        if peer and min(peer) <= now
    ]
    judged = PRUNED_BETWEEN[0] <= now <= PRUNED_BETWEEN[1] and len(theirs) >= LEAST_PEERS
    return judged and bool(max(curve.values()) < statistics.median(theirs))


def ranking_scores(outcome: Mapping[str, Any]) -> Mapping[str, float]:
    """The scores that rank a trial. With --folds, a pruned one has only those of the validation split."""
    return dict(outcome.get(CROSS_VALIDATION) or outcome.get("validation", {}))


def _distribution(space: Space) -> BaseDistribution:
    if isinstance(space, Choices):
        return CategoricalDistribution(space.values)
    if space.whole:
        return IntDistribution(int(space.low), int(space.high), log=space.log)
    return FloatDistribution(space.low, space.high, log=space.log)


class Study:
    """Trials are numbered from 1. The journal is used only under the folder's lock, which dies with its process."""

    def __init__(self, folder: SweepFolder, record: SweepRecord, search: Search) -> None:
        self._folder, self._record, self._search = folder, record, search
        self._distributions = {name: _distribution(space) for name, space in search.spaces.items()}
        self._direction = StudyDirection.MINIMIZE if record.metric in LESS_IS_BETTER else StudyDirection.MAXIMIZE
        with self._journal():
            try:
                lock: Any = folder.lock
                self._storage = JournalStorage(JournalFileBackend(str(folder.path / JOURNAL), lock))
                self._study = optuna.create_study(
                    storage=self._storage, study_name="sweep", direction=self._direction, load_if_exists=True
                )
            except (ValueError, KeyError, TypeError) as error:
                raise folder.damaged(JOURNAL, error) from None
            if folder.runs() and not self._all():
                raise folder.damaged(JOURNAL, "it lists no trial")

    @contextmanager
    def _journal(self) -> Iterator[None]:
        """Cuts off the half line that a kill or a full disk may have left."""
        path = self._folder.path / JOURNAL
        with self._folder.locked(), files.writing(path):
            with path.open("a+b") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
                if file.read() not in (b"", b"\n"):
                    file.truncate(path.read_bytes().rfind(b"\n") + 1)
            yield

    def _all(self, *states: TrialState) -> list[FrozenTrial]:
        return self._study.get_trials(deepcopy=False, states=states or None)

    def _id(self, number: int) -> int:
        study = self._storage.get_study_id_from_name("sweep")
        return self._storage.get_trial_id_from_study_id_trial_number(study, number - 1)

    def trials(self) -> list[dict[str, Any]]:
        """Each with its number, status and point, and what `end` was told."""
        names = {state: name for name, state in STATES.items()}
        with self._journal():
            return [
                {"trial": t.number + 1, "status": names[t.state], "point": t.params, **t.user_attrs.get("outcome", {})}
                for t in self._all()
            ]

    @contextmanager
    def next_trial(self) -> Iterator[tuple[int, Point] | None]:
        """A trial that is this process's for now, or None once all have ended.

        It waits for other processes' trials, so as to take over from one that dies.
        """
        while True:
            with self._journal():
                claimed, busy = self._claim()
            if claimed or not busy:
                break
            time.sleep(SECONDS_BETWEEN_LOOKS)
        if not claimed:
            yield None
            return
        number, point, lock = claimed
        try:
            yield number, point
        finally:
            lock.release()

    def _claim(self) -> tuple[tuple[int, Point, Any] | None, bool]:
        """An abandoned trial or else a new one, and whether others are at work."""
        busy = False
        for trial in self._all(TrialState.RUNNING):
            number, deaths = trial.number + 1, trial.user_attrs["launches"]
            if not (lock := self._folder.claim(number)):
                busy = True
            elif deaths < MOST_DEATHS:
                self._storage.set_trial_user_attr(self._id(number), "launches", deaths + 1)
                return (number, trial.params, lock), busy
            else:
                self.end(number, "failed", {"error": f"Its process died {deaths} times, perhaps out of memory."})
                lock.release()
        number = len(self._all()) + 1
        if number > self._record.trials or (point := self._propose()) is None:
            return None, busy
        self._study.add_trial(
            create_trial(
                state=TrialState.RUNNING,
                params=point,
                distributions={name: self._distributions[name] for name in point},
                user_attrs={"launches": 1},
            )
        )
        return (number, point, self._folder.claim(number)), busy

    def _propose(self) -> Point | None:
        """Values that go together and have not been tried."""
        tried = [trial.params for trial in self._all()]
        if self._record.sampler != "grid":
            for drawn in self._draws():
                if (point := self._search.effective(drawn)) is not None and point not in tried:
                    return point
        return next((point for point in self._search.grid or () if point not in tried), None)

    def _draws(self) -> Iterator[Point]:
        """From a scratch study, so that a draw that is turned down leaves no trace.

        The seed follows from the trial's number, so that a resumed sweep draws what an unbroken one would.
        """
        past, spaces = self._all(), self._search.spaces
        seed = int(np.random.SeedSequence([self._record.search_seed, len(past)]).generate_state(1)[0])
        at_random = optuna.samplers.RandomSampler(seed)
        scratch = optuna.create_study(direction=self._direction, sampler=at_random)
        if self._record.sampler == "tpe":
            with warnings.catch_warnings(action="ignore"):
                scratch.sampler = optuna.samplers.TPESampler(seed=seed, constant_liar=True)
            scratch.add_trials(map(self._as_lesson, past))
        for _ in range(MOST_DRAWS):
            drawn = scratch.ask(self._distributions).params
            yield {name: s.rounded(drawn[name]) if isinstance(s, Range) else drawn[name] for name, s in spaces.items()}
            scratch.sampler = at_random  # TPE would go on offering its favourite

    def _as_lesson(self, trial: FrozenTrial) -> FrozenTrial:
        """TPE ignores a failed trial, and so would keep trying rates that diverge. It ranks this kind last."""
        if trial.state != TrialState.FAIL:
            return trial
        worst = {0: merit(self._record.metric, -math.inf)}
        return create_trial(
            state=TrialState.PRUNED, params=trial.params, distributions=trial.distributions, intermediate_values=worst
        )

    def should_continue(self, number: int, step: int, last: int, scores: Mapping[str, Any]) -> bool:
        """Notes a validation score, and says whether the trial is worth going on with."""
        metric = self._record.metric

        def merits(trial: FrozenTrial) -> dict[int, float]:
            return {share: merit(metric, score) for share, score in trial.intermediate_values.items()}

        with self._journal():
            trial = self._id(number)
            self._storage.set_trial_intermediate_value(trial, round(WHOLE * step / last), scores[metric])
            if self._storage.get_trial(trial).user_attrs["launches"] > 1:
                self._storage.set_trial_user_attr(trial, "launches", 1)
            peers = list(map(merits, self._all(TrialState.COMPLETE)))
            return not (self._record.prune and behind(merits(self._storage.get_trial(trial)), peers))

    def put_back(self, number: int) -> None:
        """Leaves a trial for the next process, with nothing held against it."""
        with self._journal():
            if not self._storage.get_trial(self._id(number)).state.is_finished():
                self._storage.set_trial_user_attr(self._id(number), "launches", 0)

    def end(self, number: int, status: str, outcome: Mapping[str, Any]) -> None:
        values = None if status == "failed" else [ranking_scores(outcome)[self._record.metric]]
        with self._journal():
            self._storage.set_trial_user_attr(self._id(number), "outcome", dict(outcome))
            self._storage.set_trial_state_values(self._id(number), STATES[status], values)

    def crown(self, number: int) -> None:
        """Notes that a trial has had what only the winner gets."""
        with self._journal():
            self._study.set_user_attr("winner", number)

    def crowned(self) -> int | None:
        with self._journal():
            return self._study.user_attrs.get("winner")
