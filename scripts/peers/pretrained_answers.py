"""Records what `transformers` on PyTorch computes, for the tests of the pretrained encoders to compare with.

.venv-peers/bin/python -m scripts.peers.pretrained_answers
"""

import json
import tempfile
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from tokenizers import Tokenizer
from tokenizers.pre_tokenizers import ByteLevel
from transformers import AutoModel, PreTrainedTokenizerFast

from tests import pretrained

ANSWERS = Path(pretrained.__file__).parent / "encoders" / "pretrained_answers.json"
REAL = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"  # only its tokenizer


def _model(folder: Path) -> torch.nn.Module:
    model, loading = AutoModel.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
    assert all(name.startswith("pooler") or name.endswith("tracked") for name in loading["missing_keys"]), loading
    return model.eval()


def _rounded(values: torch.Tensor) -> list:
    return values.double().round(decimals=6).tolist()


def image_features(folder: Path, images: torch.Tensor) -> list:
    """The class token and the mean of the patches, or a ResNet's pooled output."""
    described = json.loads((folder / "preprocessor_config.json").read_text())
    pixels = (images / 255 - torch.tensor(described["image_mean"])) / torch.tensor(described["image_std"])
    model = _model(folder)
    if model.config.model_type == "resnet":
        return _rounded(model(pixels.permute(0, 3, 1, 2)).pooler_output.flatten(1))
    options = {"interpolate_pos_encoding": True} if model.config.model_type == "vit" else {}
    states = model(pixels.permute(0, 3, 1, 2), **options).last_hidden_state
    return _rounded(torch.cat([states[:, 0], states[:, 1:].mean(1)], 1))


def token_ids(folder: Path, texts: list[str]) -> list[list[int]]:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    return [tokenizer.encode(text).ids for text in texts]


def word_ids(folder: Path, words: list[str]) -> list[list[int]]:
    """The ids of each word of a text that is already split."""
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    if isinstance(splitter := tokenizer.backend_tokenizer.pre_tokenizer, ByteLevel):
        splitter.add_prefix_space = True
    encoded = tokenizer(words, is_split_into_words=True)
    pairs = list(zip(encoded.word_ids(), encoded["input_ids"], strict=True))
    return [[piece for owner, piece in pairs if owner == word] for word in range(len(words))]


def text_answers(folder: Path, texts: list[str]) -> dict[str, list]:
    """The ids, the mean of the tokens, and the ids of split words."""
    model, ids = _model(folder), token_ids(folder, texts)
    features = [model(torch.tensor([row])).last_hidden_state[0].mean(0) for row in ids]
    return {"ids": ids, "features": _rounded(torch.stack(features)), "words": word_ids(folder, pretrained.SPLIT)}


def word_vectors(folder: Path, words: list[str]) -> list:
    """The mean of each word's tokens."""
    encoded = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(words, is_pretokenized=True)
    states = _model(folder)(torch.tensor([encoded.ids])).last_hidden_state[0]
    return _rounded(torch.stack([states[[it == n for it in encoded.word_ids]].mean(0) for n in range(len(words))]))


def main() -> None:
    answers = {}
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        for kind in pretrained.CONFIGS:
            folder = pretrained.write_model(Path(scratch, kind), kind)
            if kind in pretrained.PREPROCESSORS:
                batches = [torch.tensor(pretrained.images(size)) for size in pretrained.IMAGE_SIZES]
                answers[kind] = [image_features(folder, images) for images in batches]
            else:
                answers[kind] = text_answers(folder, pretrained.TEXTS)
        answers["bert"]["tagged"] = word_vectors(Path(scratch, "bert"), pretrained.TAGGED.split())
        answers["roberta"]["spaced"] = token_ids(Path(scratch, "roberta"), pretrained.SPACED)
        real = text_answers(Path(snapshot_download(REAL, allow_patterns=["*.json", "*.safetensors"])), pretrained.TEXTS)
        answers[REAL] = real | {"features": [row[:16] for row in real["features"]]}
    folder = Path(snapshot_download(MULTILINGUAL, allow_patterns="tokenizer.json"))
    answers[MULTILINGUAL] = token_ids(folder, pretrained.TEXTS)
    lines = (f"{json.dumps(name)}: {json.dumps(answer)}" for name, answer in answers.items())
    ANSWERS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
