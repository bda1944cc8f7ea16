"""What this machine can do. Needs no TensorFlow."""

import os
import resource
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path


@dataclass(frozen=True)
class Machine:
    cores: int
    bfloat16: bool  # whether the processor multiplies it natively
    gpus: int = 0  # that TensorFlow can use

    @classmethod
    def here(cls, gpus: int) -> "Machine":
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        with suppress(OSError, ValueError):  # a container's quota; "max" where there is none
            quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
            cores = max(1, min(cores, round(quota / period)))
        features: set[str] = set()
        with suppress(OSError):
            features = set(Path("/proc/cpuinfo").read_text().split())
        return cls(cores, bool(features & {"avx512_bf16", "amx_bf16"}), gpus)


def memory() -> int:
    """The most bytes that this process may take: the machine's, or a container's or `ulimit`'s if that is less."""
    page = os.sysconf("SC_PAGE_SIZE")
    limits = [os.sysconf("SC_PHYS_PAGES") * page]
    for file in ("memory.max", "memory/memory.limit_in_bytes"):  # cgroup v2 and v1; "max" where there is no limit
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", file).read_text()))
    for kind, field in ((resource.RLIMIT_AS, 0), (resource.RLIMIT_DATA, 5)):  # these count what is only reserved, too
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            with suppress(OSError):
                limits.append(limit - int(Path("/proc/self/statm").read_text().split()[field]) * page)
    return min(limits)


def why_no_gpu() -> str | None:
    """Why TensorFlow finds no GPU, on a machine that has NVIDIA's driver."""
    if not (program := shutil.which("nvidia-smi")):
        return None
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) in ("", "-1"):
        return f"CUDA_VISIBLE_DEVICES={visible} hides every GPU. Unset it, or give --device=cpu."
    try:
        listed = subprocess.run([program, "-L"], capture_output=True, text=True, errors="replace", timeout=20)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"nvidia-smi does not answer ({error}). Check NVIDIA's driver."
    first = (listed.stdout + listed.stderr).strip().partition("\n")[0]
    if listed.returncode or not first.startswith("GPU"):
        return f"nvidia-smi says: {first.rstrip('.')}. Check NVIDIA's driver."
    gpu = first.partition(": ")[2].partition(" (UUID")[0]
    if not any((found.name or "").startswith("nvidia-cudnn") for found in metadata.distributions()):
        return f"The {gpu} needs the CUDA libraries. Run `make train-gpu`, or `pip install -e '.[gpu]'` in the project."
    hidden = f"CUDA_VISIBLE_DEVICES={visible} may name no GPU, or the" if visible else "The"
    return (
        f"TensorFlow cannot use the {gpu}. {hidden} driver may be too old for the CUDA libraries. "
        "With TF_CPP_MIN_LOG_LEVEL=0, TensorFlow says what failed."
    )
