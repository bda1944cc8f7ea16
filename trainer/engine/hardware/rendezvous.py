"""Waits for a cluster's workers. TensorFlow's own wait has no end, heeds no signal and stops every Python thread."""

import faulthandler
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from trainer.config.cluster import Cluster
from trainer.config.errors import RunError, some

REMEDY = "Start every worker, with the same `cluster` in TF_CONFIG"


def _address(cluster: Cluster, rank: int) -> tuple[str, int]:
    host, _, port = list(cluster.addresses.values())[rank].rpartition(":")
    return host.strip("[]"), int(port)


def silent(cluster: Cluster, ranks: Iterable[int]) -> list[int]:
    """Those of the ranks whose ports take no connection."""

    def unanswered(rank: int) -> list[int]:
        with suppress(OSError, ValueError), socket.create_connection(_address(cluster, rank), timeout=2):
            return []
        return [rank]

    with ThreadPoolExecutor(64) as pool:
        return [rank for found in pool.map(unanswered, ranks) for rank in found]


def wait_for_all(cluster: Cluster, timeout: float) -> None:
    """Holds this worker's port open, reading nothing from it, until each of the others has been seen to do so."""
    deadline, both = time.monotonic() + timeout, socket.has_dualstack_ipv6()
    family, port = socket.AF_INET6 if both else socket.AF_INET, _address(cluster, cluster.rank)[1]
    try:
        listener = socket.create_server(("", port), family=family, backlog=4096, dualstack_ipv6=both)
    except OSError as error:
        own, cause = cluster.name(cluster.rank), os.strerror(error.errno or 0)
        raise RunError(f"{own} cannot open its port: {cause}. Free it, or change TF_CONFIG.") from None
    with listener:
        missing = cluster.others
        while missing := silent(cluster, missing):
            if time.monotonic() > deadline:
                names = some(map(cluster.name, missing), 8)
                raise RunError(f"{names} did not answer within {timeout:g} s. {REMEDY}, or raise --worker_timeout.")
            time.sleep(0.2)


@contextmanager
def or_exit(seconds: float) -> Iterator[None]:
    """Ends the process with status 1 if the work inside takes too long.

    That takes faulthandler's timer, which needs no Python thread, and another process to say why.
    """
    message = f"error: A worker answered, but did not join the cluster. {REMEDY}."
    speaker = [
        sys.executable,
        "-I",
        "-S",
        "-c",
        "import sys; sys.stdin.buffer.read() and sys.exit(sys.argv[1])",
        message,
    ]
    with subprocess.Popen(speaker, stdin=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdin
        faulthandler.dump_traceback_later(seconds, exit=True, file=process.stdin.fileno())
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()
