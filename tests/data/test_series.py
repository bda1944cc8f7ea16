"""Tables laid out as series: their clocks, gaps, seasons, splits and columns."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from tests.support import write_csv
from trainer.api.data import load_data
from trainer.config.errors import InputError
from trainer.config.request import resolve
from trainer.data.forecasting import origins
from trainer.data.forecasting.clock import DAY, Clock


@pytest.fixture
def load(tmp_path):
    def run(columns, **settings):
        columns = columns if "y" in columns else columns | {"y": np.arange(len(columns["when"])) % 5 + 0.5}
        flags = {"data": write_csv(tmp_path / "series.csv", columns), "target": "y", "horizon": 3, "refit": False}
        return load_data(resolve([], flags | settings).given, None, echoed=("when",))

    return run


def every(start, count, **step):
    return [start + timedelta(**step) * n for n in range(count)]


def months(count, stride=1):
    return [date(1990 + n // 12, n % 12 + 1, 1) for n in range(0, count * stride, stride)]


def weekdays(first):
    return [day for day in every(first, 31, days=1) if day.month == first.month and day.weekday() < 5]


def berlin(moment):
    summer = datetime(2024, 3, 31, 1) <= moment < datetime(2024, 10, 27, 1)
    return moment + timedelta(hours=1 + summer), f"+0{1 + summer}:00"


HOURS = every(datetime(2024, 10, 20), 300, hours=1)
CLOCKS = {
    "quarter hours": (every(datetime(2024, 1, 1), 400, minutes=15), 96),
    "hours": (HOURS, 24),
    "hours with offsets": ([f"{local.isoformat()}{zone}" for local, zone in map(berlin, HOURS)], 24),
    "days": (every(date(2024, 2, 1), 60, days=1), 7),
    "local midnights": ([f"{day}{berlin(day)[1]}" for day in every(datetime(2024, 3, 1), 60, days=1)], 7),
    "business days": ([day for day in every(date(2024, 1, 1), 79, days=1) if day.weekday() < 5], 5),
    "opening hours": ([it for it in every(datetime(2024, 1, 1), 24 * 30 + 11, hours=1) if 9 <= it.hour < 17], 8),
    "weeks": (every(date(2020, 1, 5), 160, weeks=1), 52),
    "months": ([f"{day:%Y-%m}" for day in months(62)], 12),
    "month ends": ([day - timedelta(days=1) for day in months(64)], 12),
    "month starts east of Greenwich": ([f"{day}T00:00:00+01:00" for day in months(64)], 12),
    "month ends east of Greenwich": ([f"{day - timedelta(days=1)}T00:00:00+01:00" for day in months(66)], 12),
    "last business days": ([max(weekdays(day)) for day in months(63)], 12),
    "first business days": ([min(weekdays(day)) for day in months(64)], 12),
    "quarters": ([f"{day.year}Q{day.month // 3 + 1}" for day in months(42, 3)], 4),
    "years": (months(40, 12), 5),
    "year numbers": (range(1950, 2000), 5),
    "tenths": ([f"{n / 10:g}" for n in range(60)], 5),
}  # fmt: skip


@pytest.mark.parametrize("name", CLOCKS)
def test_the_next_times_and_the_season_follow_from_rows_in_any_order(load, name):
    times, season = CLOCKS[name]
    times = np.array(list(map(str, times)))
    order = np.random.default_rng(0).permutation(len(times) - 3)
    data = load({"when": times[order], "y": order % 5 + 0.5}, time_column="when")
    assert data.panel.columns["y"].values.tolist() == (np.arange(len(order)) % 5 + 0.5).tolist()
    assert data.panel.spell_times(0, len(order) + np.arange(3)) == times[-3:].tolist()
    assert data.season == season


def test_very_many_business_days_that_begin_on_a_friday_are_daily():
    times = np.busday_offset("2024-01-05", np.arange(501)).astype("M8[s]").astype(float)
    assert Clock.fit(times, np.tile(np.diff(times), 900), dated=True).stride == DAY


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (range(2019, 1959, -1), "--time_column=other"),
        (np.random.default_rng(0).permutation(60), "--time_column=other"),
        ([f"FY{year} H{half}" for year in range(2019, 1989, -1) for half in (2, 1)], "cannot be read as dates"),
        ([f"{day:%b-%y}" for day in months(60)[::-1]], "cannot be read as dates"),
        (np.repeat(["a", "b", "c"], 20), "--group_column=other"),
    ],
)
def test_a_forgotten_time_or_group_column_is_named(load, other, message):
    columns = {"other": other, "y": np.arange(60) % 5 + 0.5}
    with pytest.raises(InputError, match=message):
        load(columns)
    assert load(columns, ignore_columns="other").panel.count == 1


def test_columns_that_agree_with_the_order_of_the_rows_pass(load):
    steps = np.arange(96)
    columns = {"n": steps, "clock": steps % 24, "shift": np.array(["a", "b", "c"])[steps // 8 % 3], "y": steps % 5}
    assert load(columns).panel.keys.time is None


def test_a_missing_future_row_of_a_known_category_is_named(load):
    steps = [*range(61), 62, 63]
    columns = {"step": steps, "offer": ["abc"[n % 3] for n in steps], "y": [*range(60), "", "", ""]}
    with pytest.raises(InputError, match="lacks the known column 'offer' at 61"):
        origins.future(load(columns, known_columns="offer").panel, 3, ["offer"])


def test_a_missing_row_or_value_is_a_gap(load):
    days = every(date(2024, 1, 1), 60, days=1)
    data = load({"when": days[:10] + days[12:], "y": ["" if n == 3 else n for n in range(58)]})
    assert np.flatnonzero(np.isnan(data.panel.columns["y"].values)).tolist() == [3, 10, 11]
    assert data.panel.times()[11] == datetime(2024, 1, 12, tzinfo=UTC).timestamp()


def test_a_mark_is_a_gap_and_a_test_split_without_values_is_the_future(load):
    values = ["" if n >= 97 else -999 if n in (5, 90) else 20 + n % 17 for n in range(100)]
    data = load({"step": range(100), "y": values, "part": ["train"] * 97 + ["test"] * 3})
    assert np.flatnonzero(np.isnan(data.panel.columns["y"].values)).tolist() == [5, 90, 97, 98, 99]
    assert (data.given, list(data.splits)) == ((), ["train", "validation", "test"])


def test_a_given_test_split_is_never_trained_on(load):
    data = load({"step": range(100), "y": range(100), "part": ["train"] * 80 + ["test"] * 20}, refit=True)
    assert np.flatnonzero(data.train.stretch()).tolist() == list(range(80))
    assert data.splits["test"].rows.tolist() == list(range(80, 98))


def test_the_repeated_autumn_hour_is_averaged(load):
    data = load({"when": [berlin(it)[0] for it in HOURS], "y": range(300)})
    assert data.panel.columns["y"].values[167:170].tolist() == [167, 168.5, 170]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"when": HOURS * 2, "shop": ["a"] * 300 + ["b"] * 300}, "2024-10-20 more than once.*--group_column=shop"),
        ({"when": [*HOURS, HOURS[26]]}, "2024-10-21 02:00:00 more than once.*Remove"),
        ({"when": [*HOURS, HOURS[5] + timedelta(minutes=25)]}, "05:25:00 is not on a step"),
        ({"when": [*HOURS, datetime(2042, 10, 20)]}, "nearly all.*2042-10-20"),
        ({"when": [*HOURS, ""]}, "a value but no 'when'"),
        ({"when": [*range(40), 7.5]}, "but 7.5 is not on a step"),
        ({"when": HOURS[:3]}, "too little history"),
        ({"when": [f"{day:%Y%m}" for day in months(40)]}, "dates written as numbers"),
        ({"when": HOURS, "part": ["test"] * 20 + ["train"] * 280}, "train must come before"),
    ],
)
def test_bad_times_are_named(load, columns, message):
    with pytest.raises(InputError, match=message):
        load(columns, time_column="when")


@pytest.mark.parametrize("season", [1, 4, 7, 24, 50])
def test_the_season_of_step_numbers_is_inferred_beneath_trend_and_noise(load, season):
    steps = np.arange(800)
    values = 0.05 * steps + 3 * np.sin(2 * np.pi * steps / season) + np.random.default_rng(season).normal(size=800)
    assert load({"step": steps, "y": values}).season == season


def test_dated_series_are_cut_at_one_time_and_columns_get_their_roles(load):
    days, random = every(date(2024, 1, 1), 100, days=1), np.random.default_rng(0)
    columns = {
        "when": days + days[20:95],
        "shop": ["a"] * 100 + ["b"] * 75,
        "region": ["north"] * 100 + ["south"] * 75,
        "rain": random.random(175),
        "price": random.random(175),
    }
    data = load(columns, group_column="shop", known_columns="price")
    assert data.inputs.encoders == {"region": "static", "rain": "past", "price": "known"}
    times = {name: data.panel.times()[split.stretch()] for name, split in data.splits.items()}
    assert times["train"].max() < times["validation"].min() <= times["validation"].max() < times["test"].min()
    assert data.with_validation_in_training().train.stretch().all()


@pytest.mark.parametrize(
    "flags", [{"folds": 3}, {"ensemble": 5}, {"split": "random"}, {"model": "ngrams"}, {"validation_fraction": 0}]
)
def test_what_a_forecast_cannot_do_is_refused(flags):
    with pytest.raises(InputError, match=f"A forecast cannot take --{next(iter(flags))}"):
        resolve([], {"horizon": 3} | flags)
