"""The settings of the commands other than `train`."""

from trainer.config.kinds import BOOLEAN, COUNT, LEVEL, RENAMED, Kind, choice, integer, number
from trainer.config.settings import SEED, SETTINGS, Setting

# Those that `evaluate`, `predict` and `export` take, for a run that exists.
USE_SETTINGS = (
    "model",
    "weights",
    "threshold",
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
OWN_ROWS = {"on": Setting(None, choice(("validation", "test")), "Use the run's own rows of this split.")}
PREDICTION = {
    **OWN_ROWS,
    "probabilities": Setting(False, BOOLEAN, "Add a column with each class's probability."),
    "interval": Setting(
        None,
        LEVEL,
        "Add `lower` and `upper`, which hold this share of the true values, such as 0.9. A forecast has 0.8.",
    ),
    "reasons": Setting(0, integer(0, 100), "Add this many columns that name what moved each row's answer most."),
    "output_columns": Setting(
        None, RENAMED, "The columns to write, from the input's and the answer's, such as id,label=prediction."
    ),
}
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
REPEATED = Kind(lambda text: (text,), "NAME=SPACE")  # each use of the flag adds to the others
SWEEP = {
    "search": Setting(
        None,
        REPEATED,
        "A setting to vary; repeat it for more. SPACE is a,b,c (512,256/128 for lists), 0.0:0.5 or 1e-4:1e-2:log.",
    ),
    "trials": Setting(None, COUNT, "The total number of trials. If unset, a grid's every point, else 20."),
    "sampler": Setting(
        None,
        choice(("grid", "random", "tpe")),
        "If unset, grid where every space is a list and --trials covers them, else tpe.",
    ),
    "prune": Setting(None, BOOLEAN, "Stop the trials that fall behind. On, but for a grid."),
    "search_seed": Setting(0, SEED, "Draws the values to try."),
}
COMPARE = {
    "metric": Setting(
        None, SETTINGS["best_metric"].kind, "The validation score to rank by. If unset, the runs' own best_metric."
    ),
    "group": Setting(True, BOOLEAN, "Show runs that differ only in seed as one row."),
    "curves": Setting(5, integer(0, 9), "How many of the best rows to draw."),
}
