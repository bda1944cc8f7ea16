"""The command in a process of its own, without the seconds that each new one takes to import TensorFlow."""

import multiprocessing
import os
import signal
import sys
import tempfile
from pathlib import Path

from trainer.cli.main import run

# The server imports these once. It never starts TensorFlow, so each fork chooses its own threads and devices.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["trainer.api.launch", "trainer.cli.main"])


def _command(arguments, out, err):
    for descriptor, path in ((1, out), (2, err)):
        os.dup2(os.open(path, os.O_WRONLY), descriptor)
    sys.argv = ["trainer", *arguments]
    run()


class Forked:
    """Starts the command, and is used like a `subprocess.Popen` whose streams are captured."""

    def __init__(self, *arguments):
        self._streams = [tempfile.NamedTemporaryFile() for _ in range(2)]  # noqa: SIM115
        names = [stream.name for stream in self._streams]
        self._process = FORKS.Process(target=_command, args=(list(map(str, arguments)), *names), daemon=True)
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def communicate(self, timeout=200):
        self._process.join(timeout)
        assert self.poll() is not None, f"still running after {timeout} s"
        return [Path(stream.name).read_bytes() for stream in self._streams]
