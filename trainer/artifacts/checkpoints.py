"""Checkpoints that survive a kill at any moment.

Each is a TensorFlow checkpoint of named tensors, ckpt-STEP.index and .data-*, and a ckpt-STEP.json with
their checksums and the loop's progress. The JSON file appears last and goes first, so it alone says that a
checkpoint exists. The `checkpoint` file serves TensorFlow's own tools, and shows what has gone missing.
"""

import logging
import re
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from trainer.artifacts import files, migration
from trainer.config.errors import SetupError

log = logging.getLogger(__name__)

SUFFIXES = (".index", ".data-00000-of-00001")
STATE = "checkpoint"


@dataclass(frozen=True)
class Evaluation:
    scores: dict[str, Any]  # on the validation split
    merit: float  # the score that picks the best, signed so that more is better
    calibration: list[float]  # what the head fitted on that split
    scheduled: bool  # false for the extra one at a run's end, which an unbroken longer run would not have had


@dataclass(frozen=True)
class Checkpoint:
    step: int
    evaluation: Evaluation | None
    progress: dict[str, Any]
    checksums: dict[str, int] = field(default_factory=dict)

    @property
    def calibration(self) -> list[float]:
        """Without an evaluation, that of the run which chose the length, if any did."""
        return self.evaluation.calibration if self.evaluation else list(self.progress["calibration"])


