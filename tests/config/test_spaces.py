"""--search=NAME=SPACE."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trainer.config.errors import InputError
from trainer.config.request import parse
from trainer.config.settings import SETTINGS
from trainer.config.spaces import Range, parse_search

quick = settings(max_examples=150, derandomize=True, database=None, deadline=None)


@pytest.mark.parametrize(
    ("name", "space", "values"),
    [
        ("batch_size", "32, 1e2", [32, 100]),
        ("dropout", "0,.5", [0.0, 0.5]),
        ("batch_norm", "true,off", [True, False]),
        ("optimizer", "SGD,adam", ["sgd", "adam"]),
        ("hidden_units", "512,256/128", [(512, 256), (128,)]),
        ("hidden_units", [[512, 256], 128], [(512, 256), (128,)]),
        ("hidden_units", "3:5", [(3,), (4,), (5,)]),
        ("class_weight", "balanced/a:1,b:2", ["balanced", {"a": 1, "b": 2}]),
        (
            "initializer",
            "normal:mean=0,stddev=1,zeros",
            [{"type": "normal", "mean": 0, "stddev": 1}, {"type": "zeros"}],
        ),
    ],
)
def test_values_are_read_as_their_flag_reads_them(name, space, values):
    read = parse_search({name: space})[name]
    assert [parse(name, value) for value in read.values] == values
    assert parse_search(f"{name}={read}") == {name: read}


def test_ranges():
    spaces = parse_search(["dropout=0:0.5", "learning_rate=1e-4:1e-2:log", "batch_size=16:256:log"])
    assert list(spaces.values()) == [Range(0, 0.5, False), Range(1e-4, 1e-2, True), Range(16, 256, True)]
    assert [space.whole for space in spaces.values()] == [False, False, True]


@quick
@given(st.lists(st.lists(st.integers(1, 65536), min_size=1, max_size=3).map(tuple), min_size=2, unique=True))
def test_lists_come_back_as_written(widths):
    (space,) = parse_search("hidden_units=" + "/".join(",".join(map(str, row)) for row in widths)).values()
    assert [parse("hidden_units", value) for value in space.values] == widths


@quick
@given(st.lists(st.floats(1e-30, 1e30), min_size=3, max_size=3, unique=True).map(sorted), st.sampled_from(["", ":log"]))
def test_a_rounded_draw_stays_in_its_range_and_near_itself(numbers, scale):
    low, drawn, high = numbers
    (space,) = parse_search(f"learning_rate={low}:{high}{scale}").values()
    assert (space.low, space.high) == (low, high)
    assert low <= space.rounded(drawn) <= high
    assert abs(space.rounded(drawn) - drawn) <= (high - low) / 100


PIECES = st.sampled_from([*",,:::/= -", "0", "1", "2", "0.5", "1e9", "nan", "inf", "log", "true", "sgd", "normal"])


@settings(quick, max_examples=500)
@given(st.sampled_from(sorted(SETTINGS)), st.lists(PIECES, max_size=6).map("".join))
def test_any_text_is_refused_or_is_a_space_that_can_be_stored(name, text):
    try:
        (space,) = parse_search(f"{name}={text}").values()
    except InputError:
        return
    assert parse_search({name: str(space)}) == {name: space}
    assert None not in [parse(name, value) for value in space.extremes]
