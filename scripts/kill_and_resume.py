"""Kills training with SIGKILL at random moments, starts it again, and compares it with an unbroken run.

    python -m scripts.kill_and_resume --kills=100

Every other kill is aimed at a save: it comes the moment that a new file shows in the checkpoints folder.
"""

import argparse
import json
import logging
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer
from tensorboard.context import RequestContext
from tensorboard.data import server_ingester
from tensorboard.util.grpc_util import ChannelCredsType

RECIPES = {
    "mlp": "--model=mlp --hidden_units=256,128 --dropout=0.2 --lr_schedule=exponential --moving_average_decay=0.99",
    "cnn": "--model=cnn --filters=8,16 --hidden_units=32 --batch_norm --augment --batch_size=32",
    "lstm": "--model=lstm --hidden_units=32 --dropout=0.1 --batch_size=32",
}
Curves = dict[tuple[str, str], list[tuple[int, float]]]


def launch(run: Path, flags: Sequence[str]) -> "subprocess.Popen[bytes]":
    command = [sys.executable, "-m", "trainer", f"--logdir={run}", *flags]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def finish(run: Path, flags: Sequence[str]) -> None:
    process = launch(run, flags)
    said = process.communicate()[1].decode()
    if process.returncode or "warning" in said:
        raise AssertionError(said)


def kill_once(run: Path, flags: Sequence[str], saves: int, delay: float) -> str:
    """Lets `saves` saves begin, waits `delay` seconds and kills. Says where the kill fell."""
    folder = run / "checkpoints"

    def names() -> set[str]:
        return {path.name for path in folder.glob("ckpt-*")}

    def steps() -> set[str]:
        return {name.split(".")[0] for name in names()}

    process, seen, begun = launch(run, flags), steps(), set()
    while len(begun) < saves and process.poll() is None:
        time.sleep(0.0005)
        begun |= steps() - seen
    time.sleep(delay)
    process.kill()
    said = process.communicate()[1].decode()
    if process.returncode > 0 or "warning" in said:
        raise AssertionError(said)
    if process.returncode == 0:
        return "finished"
    return "inside a save" if any(f"{step}.json" not in names() for step in steps()) else "between saves"


def curves(run: Path, fast: bool) -> Curves:
    """As TensorBoard's Rust loader (`fast`) or its Python loader reads them."""
    if fast:
        binary = server_ingester.get_server_binary()
        server = server_ingester.SubprocessServerDataIngester(
            binary,
            str(run),
            reload_interval=0,
            channel_creds_type=ChannelCredsType.LOCAL,
            samples_per_plugin={"scalars": 0},
        )
        server.start()
        provider = server.data_provider
    else:
        events = plugin_event_multiplexer.EventMultiplexer(tensor_size_guidance={"scalars": 0})
        provider = data_provider.MultiplexerDataProvider(events.AddRunsFromDirectory(str(run)).Reload(), str(run))
    found: Curves = {}
    for _ in range(100):  # the Rust loader reads in the background
        before = found
        series = provider.read_scalars(RequestContext(), experiment_id="", plugin_name="scalars", downsample=10**6)
        found = {
            (split, tag): [(point.step, point.value) for point in points]
            for split, tags in series.items()
            for tag, points in tags.items()
            if tag != "examples_per_second"
        }
        if len(series) == len({path.parent for path in run.glob("*/events.out.*")}) and found == before:
            break
        time.sleep(0.1 * fast)
    return found


def assert_same(run: Path, unbroken: Path) -> None:
    first, second = (json.loads((folder / "results.json").read_text()) for folder in (run, unbroken))
    for key in ("status", "step", "checkpoint_step", "validation", "test"):
        assert first[key] == second[key], key
    for step in (first["step"], first["checkpoint_step"]):
        name = f"checkpoints/ckpt-{step}.data-00000-of-00001"
        assert (run / name).read_bytes() == (unbroken / name).read_bytes(), name
    expected = curves(unbroken, fast=False)
    assert expected
    assert curves(run, fast=False) == expected, "the Python loader"
    if sys.platform == "linux":
        assert curves(run, fast=True) == expected, "the Rust loader"


def trial(folder: Path, flags: Sequence[str], kills: int, seed: int) -> list[str]:
    """Starts further runs until `kills` kills have landed, and checks each run when it ends."""
    chance, landed = random.Random(seed), []
    finish(folder / "unbroken", flags)
    while len(landed) < kills:
        run = Path(tempfile.mkdtemp(dir=folder))
        while len(landed) < kills:
            delay = chance.uniform(0, 0.15) if len(landed) % 2 else 0
            if (where := kill_once(run, flags, chance.randint(1, 3), delay)) == "finished":
                break
            landed.append(where)
        finish(run, flags)
        assert_same(run, folder / "unbroken")
    return landed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.getLogger("tensorboard").setLevel(logging.ERROR)  # it reports each point that a resume replaces
    common = (
        "--max_steps=600 --save_every=15 --eval_every=100 --test_every=300 --log_every=4 --validation_fraction=0.02"
    )
    for position, (name, recipe) in enumerate(RECIPES.items()):
        with tempfile.TemporaryDirectory() as folder:
            share = len(range(position, options.kills, len(RECIPES)))
            landed = trial(Path(folder), f"{recipe} {common}".split(), share, options.seed + position)
        print(f"{name}: {len(landed)} kills, {landed.count('inside a save')} inside a save; identical", flush=True)


if __name__ == "__main__":
    main()
