"""Explanations, on generated data whose rules are known."""

import csv
import io
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import trainer
from tests.pretrained import write_model
from tests.support import rows, shown, write_csv
from trainer.engine.explaining import budget, variants

pytestmark = pytest.mark.usefixtures("graphs_as_traced")
QUICK = dict(model="mlp", hidden_units=32, max_steps=400, xla=False, summaries=False)
LINEAR = dict(model="softmax", hidden_units=None, max_steps=1000)
PLANS = {"basic": 0.0, "=plus": 3.0, "*pro*": 6.0}
REASON = re.compile(r"(.+?)(?:=(.*)| has '(.+)') \((raises|lowers) (.+) by (\S+)\)")


def houses(count, seed):
    """`price` is 4 `strong` + `weak` + its plan's worth + noise. `size_cm` is `size` again, and neither counts."""
    random = np.random.default_rng(seed)
    table = {name: random.normal(size=count).round(3) for name in ("idle", "weak", "strong", "size")}
    table |= {
        "size_cm": (table["size"] * 2.54).round(2),
        "[plan](x)": random.choice(list(PLANS), count, p=[0.6, 0.3, 0.1]),
    }
    table["colour"] = random.choice(["red", "green", ""], count)
    table["day"] = (np.datetime64("2020-01-01") + random.integers(0, 900, count)).astype(str)
    worth = np.array([PLANS[plan] for plan in table["[plan](x)"]])
    return pd.DataFrame(
        table | {"price": (4 * table["strong"] + table["weak"] + worth + random.normal(0, 0.5, count)).round(3)}
    )


