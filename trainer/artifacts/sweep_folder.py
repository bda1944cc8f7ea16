"""A sweep's folder: what it searches, who is working on which trial, and where the trials go."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from trainer.artifacts import files, migration
from trainer.artifacts.folder import FOLDS, Folder, RunFolder
from trainer.config import files as yaml_files
from trainer.config.errors import InputError, some

FORMAT_VERSION = 2
RECORD, BASE, JOURNAL, BEST, LOCKS = "sweep.json", "base.yaml", "journal.log", "best.yaml", ".locks"


@dataclass(frozen=True)
class SweepRecord:
    """sweep.json: what a sweep is."""

    search: dict[str, str]
    config: dict[str, Any]  # the settings that came from a config file
    flags: dict[str, Any]
    sampler: str
    search_seed: int
    trials: int
    prune: bool
    metric: str
    fingerprints: dict[str, str]  # per split


class SweepFolder(Folder):
    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        self.lock = filelock.FileLock(self.path / LOCKS / "sweep")  # held for every change to the sweep's own files

    def trial(self, number: int) -> RunFolder:
        return RunFolder(self.path / f"trial-{number:03}")

    def claim(self, number: int) -> filelock.BaseFileLock | None:
        """The trial's lock, held, unless a living process has it.

        The run's own lock will not do: it is taken only once the model is built.
        """
        lock = filelock.FileLock(self.path / LOCKS / str(number), blocking=False)
        with suppress(filelock.Timeout):
            lock.acquire()
            return lock
        return None

    def record(self) -> SweepRecord | None:
        if not os.path.isfile(self.path / RECORD):  # noqa: PTH113 - false, not an error, without permission
            return None
        try:
            values = migration.upgrade_sweep(files.unseal(files.read_json(self.path / RECORD)))
        except (OSError, ValueError) as error:
            raise self.damaged(RECORD, error) from None
        if values.pop("format_version") > FORMAT_VERSION:
            raise InputError(f"{self} was made by a later release. Upgrade trainer to open it.")
        return SweepRecord(**values)

    def damaged(self, name: str, reason: object) -> InputError:
        return InputError(
            f"{self.path / name} is damaged or missing ({reason}). Restore it from a copy, or start anew with "
            "another --logdir. `trainer compare` still reads the trials."
        )

    def check_usable(self) -> None:
        """Refuses a path that neither holds a sweep nor has room for one."""
        files.check_writable(self.path, "--logdir")
        if (others := self._others(LOCKS, RECORD)) and not self.record():
            what = "a run" if RunFolder(self.path).is_run() else f"other files ({some(others, 3)})"
            raise InputError(f"{self} holds {what} and no sweep. Give an empty or new folder as --logdir.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        with files.writing(self.path):
            (self.path / LOCKS).mkdir(parents=True, exist_ok=True)
            self.lock.acquire()
        try:
            yield
        finally:
            self.lock.release()

    def describe(self, record: SweepRecord) -> None:
        files.write_sealed(self.path / RECORD, {"format_version": FORMAT_VERSION, **vars(record)}, indent=2)
        files.write(self.path / BASE, yaml_files.dump(record.config, {}))

    def runs(self) -> list[RunFolder]:
        return [RunFolder(path) for path in sorted(self.path.glob("trial-*"))]

    def discard(self) -> None:
        """Takes back a sweep that never began, so that the mended command can have its place."""
        for name in (JOURNAL, BASE, RECORD):
            (self.path / name).unlink(missing_ok=True)
        shutil.rmtree(self.path / LOCKS, ignore_errors=True)
        with suppress(OSError):
            self.path.rmdir()


def relatives(run: RunFolder) -> list[RunFolder]:
    """The runs that were made for the same command: the first run of --refit, a fold's own run, and other trials."""
    if run.path.parent.name == FOLDS:
        return [RunFolder(run.path.parent.parent)]
    sweep = SweepFolder(run.path.parent)
    return [run.selection(), *(sweep.runs() if (sweep.path / RECORD).is_file() else ())]
