"""Given splits, the overlap between splits, and columns that must not be inputs."""

import numpy as np
import pytest

from scripts.split_simulations import measurements, words
from tests.support import write_csv
from trainer.config.errors import InputError
from trainer.data.dataset import Earlier


def table(rows, seed=0, coarse=False):
    random = np.random.default_rng(seed)
    inputs = {name: words(name, random.integers(0, 4, rows)) for name in "ab"} if coarse else measurements(random, rows)
    return inputs | {"y": random.choice(["yes", "no"], rows)}


def stacked(*tables):
    return {name: np.concatenate([each[name] for each in tables]) for name in tables[0]}


def first(columns, rows):
    return {name: values[:rows] for name, values in columns.items()}


def sizes(data):
    return {name: len(split) for name, split in data.splits.items()}


def folder_of(path, **tables):
    (folder := path / "data").mkdir()
    for name, columns in tables.items():
        write_csv(folder / f"{name}.csv", columns)
    return folder


def test_a_split_column_is_honoured_unasked_and_is_no_input(load):
    marks = np.array(["Train"] * 5 + ["training", "dev", "TEST", "test", ""])[np.arange(200) % 10]
    data = load(table(200) | {"part": marks})
    assert (data.split, data.inputs.left_out) == ("given", {"part": "split"})
    assert sizes(data) == {"train": 140, "validation": 20, "test": 40}
    assert set(marks[data.splits["test"].rows]) == {"TEST", "test"}
    assert sizes(load(table(200) | {"part": marks}, split="random")) == {"train": 160, "validation": 20, "test": 20}


def test_what_a_split_column_lacks_is_drawn_from_its_training_rows(load):
    columns = table(200) | {"set": ["train"] * 150 + ["test"] * 50}
    assert sizes(load(columns)) == {"train": 135, "validation": 15, "test": 50}
    columns["y"][150:] = ""
    assert sizes(load(columns)) == {"train": 120, "validation": 15, "test": 15}


def test_a_column_of_other_words_is_not_a_split_column(load):
    assert (
        load(table(200) | {"by": ["train", "bus"] * 100, "env": ["dev", "dev", "test", "test"] * 50}).split == "random"
    )


@pytest.mark.parametrize(
    ("name", "marks", "settings", "expected"),
    [
        ("part", ["train", "holdout", "test"], {}, (120, 30, 50)),
        ("part", ["train", "val", "Held-out"], {}, (120, 30, 50)),
        ("part", ["Train", "Train", "Dev"], {}, (135, 50, 15)),
        ("is_train", [True, True, False], {"split_column": "is_train"}, (135, 15, 50)),
        ("isTest", [0, "", 1], {"split_column": "isTest"}, (135, 15, 50)),
        ("is_valid", ["no", "no", "yes"], {"split_column": "is_valid"}, (135, 50, 15)),
    ],
)
def test_other_ways_to_mark_a_split(load, name, marks, settings, expected):
    columns = table(200) | {name: np.repeat(marks, [120, 30, 50])}
    data = load(columns, **settings)
    assert (data.split, tuple(sizes(data).values()), data.inputs.left_out) == ("given", expected, {name: "split"})
    assert data.with_validation_in_training().split == "given"
    assert load(columns, data.spec, **settings).fingerprints() == data.fingerprints()


def test_true_and_false_mark_no_split_unless_asked_and_under_a_splits_name(load):
    columns = table(200) | {"is_test": [True, False] * 100, "flag": [True, True, False, False] * 50}
    assert load(columns).split == "random"
    with pytest.raises(InputError, match="a name such as is_train"):
        load(columns, split_column="flag")


def test_a_setting_that_a_split_column_leaves_without_effect_is_named(load, caplog):
    load(table(200) | {"set": ["train", "train", "train", "test"] * 50}, validation_fraction=0.3, time_column="m0")
    assert "no effect" not in caplog.text
    load(table(200) | {"set": ["train", "train", "val", "test"] * 50}, test_fraction=0.3, time_column="m0")
    assert "--test_fraction has no effect" in caplog.text and "--time_column has no effect" in caplog.text


@pytest.mark.parametrize(("classes", "value"), [(False, -1), (False, 0), (True, -1), (True, "?"), (True, 0)])
def test_a_test_file_of_placeholders_is_unlabelled(load, tmp_path, classes, value):
    train = table(200) | {"y": 1 * (np.arange(200) % 4 == 0) if classes else np.arange(200) * 7 % 50 / 4}
    folder = folder_of(tmp_path, train=train, test=table(60, 1) | {"y": [value] * 60})
    data = load(folder)
    assert sizes(data)["test"] == 20
    assert load(folder, data.spec).fingerprints() == data.fingerprints()
    if classes and value == 0:  # a file of one class that is given on purpose
        assert sizes(load(train, test_data=folder / "test.csv"))["test"] == 60
    else:
        with pytest.raises(InputError, match=r"placeholder|empty in every row"):
            load(train, test_data=folder / "test.csv")


