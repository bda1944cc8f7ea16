"""The failures that users are expected to meet. Each message names the cause and the remedy."""

import difflib
import importlib
from collections.abc import Iterable


class TrainerError(Exception):
    """The base of every expected failure; the command prints it without a traceback."""

    exit_status = 1


class InputError(TrainerError):
    """A setting, a data file or a run folder cannot be used as given."""

    exit_status = 2


class RunError(TrainerError):
    """The input was accepted, but the work failed."""


class SetupError(InputError):
    """A device or the run's folder cannot be used, whatever is trained."""


class WriteError(RunError):
    """A file could not be written, as on a full disk."""


class NoScoreError(RunError):
    """The validation split does not yield the score that is to pick the best checkpoint."""


class Interrupted(TrainerError):
    """A signal stopped the run, after it was saved."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.signal_number, self.exit_status = signal_number, 128 + signal_number


def require_extra(extra: str, modules: Iterable[str], user: str) -> None:
    """Refuses `user`, a command or a flag, unless the `modules` that the extra installs can be imported."""
    try:
        for module in modules:
            importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{user} needs the `{extra}` extra ({error}). Reinstall with it, as in: pip install -e '.[{extra}]'"
        ) from None


def some(names: Iterable[object], most: int) -> str:
    """A list that is short enough for a message: `a, b, c and 12 more`."""
    listed = list(names)
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(map(str, listed[:most])) + rest


def suggest(name: str, known: Iterable[str], prefix: str = "", otherwise: str = "") -> str:
    """The end of a message about an unknown name: its nearest match, or else the choices."""
    names = list(known)
    by_lower_case = {candidate.lower(): candidate for candidate in names}
    if close := difflib.get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean {prefix}{by_lower_case[close[0]]}?"
    return otherwise or f"Choose from: {some(names, 30)}."
