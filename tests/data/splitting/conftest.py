import itertools

import pytest

from tests.support import write_csv
from trainer.config.request import settings_from
from trainer.data import dataset, readers


@pytest.fixture
def save(tmp_path):
    numbers = itertools.count()
    return lambda columns: write_csv(tmp_path / f"table{next(numbers)}.csv", columns)


@pytest.fixture
def load(save):
    """The Dataset of a path, or of columns saved as a CSV file. With `stored`, as a resumed run loads it."""

    def run(data, stored=None, earlier=None, **settings):
        path = save(data) if isinstance(data, dict) else data
        config = settings_from({"data": path, "target": "y"} | settings)
        return dataset.load(config, readers.read(config.data, dataset.read_options(config, stored)), stored, earlier)

    return run
