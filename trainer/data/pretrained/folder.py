"""A model's folder, as Hugging Face lays it out. Only JSON, text and safetensors are read, so no code of it runs."""

import functools
import hashlib
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trainer.config.architectures import ARCHITECTURES, Architecture
from trainer.config.errors import InputError
from trainer.data.table import Array

CONFIG, WEIGHTS, CARD = "config.json", "model.safetensors", "README.md"
PREPROCESSOR, TOKENIZER, SENTENCES = "preprocessor_config.json", "tokenizer.json", "sentence_bert_config.json"
SMALL_FILES = (CONFIG, PREPROCESSOR, TOKENIZER, SENTENCES, CARD)

Weights = dict[str, Array]


@dataclass(frozen=True)
class ModelFolder:
    name: str  # as given in --pretrained
    path: Path
    to_download: int = 0  # the bytes of its weights, if they are still on the Hub

    @property
    def revision(self) -> str | None:
        """The commit, if it lies in the Hub's cache."""
        return self.path.name if self.path.parent.name == "snapshots" else None

    def refusal(self, problem: str, remedy: str = "Choose another model.") -> InputError:
        return InputError(f"--pretrained={self.name} {problem}. {remedy}")

    def _json(self, file: str) -> dict[str, Any]:
        try:
            return {**json.loads((self.path / file).read_bytes())}
        except FileNotFoundError:
            raise self.refusal(f"has no {file}", "Give a model that `transformers` saved, with that file.") from None
        except (OSError, ValueError, TypeError) as error:
            raise self._damaged(file, error) from None

    def _damaged(self, file: str, cause: object) -> InputError:
        remedy = f"Delete {(self.path / file).resolve()} and download it again."
        return self.refusal(f"has a damaged or incomplete {file} ({cause})", remedy)

    @functools.cached_property
    def _config(self) -> dict[str, Any]:
        return self._json(CONFIG)

    @functools.cached_property
    def architecture(self) -> Architecture:
        kind = str(self._config.get("model_type", "unnamed"))
        if kind not in ARCHITECTURES:
            choices = f"Choose a model whose `model_type` is one of: {', '.join(ARCHITECTURES)}."
            raise self.refusal(f"has the architecture {kind}, which is not supported", choices)
        for name, wanted in ARCHITECTURES[kind].required.items():
            key = ARCHITECTURES[kind].keys.get(name, name)
            if self._config.get(key, wanted) != wanted:
                raise self.refusal(f"has {key}={self._config[key]}, and only {wanted} is supported")
        return ARCHITECTURES[kind]

    def number(self, name: str) -> int:
        """From config.json."""
        key = self.architecture.keys.get(name, name)
        if not isinstance(value := self._config.get(key), int):
            raise self._damaged(CONFIG, f"{key} is not a whole number")
        return value

    def numbers(self, name: str) -> list[int]:
        if not (isinstance(values := self._config.get(name), list) and all(isinstance(it, int) for it in values)):
            raise self._damaged(CONFIG, f"{name} is not a list of whole numbers")
        return values

    @property
    def depth(self) -> int:
        """How many blocks it has."""
        return sum(self.numbers("depths")) if self.architecture.convolutional else self.number("num_hidden_layers")

    @property
    def bottleneck(self) -> bool:
        """Whether a ResNet's block has three convolutions, and not two."""
        return bool(self._config.get("layer_type", "bottleneck") == "bottleneck")

    def token_operations(self, length: Any) -> Any:
        """Of a transformer block's forward pass, for each token of a sequence of that length."""
        width = self.number("hidden_size")
        return 24.0 * width**2 + 4.0 * width * length

    def image_operations(self, size: Sequence[int]) -> float:
        """Of one block's forward pass. Each stage of a ResNet has twice the width and a quarter of the positions."""
        if self.architecture.convolutional:
            return math.prod(size) / 8 * self.numbers("hidden_sizes")[0] ** 2 * (17 / 16 if self.bottleneck else 18)
        tokens = 1 + math.prod(size) // self.stride**2
        return float(tokens * self.token_operations(tokens))

    @property
    def epsilon(self) -> float:
        return float(self._config.get("layer_norm_eps", self.architecture.epsilon))

    @property
    def licence(self) -> str:
        card = (self.path / CARD).read_text("utf-8", "replace") if (self.path / CARD).is_file() else ""
        found = re.search(r"""^license:[\s"'-]*([\w.-]+)""", card, re.MULTILINE)
        return found[1] if found else "not stated"

    @property
    def image_size(self) -> tuple[int, int]:
        """The height and width that the model's own preprocessing ends with."""
        values = self._json(PREPROCESSOR)
        size = values.get("crop_size" if values.get("do_center_crop") else "size") or self.number("image_size")
        if isinstance(size, int):
            return size, size
        side = size.get("shortest_edge")
        return size.get("height", side), size.get("width", side)

    @property
    def stride(self) -> int:
        """What an image's sides must be multiples of."""
        return 1 if self.architecture.convolutional else self.number("patch_size")

    @property
    def half_size(self) -> tuple[int, int]:
        return self._whole_patches([side / 2 for side in self.image_size])

    def size_for(self, size: Sequence[int], asked: bool) -> tuple[int, int]:
        """What the model sees of images of `size`. Unless that was `asked` for: its own, or half for small ones."""
        if asked:
            return self._whole_patches(size)
        return self.half_size if max(size) <= max(self.half_size) else self.image_size

    def _whole_patches(self, size: Sequence[float]) -> tuple[int, int]:
        height, width = (max(1, round(side / self.stride)) * self.stride for side in size)
        return height, width

    @functools.cached_property
    def pixel_statistics(self) -> tuple[Array, Array]:
        """The mean and deviation of each channel, for pixels from 0 to 255."""
        values = self._json(PREPROCESSOR)
        scale = values.get("rescale_factor", 1 / 255) if values.get("do_rescale", True) else 1
        normalizes = values.get("do_normalize", True)
        pair = (values.get("image_mean", 0.5), values.get("image_std", 0.5)) if normalizes else (0, 1)
        mean, deviation = (np.broadcast_to(np.divide(value, scale), 3).astype(np.float32) for value in pair)
        return mean, deviation

    @property
    def tokenizer(self) -> tuple[str, dict[str, Any]]:
        """Its kind, which older files show only by their stages, and its description."""
        values = self._json(TOKENIZER)
        normalizer, splitter, model = (values.get(stage) or {} for stage in ("normalizer", "pre_tokenizer", "model"))
        stages = [stage.get("type") for stage in (normalizer, *splitter.get("pretokenizers", [splitter]))]
        vocabulary = dict(model.get("vocab", {}))
        if stages == ["BertNormalizer", "BertPreTokenizer"] and {"[CLS]", "[SEP]"} <= vocabulary.keys():
            return "WordPiece", values
        is_unigram = "unk_id" in model and {"<s>", "</s>"} <= vocabulary.keys()
        if is_unigram and stages[0] in ("Precompiled", None) and stages[-1] == "Metaspace":
            return "Unigram", values
        if stages == [None, "ByteLevel"] and "merges" in model and {"<s>", "</s>", "<unk>"} <= vocabulary.keys():
            return "BPE", values
        raise self.refusal("has another tokenizer than BERT's, RoBERTa's or XLM-R's, which alone are supported")

    @functools.cached_property
    def most_tokens(self) -> int:
        """In one pass. A sentence encoder may have been trained on fewer than it has positions for."""
        trained = self._json(SENTENCES).get("max_seq_length") if (self.path / SENTENCES).is_file() else None
        positions = self.number("max_position_embeddings") - self.architecture.first_position
        return min(positions, trained or positions)

    def check(self) -> None:
        """Refuses a model that cannot be used, as far as that shows without its weights."""
        getattr(self, {"image": "image_size", "text": "tokenizer"}[self.architecture.reads])

    def checksums(self) -> dict[str, str]:
        """Of each file that is there."""
        return {file: sha256(self.path / file) for file in (*SMALL_FILES, WEIGHTS) if (self.path / file).is_file()}

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import ml_dtypes  # noqa: F401 - teaches NumPy bfloat16
        from safetensors import SafetensorError, safe_open

        try:
            with safe_open(self.path / WEIGHTS, "numpy") as file:
                yield file
        except (OSError, SafetensorError) as error:
            raise self._damaged(WEIGHTS, error) from None

    @functools.cached_property
    def _stored_names(self) -> dict[str, str]:
        """By the usual name. A model with a head has its encoder in a scope, and the first BERTs had gamma and beta."""
        with self._opened() as file:
            names, prefix = file.keys(), f"{self.architecture.scope}."
        return {
            name.removeprefix(prefix).replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias"): name
            for name in names
        }

    def holds(self, start: str) -> bool:
        return any(name.startswith(start) for name in self._stored_names)

    def read(self, names: Mapping[str, str], start: str = "") -> Weights:
        """In float32, under our `names`, laid out as in PyTorch. Theirs follow `start`."""
        stored, wanted = self._stored_names, dict[str, str]()
        for ours, theirs in ((ours, start + theirs) for ours, theirs in names.items()):
            wanted |= {ours: theirs if theirs in stored else f"{theirs}.weight", f"{ours}_bias": f"{theirs}.bias"}
            if wanted[ours] not in stored:
                raise self.refusal(f"has no weight {theirs}, which its architecture needs")
        with self._opened() as file:
            found = {ours: file.get_tensor(stored[name]) for ours, name in wanted.items() if name in stored}
        return {name: np.asarray(values, np.float32) for name, values in found.items()}


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
