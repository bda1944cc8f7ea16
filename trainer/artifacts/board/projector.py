"""The files of TensorBoard's projector. They lie beside a split's events, and name each other by relative path."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from google.protobuf import text_format
from tensorboard.plugins.projector import ProjectorConfig

from trainer.artifacts import files
from trainer.artifacts.board import pictures
from trainer.data.table import Array

MOST_POINTS, MOST_NUMBERS, THUMBNAIL = 1000, 200_000, 28


@dataclass(frozen=True)
class Cloud:
    vectors: Array
    labels: Mapping[str, Sequence[str]]  # columns
    images: Array | None = None


def capacity(width: int) -> int:
    """How many points of this width a cloud may have."""
    return min(MOST_POINTS, MOST_NUMBERS // width)


def _cell(text: str) -> str:
    """The projector skips a blank line, and a tab or a line end would shift all that follows."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text[:100]).strip() or "(blank)"


def write(folder: Path, clouds: Mapping[str, Cloud]) -> None:
    config = ProjectorConfig()
    for number, (name, cloud) in enumerate(clouds.items()):
        stem = f"projector-{number}"
        entry = config.embeddings.add(tensor_name=name, tensor_shape=cloud.vectors.shape)
        entry.tensor_path, entry.metadata_path = f"{stem}.bytes", f"{stem}.tsv"
        rows = [list(cloud.labels)] * (len(cloud.labels) > 1) + list(zip(*cloud.labels.values(), strict=True))
        files.write(folder / entry.tensor_path, np.asarray(cloud.vectors, np.float32).tobytes())
        files.write(folder / entry.metadata_path, "".join("\t".join(map(_cell, row)) + "\n" for row in rows))
        if cloud.images is not None:
            entry.sprite.image_path = f"{stem}.png"
            entry.sprite.single_image_dim.extend([THUMBNAIL, THUMBNAIL])
            pictures.sprite(cloud.images, THUMBNAIL).save(content := io.BytesIO(), "PNG", compress_level=1)
            files.write(folder / entry.sprite.image_path, content.getvalue())
    if clouds:
        files.write(folder / "projector_config.pbtxt", text_format.MessageToString(config))
