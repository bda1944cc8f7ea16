"""Markdown tables, and the machine that they describe."""

import os
import platform
import re
import statistics
import sys
from pathlib import Path


def processor():
    info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    name = re.search(r"model name\s*: (.*)", info)
    features = [feature for feature in ("avx2", "avx512f", "avx512_bf16", "amx_bf16") if feature in info.split()]
    return ", ".join([name[1] if name else platform.processor(), *features])


def cores():
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def spread(values):
    median = number(statistics.median(values))
    return f"{median} ({number(min(values))} to {number(max(values))})" if len(values) > 1 else median


def seconds(runs):
    return spread([run.seconds for run in runs]) if runs else ""


def ratio(runs, others):
    """Of the median times."""
    if not (runs and others):
        return ""
    return f"{statistics.median(run.seconds for run in runs) / statistics.median(run.seconds for run in others):.2f}"


def peak(runs):
    return f"{max(run.megabytes for run in runs):,.0f}" if runs else ""


def header(*cells):
    row(*cells)
    print("|---" * len(cells) + "|", flush=True)


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def note(text):
    print(text, end="\n\n", flush=True)


def progress(text):
    print(f"  {text}", file=sys.stderr, flush=True)


def has_data(name, folder, path):
    """Says so if `folder` lacks it."""
    if not (present := bool(folder) and (folder / path).exists()):
        note(f"Skipped {name}: " + (f"{folder / path} is absent." if folder else f"it needs {path} in --data."))
    return present
