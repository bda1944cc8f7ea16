"""The ways in which each peer can run a job, and how its process is started."""

import json
import sys
from dataclasses import dataclass, field

from scripts.measuring import PEER_PYTHON, PEERS, ROOT, measure

# glibc keeps freed memory, as trainer has it do.
ALLOCATOR = {
    "MALLOC_MMAP_THRESHOLD_": f"{32 << 20}",
    "MALLOC_TRIM_THRESHOLD_": f"{256 << 20}",
    "MALLOC_TOP_PAD_": f"{64 << 20}",
}
# Compiled programs are kept between rounds. torch.compile does that by itself.
JAX_CACHE = {"JAX_COMPILATION_CACHE_DIR": str(ROOT / ".jax_cache"), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}


@dataclass(frozen=True)
class Peer:
    column: str
    option: str  # its name in --peers
    library: str
    variants: tuple[str, ...]
    environment: dict[str, str] = field(default_factory=dict, hash=False)
    detail: str = ""

    def run(self, *arguments, environment=None):
        """The process's measurements, and the results that it printed."""
        python = sys.executable if self.library == "keras" else PEER_PYTHON
        environment = self.environment | (environment or {})
        measured = measure(python, PEERS / f"with_{self.library}.py", *arguments, environment=environment)
        return measured, [json.loads(line) for line in measured.printed.splitlines()]

    def suited(self, job):
        """The variants that are worth a try on a job with these settings."""
        if job["kind"] == "tree" or (job["model"] == "cnn" and len(job["shape"]) == 2):
            return ["eager"] if "eager" in self.variants else []  # trees and series' convolutions: written only there
        unsuited = {
            "scan": job["ragged"] or job["model"] == "cnn",  # in a loop, convolutions take ten times as long
            "unrolled": job["model"] != "lstm" or job["kind"] != "array" or job["shape"][0] > 64,
        }
        return [variant for variant in self.variants if not unsuited.get(variant)]


KERAS = Peer("Keras", "keras", "keras", ("default",))
KERAS_TUNED = Peer(
    "Keras tuned", "keras", "keras", ("loop", "unrolled", "xla"), ALLOCATOR | {"TF_ENABLE_ONEDNN_OPTS": "1"}
)
KERAS_EIGEN = Peer(
    "Keras tuned", "keras", "keras", ("loop",), ALLOCATOR | {"TF_ENABLE_ONEDNN_OPTS": "0"}, ", no oneDNN"
)
TORCH = Peer("PyTorch", "torch", "torch", ("eager",), ALLOCATOR)
COMPILED = Peer("`torch.compile`", "compile", "torch", ("compile",), ALLOCATOR)
JAX = Peer("JAX", "jax", "jax", ("jit", "scan"), ALLOCATOR)
