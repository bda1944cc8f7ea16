import itertools
import json
import os
import types

import numpy as np
import pytest

import trainer
from tests.support import NO_HUB, OWN_HUB, QUICK_XLA, write_csv, write_idx
from trainer.cli.main import main
from trainer.data import readers
from trainer.data.table import ReadOptions
from trainer.engine import runtime

LIGHT = {"config", "data", "models", "heads"}  # folders of quick tests


def pytest_configure():
    os.environ.setdefault("XLA_FLAGS", QUICK_XLA)
    # So that --pretrained=auto trains from scratch, whatever this machine can download or has downloaded.
    os.environ.setdefault(OWN_HUB, json.dumps({name: os.environ.get(name) for name in NO_HUB}))
    os.environ.update(NO_HUB)
    runtime.load()  # before any test module imports TensorFlow, so that it is set up as it is for users
    import tensorflow as tf

    cpu = tf.config.list_physical_devices("CPU")[0]  # it can be split only before its first use
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 3)
    if not tf.config.list_physical_devices("GPU"):  # else a run starts TensorFlow, and limits the memory it takes
        tf.config.threading.set_intra_op_parallelism_threads(1)  # the other cores have tests of their own
        tf.config.list_logical_devices()  # starts TensorFlow, which settles its threads


def pytest_collection_modifyitems(items):
    """The quick files come last, so that the workers end together."""
    items.sort(key=lambda item: bool(LIGHT & set(item.nodeid.split("/")[:2])))


@pytest.fixture(autouse=True)
def no_summary_fails_unnoticed(monkeypatch, request):
    """A run only warns when a summary fails."""
    from trainer.engine.recording import summary_writer

    if "failing_summary" not in request.node.name:
        monkeypatch.setattr(summary_writer.log, "warning", lambda message, cause: pytest.fail(cause))


@pytest.fixture
def graphs_as_traced():
    """Spares a short run a quarter of its time: TensorFlow's rewriting of each graph for speed.

    For tests of what surrounds the arithmetic. Each model, task and strategy must also have a test without this.
    """
    import tensorflow as tf

    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    yield
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": False})


@pytest.fixture(scope="session")
def digits(tmp_path_factory):
    """An IDX folder of 1,000 + 200 real MNIST digits, shrunk to 14x14."""
    folder, source = tmp_path_factory.mktemp("digits"), readers.read("mnist", ReadOptions())
    for stem, table, count in (("train", source.train, 1000), ("t10k", source.test, 200)):
        pixels = table.columns["image"].values[:count].reshape(count, 14, 2, 14, 2).mean(axis=(2, 4))
        write_idx(folder / f"{stem}-images-idx3-ubyte", pixels)
        write_idx(folder / f"{stem}-labels-idx1-ubyte", table.columns["label"].values[:count])
    return folder


@pytest.fixture(scope="session")
def customers(tmp_path_factory):
    """A table with every kind of column, where `churn` and `spend` follow known rules."""
    random, rows = np.random.default_rng(0), 1200
    income, plan = random.lognormal(10, 1, rows), random.choice(["basic", "plus", "pro"], rows)
    joined = np.datetime64("2020-01-01") + random.integers(0, 1000, rows)
    weekend, active = ~np.is_busday(joined), random.random(rows) < 0.5
    odds = 2 * (np.log(income) - 10) + 3 * (plan == "pro") + 3 * weekend - 2
    columns = {
        "customer id": [f"C{row:05}" for row in range(rows)],
        "Income ($)": [f"{value:.2f}" if row % 20 else "" for row, value in enumerate(income)],
        "plan": plan,
        "joined": joined.astype(str),
        "active": np.where(active, "Yes", "No"),
        "country": ["NZ"] * rows,
        "spend": (50_000 + 20_000 * active + 9_000 * (plan == "plus") + random.normal(0, 1000, rows)).round(),
        "churn": np.where(odds + random.logistic(0, 0.5, rows) > 0, "left", "=stayed"),
    }
    return write_csv(tmp_path_factory.mktemp("customers") / "customers.csv", columns)


@pytest.fixture
def train(tmp_path, digits):
    """Trains one small model in this process and returns its folder. A setting of None is left out."""
    numbers = itertools.count()

    def run(**settings):
        settings = {"logdir": tmp_path / f"run{next(numbers)}", "data": digits, "max_steps": 20} | settings
        settings = {"summaries": False, "ensemble": None if "init_from" in settings else 1} | settings
        if settings["data"] == digits:
            settings = {"batch_size": 32, "xla": False} | settings
            if (
                settings.get("model") != "softmax"
                and "layers" not in settings
                and ":" not in str(settings.get("model"))
            ):
                settings = {"hidden_units": 16} | settings
        trainer.train(**{name: value for name, value in settings.items() if value is not None})
        return settings["logdir"]

    return run


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        status = main(list(map(str, arguments)))
        printed = capsys.readouterr()
        return types.SimpleNamespace(status=status, out=printed.out, err=printed.err)

    return run
