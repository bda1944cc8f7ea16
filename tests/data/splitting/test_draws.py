import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from trainer.data.splitting import draws, hashes

quick = settings(derandomize=True, deadline=None, max_examples=60)


def released_draw(strata, counts, seed):
    """The draw of 0.1.0, row by row."""
    random = np.random.default_rng(seed)
    shuffled, offsets = random.permutation(len(strata)), random.random(strata.max() + 1)
    line = []
    for stratum, offset in enumerate(offsets):
        rows = [row for row in shuffled if strata[row] == stratum]
        line += [((index + offset) / len(rows) + (index == len(rows) - 1), row) for index, row in enumerate(rows)]
    order = [row for _, row in sorted(line, key=lambda item: item[0])]
    return [sorted(part) for part in np.split(order, np.cumsum(counts))]


@quick
@given(st.lists(st.integers(0, 5), min_size=10, max_size=200), st.integers(0, 99))
def test_single_rows_are_drawn_as_the_first_release_drew_them(strata, seed):
    strata, counts = np.array(strata), [len(strata) // 5, len(strata) // 10]
    assert [part.tolist() for part in draws.hold_out(strata, counts, seed)] == released_draw(strata, counts, seed)


@quick
@given(st.lists(st.integers(10, 200), min_size=1, max_size=6), st.integers(0, 99), st.integers(1, 4))
def test_splits_keep_units_whole_and_are_stratified(sizes, seed, each):
    strata = np.repeat(np.arange(len(sizes) + 1), np.array([*sizes, 1]) * each)
    units, count = np.arange(len(strata)) // each, len(strata) // each // 5 * each
    parts = draws.hold_out(strata, [count, count], seed, units)
    assert sorted(np.concatenate(parts)) == list(range(len(strata)))
    assert sum(len(set(units[part])) for part in parts) == len(set(units))
    assert [len(part) for part in parts[:2]] == [count, count]
    assert set(strata[parts[2]]) == set(strata), "training keeps even a class of one"
    for part in parts[:2]:
        assert np.abs(np.bincount(strata[part], minlength=len(sizes)) / each - np.array(sizes) / 5).max() < 3


@quick
@given(st.lists(st.integers(1, 500), min_size=3, max_size=8), st.integers(0, 99))
def test_every_part_gets_a_unit_however_uneven_they_are(sizes, seed):
    units = np.repeat(np.arange(len(sizes)), sizes)
    assert all(map(len, draws.hold_out(units * 0, [max(1, len(units) // 10)] * 2, seed, units)))


def test_a_unit_with_the_only_row_of_a_class_is_trained_on():
    strata = np.arange(200) % 2
    strata[77] = 2
    assert all(77 in draws.hold_out(strata, [60, 60], seed, np.arange(200) // 5)[2] for seed in range(20))


def test_rows_that_were_trained_on_are_not_held_out_even_if_the_parts_shrink():
    strata, trained = np.arange(100) % 2, np.arange(100) >= 10
    test, validation, _ = draws.hold_out(strata, [10, 10], 0, trained=trained)
    assert (len(test), len(validation)) == (5, 5)
    assert not trained[test].any() and not trained[validation].any()


def test_the_newest_rows_are_test_and_a_moment_is_never_divided():
    times = np.array([5, 1, np.nan, 4, 5, 2, 3, 4, 1, 2])
    assert [part.tolist() for part in draws.newest_first(times, [1, 2])] == [[0, 4], [3, 7], [1, 2, 5, 6, 8, 9]]


@quick
@given(st.lists(st.tuples(st.integers(0, 25), st.integers(0, 25)), min_size=1, max_size=40))
def test_joined_sets_are_the_connected_components(rows):
    one, other = np.array(rows).T
    linked = (one[:, None] == one) | (other[:, None] == other)
    for _ in range(6):
        linked = linked @ linked
    assert draws.joined(draws.firsts(one), draws.firsts(other)).tolist() == linked.argmax(axis=1).tolist()


@quick
@given(*[st.lists(st.sampled_from([0, 1, 64, 2**24, 2**24 + 1, 2**63, 2**64 - 1]), max_size=9)] * 2)
def test_membership_of_hashes(some, known):
    found = hashes.among(np.array(some, np.uint64), np.array(sorted(known), np.uint64))
    assert found.tolist() == [value in known for value in some]
