"""Trains neural networks from one command.

The functions here do what the commands of the same name do, and `load` keeps a run ready for many calls.
"""

import importlib
from typing import TYPE_CHECKING, Any

from trainer.config.errors import InputError, Interrupted, RunError, TrainerError

if TYPE_CHECKING:
    from trainer.api.comparison import compare as compare
    from trainer.api.conversion import convert as convert
    from trainer.api.evaluation import evaluate as evaluate
    from trainer.api.explanation import explain as explain
    from trainer.api.exporting import export as export
    from trainer.api.generation import generate as generate
    from trainer.api.inspection import inspect as inspect
    from trainer.api.loading import load as load
    from trainer.api.prediction import predict as predict
    from trainer.api.sweeping.start import sweep as sweep
    from trainer.api.training import train as train

__version__ = "0.1.0"
__all__ = ["InputError", "Interrupted", "RunError", "TrainerError"]

# Loaded on first use, so that `trainer --help` pays for none of them.
_MODULES = {
    "compare": "comparison",
    "convert": "conversion",
    "evaluate": "evaluation",
    "explain": "explanation",
    "export": "exporting",
    "generate": "generation",
    "inspect": "inspection",
    "load": "loading",
    "predict": "prediction",
    "sweep": "sweeping.start",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'trainer' has no attribute {name!r}")
    return getattr(importlib.import_module(f"trainer.api.{_MODULES[name]}"), name)
