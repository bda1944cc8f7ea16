"""What is said on standard error while work goes on: lines, warnings and progress."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 5.0
Update = Callable[[int, str], None]  # (how much is done, a remark)
Shows = Callable[[logging.LogRecord], bool]


class Transcript(logging.Handler):
    """Keeps each line for a log file that may not exist yet, and prints those that `shows` lets through."""

    def __init__(self, shows: Shows | None) -> None:
        super().__init__()
        self.shows = shows
        self._unfiled: list[str] = []
        self._file: Path | None = None

    def emit(self, record: logging.LogRecord) -> None:
        line = ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()
        if not self.shows or self.shows(record):
            with suppress(OSError):  # a closed terminal must not end a run
                print(line, file=sys.stderr)
        self.note(line)

    def note(self, line: str) -> None:
        """For the file alone."""
        self._unfiled.append(f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {line}\n")
        if self._file:
            with suppress(OSError), self._file.open("a", encoding="utf-8", errors="backslashreplace") as file:
                file.writelines(self._unfiled)
            self._unfiled.clear()

    def file_in(self, path: Path) -> None:
        self._file = path
        self.note("launched")


@contextmanager
def reporting(shows: Shows | None = None) -> Iterator[Transcript]:
    """Shows the package's log. A program can quieten it with logging.getLogger("trainer").setLevel(...).

    `shows` picks the lines to print, also within any `reporting` inside this one.
    """
    logger = logging.getLogger("trainer")
    outer = next((handler for handler in logger.handlers if isinstance(handler, Transcript)), None)
    transcript = Transcript(shows or (outer.shows if outer else None))
    before = logger.level, logger.propagate, logger.handlers
    logger.setLevel(logger.level or logging.INFO)
    others = [handler for handler in logger.handlers if handler is not outer]
    logger.propagate, logger.handlers = False, [*others, transcript]
    try:
        yield transcript
    finally:
        logger.setLevel(before[0])
        logger.propagate, logger.handlers = before[1:]


@contextmanager
def progress(label: str, total: int, done: int = 0) -> Iterator[Update]:
    """A bar on a terminal, and elsewhere a line now and then, whose record has the field `progress`."""
    if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
        from rich import console
        from rich import progress as bars

        columns = (label, bars.BarColumn(20), bars.MofNCompleteColumn(), "{task.fields[remark]}")
        with bars.Progress(
            *columns,
            bars.TimeRemainingColumn(),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        ) as bar:
            task = bar.add_task(label, total=total, completed=done, remark="")
            yield lambda now, remark: bar.update(task, completed=now, remark=remark)
        return

    started = shown = time.monotonic()

    def update(now: int, remark: str) -> None:
        nonlocal shown
        if time.monotonic() - shown >= SECONDS_BETWEEN_LINES and now > done:
            shown = time.monotonic()
            left = timedelta(seconds=round((shown - started) * (total - now) / (now - done)))
            remark = f"{remark}  {left} left".strip()
            log.info("%-10s %s/%s  %s", label, f"{now:,}", f"{total:,}", remark, extra={"progress": True})

    yield update