def best(checkpoints: Sequence[Checkpoint]) -> Checkpoint:
    """The best by validation, else the last."""
    merits = {
        position: c.evaluation.merit
        for position, c in enumerate(checkpoints)
        if c.evaluation and (c.evaluation.scheduled or c is checkpoints[-1])
    }
    return checkpoints[max(reversed(merits), key=merits.__getitem__, default=-1)]


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.whole: list[Checkpoint] = []  # oldest first, as of the last `scan` or `save`
        self._faulty: list[int] = []

    def _file(self, step: int, suffix: str) -> Path:
        return self.folder / f"ckpt-{step}{suffix}"

    def _listed(self) -> set[int]:
        """The steps that have a JSON file, or that the `checkpoint` file points to."""
        names = [path.name for path in self.folder.iterdir()] if self.folder.is_dir() else []
        steps = {int(match[1]) for name in names if (match := re.fullmatch(r"ckpt-(\d+)\.json", name))}
        with suppress(FileNotFoundError):
            text = (self.folder / STATE).read_text(errors="replace")
            if re.fullmatch(r'(\w+: "ckpt-\d+"\n)+', text):
                return steps | set(map(int, re.findall(r"\d+", text)))
            log.warning("%s is damaged; going by the checkpoints themselves.", self.folder / STATE)
        return steps

    def _verify(self, step: int) -> Checkpoint | str:
        """The checkpoint, or what is wrong with it."""
        file = self._file(step, ".json")
        try:
            values = files.unseal(files.read_json(file))
            for suffix, checksum in values["checksums"].items():
                if files.checksum(file := self._file(step, suffix)) != checksum:
                    raise ValueError
        except PermissionError as error:
            raise SetupError(f"Cannot read {file}: {error.strerror}. Check its permissions.") from None
        except (OSError, ValueError) as error:
            return f"{file.name} is {'missing' if isinstance(error, FileNotFoundError) else 'damaged'}"
        values = migration.upgrade_checkpoint(values)
        values["evaluation"] = values["evaluation"] and Evaluation(**values["evaluation"])
        return Checkpoint(**values)

    def scan(self) -> list[Checkpoint]:
        """Finds the whole checkpoints and names the others. Safe beside a writer, which may prune meanwhile."""
        found: dict[int, Checkpoint | str] = {}
        listed = self._listed()
        while not listed <= found.keys():
            found |= {step: self._verify(step) for step in sorted(listed - found.keys(), reverse=True)}
            if any(isinstance(found[step], str) for step in listed):
                listed = self._listed()
        faults = [fault for step in sorted(listed) if isinstance(fault := found[step], str)]
        self.whole = [whole for step in sorted(listed) if isinstance(whole := found[step], Checkpoint)]
        self._faulty = [step for step in listed if isinstance(found[step], str)]
        if faults and not self.whole:
            raise SetupError(
                f"No checkpoint in {self.folder} is whole: {'; '.join(faults)}. Nothing was changed. "
                "Restore the files from a copy, or start anew with another --logdir."
            )
        if faults:
            steps = self.whole[-1].step, best(self.whole).step
            log.warning(
                "Checkpoint %s. Falling back on the others: the newest is step %d, the best step %d.",
                "; ".join(faults),
                *steps,
            )
        return self.whole

    def read(self, checkpoint: Checkpoint) -> dict[str, Any]:
        """Its arrays by name. Raises FileNotFoundError if a writer has pruned it since the scan."""
        import tensorflow as tf

        with tempfile.TemporaryDirectory() as scratch:
            link = Path(scratch, "link")  # TensorFlow would take a name such as `run [1]` for a pattern
            link.symlink_to(self.folder.absolute())
            try:
                reader = tf.train.load_checkpoint(str(link / self._file(checkpoint.step, "").name))
                return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}
            except tf.errors.OpError as error:
                raise FileNotFoundError(self._file(checkpoint.step, "")) from error

    def save(self, checkpoint: Checkpoint, tensors: Mapping[str, Any], keep: int) -> None:
        """Saving a step again only replaces its JSON file, since the tensors are the same."""
        earlier = [c for c in self.whole if c.step < checkpoint.step]
        saved = [c.checksums for c in self.whole if c.step == checkpoint.step]
        checkpoint = replace(checkpoint, checksums=saved[0] if saved else self._write(checkpoint.step, tensors))
        files.write_sealed(self._file(checkpoint.step, ".json"), asdict(checkpoint))
        self.whole = [*earlier, checkpoint]
        self.prune(keep)

    def _write(self, step: int, tensors: Mapping[str, Any]) -> dict[str, int]:
        import tensorflow as tf

        prefix = self._file(step, "")
        with files.writing(prefix, tf.errors.OpError):
            self.folder.mkdir(exist_ok=True)
            try:
                tf.raw_ops.SaveV2(
                    prefix=str(prefix),
                    tensor_names=[*tensors, "global_step"],
                    shape_and_slices=[""] * (len(tensors) + 1),
                    tensors=[*map(tf.convert_to_tensor, tensors.values()), tf.constant(step, tf.int64)],
                )
                for suffix in SUFFIXES:
                    files.sync(self._file(step, suffix))
            except (OSError, tf.errors.OpError):
                self._remove_others()
                raise
            return {suffix: files.checksum(self._file(step, suffix)) for suffix in SUFFIXES}

    def prune(self, keep: int) -> None:
        """Keeps the latest few and, for each, the best up to it, which a fall back to it would need."""
        with files.writing(self.folder):
            self._set_aside()
        latest = range(len(self.whole))[-keep:]
        steps = {c.step for end in latest for c in (self.whole[end], best(self.whole[: end + 1]))}
        if len(self.whole) > 1 and (last := self.whole[-1].evaluation) and not last.scheduled:
            steps.add(best(self.whole[:-1]).step)  # the last stops competing if the run is extended
        self.whole = [c for c in self.whole if c.step in steps]
        if self.whole:
            lines = [f'all_model_checkpoint_paths: "ckpt-{c.step}"\n' for c in self.whole]
            files.write(self.folder / STATE, f'model_checkpoint_path: "ckpt-{self.whole[-1].step}"\n{"".join(lines)}')
        if self.folder.is_dir():
            self._remove_others()

    def _set_aside(self) -> None:
        """What is left of a damaged checkpoint may still be of use, so it is moved, not removed."""
        while self._faulty:
            step, aside = self._faulty.pop(), self.folder / "damaged"
            for path in filter(Path.exists, [self._file(step, suffix) for suffix in (".json", *SUFFIXES)]):
                aside.mkdir(exist_ok=True)
                path.replace(aside / path.name)

    def _remove_others(self) -> None:
        """Removes the files of every other checkpoint, those of unfinished saves included."""
        kept = {c.step for c in self.whole}
        for path in sorted(self.folder.iterdir(), key=lambda path: path.suffix != ".json"):
            match = re.fullmatch(r"ckpt-(\d+)\.(json|index|data-00000-of-00001)(\.partial|\.tempstate\d+)?", path.name)
            if match and (int(match[1]) not in kept or match[3]):
                path.unlink()
