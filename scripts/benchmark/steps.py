"""A training step beside each peer's, on the same model, batches, optimizer and precision."""

import math

from scripts import sequence_quality
from scripts.benchmark import generated, jobs, peers, report
from scripts.benchmark.race import CONTENDER, Race, cell, median
from scripts.measuring import PEER_PYTHON, PEERS, apart, measure

# name: (steps, for about two seconds; generated data, or None for MNIST; flags)
USUAL = {
    "softmax": (12_000, None, "--model=softmax --optimizer=sgd --learning_rate=0.05 --batch_size=100"),
    "mlp": (800, None, "--model=mlp --hidden_units=512,256 --activation=relu --batch_size=128"),
    "cnn": (72, None, "--model=cnn --filters=32,64 --hidden_units=128 --dropout=0 --batch_size=128"),
    "row_lstm": (120, None, "--model=lstm --hidden_units=128 --clip_norm=0 --batch_size=128"),
    "char_lstm": (
        18,
        ("running.txt", 5000),
        "--task=language_model --hidden_units=256,256 --embedding_size=64 --clip_norm=0 --batch_size=32 "
        "--learning_rate=0.001",
    ),
    "classifier": (100, ("texts.csv", 7000), "--target=y --hidden_units=64 --embedding_size=128 --batch_size=64"),
    "tagger": (64, ("tagged.conll", 6000), "--hidden_units=128 --embedding_size=128 --batch_size=64"),
    "seq2seq": (
        12,
        ("pairs.csv", 12_000),
        "--target=y --task=seq2seq --hidden_units=192 --embedding_size=128 --batch_size=128",
    ),
}
# The runs of scripts.sequence_quality, on public data. name: (steps, its folder in --data)
PUBLIC = {
    "sst2": (100, "sst2"),
    "waimai": (80, "waimai-10k"),
    "gunpoint": (160, "ucr-gunpoint"),
    "ewt": (64, "ud-english-ewt"),
    "wnut17": (54, "wnut17"),
    "shakespeare": (18, "tiny-shakespeare"),
    "trees": (16, "sst-trees"),
    "cmudict": (20, "cmudict"),
    "multi30k": (12, "multi30k"),
    "ptb": (28, "ptb"),
}
NAMES, ROUNDS = [*USUAL, *PUBLIC], 3
RIVALS = peers.KERAS, peers.KERAS_TUNED, peers.KERAS_EIGEN, peers.TORCH, peers.COMPILED, peers.JAX


def workload(steps, data, flags, scratch):
    return [f"--data={generated.made(scratch, *data) if data else 'mnist'}", *flags.split()], steps


def run(names, rounds, options, scratch):
    workloads = {name: workload(*USUAL[name], scratch) for name in names if name in USUAL}
    for name in names:
        if name in PUBLIC and report.has_data(name, options.data, PUBLIC[name][1]):
            flags = apart(sequence_quality.flags_of, name, options.data, scratch)
            workloads[name] = (
                flags + ["--pretrained=none"] + ["--model=lstm"] * (name in sequence_quality.WITH_PEER),
                PUBLIC[name][0],
            )
    if not workloads:
        return
    race, rates = Race(workloads, RIVALS, options, scratch), []
    for _ in range(rounds):
        rates.append(float(measure(PEER_PYTHON, PEERS / "matrix_rate.py", options.precision).printed))
        race.round()

    columns = list(dict.fromkeys(peer.column for peer in race.peers))
    report.note(f"Matrix products in {options.precision} peak at {max(rates):.0f} GFLOP/s.")
    report.header(
        "ms per step", "trainer", *columns, "times the fastest peer's speed", "MFLOP", "trainer's share of the peak"
    )
    for name, ours in race.ours.items():
        cells = [_named(*race.best(name, column), column) for column in columns]
        lead, flops = median(race.best(name)[1]) / median(ours), apart(jobs.flops, race.runs[name])
        counted = [report.number(flops / 1e6), f"{flops / 1e6 / median(ours) / max(rates):.0%}"]
        report.row(
            name,
            cell(ours),
            *cells,
            f"{lead:.2f}" * math.isfinite(lead),
            *(text * math.isfinite(flops) for text in counted),
        )
    print()
    report.header("peak MB", "trainer", *columns)
    for name, ours in race.ours.items():
        report.row(name, report.peak(ours), *(report.peak(race.best(name, column)[1]) for column in columns))
    print()
    if made_up := [name for name in workloads if name in USUAL and USUAL[name][1]]:
        report.note(f"On generated text: {', '.join(made_up)}.")
    if columns and rounds > 1:
        report.note(f"A time with no range was over {CONTENDER} times the fastest peer's, and was taken once.")
    if columns and workloads.keys() & {"trees", "gunpoint"}:
        report.note("Trees and a series' convolutions are written only for eager PyTorch.")
    for note in dict.fromkeys(race.notes):
        report.note(note)


def _named(variant, steps, column):
    return (
        f"{cell(steps)}, {variant}" if steps and column in (peers.KERAS_TUNED.column, peers.JAX.column) else cell(steps)
    )
