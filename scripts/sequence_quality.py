"""Test scores and whole-process times of the sequence tasks.

python -m scripts.sequence_quality FOLDER [--only=sst2,ewt] [--seeds=3]

FOLDER holds the public data at the paths in RUNS. See configs/ for where each comes from.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from scripts import sequence_tables
from scripts.measuring import ROOT, train

# name: (flags, where {0} is the data's folder and {1} a scratch folder; the score)
RUNS = {
    "sst2": ("--data={0}/sst2 --target=2", "accuracy"),
    "waimai": ("--data={0}/waimai-10k/waimai_10k.csv --target=label", "accuracy"),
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
TABLES = {
    "digits": lambda folder, scratch: sequence_tables.digits("mnist", scratch / "digits.npz"),
    "cmudict": lambda folder, scratch: sequence_tables.cmudict(
        folder / "cmudict/cmudict.dict", scratch / "cmudict.tsv"
    ),
    "multi30k": lambda folder, scratch: sequence_tables.multi30k(folder / "multi30k", scratch / "multi30k"),
}


def flags_of(name, folder, scratch):
    if name in TABLES:
        TABLES[name](folder, Path(scratch))
    return [flag.format(folder, scratch, ROOT / "configs") for flag in RUNS[name][0].split()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default=",".join(RUNS))
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    print("| data | score | validation | test | steps | seconds |\n|---|---|---|---|---|---|")
    for name in options.only.split(","):
        with tempfile.TemporaryDirectory() as scratch:
            flags, metric = flags_of(name, options.folder, scratch), RUNS[name][1]
            runs = [train(*flags, f"--seed={seed + 1}") for seed in range(options.seeds)]
        scores = [statistics.mean(results[split][metric] for _, results in runs) for split in ("validation", "test")]
        seconds = statistics.median(measured.seconds for measured, _ in runs)
        print(
            f"| {name} | {metric} | {scores[0]:.4g} | {scores[1]:.4g} | {runs[0][1]['step']:,} | {seconds:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
