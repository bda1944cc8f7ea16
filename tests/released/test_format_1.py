"""Run folders written by release 0.1.0 give the answers that it gave. scripts/released_runs.py wrote the archive.

Only the public functions are used here, so that these tests outlast any change to what is stored.
"""

import gzip
import json
import re
import tarfile
import types
from pathlib import Path

import pytest

import trainer
from tests.support import snapshot

ARCHIVE = Path(__file__).with_name("format-1.tar.xz")
RUNS = [
    "customers",  # classification on a table with every kind of column, and repeated rows
    "sales",  # regression on a European spreadsheet's CSV, with a separate test file
    "shapes",  # a folder of images
    "waves",  # a table with a series in each row
    "signals",  # an array of floats
    "reviews",  # text classification
    "names",  # tagging
    "pairs",  # seq2seq
    "story",  # a language model
    "trees",
    "interrupted",  # stopped by Ctrl-C, part of the way through its schedule
    "converted",  # trained on what `trainer convert` wrote
]
SAME_WEIGHTS = 1e-4
AFTER_TRAINING = 5e-3  # another processor rounds differently, and training carries that forward

each_run = pytest.mark.parametrize("old", RUNS, indirect=True)
pytestmark = pytest.mark.usefixtures("graphs_as_traced")


def unpack(folder):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")


@pytest.fixture
def old(request, tmp_path):
    """A run and its data, moved away from where they were written, and the release's answers."""
    unpack(tmp_path)
    answers = json.loads((tmp_path / "answers" / f"{request.param}.json").read_text())
    paths = {setting: tmp_path / name for setting, name in answers.get("paths", {}).items()}
    run, new = tmp_path / "runs" / request.param, tmp_path / answers.get("new", "")
    return types.SimpleNamespace(run=run, paths=paths, new=new, answers=answers)