@pytest.fixture(scope="module")
def prices(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prices")
    houses(4000, 0).to_csv(folder / "houses.csv", index=False)
    trainer.train(data=folder / "houses.csv", target="price", logdir=folder / "run", split="random", **QUICK | LINEAR)
    return trainer.load(folder / "run")


def test_columns_are_ranked_as_the_rule_weighs_them(prices):
    report = prices.explain(houses(2000, 1))
    importance, noise = report["importance"], report["score"]["rmse"]
    assert list(importance)[:3] == ["strong", "[plan](x)", "weak"]
    assert list(importance.values()) == sorted(importance.values(), reverse=True)
    assert noise == pytest.approx(prices.evaluate(houses(2000, 1))["rmse"], rel=1e-4)
    # Shuffling a term of variance v adds 2v to the squared error.
    for name, variance in {"strong": 16, "[plan](x)": 4.05, "weak": 1}.items():
        assert importance[name] == pytest.approx(np.sqrt(noise**2 + 2 * variance) - noise, rel=0.1)
        assert 0 < report["intervals"][name][0] < importance[name] < report["intervals"][name][1]
    assert [abs(importance[name]) < 0.03 for name in ("idle", "colour", "day", "size", "size_cm")] == [True] * 5
    assert [sorted(it["columns"]) for it in report["related"]] == [["size", "size_cm"]]


def test_effects_are_in_the_users_units_and_levels(prices):
    effects = prices.explain()["effects"]
    strong, plan = effects["strong"], effects["[plan](x)"]
    assert np.polyfit(strong["values"], strong["answers"]["price"], 1)[0] == pytest.approx(4, rel=0.05)
    answers = dict(zip(plan["values"], plan["answers"]["price"], strict=True))
    assert {name: answer - answers["basic"] for name, answer in answers.items()} == pytest.approx(PLANS, abs=0.3)


def test_intervals_cover_the_importance_on_all_rows(prices, monkeypatch):
    monkeypatch.setattr("trainer.engine.explaining.board.write", lambda *_: None)
    monkeypatch.setattr("trainer.engine.explaining.explanation.MOST_EFFECTS", 1)
    table, names = houses(2000, 2), ("strong", "weak", "idle")
    split = prices.run.read_labelled(table)
    truth = prices.explain_rows(split)["importance"]
    reports = [prices.explain_rows(split.where(np.arange(2000) // 80 == n))["intervals"] for n in range(25)]
    covered = [it[name][0] <= truth[name] <= it[name][1] for it in reports for name in names]
    assert 0.85 <= np.mean(covered) < 1


def test_a_small_budget_still_finds_the_top_columns(prices, monkeypatch):
    monkeypatch.setattr(budget, "passes", lambda *_: 1000)
    monkeypatch.setattr("trainer.engine.explaining.importance.FINALISTS", 3)
    run, counts = variants.Model.values, []
    monkeypatch.setattr(variants.Model, "values", lambda self, it: counts.append(len(it)) or run(self, it))
    assert list(prices.explain(houses(500, 3))["importance"])[:3] == ["strong", "[plan](x)", "weak"]
    assert sum(counts) < 3000


def test_results_do_not_depend_on_how_the_work_is_cut(prices, monkeypatch):
    table = houses(60, 4)
    whole, reasons = prices.explain(table), prices.predict(table, reasons=2)
    monkeypatch.setattr(variants, "CHUNK_CELLS", 3000)
    monkeypatch.setattr("trainer.engine.explaining.reasons.BLOCK_PASSES", 700)
    assert prices.explain(table)["importance"] == pytest.approx(whole["importance"], abs=1e-5)
    assert prices.predict(table, reasons=2)["reason_2"] == reasons["reason_2"]
    assert prices.predict(table[7:8], reasons=2)["reason_2"] == reasons["reason_2"][7:8]


def test_rows_that_were_trained_on_are_left_out(prices):
    report = prices.explain(houses(4000, 0))
    assert report["examples"] == prices.explain()["examples"] == 400


def test_the_command_draws_and_tensorboard_keeps_text_as_text(prices, cli):
    folder = prices.run.folder.path
    printed = cli("explain", f"--logdir={folder}", "--on=validation").out
    assert re.search(r"\nstrong +[45]\.\d\d +\S+ to \S+ +█{24}\n\[plan\]\(x\) ", printed)
    assert re.search(r"\n\*pro\* +\d\.\d+ █{24}\n", printed)
    report = json.loads(cli("explain", f"--logdir={folder}", "--json").out)
    assert report == prices.explain()
    board = {tag: cells for tag, steps in shown(folder, "explain").items() for cells in steps.values()}
    together = " + ".join(report["related"][0]["columns"])
    assert [row["column"] for row in rows(board["importance/table"])] == [*report["importance"], together]
    table = board["effects/2 [plan](x)/table"]
    assert {row["[plan](x)"] for row in rows(table)} == set(PLANS)
    assert not re.search(rb"\[|\*pro", b" ".join(table.ravel()))
    assert {"importance/chart", "effects/1 strong/chart"} <= board.keys()
    assert len(list((folder / "explain").iterdir())) == 1


def test_reasons_need_only_the_run_folder(prices, cli, tmp_path):
    shutil.copytree(prices.run.folder.path, tmp_path / "copy")
    table = houses(3, 5).drop(columns="price")
    table[["strong", "weak", "[plan](x)"]] = [(-2.0, 0.0, "basic"), (0.0, 1.5, "*pro*"), (0.0, -2.0, "=plus")]
    table.to_csv(tmp_path / "new.csv", index=False)
    data = prices.run.folder.path.with_name("houses.csv")
    data.rename(data.with_suffix(".gone"))
    result = cli("predict", "--logdir=copy", "--data=new.csv", "--reasons=9")
    data.with_suffix(".gone").rename(data)
    first, second, third = csv.DictReader(io.StringIO(result.out))
    for cell, (column, value, amount) in {
        first["reason_1"]: ("strong", "-2", -8),
        first["reason_2"]: ("[plan](x)", "basic", -1.5),  # the plans are worth 1.5 on average
        second["reason_1"]: ("[plan](x)", "*pro*", 4.5),
        second["reason_2"]: ("weak", "1.5", 1.5),
        third["reason_1"]: ("weak", "-2", -2),
    }.items():
        name, spelt, _, verb, _, size = REASON.fullmatch(cell).groups()
        assert (name, spelt) == (column, value)
        assert float(size) * (1 if verb == "raises" else -1) == pytest.approx(amount, abs=0.5)
    assert first["reason_9"] == ""
    assert f"day={table['day'][0]} (" in " ".join(first.values())


def test_each_of_several_targets_has_its_own(tmp_path):
    random = np.random.default_rng(0)
    table = {name: random.normal(size=1500).round(2) for name in ("=a", "b", "c", "idle")}
    table["left"] = np.where(random.random(1500) < 0.1, "", np.where(table["=a"] > 0.5, "yes", "no"))
    table["kind"] = np.array(["low", "mid", "top"])[np.digitize(table["b"], [-0.5, 0.5])]
    table["tags"] = ["x|y" if c > 0.7 else "x" if c > 0 else "z" for c in table["c"]]
    table["weight"] = random.integers(0, 3, 1500)
    data = write_csv(tmp_path / "table.csv", table)
    settings = dict(target="left,kind,tags", weight_column="weight", column_types={"tags": "labels"})
    settings |= dict(ensemble=5, max_steps=200, xla=False, summaries=False)
    trainer.train(data=data, logdir=tmp_path / "run", **settings)
    model = trainer.load(tmp_path / "run")
    report, scores = model.explain(on="validation"), model.evaluate(on="validation")["targets"]  # out of fold
    assert list(report["importance"])[-1] == "idle"
    for target, column in {"left": "=a", "kind": "b", "tags": "c"}.items():
        own = report["targets"][target]
        first, second, *_ = own["importance"].items()
        assert first[0] == column and abs(second[1]) < first[1] / 20
        assert own["score"]["loss"] == pytest.approx(scores[target]["loss"], abs=1e-4)
    assert list(report["targets"]["left"]["effects"]["=a"]["answers"]) == ["yes"]
    assert list(report["targets"]["kind"]["effects"]["b"]["answers"]) == ["low", "mid", "top"]

    new = {"=a": [-1.5], "b": [2], "c": [-1], "idle": [0]}
    trainer.predict(tmp_path / "run", new, tmp_path / "out.csv", reasons=1)
    [row] = csv.DictReader((tmp_path / "out.csv").open())
    assert row["reason_1_left"].startswith("'=a=-1.5 (lowers yes by ")
    assert row["reason_1_kind"].startswith("b=2 (raises top by ")
    assert row["reason_1_tags"].startswith("c=-1 (raises z by ")


def test_the_words_that_decide_a_text_are_named(tmp_path):
    random, filler = np.random.default_rng(0), [f"w{n}" for n in range(80)]
    cues = random.choice(["Superb", "isn't", "好"], 600)
    texts = [" ".join(random.permutation([cue, *random.choice(filler, 6)])) + "." for cue in cues]
    table = {
        "review": texts,
        "stars": [f"{n}%" for n in random.integers(28, 30, 600)],
        "mood": np.where(cues == "isn't", "no", "yes"),
    }
    trainer.train(
        data=table, target="mood", logdir=tmp_path / "run", model="mlp", max_steps=150, xla=False, summaries=False
    )
    model = trainer.load(tmp_path / "run")
    report = model.explain({name: values[:80] for name, values in table.items()})
    assert list(report["importance"]) == ["review", "stars"]
    assert (report["effects"]["stars"]["values"], report["effects"]["stars"]["unit"]) == ([28, 29], "%")
    words = report["words"]["review"]["yes"]
    assert (set(list(words["raises"])[:2]), next(iter(words["lowers"]))) == ({"superb", "好"}, "isn't")

    long = " ".join([*filler[:50], "ISN'T", *filler[50:]])
    answer = model.predict({"review": [long, "w1 isn't w2", "", "..."], "stars": ["29%"] * 4}, reasons=2)
    assert [cell.partition(" by")[0] for cell in answer["reason_1"][:2]] == ["review has 'isn't' (lowers yes"] * 2
    assert [cell.partition(" ")[0] for cell in answer["reason_1"][2:] + answer["reason_2"][2:]] == ["stars=29%"] * 2 + [
        ""
    ] * 2


def test_texts_that_a_model_reads_joined_are_changed_one_at_a_time(tmp_path):
    random, words = np.random.default_rng(0), ["the", "food", "was", "great", "awful"]
    table = {name: [" ".join(random.choice(words, 4)) for _ in range(100)] for name in ("title", "body")}
    settings = dict(pretrained=write_model(tmp_path / "bert", "bert"), finetune_layers=1, max_steps=5, xla=False)
    settings |= dict(column_types=dict.fromkeys(table, "text"), precision="float32", summaries=False)
    data = table | {"y": random.normal(0, 1, 100)}
    trainer.train(data=data, target="y", logdir=tmp_path / "run", **settings)
    model = trainer.load(tmp_path / "run")
    assert model.explain(data)["importance"].keys() == table.keys()
    new = {"title": ["great food", "food", "great food"], "body": ["awful", "awful", ""]}
    answer = model.predict(new, reasons=3)
    found = (REASON.fullmatch(answer[f"reason_{n}"][0]).groups() for n in (1, 2, 3))
    changes = {(name, word): float(size) * (1 if verb == "raises" else -1) for name, _, word, verb, _, size in found}
    whole, *others = answer["prediction"]
    assert [changes["title", "great"], changes["body", "awful"]] == pytest.approx([whole - x for x in others], rel=0.06)


def test_the_region_that_decides_an_image_is_lit(tmp_path, cli):
    random = np.random.default_rng(0)
    images, marked = random.integers(100, 130, (200, 16, 16, 1), np.uint8), np.arange(200) % 2
    images[marked == 1, 2:6, 10:14] = 255
    np.savez(tmp_path / "images.npz", x=images, y=marked)
    trainer.train(data=tmp_path / "images.npz", logdir=tmp_path / "run", **QUICK | dict(max_steps=60, augment=False))
    Image.fromarray(images[1, ..., 0]).save(tmp_path / "one.png")
    assert trainer.explain(tmp_path / "run", tmp_path / "one.png")["importance"] == {}
    [(_, _, picture)] = next(
        it for tag, it in shown(tmp_path / "run", "explain").items() if tag.endswith("/1")
    ).values()
    lit = np.asarray(Image.open(io.BytesIO(picture)))[:175, 175:, 0]
    assert np.argwhere(lit > 200).mean(axis=0) * 16 / 175 == pytest.approx([4, 12], abs=1)
    assert (
        "`trainer explain` shows an image's regions"
        in cli("predict", "--logdir=run", "--data=one.png", "--reasons=1").err
    )


def test_rows_that_cannot_rank_columns_are_refused(prices, cli, tmp_path):
    houses(20, 6).drop(columns="price").to_csv(tmp_path / "new.csv", index=False)
    houses(1, 6).to_csv(tmp_path / "one.csv", index=False)
    for name, message in {"new.csv": "has no 'price'", "one.csv": "has one row"}.items():
        result = cli("explain", f"--logdir={prices.run.folder.path}", f"--data={name}")
        assert (result.status, message in result.err, "--reasons=3" in result.err) == (2, True, True)
