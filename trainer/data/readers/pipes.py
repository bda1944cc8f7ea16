"""Data that can be read only once: standard input, or another pipe."""

import shutil
import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from trainer.config.errors import InputError
from trainer.config.settings import STANDARD_INPUT
from trainer.data.scratch import scratch_folder
from trainer.data.table import Source


def is_pipe(data: str) -> bool:
    return data == STANDARD_INPUT or Path(data).is_fifo()


def read(data: str, read_file: Callable[[Path], Source]) -> Source:
    """Readers look at a file more than once, so they are given a copy. Results and errors name the pipe."""
    name, piped = ("standard input", True) if data == STANDARD_INPUT else (data, False)
    with scratch_folder() as folder, nullcontext(sys.stdin.buffer) if piped else Path(data).open("rb") as pipe:
        copy = folder / Path(name).name
        with copy.open("wb") as file:
            if not pipe.isatty():
                shutil.copyfileobj(pipe, file)
        if not copy.stat().st_size:
            raise InputError(f"No data came from {name}. Pipe it in, or give a file: a pipe is read only once.")
        try:
            source = read_file(copy)
        except InputError as error:
            raise InputError(str(error).replace(str(copy), name)) from error
    return replace(source, train=replace(source.train, source=name))
