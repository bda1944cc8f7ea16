"""Examples per second through a pretrained model, frozen and fine-tuned, beside tuned PyTorch at the same precision.

python -m scripts.pretrained_speed FOLDER

FOLDER is as for scripts.pretrained_quality. It needs an idle machine.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

from scripts.measuring import PEER_PYTHON, PEERS, apart, measure, train
from scripts.pretrained_quality import flags_of, write_job
from trainer.config.architectures import ENGLISH_MODEL, PHOTO_MODEL

# name: (the model, the examples to encode, the blocks to train, the steps to time)
CASES = {"sst2": (ENGLISH_MODEL, 2000, 8, 30), "trashnet": (PHOTO_MODEL, 96, 4, 5)}


def encoding(flags, model, count):
    """From decoded pixels or raw text. The first rows warm it up."""
    from trainer.api.data import load_data
    from trainer.config.request import settings_from
    from trainer.config.settings import Config
    from trainer.engine import runtime

    runtime.load()
    import tensorflow as tf

    from trainer.encoders.frozen import FrozenImageEncoder, FrozenTextEncoder

    tf.config.threading.set_intra_op_parallelism_threads(1)  # as the plan of such a run has them
    tf.config.threading.set_inter_op_parallelism_threads(os.cpu_count())
    data = load_data(settings_from(dict(it[2:].split("=") for it in flags) | {"pretrained": model}), None)
    (column,) = data.inputs.encoders
    first, rest = (data.train.where(rows).taken([column]) for rows in (slice(count, count * 5 // 4), slice(count)))
    kind = FrozenImageEncoder if model == PHOTO_MODEL else FrozenTextEncoder
    config = Config(pretrained=model, pretrained_folder=str(data.pretrained.path), image_size=None)
    encoder = kind.fit(type(data.train).whole(first), [column], config, 1)
    started = time.perf_counter()
    encoder.encode_table(rest)
    return count / (time.perf_counter() - started)


def peer(command, job, **options):
    return float(measure(PEER_PYTHON, PEERS / "with_transformers.py", command, job, json.dumps(options)).printed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    print("| data | work | trainer | PyTorch | times its speed |\n" + "|---" * 5 + "|")

    def report(work, ours, theirs):
        print(f"| {name} | {work} | {ours:.3g} | {theirs:.3g} | {ours / theirs:.2f} |", flush=True)

    for name, (model, count, blocks, steps) in CASES.items():
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["TRAINER_CACHE"] = scratch
            flags, job = flags_of(name, folder, scratch), apart(write_job, name, folder, scratch)
            report("encoding", apart(encoding, flags, model, count), peer("encode", job, model=model, count=count))
            for precision in ("float32", "bfloat16"):
                settings = f"--finetune_layers={blocks} --max_steps={steps + 1} --precision={precision} --nosummaries"
                alone = f"--data={next(Path(flags[0].partition('=')[2]).glob('train*'))}", *flags[1:]
                unscored = "--validation_fraction=0", "--test_fraction=0", "--moving_average_decay=0"
                ours = train(*alone, *settings.split(), *unscored)[1]["examples_per_second"]
                theirs = peer("step", job, model=model, blocks=blocks, steps=steps, precision=precision)
                report(f"steps, {blocks} blocks, {precision}", ours, theirs)


if __name__ == "__main__":
    main()
