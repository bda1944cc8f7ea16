"""Bad input ends with status 2, a few lines that name the cause, and no run folder."""

import shutil

import pytest

from tests.support import read_idx, write_idx


def assert_refused(result, tmp_path, *words):
    assert result.status == 2
    assert result.out == ""
    message = result.err[result.err.index("error: ") :]
    assert len(message) < 500
    assert [word for word in words if word not in message] == []
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--learning_rat=1", ["--learning_rat", "--learning_rate?"]),
        ("--batch-size=3", ["--batch_size?"]),
        ("--log_dir=x", ["--logdir?"]),
        ("--optimizer=adamm", ["'adamm'", "adam?"]),
        ("--model=lsmt", ["lstm?"]),
        ("--initializer=normal:stdev=1", ["stddev?"]),
        ("--data=mnsit", ["mnist?"]),
        ("evalute", ["evaluate?"]),
        ("--lr_schedule=exponential --staircase false", ["--staircase=false"]),
        ("--logdir --seed=3", ["--logdir needs a value"]),
        ("--seed", ["--seed"]),
        ("--dropout=1.5", ["--dropout", "below 1"]),
        ("--learning_rate=nan", ["--learning_rate", "above 0"]),
        ("--batch_size=2.5", ["whole number"]),
        ("--momentum=0.5", ["--optimizer=momentum", "--optimizer=adam"]),
        ("--decay_rate=0.9", ["--lr_schedule=linear"]),
        ("--bidirectional", ["--model=lstm", "--model=mlp"]),
        ("--warmup_steps=500 --max_steps=200", ["500", "200", "shorten"]),
        ("--weights=average --moving_average_decay=0", ["--weights=raw"]),
        ("--lr_schedule=piecewise --lr_boundaries=5 --lr_values=1", ["one rate more"]),
        ("--optimizer=ftrl --lr_schedule=linear", ["wipes"]),
        ("--lr_schedule=piecewise --lr_boundaries=5 --lr_values=1,2 --learning_rate=1", ["--lr_values"]),
        ("--bias_initializer=orthogonal", ["matrix"]),
        ("--tokenizer=char", ["has none"]),
        ("--best_metric=rmse", ["accuracy"]),
        ("--patience=2 --validation_fraction=0", ["validation data"]),
        ("--device=gpu:7", ["gpu:7", "cpu:0"]),
        ("--config=absent.yaml", ["absent.yaml", "No such file"]),
        ("--flagfile=absent", ["absent"]),
    ],
)
def test_flags(cli, tmp_path, digits, arguments, words):
    data = [] if arguments[0] != "-" else [f"--data={digits}"]
    assert_refused(cli(*data, *arguments.split()), tmp_path, *words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("seed: 1\nmodel: [mlp\n", ["c.yaml, line 3", "not valid YAML"]),
        ("lerning_rate: 0.1", ["c.yaml", "learning_rate?"]),
        ("seed: 1\nseed: 2", ["line 2", "seed is given twice"]),
        ("seed:\xa01\nepochs: 2", ["line 1", "not a no-break space"]),
        ("column_types:\n\xa0\xa0zip: category", ["line 2", "not a no-break space"]),
        ("column_types:\n\tzip: category", ["line 2", "not a tab"]),
        ("seed：1", ["line 1", "not a fullwidth colon"]),
        ("ignore_columns:\n- id\n-", ["ignore_columns has an entry with no value"]),
        ("- seed", ["name: value"]),
        ("model: mlp\nlayers: []", ["both"]),
        ("layers: " + "[" * 5000, ["nest 20 deep"]),
        ("a: &a [1,1]\n" + "".join(f"k{n}: &a [*a,*a]\n" for n in range(40)), ["100,000 values"]),
        ("seed: !!python/object/apply:os.getpid []", ["not valid YAML"]),
        ("layers: [{type: dens, units: 3}]", ["Layer 1", "dense?"]),
        ("layers: [flatten, {type: dense, unit: 3}]", ["Layer 2 (dense)", "units?"]),
        ("layers: [{type: dense}]", ["needs `units`"]),
        ("layers: [flatten, {type: conv, filters: 2, kernel_size: 3}]", ["Layer 2 (conv_1)", "(196,)", "flat"]),
        ("layers: [{type: conv, filters: 2, kernel_size: 15}]", ["Layer 1 (conv_1)", "(14, 14, 1)"]),
        ("layers: [{type: max_pool, pool_size: 20}]", ["Layer 1 (max_pool_1)", "(14, 14, 1)"]),
        ("layers: [flatten, {type: lstm, units: 2}]", ["Layer 2 (lstm_1)", "flat"]),
        ("layers: [{type: flatten, name: scale_image}]", ["scale_image"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_configs(cli, tmp_path, digits, text, words):
    (tmp_path / "c.yaml").write_text(text)
    assert_refused(cli("--config=c.yaml", f"--data={digits}"), tmp_path, *words)


def test_a_search_in_a_config(cli, tmp_path):
    (tmp_path / "c.yaml").write_text("search: {dropout: [0.1, 0.2]}")
    assert_refused(cli("sweep", "--config=c.yaml"), tmp_path, "c.yaml", "--search as a flag")


def test_a_truncated_idx_file(cli, tmp_path, digits):
    images = shutil.copytree(digits, tmp_path / "data") / "train-images-idx3-ubyte"
    images.write_bytes(images.read_bytes()[:-10])
    assert_refused(cli("--data=data"), tmp_path, images.name)


def test_counts_that_differ(cli, tmp_path, digits):
    labels = shutil.copytree(digits, tmp_path / "data") / "train-labels-idx1-ubyte"
    write_idx(labels, read_idx(labels)[:-1])
    assert_refused(cli("--data=data"), tmp_path, "1,000", "999")


def test_a_folder_that_cannot_be_written(cli, tmp_path):
    (tmp_path / "file").write_text("mine")
    assert_refused(cli("--logdir=file/run"), tmp_path, "Cannot write", "--logdir")


def test_a_folder_with_other_files_is_left_alone(cli, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert_refused(cli("--logdir=."), tmp_path, "notes.txt", "left alone")
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
