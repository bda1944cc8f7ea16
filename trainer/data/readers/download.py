"""Fetching a named data set into the cache folder, once."""

from collections.abc import Mapping
from pathlib import Path

import pooch
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from trainer.config.errors import InputError
from trainer.data.scratch import cache_folder

TIMEOUT_SECONDS = 20


class _Bar:
    """A rich progress bar with the methods of tqdm's that pooch calls."""

    def __init__(self, progress: Progress, name: str) -> None:
        self.total = 0
        self._progress = progress
        self._task = progress.add_task(name, total=None, visible=False)

    def update(self, count: int) -> None:
        self._progress.start()
        self._progress.update(self._task, total=self.total or None, advance=count, visible=True)

    def reset(self) -> None:
        self._progress.reset(self._task)

    def close(self) -> None:
        self._progress.refresh()


def fetch(name: str, url: str, sha256: Mapping[str, str]) -> Path:
    """The folder that holds the files. Any that is absent or fails its checksum is downloaded."""
    folder = cache_folder() / name
    pooch.get_logger().setLevel("WARNING")
    columns = "Downloading {task.description}", BarColumn(), DownloadColumn(), TimeRemainingColumn()
    progress = Progress(*columns, console=Console(stderr=True), redirect_stdout=False, redirect_stderr=False)
    by_hand = f"put {', '.join(sha256)} from {url} in {folder}"
    try:
        for file, checksum in sha256.items():
            downloader = pooch.HTTPDownloader(_Bar(progress, file), 1 << 20, timeout=TIMEOUT_SECONDS)
            pooch.retrieve(url + file, f"sha256:{checksum}", file, folder, downloader=downloader)
    except OSError as error:  # requests' errors too
        raise InputError(
            f"Cannot download {url}{file} ({error.strerror or type(error).__name__}). If this machine is "
            f"offline, {by_hand}, or use --data=mnist, which needs no network."
        ) from error
    except ValueError as error:
        raise InputError(
            f"The download of {url}{file} does not match its checksum, and was discarded. Try again, or {by_hand}."
        ) from error
    finally:
        if progress.live.is_started:
            progress.stop()
    return folder
