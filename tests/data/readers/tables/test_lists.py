"""Sets of labels, lists of tokens, and the types that a schema declares."""

import itertools
import json
import random

import duckdb
import pytest

from trainer.config.errors import InputError
from trainer.data import label_sets
from trainer.data.labelling import has_target

COLOURS = ["red", "gold", "blue", "red|gold", "gold|blue", "red|gold|blue"]
PAIRS = [f"{a},{b}" for a, b in itertools.combinations(range(12), 2)]


def tabbed(targets):
    return "n\ty\n" + "".join(f"{row}\t{cell}\n" for row, cell in enumerate(targets))


def lines(**columns):
    rows = zip(*columns.values(), strict=True)
    return "".join(json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in rows)


@pytest.fixture
def as_parquet(tmp_path):
    def convert(content):
        (tmp_path / "rows.jsonl").write_text(content)
        duckdb.read_json(str(tmp_path / "rows.jsonl")).write_parquet(str(tmp_path / "rows.parquet"))
        return (tmp_path / "rows.parquet").read_bytes()

    return convert


@pytest.mark.parametrize("separator", ["|", ";", ",", ", "])
def test_a_target_of_joined_labels(read, cells, separator):
    sets = [cell.replace("|", separator) for cell in COLOURS]
    table = read(tabbed([*sets, ""]), target="y")
    assert (table.columns["y"].kind, table.columns["y"].format.separator) == ("labels", separator)
    assert cells(table)["y"] == [*sets, None]
    later = read(lines(y=[["red", "red", "gold"], [], "blue"]), spec=table.spec("y"))
    assert cells(later)["y"] == [sets[3], None, "blue"]
    assert read(tabbed(sets), target="n").columns["y"].kind == "category"
    assert read(tabbed(sets), target="y", task="classification").columns["y"].kind == "category"


@pytest.mark.parametrize(
    ("targets", "kind"),
    [
        ([*PAIRS, *range(12)], "labels"),
        (["1", "2", "3", "1,2,3", "2,3"], "labels"),
        (["1", "1,5", "2", "2,5", "3", "3,5", "4", "4,5", "5"], "number"),
        ([f"{tenths / 10:g}".replace(".", ",") for tenths in range(100)], "number"),
        ([f"{random.Random(seed).uniform(0, 99):.2f}".replace(".", ",") for seed in range(300)], "number"),
        (["Paris, France", "Lyon, France", "France", "Rome, Italy", "Monaco, Monaco"] * 3, "category"),
    ],
)
def test_commas_in_a_target(read, targets, kind):
    assert read(tabbed(targets), target="2").columns["y"].kind == kind


def test_where_both_readings_fit_the_flags_settle_it(read, cells):
    content = tabbed(["1", "2", "3", "1,2", "2,3"])
    with pytest.raises(InputError, match=r"line 5, column 'y': '1,2'.*--decimal=comma or --task=multilabel"):
        read(content, target="y")
    assert cells(read(content, target="y", decimal="comma"))["y"] == [1, 2, 3, 1.2, 2.3]
    for flags in [dict(task="multilabel"), dict(column_types={"y": "labels"})]:
        assert cells(read(content, target="y", **flags))["y"] == ["1", "2", "3", "1,2", "2,3"]


def test_lists_of_labels_get_a_separator_that_no_label_contains(read, cells, as_parquet):
    content = lines(n=[1, 2, 3], y=[["a|b", "c"], [], ["c"]])
    for table in [read(content, target="y"), read(as_parquet(content), target="y")]:
        assert (table.columns["y"].kind, cells(table)["y"]) == ("labels", ["a|b;c", None, "c"])
    assert cells(read(lines(y=[[4, 11], [2]]), target="y"))["y"] == ["4|11", "2"]
    assert cells(read(tabbed([["a", "b"], ["b"]]), target="y"))["y"] == ["a|b", "b"]
    with pytest.raises(InputError, match="marks labels with 0 and 1"):
        read(lines(y=[[0, 1, 1], [1, 0, 0]]), target="y")


@pytest.mark.parametrize("task", [None, "tagging"])
def test_lists_of_tokens_and_tags(read, cells, as_parquet, task):
    content = lines(tokens=[["New York", "wins", ","], ["go"]], tags=[[3, 0, 0], [1]])
    for table in [read(it, target="tags", task=task) for it in (content, as_parquet(content))]:
        assert cells(table) == {"tokens": ["New\xa0York wins ,", "go"], "tags": ["3 0 0", "1"]}
        assert (task or table.file.task, table.columns["tags"].kind) == ("tagging", "text")


def test_a_list_of_tokens_is_a_text(read, cells):
    table = read(lines(words=[["a", "dog"], ["cat"]], y=["x", "z"]), target="y")
    assert (table.columns["words"].kind, cells(table)["words"], table.file.task) == ("text", ["a dog", "cat"], None)
    assert cells(read(lines(words=[["a", "b"], "c d"]), spec=table.spec()))["words"] == ["a b", "c d"]


def test_the_strings_of_a_schema_stay_strings(read, cells, as_parquet):
    given = {"zip": ["10001", "11112", None], "plan": ["NA", "basic", "basic"], "n": [1, None, 3]}
    table = read(as_parquet(lines(**given)))
    assert cells(table) == given
    assert cells(read("zip,plan\n10001,NA\n", spec=table.spec())) == {"zip": ["10001"], "plan": ["NA"]}


def test_a_missing_set_of_labels_is_no_target_but_an_empty_one_is(read, as_parquet):
    joined = read(tabbed([*COLOURS, "", "NA", "null", "[]"]), target="y")
    assert has_target(joined, ["y"]).tolist() == [True] * 7 + [False, False, True]
    assert label_sets.counts(joined.columns["y"], range(10)) == {"blue": 3, "gold": 4, "red": 3}
    content = lines(n=[1, 2, 3, 4], y=[["NA", "EU"], [], None, ["NA"]])
    for table in [read(content, target="y"), read(as_parquet(content), target="y")]:
        assert has_target(table, ["y"]).tolist() == [True, True, False, True]
    assert not has_target(read(tabbed(["", "NA"]), spec=joined.spec("y")), ["y"]).any()
