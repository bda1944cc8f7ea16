"""The run folder: its format, its one writer, and its files other than checkpoints and events."""

import logging
import os
import shlex
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trainer.artifacts import files, migration
from trainer.artifacts.checkpoints import Checkpoint, Checkpoints
from trainer.config.errors import SetupError, some
from trainer.config.request import settings_from
from trainer.config.scores import for_json
from trainer.config.settings import PLANNED, Config, Plan
from trainer.data.spec import TableSpec

log = logging.getLogger(__name__)

FORMAT_VERSION = 2
RECORD, FITTED, CONFIG, RESULTS = "run.json", "fitted.json", "config.yaml", "results.json"
SELECTION, FOLDS = "selection", "folds"
LOG, LOCK = "train.log", ".lock"


@dataclass(frozen=True)
class Record:
    """run.json: what a run is. It is written first, and so marks the folder as a run."""

    given: dict[str, Any]  # the settings as asked for
    settings: dict[str, Any]  # and with everything derived, the plan included
    fingerprints: dict[str, str]  # per split
    aliases: dict[str, list[str]]  # per split as it was drawn, before any ensemble dealt it into folds
    layers: list[dict[str, Any]]
    device: str
    text_input: bool

    @property
    def config(self) -> Config:
        """With the device settings open."""
        derived = settings_from({name: value for name, value in self.settings.items() if name not in PLANNED}, RECORD)
        return Config(**vars(derived), text_input=self.text_input)

    @property
    def plan(self) -> Plan:
        planned = settings_from(self.settings, RECORD)
        return Plan(**{name: getattr(planned, name) for name in PLANNED})


@dataclass(frozen=True)
class Fitted:
    """fitted.json: what was fitted to the data. The encoders and the head's target each read their own JSON."""

    spec: TableSpec
    encoders: list[dict[str, Any]]
    target: dict[str, Any]
    code: int | None  # the checksum of a user's own model


class LaterFormatError(SetupError):
    """A later release wrote the folder."""


