"""Whole commands, beside a bare TensorFlow import and beside the obvious script for the same job."""

import functools
import sys
import tempfile
from collections import defaultdict

from scripts.benchmark import generated, peers, report
from scripts.measuring import PEER_PYTHON, PEERS, ROOT, TRAINER, measure

# name: (label, trainer's arguments, those of scripts/peers/everyday.py). See Inputs for what is in braces.
COMMANDS = {
    "train": ("the default MLP on MNIST", "--logdir={new}", ""),
    "softmax_recipe": ("the softmax recipe", "--config={root}/configs/mnist_softmax.yaml --logdir={new}", ""),
    "adult": (
        "the defaults on Adult",
        "--data={data}/adult/adult.data --target=15 --test_fraction=0 --logdir={new}",
        "",
    ),
    "evaluate": ("`evaluate`, 10,000 images", "evaluate --logdir={image_run}", ""),
    "predict_images": ("`predict`, 10,000 images", "predict --logdir={image_run} --data=mnist", ""),
    "help": ("`--help`", "--help", ""),
    "print_config": ("`--print_config`", "--print_config", ""),
    "flag_error": ("a flag error", "--optimiser=adam", ""),
    "predict_rows": (
        "`predict`, 1,000,000 rows",
        "predict --logdir={table_run} --data={large_table} --output={new}.csv",
        "predict_table {models} {large_table} {new}.csv",
    ),
    "predict_texts": (
        "`predict`, 10,000 texts",
        "predict --logdir={text_run} --data={texts} --output={new}.csv",
        "predict_texts {models} {texts} {new}.csv",
    ),
    "convert": ("`convert`, 100,000 rows", "convert --data={table} --output={new}", "convert {table} {new}"),
    "inspect": ("`inspect`, 1,000,000 rows", "inspect --data={large_table} --target=y", "inspect {large_table}"),
    "jpegs": ("reading 20,000 JPEGs", "inspect --data={jpegs}", "read_images {jpegs}"),
}
NAMES, ROUNDS = list(COMMANDS), 2
FILES = {
    "table": ("table.csv", 100_000),
    "large_table": ("table.csv", 1_000_000),
    "texts": ("texts.csv", 10_000),
    "jpegs": ("jpegs", 20_000),
}
RUNS = {"image_run": "", "table_run": "--data={table} --target=y", "text_run": "--data={texts} --target=y --model=lstm"}


class Inputs(dict):
    """The paths that commands name in braces. Each is made when it is first needed."""

    def __init__(self, options, scratch):
        super().__init__(root=ROOT, data=options.data)
        self.scale, self.scratch = options.scale, scratch

    def __missing__(self, name):
        self[name] = self.scratch / name
        if name in FILES:
            self[name] = generated.made(self.scratch, FILES[name][0], round(FILES[name][1] * self.scale))
        elif name in RUNS:
            self.run(TRAINER, f"{RUNS[name]} --max_steps=20 --logdir={{{name}}}")
        else:
            self[name].mkdir()
            self.run(everyday(), "save_models {table} {texts} {models}")
        return self[name]

    def run(self, program, arguments, **options):
        with tempfile.TemporaryDirectory() as folder:
            words = [word.replace("{new}", f"{folder}/new").format_map(self) for word in arguments.split()]
            return measure(*program, *words, **options)


@functools.cache
def everyday():
    packages = measure(PEER_PYTHON, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").printed.strip()
    return [sys.executable, PEERS / "everyday.py", packages]


def run(names, rounds, options, scratch):
    names = [name for name in names if name != "adult" or report.has_data(name, options.data, "adult/adult.data")]
    inputs, bare, ours, theirs = Inputs(options, scratch), [], defaultdict(list), defaultdict(list)
    for _ in range(rounds):
        bare.append(measure(sys.executable, "-c", "import tensorflow"))
        for name in names:
            _, own, script = COMMANDS[name]
            ours[name].append(inputs.run(TRAINER, own, status=2 if name == "flag_error" else 0))
            if script and "pandas" in options.peers:
                theirs[name].append(inputs.run(everyday(), script, environment=peers.KERAS_TUNED.environment))
            report.progress(f"{name}: {report.seconds(ours[name][-1:])} s {report.seconds(theirs[name][-1:])}")
    report.header(
        "whole process", "seconds", "times the import", "peak MB", "the script's seconds", "times trainer's", "peak MB"
    )
    report.row('`python -c "import tensorflow"`', report.seconds(bare), "1.00", report.peak(bare), "", "", "")
    for name in names:
        own, script = ours[name], theirs[name]
        report.row(
            COMMANDS[name][0],
            *(report.seconds(own), report.ratio(own, bare), report.peak(own)),
            *(report.seconds(script), report.ratio(script, own), report.peak(script)),
        )
