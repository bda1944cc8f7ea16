"""Times trainer beside Keras, PyTorch, JAX and pandas, and prints Markdown. Needs `make peers` and an idle machine.

    python -m scripts.benchmark [PART...] [--rounds=N] [--only=NAME,...] [--peers=NAME,...] [--data=FOLDER]

Rounds are interleaved. A cell holds the median, with the range. Each measurement also goes to standard error.
"""

import argparse
import tempfile
from pathlib import Path

from scripts.benchmark import commands, growth, predictor, quality, report, shapes, steps
from scripts.measuring import PEER_PYTHON

PARTS = {
    "steps": steps,
    "shapes": shapes,
    "quality": quality,
    "commands": commands,
    "predictor": predictor,
    "growth": growth,
}
LIBRARIES = ("keras", "torch", "compile", "jax", "pandas")


def names(text):
    return [name for name in text.split(",") if name]


def parse():
    listing = "\n".join(f"{name} ({part.ROUNDS} by default): {' '.join(part.NAMES)}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        "python -m scripts.benchmark",
        description=__doc__,
        epilog=f"The parts, their rounds, and their names for --only:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", default=list(PARTS))
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--only", type=names, default=[])
    parser.add_argument("--peers", type=names, help=f"some of {','.join(LIBRARIES)}; empty for trainer alone")
    parser.add_argument("--data", type=Path, help="public data, laid out as for scripts.sequence_quality, with adult/")
    parser.add_argument(
        "--fashion",
        type=Path,
        default="/usr/share/datasets/fashion-mnist",
        help="Fashion-MNIST's IDX files; by default where Debian's dataset-fashion-mnist puts them",
    )
    parser.add_argument("--precision", choices=("float32", "bfloat16"), default="float32", help="for steps and shapes")
    parser.add_argument("--cap", type=float, default=2.5, help="quality stops a peer at this many times trainer's time")
    parser.add_argument("--scale", type=float, default=1.0, help="times the steps and the data; 0.05 for a dry run")
    options = parser.parse_args()
    known = [name for part in options.parts if part in PARTS for name in PARTS[part].NAMES]
    for given, choices in ((options.parts, PARTS), (options.only, known), (options.peers or (), LIBRARIES)):
        if unknown := [name for name in given if name not in choices]:
            parser.error(f"{unknown[0]} is not one of: {', '.join(choices)}")
    if not PEER_PYTHON.exists():
        parser.error("the peers are not installed. Run: make peers")
    options.every_peer = options.peers is not None  # named peers run even where they are known to be slow
    options.peers = LIBRARIES if options.peers is None else options.peers
    return options


def main():
    options = parse()
    print(f"{report.processor()}, {report.cores()} cores", flush=True)
    for name in options.parts:
        part = PARTS[name]
        chosen = [one for one in part.NAMES if one in (options.only or getattr(part, "USUAL", part.NAMES))]
        if chosen:
            print(f"\n## {name.capitalize()}\n", flush=True)
            with tempfile.TemporaryDirectory() as scratch:
                part.run(chosen, options.rounds or part.ROUNDS, options, Path(scratch))


if __name__ == "__main__":
    main()
