"""Loads TensorFlow, quickly and quietly. What is set here holds for the rest of the process."""

import ctypes
import gc
import os
import platform
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from trainer.config.errors import InputError


@contextmanager
def quietly(show_on_failure: bool = True) -> Iterator[None]:
    """Holds back what C++ libraries print, and shows it only if the work inside fails."""
    sys.stderr.flush()
    with tempfile.TemporaryFile() as held:
        real = os.dup(2)
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            os.write(real, held.read()[-4000:] if show_on_failure else b"")
            raise
        finally:
            sys.stderr.flush()
            os.dup2(real, 2)
            os.close(real)


def load() -> None:
    if "tensorflow" not in sys.modules:
        os.environ["KERAS_BACKEND"] = "tensorflow"
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # it logs notices as errors; real ones are raised
        if platform.machine() == "x86_64":  # off by default on some processors, where it still halves a CNN's step
            os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
        _keep_freed_memory()
        collecting = gc.isenabled()
        gc.disable()  # the import makes a million objects and no garbage
        try:
            with quietly():
                import tensorflow as tf

                tf.config.list_physical_devices()
                tf.get_logger().setLevel("ERROR")
        finally:
            gc.freeze()
            if collecting:
                gc.enable()
    import keras

    if keras.backend.backend() != "tensorflow":
        raise InputError(f"Keras was already loaded on {keras.backend.backend()}. Set KERAS_BACKEND=tensorflow.")


def _keep_freed_memory() -> None:
    """Stops glibc from handing each step's large buffers back to the system, only to fault them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        libc = ctypes.CDLL(None)
        for option, size in ((mmap_threshold, 32 << 20), (trim_threshold, 256 << 20), (top_pad, 64 << 20)):
            libc.mallopt(option, size)


def release_freed_memory() -> None:
    """What reading the data, or a minute of steps, has left in the gaps of glibc's heap."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
