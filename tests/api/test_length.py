"""The default length and batch suit the data, and a run that cannot fit in memory is refused."""

import numpy as np
import pytest

import trainer
from tests.support import assert_same_bits, results, tensors, write_csv
from trainer.config.defaults import DataShape, derive
from trainer.config.request import settings_from
from trainer.data import dataset, readers, shape
from trainer.engine import inference
from trainer.engine.hardware import machine

pytestmark = pytest.mark.usefixtures("graphs_as_traced")


def table(path, rule, rows=1500):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 6)).round(3)
    return write_csv(path, {f"x{n}": column for n, column in enumerate(x.T)} | {"y": rule(x, random).round(4)})


def derived(data, **values):
    settings = settings_from({"data": str(data), "task": "classification", "target": "y"} | values)
    loaded = dataset.load(settings, readers.read(settings.data, dataset.read_options(settings)))
    return derive(settings, shape.of(settings, loaded))


def test_noisy_data_is_not_overfit_without_validation(train, tmp_path, capsys):
    data = table(tmp_path / "noisy.csv", lambda x, random: x[:, 0] + random.normal(size=len(x)))
    settings = dict(data=data, target="y", validation_fraction=0, test_fraction=0.3, xla=False)
    run = train(max_steps=None, **settings)
    assert "a pilot run overfit" in capsys.readouterr().err
    assert results(run)["test"]["r2"] > results(train(max_steps=1000, **settings))["test"]["r2"] + 0.02
    assert_same_bits(tensors(run), tensors(train(max_steps=results(run)["step"], **settings)))
    assert trainer.train(logdir=run)["step"] == results(run)["step"]


def test_a_rule_without_noise_gets_the_full_length(train, tmp_path):
    data = table(tmp_path / "rule.csv", lambda x, random: np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2])
    run = train(data=data, target="y", validation_fraction=0, max_steps=None, hidden_units=32, xla=False)
    assert results(run)["step"] >= 1000


def test_a_tiny_table_needs_no_pilot(train, tmp_path):
    data = table(tmp_path / "tiny.csv", lambda x, random: x[:, 0], rows=12)
    run = train(data=data, target="y", validation_fraction=0, max_steps=None, batch_size=64, xla=False)
    assert results(run)["step"] == 200


def test_many_classes_train_longer_unless_most_are_rare(tmp_path):
    def epochs(labels):
        texts = [f"please see to order number {row} of mine today" for row in range(len(labels))]
        data = write_csv(tmp_path / "t.csv", {"text": texts, "y": labels})
        return derived(data, column_types="text:text", model="lstm").epochs

    rows = np.arange(10_000)
    assert epochs(rows % 2) == epochs(np.where(rows % 20, rows % 2, rows % 1600)) == 2
    assert 8 <= epochs(rows % 80) <= 12


@pytest.mark.parametrize(("side", "batch_size"), [(64, 128), (224, 16), (2000, 1)])
def test_large_images_get_a_small_batch(side, batch_size):
    images = DataShape("image", (side, side), 5000, True)
    config = derive(settings_from({"task": "classification"}), images)
    assert (config.batch_size, config.epochs) == (batch_size, 15)


def test_long_texts_get_a_small_batch_in_training_and_scoring(train, tmp_path, monkeypatch):
    texts = [f"note {row} " + "word " * (10 if row else 1990) for row in range(1000)]
    data = write_csv(tmp_path / "long.csv", {"text": texts, "y": np.arange(1000) % 2})
    assert derived(data).batch_size == 64
    assert derived(data, max_length=2000).batch_size == 16

    sizes, add = [], inference._Outputs.add
    monkeypatch.setattr(
        inference._Outputs, "add", lambda self, rows, it: (sizes.append(len(rows)), add(self, rows, it))
    )
    train(data=data, target="y", model="softmax", max_length=2000, max_steps=1)
    assert max(sizes) == 16


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        (dict(batch_size=1_000_000), "--batch_size=1000000"),
        (dict(batch_size=90_000, hidden_units=20_000), "--batch_size=90000"),
        (dict(hidden_units="30000,30000"), "--hidden_units=30000,30000"),
        (dict(hidden_units=30_000, model="lstm"), "--hidden_units=30000"),
        (dict(model="cnn", filters="4096,4096", kernel_size=9), "--filters=4096,4096"),
        (dict(layers=[{"type": "dense", "units": 60_000}] * 2), "dense_2 in `layers`"),
    ],
)
def test_what_cannot_fit_in_memory_is_refused(train, tmp_path, monkeypatch, settings, named):
    monkeypatch.setattr(machine, "memory", lambda: 8 << 30)
    with pytest.raises(trainer.InputError, match=named):
        train(logdir=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


def test_too_large_an_embedding_is_refused(train, tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "memory", lambda: 1 << 28)
    texts = [" ".join(f"w{row}x{word}" for word in range(20)) for row in range(400)]
    data = write_csv(tmp_path / "words.csv", {"text": texts, "y": np.arange(400) % 2})
    with pytest.raises(trainer.InputError, match="--embedding_size=4096 or --vocabulary_size"):
        train(data=data, target="y", embedding_size=4096, min_token_count=1)


def test_ulimit_lowers_the_memory(monkeypatch):
    whole = machine.memory()
    monkeypatch.setattr(machine.resource, "getrlimit", lambda kind: (whole // 2, -1))
    assert machine.memory() < whole // 2
