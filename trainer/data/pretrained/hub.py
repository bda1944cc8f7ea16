"""Finds the model that --pretrained names, in a folder or on the Hugging Face Hub."""

import errno
import functools
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trainer.config.errors import InputError, SetupError, WriteError
from trainer.data.pretrained.folder import SMALL_FILES, WEIGHTS, ModelFolder

log = logging.getLogger(__name__)


def find(name: str) -> ModelFolder:
    """Downloads only the small files, so that a model that does not suit the data costs little."""
    if Path(name).is_absolute() and not Path(name).is_dir():
        raise InputError(f"--pretrained={name} is not a folder. Give the folder that holds config.json and {WEIGHTS}.")
    model = ModelFolder(name, Path(name)) if Path(name).is_absolute() else _snapshot(name)
    model.check()
    return model


@functools.cache  # so that a run, or a whole sweep, has one revision
def _snapshot(name: str) -> ModelFolder:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    with _downloading(name), disable_progress_bars():
        path = Path(snapshot_download(name, allow_patterns=list(SMALL_FILES)))
    return ModelFolder(name, path, path.name)


def with_weights(name: str) -> ModelFolder:
    """Says which model it is, before any download of its weights."""
    model = find(name)
    about = f"{name}{f' at {model.revision[:7]}' if model.revision else ''}, frozen; licence {model.licence}"
    if (model.path / WEIGHTS).is_file():
        log.info("pretrained %s; %s MB, on disk", about, f"{(model.path / WEIGHTS).stat().st_size / 1e6:,.0f}")
        return model
    if not model.revision:
        raise model.lacks_weights()
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

    with _downloading(name):
        try:
            size = get_hf_file_metadata(hf_hub_url(name, WEIGHTS, revision=model.revision)).size or 0
        except errors.RemoteEntryNotFoundError:
            raise model.lacks_weights() from None
        log.info("pretrained %s; %s MB to download", about, f"{size / 1e6:,.0f}")
        hf_hub_download(name, WEIGHTS, revision=model.revision)
    return model


@contextmanager
def _downloading(name: str) -> Iterator[None]:
    from huggingface_hub import constants, errors

    flag, by_hand = f"--pretrained={name}", "give a folder that holds the model, or use --pretrained=none"
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the Hub's client raises those of its HTTP and Xet libraries too
        statuses = {getattr(getattr(it, "response", None), "status_code", None) for it in (error, error.__cause__)}
        if isinstance(error, errors.HFValidationError) or statuses & {401, 403, 404}:
            raise InputError(
                f"{flag} is neither a folder nor a model that the Hugging Face Hub lets you read. Check the "
                "spelling, as in facebook/dinov2-small. A private or gated model needs `hf auth login`."
            ) from error
        if constants.HF_HUB_OFFLINE:
            raise SetupError(f"{flag} is not downloaded, and HF_HUB_OFFLINE is set. Unset it, {by_hand}.") from error
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS):
            raise WriteError(
                f"Cannot keep {flag} in {constants.HF_HUB_CACHE}: {error}. Remove the cause, or set HF_HOME to "
                "another folder."
            ) from error
        raise SetupError(
            f"Cannot download {flag}: the Hugging Face Hub is out of reach, or the download was cut off "
            f"({type(error.__cause__ or error).__name__}). Run the same command again with a network, {by_hand}."
        ) from error
