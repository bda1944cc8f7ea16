"""Levels, classes and headers that are spelt in another case, or without their leading zeros."""

import numpy as np
import pytest
import tensorflow as tf

import trainer
from tests.support import results, write_csv
from trainer.artifacts import migration
from trainer.data import labels
from trainer.data.table import Column, Table
from trainer.encoders.categories import Categories, Category

QUICK = dict(ensemble=1, hidden_units=8, max_steps=60, learning_rate=0.03, xla=False, summaries=False)


def column(cells):
    levels, codes = np.unique(np.array(cells, object), return_inverse=True)
    return Column("category", codes.astype(np.int32), levels)


@pytest.mark.parametrize("loose", [True, False])
def test_an_unseen_spelling_is_the_only_level_that_is_loosely_equal(loose):
    levels = ["Paris", "02134", "Évry", "ΟΔΟΣ", "İzmir", "0", "Co", "CO", "07", "007"]
    near = {"pARIS": 1, "2134": 2, "2134.0": 2, "002134": 2, "éVRY": 3, "οδος": 4, "İZMIR": 5, "000": 6}
    ids = {"Co": 7, "CO": 8, "co": 0, "007": 10, "7": 0, "21340": 0} | {cell: n * loose for cell, n in near.items()}
    encoder = Categories(["x"], [Category("x", levels, False, loose=loose)])
    assert encoder.encode_table(Table("t", {"x": column(list(ids))}))[:, 0].tolist() == list(ids.values())
    assert encoder.encode({"x": tf.constant([*ids, ""])}).numpy()[:, 0].tolist() == [*ids.values(), 0]


def test_words_that_differ_in_case_are_one_class_but_short_codes_are_not():
    cells = column(["ham", "Ham", "ham", "HAM", "a", "A", "Co", "CO", "No", "No", "no"])
    counts = labels.class_counts(cells, np.arange(11))
    assert counts == {"ham": 4, "a": 1, "A": 1, "Co": 1, "CO": 1, "No": 3}
    assert labels.encode(column(["HaM", "B", "b", "2134"]), ["ham", "b", "02134"]).tolist() == [0, -1, 1, 2]
    assert labels.encode(column(["ham", "Ham"]), ["Ham", "ham"]).tolist() == [1, 0]


def test_pos_is_the_positive_class_in_any_case_and_headers_match_in_any_case(train, tmp_path):
    random = np.random.default_rng(0)
    zips = random.choice(["02134", "10001", "00501"], 300)
    mood = [random.choice(["neg", "neg", "Neg"] if it == "00501" else ["pos", "pos", "POS"]) for it in zips]
    columns = {"zip code": zips, "x": random.normal(size=300), "mood": mood}
    run = train(data=write_csv(tmp_path / "t.csv", columns), target="mood", **QUICK)
    assert results(run)["test"]["accuracy"] == 1
    found = trainer.predict(run, {"zip code": [2134, 501], "x": [0.0, 0.0]})
    assert found["prediction"] == ["pos", "neg"] and found["probability_pos"][0] > 0.9

    shouted = {"MOOD": mood, "X": random.normal(size=300), "ZIP_CODE": zips}
    settings = dict(data=write_csv(tmp_path / "u.csv", shouted), target="MOOD", init_from=run, logdir=tmp_path / "next")
    assert trainer.train(**settings, **QUICK | {"max_steps": 1})["test"]["accuracy"] == 1
    assert trainer.evaluate(tmp_path / "next")["accuracy"] == 1


@pytest.mark.parametrize(("classes", "affirmative"), [(["neg", "pos"], None), (["No", "Yes"], "Yes")])
def test_a_run_of_format_1_keeps_its_positive_class(classes, affirmative):
    assert migration._target({"labels": classes, "counts": [1, 2]})["affirmative"] == affirmative
