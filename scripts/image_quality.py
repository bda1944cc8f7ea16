"""Test accuracy of the defaults on MNIST and Fashion-MNIST, as the mean of seeds 1 to 3.

python -m scripts.image_quality [--fashion=FOLDER] [--only=mlp,optimizers]
"""

import argparse
import statistics

from scripts.measuring import ROOT, train
from trainer.config.optimizers import OPTIMIZERS


def report(name, *flags):
    scores = [train(*flags, f"--seed={seed}")[1]["test"]["accuracy"] for seed in (1, 2, 3)]
    print(f"| {name} | {statistics.mean(scores):.2%} | {min(scores):.2%} to {max(scores):.2%} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fashion", default="fashion_mnist", help="a folder of its IDX files, to save the download")
    parser.add_argument("--only", default="softmax,mlp,lstm,cnn,optimizers")
    options = parser.parse_args()
    print("| run | test accuracy | range |\n|---|---|---|")
    for part in options.only.split(","):
        if part == "softmax":
            report("MNIST, softmax recipe", f"--config={ROOT}/configs/mnist_softmax.yaml")
        elif part == "optimizers":
            for optimizer in (name for name in OPTIMIZERS if name != "adam"):
                report(f"MNIST, mlp, {optimizer}", f"--optimizer={optimizer}")
        else:
            report(f"MNIST, {part}", f"--model={part}")
            report(f"Fashion-MNIST, {part}", f"--model={part}", f"--data={options.fashion}")


if __name__ == "__main__":
    main()
