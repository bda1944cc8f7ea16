"""A model's folder, as Hugging Face lays it out. Only JSON, text and safetensors are read, so no code of it runs."""

import functools
import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trainer.config.architectures import ARCHITECTURES, REQUIRED, Architecture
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
    revision: str | None = None  # the commit, if it comes from the Hub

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
        for name, wanted in REQUIRED.items():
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

    @property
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

    def weights(self) -> tuple[Weights, list[Weights]]:
        """Those outside the blocks, and those of each block: in float32, under our names, laid out as in PyTorch."""
        import ml_dtypes  # noqa: F401 - teaches NumPy bfloat16
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        if not (self.path / WEIGHTS).is_file():
            raise self.lacks_weights()
        try:
            stored = load_file(self.path / WEIGHTS)
        except (OSError, SafetensorError) as error:
            raise self._damaged(WEIGHTS, error) from None
        # A model with a head has the encoder in a scope. The first BERTs' norms have gamma and beta.
        prefix = f"{self.architecture.scope}."
        stored = {
            name.removeprefix(prefix).replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias"): values
            for name, values in stored.items()
        }

        def renamed(ours: str, theirs: str) -> Weights:
            names = {ours: theirs if theirs in stored else f"{theirs}.weight", f"{ours}_bias": f"{theirs}.bias"}
            if names[ours] not in stored:
                raise self.refusal(f"has no weight {theirs}, which its architecture needs")
            return {name: np.asarray(stored[key], np.float32) for name, key in names.items() if key in stored}

        def group(names: Mapping[str, str], start: str = "") -> Weights:
            return {k: v for ours, theirs in names.items() for k, v in renamed(ours, start + theirs).items()}

        kind, depth = self.architecture, self.number("num_hidden_layers")
        return group(kind.outer), [group(kind.block, f"{kind.blocks}.{number}.") for number in range(depth)]

    def lacks_weights(self) -> InputError:
        return self.refusal(f"has no {WEIGHTS}", "Weights in several files or in other formats are not read.")


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