@pytest.mark.parametrize(("rows", "scored"), [(60, 20), (8, 8)])
def test_a_declared_split_of_one_class_is_scored_only_if_chance_explains_it(load, rows, scored):
    test = table(rows, 1) | {"y": ["no"] * rows, "set": ["test"] * rows}
    assert sizes(load(stacked(table(200) | {"set": ["train"] * 200}, test)))["test"] == scored


def test_a_given_file_is_scored_whole_with_its_overlap_marked(load, save, caplog):
    train, test = table(300), table(40, 1)
    data = load(train, test_data=save(stacked(test, first(train, 10))))
    assert data.splits["test"].overlap.tolist() == [False] * 40 + [True] * 10
    assert "Of 50 test rows" in caplog.text and data.splits["validation"].overlap is None


@pytest.mark.parametrize("coarse", [False, True])
def test_a_test_file_that_is_the_validation_file_is_named(load, tmp_path, caplog, coarse):
    folder = folder_of(tmp_path, train=table(300, 0, coarse), dev=table(50, 1, coarse))
    assert load(folder, test_data=folder / "dev.csv").splits["test"].overlap.all()
    assert "50 were in the validation split" in caplog.text


def test_coarse_files_raise_no_alarm(load, tmp_path, caplog):
    tables = {name: table(300, seed, coarse=True) for seed, name in enumerate(["train", "dev", "test"])}
    assert [split.overlap for split in load(folder_of(tmp_path, **tables)).splits.values()] == [None] * 3
    assert "Of 300" not in caplog.text


def test_copies_across_a_random_split_that_was_asked_for_are_marked(load):
    data = load(stacked(table(200), table(200)), split="random")
    test = data.splits["test"]
    assert test.overlap.tolist() == [(row + 200) % 400 not in test.rows for row in test.rows]


def test_a_group_that_is_in_two_given_splits_is_marked(load, save):
    test = save(table(20, 1) | {"site": words("s", np.arange(40, 60))})
    data = load(table(300) | {"site": words("s", np.arange(300) % 50)}, group_column="site", test_data=test)
    assert data.splits["test"].overlap.tolist() == [True] * 10 + [False] * 10


@pytest.mark.parametrize("coarse", [False, True])
def test_rows_that_earlier_weights_were_trained_on_are_not_held_out(load, coarse):
    old = load(table(500, 0, coarse))
    new = load(stacked(table(500, 0, coarse), table(5, 1, coarse)), earlier=Earlier(old.spec, old.history().train))
    assert sizes(new) == {"train": 405, "validation": 50, "test": 50}
    assert set(old.train.rows) <= set(new.train.rows)


def test_the_classes_under_other_names_are_left_out_but_strong_predictors_stay(load):
    random = np.random.default_rng(0)
    y = random.integers(0, 3, 300)
    names = np.array(["rose", "daisy", "tulip"])[y]
    columns = {"name": names, "code": 10 - y, "gappy": np.where(np.arange(300) % 9, names, ""), "y": y}
    columns |= {
        "amount": y * random.uniform(1, 1.5, 300),
        "is_rose": y == 0,
        "guess": np.append(names[:-3], ["rose"] * 3),
    }
    assert list(load(columns).inputs.left_out) == ["name", "code", "gappy"]
    assert "name" in load(columns, column_types="NAME:category").inputs.encoders


def test_weights_follow_their_rows_and_are_no_input(load, save):
    weights = np.arange(200) % 7 / 2
    data = load(table(200) | {"Weight": weights}, weight_column="weight", test_data=save(table(30, 1)))
    assert data.inputs.left_out == {"Weight": "weight"}
    assert data.train.weights.tolist() == weights[data.train.rows].tolist()
    assert data.splits["test"].weights is None
    for bad, message in (([""] + [1] * 199, "missing in row 1"), ([0] * 200, "0 in every row")):
        with pytest.raises(InputError, match=message):
            load(table(200) | {"w": bad}, weight_column="w")


def test_several_targets_keep_rows_that_have_any(load):
    columns = table(200) | {"Size": np.where(np.arange(200) % 4, np.arange(200) * 7 % 50 / 4, np.nan)}
    columns["y"][:20] = ""
    data = load(columns, target="size, Y")
    assert (data.targets, data.tasks) == (("Size", "y"), {"Size": "regression", "y": "classification"})
    assert sum(sizes(data).values()) == 195
    assert (list(data.inputs.encoders), data.inputs.left_out) == (["m0", "m1", "m2", "m3"], {})
    assert load(columns | {"m0,y": columns["Size"]}, target="m0,y").targets == ("m0,y",)


def test_a_name_matches_in_any_case_unless_that_is_ambiguous(load):
    columns = measurements(np.random.default_rng(0), 50) | {"CHURN": ["a", "b"] * 25}
    assert load(columns, target="churn", ignore_columns="M0").inputs.left_out == {"m0": "ignored"}
    columns |= {"Churn": list("aabbc") * 10}
    assert load(columns, target="Churn").target == "Churn"
    with pytest.raises(InputError, match="no column 'churn'"):
        load(columns, target="churn")
