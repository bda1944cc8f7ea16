"""The default model and settings for each kind of problem. The values were chosen on validation data."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Recipe:
    """What suits one kind of problem and one family of models."""

    hidden_units: tuple[int, ...]
    epochs: int  # on plenty of data
    least_steps: int  # little data gets more epochs, up to this many steps
    batch_size: int = 128
    pace: float = 1.0  # times the optimizer's default rate
    activation: str = "relu"
    dropout: float = 0.0
    label_smoothing: float = 0.0
    bidirectional: bool = False
    embedding_size: int = 128
    narrow_embedding_size: int | None = None  # for a number or a few classes
    min_token_count: int = 2
    best_metric: str = "loss"
    most_epochs: int = 200
    most_steps: int | None = None  # where examples overlap so much that more of them need no longer run
    without_adam: int = 1  # times as long with the other optimizers, which move a rare token's vector slowly
    adam_beta2: float = 0.999
    clip_norm: float = 0.0  # a recurrent model has 1


@dataclass(frozen=True)
class Problem:
    model: str
    recipes: Mapping[str, Recipe]  # by model or family; the first serves any other
    model_if_large: str | None = None  # for inputs whose sides are all at least LARGE_SIDE
    kernel_size: int = 3
    tokenizer: str | None = None  # None chooses by the length of the texts
    lowercase: bool = True


LARGE_SIDE = 32
DOCUMENT_WORDS = 50  # texts that are longer on average are documents
_BOTH_WAYS = functools.partial(Recipe, batch_size=64, label_smoothing=0.1, bidirectional=True)
_NGRAMS = functools.partial(Recipe, embedding_size=64, narrow_embedding_size=16, min_token_count=1)
_WINDOWS = functools.partial(
    Recipe, epochs=4, least_steps=600, batch_size=256, pace=0.5, best_metric="mase", most_epochs=100, most_steps=3000
)

ENSEMBLE = Recipe((64, 64), 5, 1200, pace=4.0, activation="silu", dropout=0.1, adam_beta2=0.95)  # of each member
# Some members have large inputs, which would blow up an optimizer whose steps grow with the gradient.
CLIPPED_ENSEMBLE = replace(ENSEMBLE, pace=0.5, clip_norm=3.0)

# By the task if it is listed here, else by the modality of the inputs.
PROBLEMS = {
    "table": Problem("mlp", {"dense": Recipe((256, 128), 5, 1000, dropout=0.1, embedding_size=32)}),
    "image": Problem(
        "mlp",
        {
            "dense": Recipe((384, 256), 4, 800, batch_size=256, activation="gelu", label_smoothing=0.1),
            "convolutional": Recipe((128,), 4, 600, dropout=0.25, label_smoothing=0.1),
            "recurrent": Recipe((128,), 3, 1200, label_smoothing=0.1),
        },
        model_if_large="cnn",
    ),
    "series": Problem(
        "cnn",
        {
            "convolutional": Recipe((128,), 5, 600, dropout=0.25),
            "dense": Recipe((256, 128), 5, 1000, dropout=0.1),
            "recurrent": Recipe((64,), 5, 600),
        },
        kernel_size=7,
    ),
    "text": Problem(
        "lstm",
        {
            "recurrent": _BOTH_WAYS((64,), 2, 200, pace=1.2, dropout=0.2, embedding_size=64, without_adam=4),
            "convolutional": Recipe((128,), 4, 400, 64, dropout=0.4, label_smoothing=0.1),
            "dense": Recipe((128,), 4, 400, 64, dropout=0.5, label_smoothing=0.1),
            "ngrams": _NGRAMS((), 4, 300, 64, pace=0.5, dropout=0.4, label_smoothing=0.1),
        },
    ),
    "features": Problem("mlp", {"dense": Recipe((512,), 10, 600, pace=1.25, dropout=0.5, label_smoothing=0.1)}),
    "tree": Problem("tree_lstm", {"recurrent": Recipe((128,), 5, 500, 64, pace=0.5, dropout=0.4)}, tokenizer="space"),
    "tagging": Problem(
        "lstm",
        {
            "recurrent": _BOTH_WAYS(
                (128,), 3, 400, pace=1.5, dropout=0.15, embedding_size=48, best_metric="accuracy", without_adam=2
            )
        },
        tokenizer="space",
    ),
    "seq2seq": Problem(
        "lstm", {"recurrent": Recipe((256,), 6, 1000, pace=0.5, dropout=0.2, label_smoothing=0.1, bidirectional=True)}
    ),
    "language_model": Problem(
        "lstm",
        {"recurrent": Recipe((256, 256), 3, 600, 32, pace=0.6, dropout=0.0, embedding_size=64)},
        tokenizer="char",
        lowercase=False,
    ),
    "forecast": Problem(
        "mlp",
        {
            "dense": _WINDOWS((256, 256)),
            "convolutional": _WINDOWS((128,)),
            "recurrent": _WINDOWS((64,), pace=0.25),
        },
    ),
}

# Where a pretrained model runs at each step: alone, beside other inputs, or for tagging.
_TUNED = functools.partial(Recipe, batch_size=32, pace=0.5, dropout=0.1, embedding_size=32, most_epochs=4)
FINETUNING = {
    "alone": Problem("mlp", {"dense": _TUNED((256,), 1, 200)}),
    "beside": Problem("mlp", {"dense": _TUNED((256, 128), 1, 600)}),
    "tagging": Problem("mlp", {"dense": _TUNED((256,), 1, 300, best_metric="accuracy")}),
}
