"""What a run does with its split: it stores it, reports it, and knows its rows again."""

import shutil

import numpy as np
import pytest

import trainer
from scripts.split_simulations import measurements, words
from tests.support import results, write_csv
from trainer.api.data import load_data
from trainer.artifacts.folder import RunFolder

pytestmark = pytest.mark.usefixtures("graphs_as_traced")
QUICK = dict(ensemble=1, target="y", max_steps=20, hidden_units=8, xla=False, summaries=False)


def table(rows, seed=0):
    columns = measurements(np.random.default_rng(seed), rows)
    return columns | {"y": np.where(columns["m0"] > 0, "yes", "no")}


def stacked(*tables):
    return {name: np.concatenate([each[name] for each in tables]) for name in tables[0]}


def splits_of(run):
    folder = RunFolder(run)
    return {name: set(split.rows) for name, split in load_data(folder.record().config, folder).splits.items()}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A run and its data."""
    folder = tmp_path_factory.mktemp("first")
    data = write_csv(folder / "first.csv", table(300))
    return trainer.train(data=data, logdir=folder / "run", **QUICK)["logdir"], data


def test_a_run_by_group_says_so_and_repeats_the_ids_as_spelt(cli, tmp_path):
    random = np.random.default_rng(0)
    patient = random.permutation(300) // 5
    ids = np.char.zfill(words("", patient), 3)
    data = write_csv(tmp_path / "v.csv", {"patient_id": ids, **table(300), "y": random.choice(["a", "b"], 60)[patient]})
    printed = cli(f"--data={data}", "--logdir=run", *(f"--{name}={value}" for name, value in QUICK.items())).err
    [line] = [line for line in printed.splitlines() if line.startswith("split")]
    assert "patient_id" in line and results("run")["split"] == "group"
    assert trainer.predict("run", data)["patient_id"] == ids.tolist()
    assert trainer.evaluate("run")["loss"] == pytest.approx(results("run")["test"]["loss"])

    few = write_csv(
        tmp_path / "few.csv", {"patient_id": words("n", np.arange(40) % 8), **table(40, 1), "y": ["a", "b"] * 20}
    )
    assert trainer.train(data=few, init_from="run", logdir="tuned", **QUICK)["split"] == "group"


def test_a_test_file_is_scored_whole_and_without_its_overlap(cli, tmp_path):
    train, new = table(200), table(40, 1)
    paths = {"data": train, "new": new, "test": stacked({name: values[:20] for name, values in train.items()}, new)}
    paths = {name: write_csv(tmp_path / f"{name}.csv", columns) for name, columns in paths.items()}
    flags = [f"--{name}={value}" for name, value in QUICK.items()]
    printed = cli(f"--data={paths['data']}", f"--test_data={paths['test']}", "--logdir=run", *flags).out
    test, alone = results("run")["test"], trainer.evaluate("run", paths["new"])
    assert (results("run")["split"], test["examples"], test["overlap"]) == ("given", 60, 20)
    assert "overlap" not in alone and "test without overlap" in printed
    for name in ("examples", "loss", "accuracy"):
        assert test["without_overlap"][name] == pytest.approx(alone[name], rel=1e-5)


def test_evaluate_says_how_many_rows_were_trained_on_without_the_original_data(first, cli, tmp_path):
    shuffled = {name: values[::-1] for name, values in table(300).items()}
    data = write_csv(tmp_path / "again.csv", shuffled)
    assert "240 were trained on and 30 were in" in cli("evaluate", f"--logdir={first[0]}", f"--data={data}").err
    scores = trainer.evaluate(first[0], data)
    assert (scores["examples"], scores["overlap"]) == (300, 270)
    assert scores["without_overlap"]["loss"] == pytest.approx(results(first[0])["test"]["loss"], rel=1e-5)


def test_a_run_without_hashes_is_checked_against_its_data_if_that_is_still_there(cli, tmp_path):
    data = write_csv(tmp_path / "t.csv", table(100))
    trainer.train(data=data, logdir="run", **QUICK)
    (tmp_path / "run" / "seen.npz").write_bytes(b"damaged")
    assert trainer.evaluate("run", data)["overlap"] == 90
    printed = cli("evaluate", "--logdir=run", f"--data={data.rename('moved.csv')}")
    assert printed.status == 0 and "cannot be checked" in printed.err


def test_no_held_out_row_was_trained_on_by_an_ancestor(first, tmp_path):
    other = write_csv(tmp_path / "other.csv", table(100, 1))
    middle = trainer.train(data=other, init_from=first[0], logdir=tmp_path / "middle", **QUICK)["logdir"]
    grown = write_csv(tmp_path / "grown.csv", stacked(table(300), table(3, 2)))
    last = trainer.train(data=grown, init_from=middle, logdir=tmp_path / "last", **QUICK)
    shutil.rmtree(middle)
    held_out = splits_of(last["logdir"])["test"] | splits_of(last["logdir"])["validation"]
    assert len(held_out) == 60 and not held_out & splits_of(first[0])["train"]
    assert trainer.evaluate(last["logdir"])["loss"] == pytest.approx(last["test"]["loss"])


def test_overlap_is_taken_out_of_the_scores_of_sequences(tmp_path):
    def pairs(seed, rows):
        codes = np.random.default_rng(seed).integers(0, 30, (rows, 4))
        texts = [" ".join(words("w", row)) for row in codes]
        return {"text": texts, "y": [text.upper() for text in texts]}

    data, new = write_csv(tmp_path / "t.csv", pairs(0, 60)), write_csv(tmp_path / "new.csv", pairs(1, 9))
    both = write_csv(tmp_path / "both.csv", stacked(pairs(0, 5), pairs(1, 9)))
    run = trainer.train(data=data, test_data=both, logdir=tmp_path / "run", **QUICK | dict(max_steps=2))
    alone = trainer.evaluate(run["logdir"], new)
    rest = run["test"]["without_overlap"]
    assert rest.pop("intervals")["loss"] == pytest.approx(alone.pop("intervals")["loss"], rel=1e-4)
    assert rest == pytest.approx(alone, rel=1e-4)


def test_evaluate_refuses_placeholders_for_numbers(tmp_path):
    columns = table(100)
    data = write_csv(tmp_path / "t.csv", columns | {"y": columns["m0"] + columns["m1"]})
    run = trainer.train(data=data, logdir=tmp_path / "run", **QUICK)["logdir"]
    with pytest.raises(trainer.InputError, match="every 'y' is -1, a placeholder"):
        trainer.evaluate(run, write_csv(tmp_path / "test.csv", table(30, 1) | {"y": [-1] * 30}))
