"""The settings of the commands that use a run, rather than train one."""

from trainer.config.kinds import choice, integer, number
from trainer.config.settings import SEED, Setting

# Those that `evaluate`, `predict` and `export` take, for a run that exists.
USE_SETTINGS = (
    "model",
    "weights",
    "beam_size",
    "device",
    "threads",
    "header",
    "encoding",
    "delimiter",
    "decimal",
    "date_order",
    "sheet",
)
EXPORT_FORMAT = Setting(
    None,
    choice(("saved_model", "onnx", "litert")),
    "If unset, .onnx and .tflite choose theirs; else saved_model.",
)
SAMPLING = {
    "length": Setting(500, integer(0), "How many tokens to draw."),
    "temperature": Setting(0.8, number(0), "Higher is more varied; 0 always takes the likeliest token."),
    "top_k": Setting(0, integer(0), "Draw among this many of the likeliest; 0 for all."),
    "seed": Setting(1, SEED, "The same seed draws the same text."),
}
