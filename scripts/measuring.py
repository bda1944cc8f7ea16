"""Runs a process, and says how long it took and how much memory it held."""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
PEERS = ROOT / "scripts" / "peers"
PEER_PYTHON = ROOT / ".venv-peers" / "bin" / "python"  # see `make peers`
TRAINER = [sys.executable, "-m", "trainer"]


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: float
    printed: str
    complaints: str


def measure(*command: object, status: int = 0, environment: dict[str, str] | None = None) -> Measured:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=out, stderr=err, env=os.environ | (environment or {})
        )
        _, ended, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(ended)
        out.seek(0)
        err.seek(0)
        if process.returncode != status:
            raise RuntimeError(f"{command} ended with status {process.returncode}:\n{err.read()}")
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Measured(seconds, megabytes, out.read(), err.read())


def apart(function, *arguments):
    """Calls it in another process. A child's peak memory starts at its parent's, so the parent must stay small."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def train(*flags: object) -> tuple[Measured, dict]:
    """A whole run in a scratch folder, and its results."""
    with tempfile.TemporaryDirectory() as run:
        measured = measure(*TRAINER, f"--logdir={run}", *flags)
        return measured, json.loads(Path(run, "results.json").read_text())
