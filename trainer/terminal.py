"""What is said on standard error while work goes on: lines, warnings and progress."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from datetime import timedelta
from pathlib import Path
from typing import TypeVar

log = logging.getLogger(__name__)

SECONDS_BEFORE_BAR, SECONDS_BETWEEN_LINES = 0.1, 5.0
Item = TypeVar("Item")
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


class _Dispatcher(logging.Handler):
    """Hands each record to the innermost transcript of its thread, or else to the one that was opened last."""

    def __init__(self) -> None:
        super().__init__()
        self._logger = logging.getLogger("trainer")
        self._open: list[tuple[int, Transcript]] = []
        self._changing = threading.Lock()
        self._before = logging.NOTSET, True

    def own(self) -> Transcript | None:
        return next((it for thread, it in reversed(self._open) if thread == threading.get_ident()), None)

    def emit(self, record: logging.LogRecord) -> None:
        if transcript := self.own() or next((it for _, it in reversed(self._open)), None):
            transcript.handle(record)

    def add(self, transcript: Transcript) -> None:
        with self._changing:
            if not self._open:
                self._before = self._logger.level, self._logger.propagate
                self._logger.setLevel(self._logger.level or logging.INFO)
                self._logger.propagate = False
                self._logger.addHandler(self)
            self._open = [*self._open, (threading.get_ident(), transcript)]

    def remove(self, transcript: Transcript) -> None:
        with self._changing:
            self._open = [entry for entry in self._open if entry[1] is not transcript]
            if not self._open:
                self._logger.removeHandler(self)
                self._logger.setLevel(self._before[0])
                self._logger.propagate = self._before[1]


_DISPATCHER = _Dispatcher()
_SHOWS_PROGRESS = ContextVar("shows_progress", default=True)


@contextmanager
def reporting(shows: Shows | None = None) -> Iterator[Transcript]:
    """Shows the package's log. A program can quieten it with logging.getLogger("trainer").setLevel(...).

    `shows` picks the lines to print, also within any `reporting` inside this one. Threads may each have their own.
    """
    outer = _DISPATCHER.own()
    transcript = Transcript(shows or (outer.shows if outer else None))
    _DISPATCHER.add(transcript)
    try:
        yield transcript
    finally:
        _DISPATCHER.remove(transcript)


@contextmanager
def only_progress() -> Iterator[None]:
    """For work that repeats what has been reported already."""
    outer = transcript.shows if (transcript := _DISPATCHER.own()) else None
    with reporting(lambda record: hasattr(record, "progress") and (not outer or outer(record))):
        yield


@contextmanager
def progress(label: str, total: int, done: int = 0) -> Iterator[Update]:
    """A bar on a terminal, and elsewhere a line now and then, whose record has the field `progress`.

    Work that is over within a moment shows neither.
    """
    started = shown = time.monotonic()
    bar: Update | None = None

    def update(now: int, remark: str) -> None:
        nonlocal shown, bar
        if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
            if bar or time.monotonic() - started >= SECONDS_BEFORE_BAR:
                bar = bar or held.enter_context(_bar(label, total, done))
                bar(now, remark)
        elif time.monotonic() - shown >= SECONDS_BETWEEN_LINES and now > done:
            shown = time.monotonic()
            left = timedelta(seconds=round((shown - started) * (total - now) / (now - done)))
            remark = f"{remark}  {left} left".strip()
            log.info("%-10s %s/%s  %s", label, f"{now:,}", f"{total:,}", remark, extra={"progress": True})

    with ExitStack() as held:
        yield update if _SHOWS_PROGRESS.get() else lambda now, remark: None


@contextmanager
def without_progress() -> Iterator[None]:
    """For a step of some larger work, which shows its own."""
    token = _SHOWS_PROGRESS.set(False)
    try:
        yield
    finally:
        _SHOWS_PROGRESS.reset(token)


def tracked(label: str, items: Sequence[Item]) -> Iterator[Item]:
    """The items, with progress shown as they are taken."""
    with progress(label, len(items)) as update:
        for done, item in enumerate(items):
            update(done, "")
            yield item


@contextmanager
def _bar(label: str, total: int, done: int) -> Iterator[Update]:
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
