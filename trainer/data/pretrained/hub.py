"""Finds the model that --pretrained names, in a folder or on the Hugging Face Hub."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from trainer.config.errors import InputError, SetupError, WriteError
from trainer.data.pretrained.folder import CONFIG, SMALL_FILES, WEIGHTS, ModelFolder

PATIENCE = 4  # seconds for the Hub's first answer


class Unavailable(SetupError):
    """The model cannot be had now. `cause` says why in a few words."""

    def __init__(self, name: str, cause: str, remedy: str) -> None:
        others = "give a folder that holds the model, or use --pretrained=none"
        super().__init__(f"Cannot download --pretrained={name}: {cause}. {remedy}, {others}.")
        self.cause = cause


def find(name: str) -> ModelFolder:
    """Downloads only the small files, so that a model that does not suit the data costs little. One that was
    downloaded before is used with no request."""
    if Path(name).is_absolute() and not Path(name).is_dir():
        raise InputError(f"--pretrained={name} is not a folder. Give the folder that holds config.json and {WEIGHTS}.")
    model = ModelFolder(name, Path(name)) if Path(name).is_absolute() else _downloaded(name) or _without_weights(name)
    model.check()
    if not (model.to_download or (model.path / WEIGHTS).is_file()):
        raise model.refusal(f"has no {WEIGHTS}", "Weights in several files or in other formats are not read.")
    return model


def _downloaded(name: str) -> ModelFolder | None:
    from huggingface_hub import try_to_load_from_cache

    with _downloading(name):
        weights = try_to_load_from_cache(name, WEIGHTS)
    with suppress(InputError):  # another program may have left out the tokenizer, for example
        if isinstance(weights, str):
            (model := ModelFolder(name, Path(weights).parent)).check()
            return model
    return None


def _without_weights(name: str) -> ModelFolder:
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.utils.tqdm import disable_progress_bars

    size = 0
    with _downloading(name), disable_progress_bars():
        with suppress(errors.RemoteEntryNotFoundError):
            size = get_hf_file_metadata(hf_hub_url(name, WEIGHTS), timeout=PATIENCE).size or 1
        folder = Path(hf_hub_download(name, CONFIG, etag_timeout=PATIENCE)).parent
        for file in {*SMALL_FILES} - {CONFIG}:
            with suppress(errors.RemoteEntryNotFoundError):
                hf_hub_download(name, file, revision=folder.name, etag_timeout=PATIENCE)
    return ModelFolder(name, folder, size)


def fetch_weights(model: ModelFolder) -> None:
    if not (model.path / WEIGHTS).is_file() and model.to_download:
        from huggingface_hub import hf_hub_download

        with _downloading(model.name):
            hf_hub_download(model.name, WEIGHTS, revision=model.revision)


@contextmanager
def _downloading(name: str) -> Iterator[None]:
    from huggingface_hub import constants, errors

    try:
        yield
    except Exception as error:  # the Hub's client raises those of its HTTP and Xet libraries too
        statuses = {getattr(getattr(it, "response", None), "status_code", None) for it in (error, error.__cause__)}
        if 403 in statuses:
            cause = "the Hugging Face Hub, or a proxy, refuses access to it"
            raise Unavailable(name, cause, "Check the spelling, run `hf auth login` for a gated model") from error
        if isinstance(error, errors.HFValidationError) or statuses & {401, 404}:
            cause = "it is neither a folder nor a model that the Hugging Face Hub lets you read"
            remedy = "Check the spelling, as in facebook/dinov2-small, run `hf auth login` for a private model"
            raise Unavailable(name, cause, remedy) from error
        if constants.HF_HUB_OFFLINE:
            raise Unavailable(name, "HF_HUB_OFFLINE is set", "Unset it") from error
        number = getattr(error, "errno", None)
        if number in (errno.ENOSPC, errno.EDQUOT) or "No space left" in str(error):  # Xet's errors have no number
            raise WriteError(
                f"Cannot keep --pretrained={name} in {constants.HF_HUB_CACHE}: the disk is full. Free some space, "
                "set HF_HOME to another folder, or use --pretrained=none."
            ) from error
        if number in (errno.EACCES, errno.EROFS, errno.ENOTDIR):
            cause = f"{constants.HF_HUB_CACHE} cannot be written"
            raise Unavailable(name, cause, "Set HF_HOME to another folder") from error
        kind = type(error.__cause__ or error).__name__
        cause = f"the Hugging Face Hub is out of reach, or the download was cut off ({kind})"
        raise Unavailable(name, cause, "Run the same command again with a network") from error
