"""The workers of a multi_worker run, as TF_CONFIG lists them."""

import json
import os
import re
from dataclasses import dataclass, field
from typing import Any, Self

from trainer.config.errors import InputError

JOBS = ("chief", "worker")  # in the order of their ranks
EXAMPLE = '{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}'


def _is_address(text: str) -> bool:
    match = re.fullmatch(r"\S+:(\d{1,5})", text, re.ASCII)
    return match is not None and 0 < int(match[1]) < 2**16


@dataclass(frozen=True)
class Cluster:
    jobs: dict[str, list[str]] = field(hash=False)  # each task's host:port
    job: str  # of this process
    index: int

    @classmethod
    def from_environment(cls) -> Self:
        if not (text := os.environ.get("TF_CONFIG", "").strip()):
            raise InputError(
                f"--strategy=multi_worker needs the cluster in TF_CONFIG, as in {EXAMPLE}. "
                "Set it, or train on this machine alone with --strategy=single."
            )
        try:
            return cls._parse(json.loads(text))
        except (ValueError, RecursionError) as error:
            raise InputError(f"TF_CONFIG cannot be used: {error}. It should look like {EXAMPLE}.") from None

    @classmethod
    def _parse(cls, values: Any) -> Self:
        match values:
            case {"cluster": dict(jobs), "task": {"type": str(job), "index": int() | str() as index}}:
                cluster = cls({name: tasks for name, tasks in jobs.items() if tasks}, job, int(index))
            case _:
                raise ValueError("it needs a `cluster`, and a `task` with a `type` and an `index`")
        for name, tasks in cluster.jobs.items():
            if name not in JOBS or not isinstance(tasks, list):
                raise ValueError(f"its `cluster` holds {name!r}, and takes only lists named `worker` and `chief`")
        addresses = list(cluster.addresses.values())
        for address in addresses:
            if not isinstance(address, str) or not _is_address(address):
                raise ValueError(f"{address!r} is not HOST:PORT")
            if addresses.count(address) > 1:
                raise ValueError(f"it lists {address} twice")
        if len(cluster.jobs.get("chief", ())) > 1:
            raise ValueError("it has more than one `chief`")
        if (job, cluster.index) not in cluster.addresses:
            raise ValueError(f"this task is {job} {index}, which its `cluster` lacks (indexes count from 0)")
        return cluster

    @property
    def addresses(self) -> dict[tuple[str, int], str]:
        """By (job, index), in the order of their ranks."""
        return {(job, index): address for job in JOBS for index, address in enumerate(self.jobs.get(job, ()))}

    @property
    def rank(self) -> int:
        """0 for the chief."""
        return list(self.addresses).index((self.job, self.index))

    @property
    def others(self) -> list[int]:
        return sorted(set(range(len(self.addresses))) - {self.rank})

    def name(self, rank: int) -> str:
        (job, index), address = list(self.addresses.items())[rank]
        return f"{job} {index} ({address})"
