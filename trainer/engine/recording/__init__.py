"""What the chief writes as a run goes on: checkpoints, summaries and results."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from trainer.artifacts.checkpoints import Checkpoint
from trainer.artifacts.folder import RunFolder
from trainer.config.errors import Interrupted, RunError
from trainer.data.dataset import Dataset
from trainer.engine.learner import Learner
from trainer.engine.recording.background import Background
from trainer.engine.recording.checkpoint_manager import CheckpointManager
from trainer.engine.recording.progress import Progress
from trainer.engine.recording.results import ResultsWriter
from trainer.engine.recording.summary_writer import SummaryWriter


@dataclass(frozen=True)
class Writers:
    progress: Progress
    checkpoints: CheckpointManager
    summaries: SummaryWriter
    results: ResultsWriter


@contextmanager
def writers(learner: Learner, data: Dataset, folder: RunFolder, start: Checkpoint | None) -> Iterator[Writers]:
    """A failure of the work inside is recorded in results.json."""
    progress, background = Progress.of(start), Background()
    summaries = SummaryWriter(learner, data, folder, progress, background, start.step if start else 0)
    results = ResultsWriter(learner, data, folder, progress, background)
    try:
        yield Writers(progress, CheckpointManager(learner, folder, progress, results, background), summaries, results)
    except Interrupted:
        raise
    except Exception as error:
        background.close()
        with suppress(RunError):
            results.write(results.status("failed", summaries.step), error=str(error))
        raise
    finally:
        background.close()
        summaries.events.close()
