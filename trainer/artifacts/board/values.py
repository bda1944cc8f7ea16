"""Summary.Value messages for TensorBoard's tabs."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image
from tensorboard.plugins.hparams import summary_v2 as hparams_summary
from tensorboard.plugins.pr_curve import metadata as pr_metadata
from tensorboard.plugins.text import metadata as text_metadata

from trainer.artifacts.board.events import Summary
from trainer.data.table import Array

BUCKETS, MOST_COUNTED, THRESHOLDS = 30, 1 << 14, 101
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~\x00-\x09\x0b-\x1f]|^[-+#=]|(?<=\d)\.(?= )")


def _with_metadata(tag: str, array: Any, metadata: Any) -> Any:
    value = Summary.Value(tag=tag, tensor=tf.make_tensor_proto(array))
    value.metadata.ParseFromString(metadata.SerializeToString())
    return value


def histogram(tag: str, values: Array) -> Any:
    """Of many values it counts a sample, taken at a prime stride so that no row or column is favoured."""
    flat = np.asarray(values).ravel()
    sample = flat if flat.size <= MOST_COUNTED else flat[np.arange(MOST_COUNTED) * 1_000_003 % flat.size]
    sample = sample.astype(np.float64)[np.isfinite(sample)]
    low, high = (sample.min(), sample.max()) if sample.size else (0, 0)
    margin = 0 if low < high else max(abs(low), 1e-3) / 2
    counts, edges = np.histogram(sample, BUCKETS, (low - margin, high + margin))
    counts = counts * max(1, flat.size / MOST_COUNTED)
    fields = dict(min=edges[0], max=edges[-1], num=counts.sum(), bucket_limit=edges[1:], bucket=counts)
    return Summary.Value(tag=tag, histo=tf.compat.v1.HistogramProto(**fields))


def image(tag: str, picture: Image.Image) -> Any:
    picture.save(content := io.BytesIO(), "PNG", compress_level=3)
    fields = dict(height=picture.height, width=picture.width, colorspace=3, encoded_image_string=content.getvalue())
    return Summary.Value(tag=tag, image=Summary.Image(**fields))


def literal(text: str) -> str:
    """Markdown that shows the text as it is."""
    escaped = _MARKUP.sub(lambda match: f"&#{ord(match[0])};" if match[0] >= " " else " ", text)
    return re.sub(r"^ |(?<=[ \n]) ", "&nbsp;", escaped).replace("\n", "<br>")


def table(tag: str, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> Any:
    cells = [[f"**{literal(name)}**" for name in header], *([literal(str(cell)) for cell in row] for row in rows)]
    return _with_metadata(tag, cells, text_metadata.create_summary_metadata(tag, ""))


def text(tag: str, content: str) -> Any:
    return _with_metadata(tag, literal(content), text_metadata.create_summary_metadata(tag, ""))


def precision_recall(tag: str, truth: Array, probabilities: Array) -> Any:
    buckets = np.floor(probabilities * (THRESHOLDS - 1)).astype(int)
    hits, alarms = (np.bincount(buckets[side], minlength=THRESHOLDS)[::-1].cumsum()[::-1] for side in (truth, ~truth))
    shares = hits / np.maximum(hits + alarms, 1), hits / max(hits[0], 1)
    rows = np.array([hits, alarms, alarms[0] - alarms, hits[0] - hits, *shares], np.float32)
    return _with_metadata(tag, rows, pr_metadata.create_summary_metadata(tag, "", THRESHOLDS))


def hparams(settings: Mapping[str, bool | float | str], trial: str) -> Any:
    return Summary.FromString(hparams_summary.hparams_pb(dict(settings), trial).SerializeToString()).value[0]
