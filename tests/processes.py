"""The command in a process of its own, without the seconds that each new one takes to import TensorFlow."""

import ctypes
import json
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


def _command(arguments, prepare, out, err):
    for descriptor, path in ((1, out), (2, err)):
        os.dup2(os.open(path, os.O_WRONLY), descriptor)
    if prepare:
        prepare()
    sys.argv = ["trainer", *arguments]
    run()


def become_worker(inside, addresses, index):
    """What `scripts.cluster.start` does for a new process, done to this one."""
    holder = inside[1].removeprefix("--target=")
    for kind in ("user", "net"):
        if ctypes.CDLL(None).setns(os.open(f"/proc/{holder}/ns/{kind}", os.O_RDONLY), 0):
            raise OSError("The private network cannot be entered.")
    os.environ["TF_CONFIG"] = json.dumps({"cluster": {"worker": addresses}, "task": {"type": "worker", "index": index}})


class Forked:
    """Used like a `subprocess.Popen` with captured streams. The process first calls `prepare`, which must pickle."""

    def __init__(self, *arguments, prepare=None):
        self._streams = [tempfile.NamedTemporaryFile() for _ in range(2)]  # noqa: SIM115
        names = [stream.name for stream in self._streams]
        self._process = FORKS.Process(target=_command, args=(list(map(str, arguments)), prepare, *names), daemon=True)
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
