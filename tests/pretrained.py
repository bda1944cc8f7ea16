"""Tiny pretrained models with random weights, and inputs for them. `scripts/peers/pretrained_answers.py` records what
`transformers` makes of both, in tests/encoders/pretrained_answers.json."""

import json
import string

import numpy as np
from safetensors.numpy import save_file

WIDTH, INNER, DEPTH, HEADS, POSITIONS, PATCH = 8, 32, 2, 2, 24, 4
WORDS = ["the", "food", "was", "not", "good", "bad", "great", "awful"]
WORDS += ["cafe", "##ing", "很", "好", "™", "σ", "##σ", "ο", "##δ", "##ο", "Café", "The"]
LETTERS = string.ascii_lowercase + string.digits
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *LETTERS, *(f"##{c}" for c in LETTERS), *".,!$'’"]
TEXTS = [
    "The food was not good.",
    "",
    "Café, cafe\u0301ing!",
    "很好吃a™ ™ ΟΔΟΣ",
    "it’s\u00a0$5\tor\u200b so\x07 \ufffd😀",
    "the food was great !",
    f"{'a' * 101} bad",
]
SPACED = [
    "  the   food\n\nwas \n good\t ",
    "we're 'sad I'VE 12.50\u3000\x85ing\x00",
]  # for byte-level BPE, which keeps spaces
SPLIT = [
    "The",
    "food",
    "was",
    "n't",
    "",
    "\u200b",
    "Café!",
    "很好",
    "cafeing",
    " good",
    "not bad",
    "😀",
]  # one text's words
MERGES = (
    "Ġ t,h e,Ġt he,o o,oo d,Ġ f,Ġf ood,Ġ g,Ġg ood,a s,Ġ w,Ġw as,i n,in g,' s,' r,'r e,Ġ Ġ,Ċ Ċ,Ġ Ċ,Ã ©,å ¾,å¾ Ī,1 2,Ġ '"
)
TAGGED = "The cafeing WAS gooD!"
IMAGE_SIZES = [(16, 16), (8, 24)]  # the models' own, and another

_BERT_SIZES = dict(hidden_size=WIDTH, num_hidden_layers=DEPTH, num_attention_heads=HEADS)
_TEXT = dict(vocab_size=len(VOCABULARY), max_position_embeddings=POSITIONS)
CONFIGS = {
    "dinov2": dict(**_BERT_SIZES, patch_size=PATCH, image_size=28),
    "vit": dict(**_BERT_SIZES, intermediate_size=INNER, patch_size=PATCH, image_size=16),
    "resnet": dict(embedding_size=4, hidden_sizes=[8, 16], depths=[1, 2], layer_type="bottleneck"),
    "resnet-basic": dict(model_type="resnet", embedding_size=4, hidden_sizes=[4, 8], depths=[1, 2], layer_type="basic"),
    "bert": dict(**_BERT_SIZES, **_TEXT, intermediate_size=INNER),
    "xlm-roberta": dict(**_BERT_SIZES, **_TEXT, intermediate_size=INNER, layer_norm_eps=1e-5),
    "roberta": dict(**_BERT_SIZES, vocab_size=300, max_position_embeddings=130, intermediate_size=INNER),
    "distilbert": dict(**_TEXT, dim=WIDTH, n_layers=DEPTH, n_heads=HEADS, hidden_dim=INNER),
}
PREPROCESSORS = {
    "dinov2": dict(
        do_center_crop=True,
        crop_size=dict(height=16, width=16),
        size=dict(shortest_edge=20),
        image_mean=[0.485, 0.456, 0.406],
        image_std=[0.229, 0.224, 0.225],
        image_processor_type="BitImageProcessor",
    ),
    "vit": dict(size=16, image_mean=[0.5] * 3, image_std=[0.5] * 3, image_processor_type="ViTImageProcessor"),
}
PREPROCESSORS |= dict.fromkeys(["resnet", "resnet-basic"], PREPROCESSORS["vit"] | dict(size=dict(shortest_edge=16)))


def _layers(**shapes):
    """Each shape is that of the layers that are listed with it, which have a weight and a bias."""
    sizes = dict(norm=(WIDTH,), square=(WIDTH, WIDTH), up=(INNER, WIDTH), down=(WIDTH, INNER))
    sizes["patches"] = (WIDTH, 3, PATCH, PATCH)
    layers = {name: sizes[kind] for kind, names in shapes.items() for name in names.split()}
    return {f"{n}.{part}": s[:end] for n, s in layers.items() for part, end in (("weight", None), ("bias", 1))}