def assert_holds(found, expected, tolerance=SAME_WEIGHTS, where="the answer"):
    """`found` has all that `expected` has. Its dictionaries may have gained keys."""
    if isinstance(expected, dict):
        assert expected.keys() <= found.keys(), where
        for key, value in expected.items():
            assert_holds(found[key], value, tolerance, f"{where}[{key!r}]")
    elif isinstance(expected, list):
        assert len(found) == len(expected), where
        for index, value in enumerate(expected):
            assert_holds(found[index], value, tolerance, f"{where}[{index}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=tolerance, abs=tolerance), where
    else:
        assert (found.decode() if isinstance(found, bytes) else found) == expected, where


def without(keys, value):
    if isinstance(value, dict):
        return {key: without(keys, each) for key, each in value.items() if key not in keys}
    return [without(keys, each) for each in value] if isinstance(value, list) else value


@each_run
def test_a_run_is_inspected_evaluated_and_used_to_predict_without_changing(old):
    before = snapshot(old.run)
    report = trainer.inspect(logdir=old.run)
    assert report["results"]["status"] == old.answers["status"]
    assert_holds(report["checkpoints"], old.answers["checkpoints"])
    assert_holds(trainer.evaluate(old.run, old.new), old.answers["scores"])
    predictions = trainer.predict(old.run, old.new, probabilities=old.answers["probabilities"])
    assert_holds(predictions, old.answers["predictions"])
    assert snapshot(old.run) == before


@each_run
def test_an_exported_run_takes_the_same_raw_inputs_and_gives_the_same_answers(old, tmp_path):
    import tensorflow as tf

    served, exported = old.answers["served"], trainer.export(old.run, tmp_path / "served")
    assert_holds(exported["inputs"], served["signature"])
    assert exported.get("labels") == served["labels"]
    model = tf.saved_model.load(exported["path"])
    raw = {name: tf.constant(values, served["signature"][name]["dtype"]) for name, values in served["inputs"].items()}
    outputs = model.signatures["serving_default"](**raw)
    assert_holds({name: value.numpy().tolist() for name, value in outputs.items()}, served["outputs"])


@each_run
def test_a_run_finds_its_moved_data_scores_its_own_test_split_and_is_extended(old):
    tolerance = SAME_WEIGHTS if old.answers["status"] == "finished" else AFTER_TRAINING
    assert_holds(trainer.train(logdir=old.run, **old.paths), old.answers["finished"], tolerance)
    before = snapshot(old.run)
    assert_holds(trainer.evaluate(old.run), old.answers["test scores"], tolerance)
    assert snapshot(old.run) == before

    extended = old.answers["extended"]
    assert_holds(trainer.train(logdir=old.run, max_steps=extended["step"]), extended, AFTER_TRAINING)
    assert_holds(trainer.inspect(logdir=old.run)["checkpoints"], old.answers["extended checkpoints"], AFTER_TRAINING)


@pytest.mark.parametrize("old", ["sales"], indirect=True)
def test_a_regression_gets_bounds_from_its_data(old):
    with pytest.raises(trainer.InputError, match="If it has moved, say where"):
        trainer.predict(old.run, old.new, interval=0.5)
    trainer.train(logdir=old.run, **old.paths)
    answer = trainer.predict(old.run, old.new, interval=0.5)
    assert_holds(answer, old.answers["predictions"])
    assert all(low < high for low, high in zip(answer["lower"], answer["upper"], strict=True))


@pytest.mark.parametrize("old", ["customers", "waves"], indirect=True)
def test_a_run_is_explained(old):
    model = trainer.load(old.run)
    columns = model.explain(old.new)["importance"]
    assert {re.split("=| has ", reason)[0] for reason in model.predict(old.new, reasons=1)["reason_1"]} <= set(columns)


@pytest.mark.parametrize("old", ["names", "pairs", "story", "trees"], indirect=True)
def test_a_run_that_answers_with_a_sequence_or_reads_trees_is_not_explained(old):
    for ask in (lambda: trainer.explain(old.run, old.new), lambda: trainer.predict(old.run, old.new, reasons=1)):
        with pytest.raises(trainer.InputError, match=r"needs one answer for each row|leaves out words"):
            ask()


@pytest.mark.parametrize("old", ["sales", "interrupted"], indirect=True)
def test_the_first_command_resumes_a_run_which_can_then_be_used(old):
    length = {"max_steps": old.answers["extended"]["step"]} if old.answers["status"] == "finished" else {}
    results = trainer.train(logdir=old.run, **old.answers["settings"] | old.paths | length)
    expected = old.answers["extended" if length else "finished"]
    assert_holds(results, expected, AFTER_TRAINING)
    assert_holds(trainer.evaluate(old.run), expected["test"], AFTER_TRAINING)


@pytest.mark.parametrize("old", ["customers"], indirect=True)
def test_a_run_still_reads_the_files_that_new_runs_skip(old, tmp_path):
    header, *rows = old.paths["data"].read_bytes().splitlines(keepends=True)
    folder = tmp_path / "parts"
    (folder / "_tmp").mkdir(parents=True)
    (folder / "_tmp" / "a.csv").write_bytes(b"".join([header, *rows[:50]]))
    (folder / "a.csv").write_bytes(b"".join([header, *rows[50:100]]))
    (folder / "a.csv.gz").write_bytes(gzip.compress(b"".join([header, *rows[100:]])))
    assert_holds(trainer.train(logdir=old.run, data=folder), old.answers["finished"])
    assert_holds(trainer.evaluate(old.run), old.answers["test scores"])


@pytest.mark.parametrize("old", ["story"], indirect=True)
def test_a_language_model_generates_the_same_text(old):
    for sample in old.answers["samples"]:
        assert trainer.generate(old.run, **sample["settings"]) == sample["text"]


@pytest.mark.parametrize("old", ["customers", "names"], indirect=True)
def test_a_new_run_starts_from_the_weights_of_an_old_one(old, tmp_path):
    target = {name: value for name, value in old.answers["settings"].items() if name == "target"}
    still = dict(max_steps=1, learning_rate=1e-9, summaries=False, xla=False)
    trainer.train(logdir=tmp_path / "tuned", init_from=old.run, **old.paths, **target, **still)
    assert trainer.predict(tmp_path / "tuned", old.new)["prediction"] == old.answers["predictions"]["prediction"]


@pytest.mark.parametrize("old", ["sales"], indirect=True)
def test_an_old_config_trains_its_single_model_again(old, tmp_path):
    settings = dict(max_steps=2, summaries=False, xla=False, encoding="cp1252", **old.paths)
    assert "validation_rows" not in trainer.train(old.run / "config.yaml", logdir=tmp_path / "again", **settings)
    assert "ensemble: 1\n" in (tmp_path / "again" / "config.yaml").read_text()


@pytest.mark.parametrize("old", ["converted"], indirect=True)
def test_converted_data_trains_the_same_model_as_the_file_it_came_from(old, tmp_path):
    settings = old.answers["settings"]
    records = trainer.train(logdir=tmp_path / "records", data=old.paths["data"], **settings)
    table = trainer.train(logdir=tmp_path / "table", data=tmp_path / "converted.csv", **settings)
    assert_holds(records, {split: table[split] for split in ("validation", "test")})


@pytest.mark.parametrize("old", ["sweep"], indirect=True)
def test_a_sweep_is_compared_and_extended(old, tmp_path):
    incidental = {"logdir", "logdirs", "config", "seconds"}
    assert_holds(trainer.compare(old.run), without(incidental, old.answers["compared"]))
    swept = trainer.sweep(logdir=old.run, data=tmp_path / "sweep.csv", trials=3)
    expected = without(incidental, old.answers["extended"])
    assert_holds(swept["best"], expected["best"], AFTER_TRAINING)
    assert_holds(swept["trials"], expected["trials"], AFTER_TRAINING)


def test_the_archive_names_no_path_outside_its_neutral_folder(tmp_path):
    unpack(tmp_path)
    contents = b"\n".join(snapshot(tmp_path).values())
    paths = re.findall(rb"""(?<=[\s"'=])/[a-z]{3,}/[\w./-]+""", contents)
    assert {path.split(b"/")[1] for path in paths} == {b"data"}
    assert not [*tmp_path.rglob("train.log"), *tmp_path.rglob(".lock*")]
