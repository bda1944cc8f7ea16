"""Test scores and whole-process times of the sequence tasks, trained from scratch. Some are compared with TF-IDF.

python -m scripts.sequence_quality FOLDER [--only=sst2,ewt] [--seeds=3]

FOLDER holds the public data at the paths in RUNS. See configs/ for where each comes from.
"""

import argparse
import json
import shutil
import statistics
import tempfile
from pathlib import Path

from scripts import sequence_tables
from scripts.measuring import PEER_PYTHON, PEERS, ROOT, apart, measure, train

# name: (flags, where {0} is the data's folder and {1} a scratch folder; the score)
RUNS = {
    "sst2": ("--data={0}/sst2 --target=2", "accuracy"),
    "waimai": ("--data={0}/waimai-10k/waimai_10k.csv --target=label", "accuracy"),
    "sst2-400": ("--data={1}/sst2 --target=2", "accuracy"),
    "banking77": ("--data={0}/banking77 --target=category", "accuracy"),
    "polarity": ("--data={1}/txt_sentoken", "accuracy"),
    "sms": ("--data={0}/sms-spam/spam.csv --target=v1 --encoding=cp1252", "accuracy"),
    "goemotions": ("--data={0}/goemotions --target=2", "f1"),
    "gunpoint": ("--data={0}/ucr-gunpoint --target=1", "accuracy"),
    "ewt": ("--data={0}/ud-english-ewt", "accuracy"),
    "wnut17": ("--data={0}/wnut17", "f1"),
    "shakespeare": ("--data={0}/tiny-shakespeare/input.txt", "loss"),
    "trees": ("--data={0}/sst-trees", "accuracy"),
    "digits": ("--config={2}/digit_names.yaml --data={1}/digits.npz", "exact_match"),
    "cmudict": ("--config={2}/cmudict.yaml --data={1}/cmudict.tsv", "exact_match"),
    "multi30k": ("--config={2}/multi30k.yaml --data={1}/multi30k", "bleu"),
    "ptb": ("--config={2}/ptb_small.yaml --data={0}/ptb", "perplexity"),
}
WITH_PEER = ("sst2", "waimai", "sst2-400", "banking77", "polarity", "sms", "goemotions")
TABLES = {
    "sst2-400": lambda folder, scratch: with_few_rows(folder / "sst2", scratch / "sst2", 400),
    "polarity": lambda folder, scratch: shutil.unpack_archive(
        folder / "review-polarity/review_polarity.tar.gz", scratch, filter="data"
    ),
    "digits": lambda folder, scratch: sequence_tables.digits("mnist", scratch / "digits.npz"),
    "cmudict": lambda folder, scratch: sequence_tables.cmudict(
        folder / "cmudict/cmudict.dict", scratch / "cmudict.tsv"
    ),
    "multi30k": lambda folder, scratch: sequence_tables.multi30k(folder / "multi30k", scratch / "multi30k"),
}


def with_few_rows(source, folder, count):
    shutil.copytree(source, folder, copy_function=shutil.copyfile).chmod(0o755)
    lines = (folder / "train.tsv").read_bytes().splitlines()
    (folder / "train.tsv").write_bytes(b"\n".join(lines[:: len(lines) // count][:count]))


def flags_of(name, folder, scratch):
    if name in TABLES:
        TABLES[name](folder, Path(scratch))
    return [flag.format(folder, scratch, ROOT / "configs") for flag in RUNS[name][0].split()]


def write_job(flags, path):
    """The texts and labels of trainer's own splits, for the peer."""
    from trainer.config.request import settings_from
    from trainer.data import dataset, labels, readers

    config = settings_from(dict(flag.removeprefix("--").split("=") for flag in flags))
    data = dataset.load(config, readers.read(config.data, dataset.read_options(config)))
    (text,) = (name for name, entry in data.inputs.encoders.items() if entry == "text")
    splits = {
        name: [labels.spell_cells(split.table.columns[column], split.rows) for column in (text, data.target)]
        for name, split in data.splits.items()
    }
    path.write_text(json.dumps({"task": data.task, **splits}))


def tf_idf(flags, scratch):
    apart(write_job, flags, job := Path(scratch, "job.json"))
    return " | ".join(f"{score:.4g}" for score in json.loads(measure(PEER_PYTHON, PEERS / "tf_idf.py", job).printed))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default=",".join(RUNS))
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    print("| data | score | validation | test | steps | seconds | TF-IDF, validation | test |\n" + "|---" * 8 + "|")
    for name in options.only.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            flags, metric = flags_of(name, options.folder, scratch), RUNS[name][1]
            runs = [train(*flags, "--pretrained=none", f"--seed={seed + 1}") for seed in range(options.seeds)]
            peer = tf_idf(flags, scratch) if name in WITH_PEER else "|"
        scores = [statistics.mean(results[split][metric] for _, results in runs) for split in ("validation", "test")]
        seconds = statistics.median(measured.seconds for measured, _ in runs)
        print(
            f"| {name} | {metric} | {scores[0]:.4g} | {scores[1]:.4g} | {runs[0][1]['step']:,} | {seconds:.0f} |",
            f"{peer} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
