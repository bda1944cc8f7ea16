"""--folds: which rows each fold has, and that its scores are those of a plain run on those rows."""

import json
import signal

import numpy as np
import pytest

import trainer
from tests.support import results, write_csv
from trainer.api import cross_validation, training
from trainer.api.data import load_data
from trainer.config.errors import Interrupted
from trainer.config.request import settings_from

QUICK = dict(target="y", model="softmax", max_steps=6, xla=False, shards=1, summaries=False)
pytestmark = pytest.mark.usefixtures("graphs_as_traced")


def columns(rows=200, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    y = np.where(x + random.normal(size=rows) > 0, "yes", "no")
    return {"x": x, "z": random.normal(size=rows), "key": random.permutation(rows) // 4, "y": y}


def folds_of(tmp_path, table, **settings):
    """The run's own data, and that of each fold."""
    config = settings_from({"data": write_csv(tmp_path / "t.csv", table), "target": "y", "folds": 3} | settings)
    data = load_data(config, None)
    folds = cross_validation.Folds(config, data)
    return data, [folds.data(number) for number in range(3)]


@pytest.mark.parametrize(("together", "settings"), [("x", {}), ("key", {"group_column": "key"})])
def test_folds_share_out_the_rows_outside_the_test_split_and_keep_copies_and_groups_whole(tmp_path, together, settings):
    data, folds = folds_of(tmp_path, {name: np.tile(values, 2) for name, values in columns().items()}, **settings)
    outside = sorted([*data.train.rows, *data.splits["validation"].rows])
    assert sorted(row for fold in folds for row in fold.splits["test"].rows) == outside
    for fold in folds:
        assert list(fold.splits) == ["train", "validation", "test"]
        assert sorted(row for split in fold.splits.values() for row in split.rows) == outside
        values = [set(split.values(together)) for split in fold.splits.values()]
        assert sum(map(len, values)) == len(set.union(*values))


def test_folds_in_time_learn_only_from_their_past(tmp_path):
    data, folds = folds_of(tmp_path, columns(), time_column="key")
    for fold in folds:
        train, validation, test = (split.values("key") for split in fold.splits.values())
        assert train.max() < validation.min() <= validation.max() < test.min()
        assert test.max() < data.splits["test"].values("key").min()


def test_a_fold_scores_no_row_of_the_validation_file(tmp_path):
    table = columns()
    given = write_csv(tmp_path / "given.csv", {name: values[:30] for name, values in table.items()})
    data, folds = folds_of(tmp_path, table, validation_data=given)
    assert sorted(row for fold in folds for row in fold.splits["test"].rows) == [r for r in data.train.rows if r >= 30]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--folds=1"], "at least 2"),
        (["--folds=60"], "54 distinct rows"),
        (["--folds=20", "--group_column=key"], "different values of 'key'"),
        (["--folds=20", "--time_column=key"], "the earliest only trains"),
    ],
)
def test_folds_that_cannot_be_had_are_refused_before_training(cli, tmp_path, flags, cause):
    result = cli(f"--data={write_csv(tmp_path / 't.csv', columns(60))}", "--target=y", "--logdir=run", *flags)
    assert (result.status, cause in result.err, (tmp_path / "run").exists()) == (2, True, False)


def test_folds_are_added_to_a_run_survive_a_stop_and_score_as_plain_runs(cli, tmp_path, monkeypatch):
    _, folds = folds_of(tmp_path, table := columns())
    plain = cli(f"--data={tmp_path / 't.csv'}", "--logdir=run", *(f"--{name}={it}" for name, it in QUICK.items()))
    assert "only 20 rows" in plain.err
    assert "95% interval" in plain.out
    before, begun, train_fold = results("run"), [], training._train_fold

    def stopping_once(config, settings, data):
        begun.append(settings["logdir"].name)
        if begun == ["1", "2"]:
            raise Interrupted("", signal.SIGINT)
        return train_fold(config, settings, data)

    monkeypatch.setattr(training, "_train_fold", stopping_once)
    assert cli("--logdir=run", "--folds=3").status == 130
    assert results("run")["status"] == "interrupted"
    assert "Cross-validation in 3 folds" in cli("--logdir=run").out
    assert "already finished" in cli("--logdir=run").err
    assert begun == ["1", "2", "2", "3"]
    after = results("run")
    assert (after["status"], after["test"], after["validation"]) == ("finished", before["test"], before["validation"])

    loss = after["cross_validation"]["loss"]
    assert (loss["mean"], loss["std"]) == pytest.approx((np.mean(loss["folds"]), np.std(loss["folds"], ddof=1)))
    part = np.full(200, "", object)
    for name, split in folds[1].splits.items():
        part[split.rows] = name
    rows = {name: values[part != ""] for name, values in (table | {"part": part}).items()}
    alone = trainer.train(data=write_csv(tmp_path / "fold.csv", rows), split_column="part", logdir="alone", **QUICK)
    assert alone["test"]["loss"] == pytest.approx(loss["folds"][1])


def test_a_sweep_with_folds_ranks_by_them_and_so_does_compare(cli, tmp_path):
    data = write_csv(tmp_path / "t.csv", columns())
    report = trainer.sweep(data=data, logdir="sweep", search="learning_rate=0.1,0.1001", folds=2, **QUICK)
    means = [results(trial["logdir"])["cross_validation"]["loss"]["mean"] for trial in report["trials"]]
    assert (report["ranked_by"], report["best"]["cross_validation"]["loss"]["mean"]) == ("cross_validation", min(means))
    assert report["trials"][1]["difference"]["verdict"] == "tied"
    assert "cannot be told apart" in cli("sweep", "--logdir=sweep").out
    assert cli("sweep", "--logdir=sweep", "--folds=3").status == 2
    compared = json.loads(cli("compare", "sweep", "--json").out)
    assert [row["cross_validation"]["loss"] for row in compared["runs"]] == means
