"""`trainer compare`, on real runs and on copies of them that have come to harm."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import trainer
from tests.support import curve, results, write_csv
from trainer.artifacts import curves
from trainer.artifacts.board.events import Events
from trainer.artifacts.folder import RunFolder


@pytest.fixture(scope="module")
def trained(digits, tmp_path_factory):
    top = tmp_path_factory.mktemp("trained")
    runs = {"a": {}, "deep/b": {"seed": 2}, "slow": {"learning_rate": 1e-5}, "other": {"split_seed": 1}}
    for name, settings in runs.items():
        trainer.train(
            logdir=top / name, data=digits, model="softmax", max_steps=20, eval_every=5, xla=False, **settings
        )
    return top


@pytest.fixture
def runs(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "runs")


def rewrite(run, **changes):
    RunFolder(run).write_results(RunFolder(run).results() | changes)


def test_seeds_are_grouped_and_only_differences_shown(runs):
    report = trainer.compare(runs / "slow", runs / "a", runs / "deep", runs / "deep" / "b")
    group, slow = report["runs"]
    assert (report["differ"], report["warnings"]) == (["learning_rate", "seed"], [])
    assert (group["seeds"], slow["settings"]["learning_rate"]) == ([1, 2], 1e-5)
    losses = [results(runs / name)["validation"]["loss"] for name in ("a", "deep/b")]
    assert group["validation"]["loss"] == pytest.approx(np.mean(losses))
    assert group["spread"]["validation"]["loss"] == pytest.approx(np.std(losses, ddof=1))
    assert slow["curve"]["points"] == curve(runs / "slow", "validation", "loss")
    assert len(trainer.compare(runs / "a", runs / "deep", group=False)["runs"]) == 2


@pytest.mark.parametrize("metric", ["loss", "accuracy"])
def test_the_test_split_never_ranks(runs, metric):
    rewrite(runs / "slow", test={"loss": 0.0, "accuracy": 1.0})
    assert [row["name"] for row in trainer.compare(runs / "slow", runs / "a", metric=metric)["runs"]] == ["a", "slow"]


def test_unlike_regression_losses_do_not_rank(tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=1000)
    skewed = np.exp(2 * x + random.normal(0, 0.3, 1000))
    held_out = write_csv(tmp_path / "held_out.csv", {"x": x[:200], "y": skewed[:200]})
    for name, y in {"log link": skewed, "squared error": skewed - 2}.items():
        data = write_csv(tmp_path / f"{name}.csv", {"x": x[200:], "y": y[200:]})
        settings = dict(data=data, validation_data=held_out, test_fraction=0, target="y", max_steps=20, xla=False)
        trainer.train(logdir=tmp_path / "runs" / name, ensemble=1, **settings)
    runs = tmp_path / "runs"
    rewrite(runs / "log link", validation={"loss": 0.9, "rmse": 1.0})
    rewrite(runs / "squared error", validation={"loss": 0.1, "rmse": 2.0})
    report = trainer.compare(runs)
    assert (report["metric"], report["runs"][0]["name"], report["warnings"]) == ("rmse", "log link", [])
    assert "different losses" in trainer.compare(runs, metric="loss")["warnings"][0]
    assert trainer.compare(runs / "log link")["metric"] == "loss"


def test_other_data_is_set_apart(runs, cli):
    assert [(row["name"], row["data"]) for row in json.loads(cli("compare", "--json").out)["runs"]] == [
        ("a", "A"),
        ("slow", "A"),
        ("other", "B"),
    ]
    assert "scored on different data" in cli("compare", "runs").err


def test_other_inputs_and_ensembles_are_compared_on_the_same_rows(tmp_path):
    x, idle = np.random.default_rng(0).normal(size=(2, 600))
    data, runs = write_csv(tmp_path / "data.csv", {"x": x, "idle": idle, "y": x > 0}), tmp_path / "runs"
    quick = dict(data=data, target="y", max_steps=30, xla=False, summaries=False)
    for name, settings in {"one": {}, "without x": {"ignore_columns": "x"}, "many": {"ensemble": 6}}.items():
        trainer.train(logdir=runs / name, **{"ensemble": 1} | quick | settings)
    report = trainer.compare(runs)
    assert [row["data"] for row in report["runs"]] == ["A"] * 3
    assert (report["runs"][2]["name"], report["runs"][2]["difference"]["verdict"]) == ("without x", "worse")
    assert ["validated out of fold" in warning for warning in report["warnings"]] == [True]
    for name, folds in {"one": [0.5, 0.7], "many": [0.1, 0.3]}.items():
        rewrite(runs / name, cross_validation={"loss": {"mean": np.mean(folds), "std": 0.1, "folds": folds}})
    report = trainer.compare(runs / "one", runs / "many")
    assert (report["runs"][1]["difference"]["value"], report["warnings"]) == (pytest.approx(0.4), [])


def test_runs_in_every_state(runs, cli):
    for name in ("running", "killed", "failed", "starting", "no record", "bad record", "bad results", "bad events"):
        shutil.copytree(runs / "a", runs / "all" / name)
    every = runs / "all"
    rewrite(every / "running", status="running")
    rewrite(every / "killed", status="running")
    rewrite(every / "failed", status="failed", error="The loss became nan. More.")
    (every / "starting" / "results.json").unlink()
    (every / "no record" / "run.json").unlink()
    (every / "bad record" / "run.json").write_text("[")
    (every / "bad results" / "results.json").write_text("{}")
    (events,) = (every / "bad events" / "validation").glob("events.*")
    events.write_bytes(events.read_bytes()[:-9])
    (every / "loop").symlink_to(every)
    with RunFolder(every / "running").locked(), RunFolder(every / "starting").locked():
        statuses = {row["name"]: row["status"] for row in trainer.compare(every)["runs"]}
        done = cli("compare", every)
    assert statuses == {
        **{name: name for name in ("running", "killed", "failed")},
        **dict.fromkeys(("no record", "bad record", "bad results"), "damaged"),
        "starting": "running",
        "bad events": "finished",
    }
    assert list(statuses.values())[-4:] == ["failed", "damaged", "damaged", "damaged"]
    assert "failed: The loss became nan.\n" in done.out
    assert curves.read(every / "bad events", "validation", "loss")[:3] == curve(runs / "a", "validation", "loss")[:3]
    assert cli("compare", every / "bad record").status == 0


def test_a_curve_drops_what_a_killed_launch_wrote_past_its_checkpoint(tmp_path):
    for written, points in (({}, {1: 1.0, 2: 2.0, 3: 3.0, 4: 4.0}), ({"validation": 2}, {3: 9.0})):
        events = Events(tmp_path, written)
        for step, loss in points.items():
            events.add("validation", step, {"loss": loss, "accuracy": 0.5})
        events.close()
    assert curves.read(tmp_path, "validation", "loss") == [(1, 1), (2, 2), (3, 9)]


def test_colour_and_users_text(runs, cli, monkeypatch):
    name = "\x1b[2J\x9b\u202e[red]\n\udcff模型"
    (runs / "a").rename(runs / name)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b[32m" in cli("compare").out
    monkeypatch.setenv("NO_COLOR", "1")
    text, as_json = cli("compare").out, cli("compare", "--json").out
    assert "[red]" in text
    assert (text + as_json).replace("\n", "").isprintable()
    assert str(runs / name) in json.loads(as_json)["runs"][0]["logdirs"]


def test_the_chart_has_each_curve_at_its_height(runs, cli):
    lines = [line[8:] for line in cli("compare", runs / "a", runs / "slow").out.splitlines() if set("│┤") & set(line)]
    assert lines[-1].endswith("1")
    assert "2" in lines[0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("nowhere", "is not a folder"), ("runs/a/train", "holds no run"), ("--metric=bleu", "loss, accuracy")],
)
def test_bad_input(runs, cli, arguments, message):
    done = cli("compare", arguments)
    assert done.status == 2
    assert message in done.err


def test_it_loads_no_numerical_library(trained):
    arguments = ["compare", str(trained)]
    code = f"import sys; from trainer.cli.main import main; sys.exit(main({arguments}) or 'numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_runs_that_differ_by_chance_cannot_be_told_apart(runs, cli):
    rows = trainer.compare(runs / "a", runs / "deep", runs / "slow", metric="accuracy", group=False)["runs"]
    assert [row["difference"]["verdict"] for row in rows[1:]] == ["tied", "worse"]
    assert rows[2]["difference"]["value"] == rows[2]["test"]["accuracy"] - rows[0]["test"]["accuracy"]
    printed = cli("compare", runs / "a", runs / "deep", runs / "slow", "--metric=accuracy", "--nogroup").out
    assert "By test accuracy, run 1 cannot be told apart from run 2; it beats run 3." in printed


def test_a_run_without_replicates_gets_no_verdict(runs):
    (runs / "slow" / "replicates.json").write_text("{")
    assert "difference" not in trainer.compare(runs / "a", runs / "slow")["runs"][1]