class Folder:
    """What a --logdir names: a run or a sweep."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def __str__(self) -> str:
        """As short as it can be from here."""
        here = Path.cwd()
        return str(self.path.relative_to(here) if here in self.path.parents else self.path)

    def flag(self) -> str:
        """Ready to paste into a shell."""
        return f"--logdir={shlex.quote(str(self))}"

    def _others(self, lock: str, record: str) -> list[str]:
        """What it holds, less what the system or a start that failed may leave."""
        names = {entry.name for entry in self.path.iterdir()} if self.path.exists() else set()
        return sorted(names - {lock, record + files.PARTIAL, "lost+found", ".DS_Store"})


class RunFolder(Folder):
    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        self.checkpoints = Checkpoints(self.path / "checkpoints")
        self.pretrained = self.path / "pretrained"  # the files of the frozen model, if there is one
        self.folds = self.path / FOLDS

    @classmethod
    def new(cls, name: str) -> "RunFolder":
        """Claims a fresh folder under runs/."""
        stem = Path("runs", f"{time.strftime('%Y%m%d-%H%M%S')}-{name}").absolute()
        for attempt in range(1, 10_000):
            folder = cls(f"{stem}-{attempt}" if attempt > 1 else stem)
            with folder._creating(), suppress(FileExistsError):
                folder.path.mkdir(parents=True)
                break
        return folder

    def is_run(self) -> bool:
        return os.path.isfile(self.path / RECORD)  # noqa: PTH113 - false, not an error, without permission

    def selection(self) -> "RunFolder":
        """With --refit, the run that chooses the length. It is made first."""
        return RunFolder(self.path / SELECTION)

    def fold(self, number: int) -> "RunFolder":
        """With --folds, the run that scores one fold. It is removed once it has."""
        return RunFolder(self.folds / str(number))

    def has_begun(self) -> bool:
        """Whether it has settled how its data is read and split."""
        return bool(self.checkpoints.whole) or (self.path / FITTED).is_file()

    def check_free(self) -> None:
        """Refuses, before any work is done, a path where a new run cannot go."""
        files.check_writable(self.path, "--logdir")
        with self._creating():
            others = [
                name for name in self._others(LOCK, RECORD) if not (name == SELECTION and self.selection().is_run())
            ]
        if others:
            raise SetupError(
                f"{self} holds other files ({some(others, 3)}) and no {RECORD}, so it is not a "
                "run and is left alone. Give an empty or new folder as --logdir."
            )

    @contextmanager
    def _creating(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SetupError(f"Cannot write to {self}: {error.strerror}. Give another --logdir.") from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system drops the lock with the process, however that ends."""
        import filelock

        lock = filelock.FileLock(self.path / LOCK, blocking=False)
        with self._creating():
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except filelock.Timeout:
                raise SetupError(
                    f"Another process is training in {self}. Wait for it, stop it, or give another --logdir."
                ) from None
        try:
            yield
        finally:
            lock.release()

    def _read_sealed(self, name: str) -> dict[str, Any]:
        try:
            values = files.read_json(self.path / name)
            version = values.get("format_version", FORMAT_VERSION)
            if isinstance(version, int) and version > FORMAT_VERSION:
                raise LaterFormatError(
                    f"{self} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
                    "Upgrade trainer to open it."
                )
            return files.unseal(values)
        except (OSError, ValueError) as error:
            raise SetupError(
                f"{self.path / name} is damaged or missing ({getattr(error, 'strerror', None) or error}). "
                "Nothing was changed. Restore it from a copy, or start anew with another --logdir."
            ) from None

    def record(self) -> Record:
        if not self.is_run():
            inside = sorted(path.parent for path in self.path.glob(f"*/{RECORD}"))
            hint = f"Did you mean {RunFolder(inside[-1])}?" if inside else "Give the --logdir that training used."
            raise SetupError(f"{self} is not a run folder: it has no {RECORD}. {hint}")
        values = migration.upgrade_record(self._read_sealed(RECORD))
        del values["format_version"]
        return Record(**values)

    def fitted(self) -> Fitted:
        values = migration.upgrade_fitted(self._read_sealed(FITTED))
        return Fitted(TableSpec.from_json(values["spec"]), values["encoders"], values["target"], values["code"])

    def describe(self, record: Record, config_text: str) -> None:
        files.write_sealed(self.path / RECORD, {"format_version": FORMAT_VERSION, **vars(record)})
        files.write(self.path / CONFIG, config_text)

    def write_fitted(self, fitted: Fitted) -> None:
        files.write_sealed(
            self.path / FITTED, {"format_version": FORMAT_VERSION, **vars(fitted), "spec": fitted.spec.to_json()}
        )

    def keep(self, pretrained: Mapping[str, Path], relatives: Sequence["RunFolder"]) -> None:
        """Stores a pretrained model's files. One that a related run has already is shared with it."""
        for name, source in pretrained.items():
            files.copy(source, self.pretrained / name, [run.pretrained / name for run in relatives])

    def scan(self) -> list[Checkpoint]:
        """The whole checkpoints, oldest first. None at all is an error if there once were some."""
        if not self.checkpoints.scan() and "checkpoint_step" in (self.results() or {}) and not self.checkpoints.scan():
            raise SetupError(
                f"The checkpoints of {self} are missing. Nothing was changed. Restore its checkpoints folder, "
                f"or delete its {RESULTS} to train again from the start."
            )
        return self.checkpoints.whole

    def results(self) -> dict[str, Any] | None:
        try:
            return files.unseal(files.read_json(self.path / RESULTS))
        except FileNotFoundError:
            return None
        except (OSError, ValueError):
            log.warning("%s/%s is damaged. Training there again writes it anew from the checkpoints.", self, RESULTS)
            return None

    def write_results(self, results: Mapping[str, Any]) -> None:
        files.write_sealed(self.path / RESULTS, for_json(results), indent=2)
