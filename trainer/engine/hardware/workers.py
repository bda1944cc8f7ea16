"""Several processes as one distributed context, on MultiWorkerMirroredStrategy.

TensorFlow's coordination service watches their heartbeats, and breaks off the others' collectives
when one falls silent.
"""

import functools
import logging
import os
import pickle
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf
from tensorflow.compiler.xla.tsl.protobuf.coordination_config_pb2 import CoordinatedJob
from tensorflow.python.eager import context as eager

from trainer.config.cluster import Cluster
from trainer.config.errors import InputError, Interrupted, RunError
from trainer.config.settings import Plan
from trainer.data.table import Array
from trainer.engine import runtime, signals
from trainer.engine.hardware import rendezvous
from trainer.engine.hardware.context import DistributedContext

log = logging.getLogger(__name__)

T = TypeVar("T")
AGAIN = "Start all the workers again, and they resume from the last checkpoint."


class MultiWorkerContext(DistributedContext):
    cluster: Cluster

    def __init__(self, plan: Plan, names: Mapping[str, str], cluster: Cluster) -> None:
        self.cluster, self.rank, self.size = cluster, cluster.rank, len(cluster.addresses)
        log.info("cluster    %s of %d", cluster.name(self.rank), self.size)
        super().__init__(plan, names, _connect(cluster, plan.worker_timeout))
        self._sum = tf.function(self._summed, [tf.TensorSpec([None], tf.int64)], autograph=False)
        self._shared: BaseException | None = None  # the last error that all workers were given
        self._broken = False

    def _summed(self, words: tf.Tensor) -> tf.Tensor:
        return self.run(lambda replica: self.all_reduce(words * int(replica == min(self.own))))

    def gather(self, value: T) -> list[T]:
        """Each fills its own stretch of a row of zeros, and the rows are summed.

        Unpickling trusts the other workers, as TensorFlow's server already does.
        """
        content = pickle.dumps(value)
        own = np.frombuffer(content + bytes(-len(content) % 8), np.int64)
        ends = np.cumsum(self._add((np.arange(self.size) == self.rank) * len(own)))
        row = np.pad(own, (ends[self.rank] - len(own), ends[-1] - ends[self.rank]))
        return [pickle.loads(part.tobytes()) for part in np.split(self._add(row), ends[:-1])]

    def _add(self, words: Array) -> Array:
        return np.asarray(self._sum(tf.constant(words, tf.int64)))

    def from_chief(self, work: Callable[[], T]) -> T:
        outcome: Any = None
        try:
            outcome = work() if self.rank == 0 else None
        except (InputError, RunError) as error:
            outcome = error
        result: T = self.gather(outcome)[0]
        if isinstance(result, Exception):
            self._shared = result
            raise result
        return result

    @contextmanager
    def sharing_failures(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if isinstance(error, tf.errors.OpError) and "Collective" in error.message:
                self._shared, self._broken = RunError(self._explain(error.message)), True
                raise self._shared from error
            if error is not self._shared and not isinstance(error, Interrupted):
                self._tell(error)
            raise

    def close(self) -> None:
        with suppress(tf.errors.OpError):
            if not self._broken:
                self.gather(None)

    def _tell(self, error: BaseException) -> None:
        what = str(error) if isinstance(error, Exception) else "It was stopped before training began."
        self._shared, self._broken = error, True
        with suppress(tf.errors.OpError):
            eager.context().report_error_to_cluster(tf.errors.ABORTED, f"<<{self.cluster.name(self.rank)}: {what}>>")

    def _explain(self, message: str) -> str:
        if told := re.search(r"<<(.*?)>>", message, re.DOTALL):
            return f"The run failed on {told[1]}"
        if re.search("has size|same number of devices", message):
            return "The workers have different numbers of GPUs. Give each as many, with --device."
        tasks = list(self.cluster.addresses)
        named = {(job, int(index)) for job, index in re.findall(r"/job:(\w+)(?:/replica:0)?/task:(\d+)", message)}
        others = self.cluster.others
        lost = [rank for rank in others if tasks[rank] in named or len(others) == 1]
        lost = lost or rendezvous.silent(self.cluster, others)
        return f"Lost contact with {', '.join(map(self.cluster.name, lost)) or 'another worker'}. {AGAIN}"


@functools.cache  # a process has one server, so a later call from Python joins the same cluster
def _connect(cluster: Cluster, timeout: float) -> tf.distribute.Strategy:
    os.environ.setdefault("grpc_proxy", "")  # gRPC would send the workers' traffic to `http_proxy`
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
        tf.train.ClusterSpec(cluster.jobs),
        task_type=cluster.job,
        task_id=cluster.index,
        num_accelerators={"GPU": len(tf.config.get_visible_devices("GPU"))},
    )
    eager.context().configure_coordination_service(
        "standalone",
        f"/job:{next(iter(cluster.addresses))[0]}/replica:0/task:0",
        heartbeat_timeout_in_ms=round(1000 * min(max(timeout / 2, 5), 30)),
        coordinated_jobs=[CoordinatedJob(name=job, num_tasks=len(tasks)) for job, tasks in cluster.jobs.items()],
    )
    rendezvous.wait_for_all(cluster, timeout)
    try:
        with rendezvous.or_exit(timeout), signals.fatal(), runtime.quietly(show_on_failure=False):
            return tf.distribute.MultiWorkerMirroredStrategy(resolver)
    except RuntimeError as error:
        raise RunError("TensorFlow has already started in this process. A worker needs a new one.") from error
    except tf.errors.OpError as error:
        cause = error.message.partition("\n")[0].rstrip(".")
        raise RunError(
            f"{cluster.name(cluster.rank)} cannot join the cluster: {cause}. {rendezvous.REMEDY}."
        ) from error
