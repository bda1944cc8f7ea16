"""The devices that train one model, behind `tf.distribute`. `workers.py` extends this to several processes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

import tensorflow as tf

from trainer.config.cluster import Cluster
from trainer.config.settings import Plan

T = TypeVar("T")


class DistributedContext:
    """A replica is a copy of the model with a share of each batch. Without a strategy there is one."""

    cluster: Cluster | None = None
    rank, size = 0, 1  # among the processes

    def __init__(self, plan: Plan, names: Mapping[str, str], strategy: tf.distribute.Strategy | None = None) -> None:
        self.plan, self._strategy = plan, strategy
        self.names = names  # TensorFlow's name for each of the plan's devices
        self.device = names[plan.device[0]]
        devices = strategy.extended.worker_devices if strategy else list(names.values())[:1]
        self.replicas = len(devices) * self.size
        self.own = dict(enumerate(devices, self.rank * len(devices)))  # this process's replicas, and their devices

    def scope(self) -> AbstractContextManager[Any]:
        """Each replica gets its own copy of the variables that are made in here."""
        return self._strategy.scope() if self._strategy else nullcontext()

    def run(self, work: Callable[[int], T]) -> T:
        """Traces `work(replica)` on each of this process's devices, and returns the first one's result."""
        if not self._strategy:
            return work(0)

        def on_replica() -> T:
            return work(int(tf.get_static_value(tf.distribute.get_replica_context().replica_id_in_sync_group)))

        first: T = self._strategy.experimental_local_results(self._strategy.run(on_replica))[0]
        return first

    def all_reduce(self, tensors: T) -> T:
        """Within `run`: each tensor's sum over all replicas."""
        if not self._strategy:
            return tensors
        with tf.name_scope("all_reduce"):
            summed: T = tf.distribute.get_replica_context().all_reduce(
                "sum", tf.nest.map_structure(tf.identity, tensors)
            )
        return summed

    def gather(self, value: T) -> list[T]:
        """Every process's value, by rank. All must call this, and `from_chief`, in the same order."""
        return [value]

    def from_chief(self, work: Callable[[], T]) -> T:
        """The chief alone does the work. All get its result, or its error."""
        return work()

    @contextmanager
    def sharing_failures(self) -> Iterator[None]:
        """A failure in here ends the other processes' work too, and theirs becomes a RunError."""
        yield

    def close(self) -> None:
        """The last call, so that no process ends while another still waits for its last message."""
