"""Fetching a named data set into the cache folder, once."""

import logging
from collections.abc import Mapping
from pathlib import Path

import pooch
import requests

from trainer import terminal
from trainer.config.errors import InputError
from trainer.data.scratch import cache_folder

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 20


def fetch(name: str, url: str, sha256: Mapping[str, str]) -> Path:
    """The folder that holds the files. Any that is absent or fails its checksum is downloaded."""
    folder = cache_folder() / name
    pooch.get_logger().setLevel("WARNING")
    by_hand = f"put {', '.join(sha256)} from {url} in {folder}"
    try:
        for file, checksum in sha256.items():
            pooch.retrieve(url + file, f"sha256:{checksum}", file, folder, downloader=_download)
    except OSError as error:  # requests' errors too
        raise InputError(
            f"Cannot download {url}{file} ({error.strerror or type(error).__name__}). If this machine is "
            f"offline, {by_hand}, or use --data=mnist, which needs no network."
        ) from error
    except ValueError as error:
        raise InputError(
            f"The download of {url}{file} does not match its checksum, and was discarded. Try again, or {by_hand}."
        ) from error
    return folder


def _download(url: str, output: str, cache: object) -> None:
    """A downloader for pooch, which checks the file and then moves it into place."""
    log.info("Downloading %s", url)
    with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS) as response, Path(output).open("wb") as file:
        response.raise_for_status()
        with terminal.progress("download", int(response.headers.get("content-length", 0)) >> 20) as update:
            for block in response.iter_content(1 << 20):
                file.write(block)
                update(file.tell() >> 20, "MiB")
