"""Runs a multi_worker cluster on this machine, each worker on its own share of the cores.

    python -m scripts.cluster [--workers=2] [--trusted_network] TRAINER_FLAGS

TensorFlow's worker server takes orders from anyone who can reach its port. So the workers run in a network
namespace of their own, which also means that they cannot download anything.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

from scripts.measuring import TRAINER

FIRST_PORT = 23456
UNSHARE = ["unshare", "--user", "--map-root-user", "--net"]
# Switches the loopback on (SIOCSIFFLAGS, IFF_UP), then keeps the namespace alive until its input closes.
HOLD = """
import fcntl, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sh22x", b"lo", 1))
print(flush=True)
sys.stdin.read()
"""


def can_isolate():
    tools = shutil.which("unshare") and shutil.which("nsenter")
    return (
        bool(tools)
        and subprocess.run([*UNSHARE, sys.executable, "-c", HOLD], input=b"", capture_output=True).returncode == 0
    )


@contextmanager
def private_network(within=()):
    """Yields the words that run a command in a new network. It has a loopback and no way out."""
    start = [*within, "unshare", "--net"] if within else UNSHARE
    with subprocess.Popen(
        [*start, sys.executable, "-c", HOLD], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as holder:
        if not holder.stdout.readline():
            raise RuntimeError("No network namespace could be made.")
        yield ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]


@contextmanager
def two_hosts():
    """Two private networks with a cable between them: each one's address, and the words that enter it."""
    with private_network() as first, private_network(first) as second:
        peer = second[1].removeprefix("--target=")
        subprocess.run(
            [*first, "ip", "link", "add", "cable", "type", "veth", "peer", "cable", "netns", peer], check=True
        )
        hosts = {"10.0.0.1": first, "10.0.0.2": second}
        for address, inside in hosts.items():
            subprocess.run([*inside, "ip", "address", "add", f"{address}/24", "dev", "cable"], check=True)
            subprocess.run([*inside, "ip", "link", "set", "cable", "up"], check=True)
        yield hosts


def loopback(workers):
    return [f"127.0.0.1:{FIRST_PORT + index}" for index in range(workers)]


def start(inside, addresses, index, command, cores=None, env=None, **options):
    """One worker, in the network that `inside` enters."""
    task = {"cluster": {"worker": addresses}, "task": {"type": "worker", "index": index}}
    pinned = ["taskset", "--cpu-list", ",".join(map(str, cores))] if cores else []
    environment = os.environ | {"TF_CONFIG": json.dumps(task)} | (env or {})
    return subprocess.Popen([*inside, *pinned, *map(str, command)], env=environment, **options)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--trusted_network", action="store_true", help="open the ports where no namespace can be made")
    options, flags = parser.parse_known_args()
    isolated = can_isolate()
    if options.workers < 1:
        parser.error("--workers must be at least 1.")
    if not (isolated or options.trusted_network):
        parser.error(
            "no private network can be made here, and anyone who reaches a worker's port can run code as you. "
            "If everyone on this machine and its network is trusted, add --trusted_network."
        )
    cores = sorted(os.sched_getaffinity(0)) if shutil.which("taskset") else []
    command, count = [*TRAINER, "--strategy=multi_worker", *flags], options.workers
    with private_network() if isolated else nullcontext([]) as inside:
        workers = [
            start(
                inside, loopback(count), index, command, cores[index::count] if len(cores) >= count else None, **quiet
            )
            for index in range(count)
            for quiet in [dict(stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) if index else {}]
        ]
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda number, frame: [worker.send_signal(number) for worker in workers])
        with ThreadPoolExecutor(count) as pool:
            said = list(pool.map(lambda worker: worker.communicate()[1], workers))
    for index, worker in enumerate(workers):
        if worker.returncode != workers[0].returncode:
            print(f"worker {index} ended with status {worker.returncode}:\n{said[index][-2000:]}", file=sys.stderr)
    statuses = [worker.returncode if worker.returncode >= 0 else 128 - worker.returncode for worker in workers]
    sys.exit(next(filter(None, statuses), 0))


if __name__ == "__main__":
    main()
