"""What many tests need: small data, the command as a process, and a run's files as stock tools read them."""

import csv
import html
import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np

COMMAND = [sys.executable, "-m", "trainer"]
# XLA's own passes all run, but LLVM does not tune the machine code, which is half the cost of a short compiled run.
QUICK_XLA = "--xla_backend_optimization_level=0"
NO_HUB = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(Path(__file__).with_name("no models"))}
OWN_HUB = "TRAINER_TESTS_OWN_HUB"  # the variable that keeps what those were


def with_hub():
    """The environment for a process that may download models."""
    return {name: it for name, it in (os.environ | json.loads(os.environ[OWN_HUB])).items() if it is not None}


def flags(**settings):
    return [f"--{name}={value}" for name, value in settings.items()]


def command(*arguments, **options):
    """As a user runs it: in a new interpreter, with XLA at full strength."""
    options.setdefault("env", {name: value for name, value in os.environ.items() if value != QUICK_XLA})
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=200, **options)


def write_idx(path, array):
    path.write_bytes(struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.astype("u1").tobytes())


def write_csv(path, columns):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


def read_idx(path):
    content = path.read_bytes()
    shape = struct.unpack_from(f">{content[3]}I", content, 4)
    return np.frombuffer(content, "u1", offset=4 + 4 * content[3]).reshape(shape)


def results(run):
    return json.loads((Path(run) / "results.json").read_text())


def steps_saved(run):
    return sorted(int(path.stem[5:]) for path in (Path(run) / "checkpoints").iterdir() if path.suffix == ".index")


def tensors(run, step=None):
    """A checkpoint through TensorFlow's own reader; by default the one that TensorFlow calls the latest."""
    import tensorflow as tf

    folder = Path(run) / "checkpoints"
    reader = tf.train.load_checkpoint(str(folder / f"ckpt-{step}" if step else folder))
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


def assert_same_bits(first, second):
    assert first.keys() == second.keys()
    assert [name for name in first if first[name].tobytes() != second[name].tobytes()] == []


def curve(run, split, tag):
    """(step, value) pairs through TensorBoard's Python loader."""
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
    from tensorboard.util import tensor_util

    events = EventAccumulator(str(Path(run) / split), tensor_size_guidance={"scalars": 0}).Reload()
    return [(event.step, tensor_util.make_ndarray(event.tensor_proto).item()) for event in events.Tensors(tag)]


def shown(run, split):
    """By tag, each step's tensor."""
    from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
    from tensorboard.util.tensor_util import make_ndarray

    events = EventAccumulator(str(run / split), size_guidance={"tensors": 0}).Reload()
    tags = [tag for tag in events.Tags()["tensors"] if "hparams" not in tag]
    return {tag: {event.step: make_ndarray(event.tensor_proto) for event in events.Tensors(tag)} for tag in tags}


def rows(cells):
    """A table that is `shown`, as one dictionary per row."""
    header, *rest = ([html.unescape(cell.decode()).replace("\xa0", " ") for cell in row] for row in cells)
    return [dict(zip((name.strip("*") for name in header), row, strict=True)) for row in rest]


def snapshot(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name not in (".lock", "train.log"))
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
