"""The pretrained architectures. All but ResNet are stacks of one transformer block, and so only names and options."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

NO_PRETRAINED = "none"
# What --pretrained=auto takes.
PHOTO_MODEL = "facebook/dinov2-small"
ENGLISH_MODEL = "intfloat/e5-small-v2"
TOPIC_MODEL, MANY_CLASSES = "sentence-transformers/all-MiniLM-L6-v2", 30  # for English; so many are topics or intents
MULTILINGUAL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

# What the transformer block computes.
_TRANSFORMER = {
    "hidden_act": "gelu",
    "position_embedding_type": "absolute",
    "is_decoder": False,
    "use_swiglu_ffn": False,
    "qkv_bias": True,
    "num_channels": 3,
}


@dataclass(frozen=True)
class Architecture:
    """Names map ours to those in the model's files. A name in the weights may stand for a weight and a bias."""

    reads: str  # the kind of column
    scope: str  # what the names start with in a model that has a head
    outer: Mapping[str, str]  # the weights before and after the blocks
    blocks: str  # what the names in a block start with, before its number
    block: Mapping[str, str]
    norm_first: bool  # whether a block normalizes the input of each branch, or else each sum
    epsilon: float = 1e-12  # of layer normalization, where config.json has none
    first_position: int = 0  # the row of the position embeddings that a text starts at
    keys: Mapping[str, str] = field(default_factory=dict)  # where config.json departs from BERT's spelling
    required: Mapping[str, Any] = field(default_factory=_TRANSFORMER.copy)  # any other value there is refused
    convolutional: bool = False


_PATCHES = {
    "patches": "embeddings.patch_embeddings.projection",
    "class_token": "embeddings.cls_token",
    "positions": "embeddings.position_embeddings",
    "final_norm": "layernorm",
}
_TOKENS = {
    "tokens": "embeddings.word_embeddings",
    "positions": "embeddings.position_embeddings",
    "first_norm": "embeddings.LayerNorm",
}
_DENSE = {"attended": "attention.output.dense", "up": "intermediate.dense", "down": "output.dense"}


def _attention(scope: str) -> dict[str, str]:
    return {name: f"attention.{scope}.{name}" for name in ("query", "key", "value")}


# By `model_type` in config.json.
ARCHITECTURES = {
    "dinov2": Architecture(
        "image",
        "dinov2",
        _PATCHES,
        "encoder.layer",
        {
            **_attention("attention"),
            "attended": "attention.output.dense",
            "attention_norm": "norm1",
            "attention_scale": "layer_scale1.lambda1",
            "up": "mlp.fc1",
            "down": "mlp.fc2",
            "mlp_norm": "norm2",
            "mlp_scale": "layer_scale2.lambda1",
        },
        norm_first=True,
        epsilon=1e-6,
    ),
    "vit": Architecture(
        "image",
        "vit",
        _PATCHES,
        "encoder.layer",
        {**_attention("attention"), **_DENSE, "attention_norm": "layernorm_before", "mlp_norm": "layernorm_after"},
        norm_first=True,
    ),
    "resnet": Architecture(
        "image",
        "resnet",
        {},
        "encoder.stages",
        {  # of each convolution
            "kernel": "convolution",
            "scale": "normalization",
            "mean": "normalization.running_mean",
            "variance": "normalization.running_var",
        },
        norm_first=False,
        required={
            "hidden_act": "relu",
            "num_channels": 3,
            "downsample_in_first_stage": False,
            "downsample_in_bottleneck": False,
        },
        convolutional=True,
    ),
    "bert": Architecture(
        "text",
        "bert",
        {**_TOKENS, "segments": "embeddings.token_type_embeddings"},
        "encoder.layer",
        {
            **_attention("self"),
            **_DENSE,
            "attention_norm": "attention.output.LayerNorm",
            "mlp_norm": "output.LayerNorm",
        },
        norm_first=False,
    ),
    "distilbert": Architecture(
        "text",
        "distilbert",
        _TOKENS,
        "transformer.layer",
        {
            "query": "attention.q_lin",
            "key": "attention.k_lin",
            "value": "attention.v_lin",
            "attended": "attention.out_lin",
            "attention_norm": "sa_layer_norm",
            "up": "ffn.lin1",
            "down": "ffn.lin2",
            "mlp_norm": "output_layer_norm",
        },
        norm_first=False,
        keys={
            "num_attention_heads": "n_heads",
            "num_hidden_layers": "n_layers",
            "hidden_size": "dim",
            "hidden_act": "activation",
        },
    ),
}
ARCHITECTURES["roberta"] = ARCHITECTURES["xlm-roberta"] = replace(
    ARCHITECTURES["bert"], scope="roberta", first_position=2
)