def _shapes(kind):
    """The weights outside the blocks, where the blocks are, and the weights of one."""
    config, kind = CONFIGS[kind], "bert" if "roberta" in kind else kind
    scope = "attention.self" if kind == "bert" else "attention.attention"
    square = f"{scope}.query {scope}.key {scope}.value attention.output.dense"
    usual = dict(square=square, up="intermediate.dense", down="output.dense")
    if kind in PREPROCESSORS:
        outer = _layers(patches="embeddings.patch_embeddings.projection", norm="layernorm")
        outer["embeddings.cls_token"] = (1, 1, WIDTH)
        outer["embeddings.position_embeddings"] = (1, 1 + (config["image_size"] // PATCH) ** 2, WIDTH)
    else:
        outer = _layers(norm="embeddings.LayerNorm")
        outer["embeddings.word_embeddings.weight"] = (config["vocab_size"], WIDTH)
        outer["embeddings.position_embeddings.weight"] = (config["max_position_embeddings"], WIDTH)
    if kind == "dinov2":
        block = _layers(square=square, up="mlp.fc1", down="mlp.fc2", norm="norm1 norm2")
        block |= {f"layer_scale{n}.lambda1": (WIDTH,) for n in (1, 2)}
        return outer | {"embeddings.mask_token": (1, WIDTH)}, "encoder.layer", block
    if kind == "vit":
        return outer, "encoder.layer", _layers(**usual, norm="layernorm_before layernorm_after")
    if kind == "bert":
        outer["embeddings.token_type_embeddings.weight"] = (2, WIDTH)
        return outer, "encoder.layer", _layers(**usual, norm="attention.output.LayerNorm output.LayerNorm")
    square = " ".join(f"attention.{name}_lin" for name in ("q", "k", "v", "out"))
    block = _layers(square=square, up="ffn.lin1", down="ffn.lin2", norm="sa_layer_norm output_layer_norm")
    return outer, "transformer.layer", block


def _resnet_shapes(config):
    convolutions, inputs = {"embedder.embedder": (config["embedding_size"], 3, 7)}, config["embedding_size"]
    for stage, (width, depth) in enumerate(zip(config["hidden_sizes"], config["depths"], strict=True)):
        for start in (f"encoder.stages.{stage}.layers.{number}" for number in range(depth)):
            bottleneck = [(width // 4, inputs, 1), (width // 4, width // 4, 3), (width, width // 4, 1)]
            layers = bottleneck if config["layer_type"] == "bottleneck" else [(width, inputs, 3), (width, width, 3)]
            convolutions |= {f"{start}.layer.{number}": layer for number, layer in enumerate(layers)}
            convolutions |= {f"{start}.shortcut": (width, inputs, 1)} if inputs != width else {}
            inputs = width
    shapes = {f"{name}.convolution.weight": (*shape, shape[2]) for name, shape in convolutions.items()}
    parts = ("weight", "bias", "running_mean", "running_var")
    return shapes | {f"{name}.normalization.{part}": it[:1] for name, it in convolutions.items() for part in parts}


def _transformer_shapes(kind):
    shapes, blocks, block = _shapes(kind)
    return shapes | {f"{blocks}.{number}.{name}": shape for number in range(DEPTH) for name, shape in block.items()}


def write_model(folder, kind, seed=0):
    """Some are stored as models with a head are. The DistilBERT keeps case and accents."""
    folder.mkdir(parents=True)
    random = np.random.RandomState(seed)  # a stream that NumPy never changes
    shapes = _resnet_shapes(CONFIGS[kind]) if "resnet" in kind else _transformer_shapes(kind)
    prefix = {"vit": "vit.", "distilbert": "distilbert.", "xlm-roberta": "roberta.", "resnet": "resnet."}.get(kind, "")
    weights = {
        prefix + name: random.normal(len(shape) == 1 and not name.endswith(("bias", "mean")), 0.3, shape).astype(
            np.float32
        )
        for name, shape in shapes.items()
    }
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(json.dumps({"model_type": kind, **CONFIGS[kind]}))
    (folder / "README.md").write_text("---\nlicense: cc0-1.0\n---\n")
    if kind in PREPROCESSORS:
        (folder / "preprocessor_config.json").write_text(json.dumps(PREPROCESSORS[kind]))
    else:
        tokenizer = {"xlm-roberta": _unigram(), "roberta": _bpe()}.get(kind) or _wordpiece(lowercase=kind == "bert")
        (folder / "tokenizer.json").write_text(json.dumps({"version": "1.0", "added_tokens": [], **tokenizer}))
    return folder


def _wordpiece(lowercase):
    cleaning = dict(clean_text=True, handle_chinese_chars=True, strip_accents=None, lowercase=lowercase)
    pieces = dict(unk_token="[UNK]", continuing_subword_prefix="##", max_input_chars_per_word=100)
    return {
        "normalizer": {"type": "BertNormalizer", **cleaning},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": {"type": "WordPiece", **pieces, "vocab": {token: n for n, token in enumerate(VOCABULARY)}},
    }


def _unigram():
    pieces = ["▁", "ing", "很", *(f"▁{word}" for word in WORDS[:9]), *string.ascii_lowercase[1:], *".,!"]
    scores = [[piece, 0.0] for piece in ("<s>", "<pad>", "</s>", "<unk>")]
    scores += [[piece, -3 - number / 7] for number, piece in enumerate(pieces)]
    stages = [{"type": "WhitespaceSplit"}, {"type": "Metaspace", "replacement": "▁", "add_prefix_space": True}]
    return {
        "normalizer": None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": stages},
        "post_processor": {"type": "BertProcessing", "cls": ["<s>", 0], "sep": ["</s>", 2]},
        "model": {"type": "Unigram", "unk_id": 3, "vocab": scores},
    }


def _bpe():
    characters = [chr(code) for code in (*range(33, 127), *range(161, 173), *range(174, 324))]  # one for each byte
    merges = MERGES.split(",")
    pieces = ["<s>", "<pad>", "</s>", "<unk>", *(merge.replace(" ", "") for merge in sorted(merges)), *characters]
    return {
        "normalizer": None,
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True},
        "post_processor": {"type": "BertProcessing", "cls": ["<s>", 0], "sep": ["</s>", 2]},
        "model": {"type": "BPE", "vocab": {piece: n for n, piece in enumerate(pieces)}, "merges": merges},
    }


def images(size):
    return np.random.RandomState(0).randint(0, 256, (2, *size, 3)).astype(np.uint8)
