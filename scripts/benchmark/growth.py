"""Time and memory at ten times the data, and at ten times the steps."""

import tempfile
from collections import defaultdict

from scripts.benchmark import generated, report
from scripts.measuring import TRAINER, measure

TRAIN = "--data={data} --target=y --logdir={folder}/run"
# name: (the generated data; the smaller size; commands, by what they do)
JOBS = {
    "table": (
        "table.csv",
        200_000,
        {
            "one epoch; rows": f"{TRAIN} --epochs=1",
            "`predict`; rows": "predict --logdir={folder}/run --data={data} --output={folder}/answers.csv",
        },
    ),
    "texts": ("texts.csv", 5000, {"one epoch; texts": f"{TRAIN} --epochs=1 --model=lstm"}),
    "images": ("jpegs", 1000, {"reading; JPEGs": "inspect --data={data}"}),
    "long_mlp": (None, 600, {"MLP on MNIST; steps": "--max_steps={size} --eval_every=100 --logdir={folder}/run"}),
    "long_text": (
        "texts.csv",
        120,
        {"text classifier; steps": TRAIN + " --max_steps={size} --eval_every=40 --model=lstm"},
    ),
}
NAMES, ROUNDS = list(JOBS), 1
LONG_RUN_EXAMPLES = 5000


def run(names, rounds, options, scratch):
    report.header(
        "job", "size", "seconds", "peak MB", "at ten times: seconds", "peak MB", "times the time", "times the memory"
    )
    for name in names:
        kind, small, commands = JOBS[name]
        small, runs = max(1, round(small * options.scale)), defaultdict(list)
        for size in [small, 10 * small] * rounds:
            data = kind and generated.made(scratch, kind, LONG_RUN_EXAMPLES if name.startswith("long") else size)
            with tempfile.TemporaryDirectory() as folder:
                for label, command in commands.items():
                    words = (word.format(data=data, folder=folder, size=size) for word in command.split())
                    runs[label, size].append(measure(*TRAINER, *words))
        for label in commands:
            few, many = runs[label, small], runs[label, 10 * small]
            report.row(
                label,
                f"{small:,}",
                *(report.seconds(few), report.peak(few), report.seconds(many), report.peak(many)),
                report.ratio(many, few),
                f"{max(one.megabytes for one in many) / max(one.megabytes for one in few):.2f}",
            )
