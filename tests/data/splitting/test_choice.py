"""Which split a table gets, read from a file as a user's would be."""

import hashlib
import json

import numpy as np
import pytest

import trainer
from scripts import split_simulations as simulations
from scripts.split_simulations import SCENARIOS, days, measurements, words
from trainer.config.errors import InputError
from trainer.data.spec import TableSpec


def noise_labels(random, rows):
    return random.choice(["yes", "no"], rows)


def rows_of(data):
    return {name: split.rows.tolist() for name, split in data.splits.items()}


def assert_together(data, keys):
    parts = [set(np.asarray(keys)[split.rows]) for split in data.splits.values()]
    assert len(parts) == 3 and sum(map(len, parts)) == len(set(keys))


def visits(ids=lambda patient: words("P", patient), name="patient_id"):
    random = np.random.default_rng(0)
    patient = random.permutation(600) // 6
    return {name: ids(patient), **measurements(random, 600), "y": noise_labels(random, 100)[patient]}


def walk(rows=500):
    random = np.random.default_rng(0)
    return {"date": days(np.arange(rows)), **measurements(random, rows, 1), "y": random.normal(size=rows).cumsum()}


def reordered(columns, order):
    return {name: np.asarray(values)[order] for name, values in columns.items()}


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_simulated_tables_get_the_right_split(scenario):
    assert {simulations.trial(scenario, seed, score=False).chosen for seed in range(12)} == {SCENARIOS[scenario]}


@pytest.mark.parametrize("scenario", [simulations.copied_rare_rows, simulations.visits, simulations.daily_log])
def test_fresh_rows_bear_out_the_score_where_a_random_split_flatters(scenario):
    def gap(split):
        trials = [simulations.trial(scenario, seed, split) for seed in range(10)]
        return sum(it.fresh - it.reported for it in trials) / np.linalg.norm([it.standard_error for it in trials])

    assert abs(gap("auto")) < 3 < gap("random")


@pytest.mark.parametrize("extra", ["nothing", "row number", "timestamps", "new ids", "copied ids"])
def test_copies_stay_together_and_are_counted(load, extra):
    random = np.random.default_rng(0)
    original = random.permutation(np.append(np.arange(300), np.repeat(np.arange(30), 9)))
    columns = reordered(measurements(random, 300) | {"y": np.where(np.arange(300) < 30, "yes", "no")}, original)
    ids = {
        "row number": np.arange(5000, 5570) * 7919 % 10007,
        "timestamps": days(np.arange(570)),
        "new ids": words("t", np.arange(570)),
        "copied ids": words("t", original),
    }
    data = load(columns | ({"n": ids[extra]} if extra in ids else {}))
    assert_together(data, original)
    assert (data.split, data.spec.splitter.copy_count) == ("random", 270)
    assert all(0.4 < np.mean(original[split.rows] < 30) < 0.65 for split in data.splits.values())
    assert "ids" not in extra or data.inputs.left_out == {"n": "identifier"}


def hashed(numbers):
    return [hashlib.sha256(bytes(number)).hexdigest() for number in numbers]


EXTRA_COLUMNS = {
    "an id that occurs twice": np.append(np.arange(599), 5),
    "blank ids": ["", "", *range(598)],
    "an index that starts again": np.arange(600) % 300,
    "hashes": hashed(range(600)),
    "a load date": days(np.arange(600) // 150),
    "a batch": words("b", np.arange(600) // 150),
}


@pytest.mark.parametrize(
    ("extra", "fractions"),
    [(extra, it) for extra in EXTRA_COLUMNS for it in (True, False) if it or "batch" not in extra],
)
def test_one_column_that_differs_does_not_hide_copies(load, extra, fractions):
    random = np.random.default_rng(0)
    original = np.append(np.arange(300), random.permutation(300))
    inputs = measurements(random, 300) if fractions else {name: random.integers(0, 9, 300) for name in "abcdefg"}
    columns = reordered(inputs | {"y": noise_labels(random, 300)}, original) | {"n": EXTRA_COLUMNS[extra]}
    data = load(columns)
    assert_together(data, original)
    assert rows_of(load(columns, data.spec)) == rows_of(data)


def test_hashes_are_identifiers_but_other_texts_of_one_word_are_inputs(load):
    random = np.random.default_rng(0)
    columns = {
        "ref": hashed(range(100)),
        "dna": ["".join(random.choice(list("ACGT"), 70)) for _ in range(100)],
        "url": [f"https://example.org/{'page/' * random.integers(9, 15)}{row}" for row in range(100)],
        "y": noise_labels(random, 100),
    }
    data = load(columns)
    assert (data.inputs.left_out, data.inputs.encoders) == ({"ref": "identifier"}, {"dna": "text", "url": "text"})
    assert load(columns, ignore_columns="dna,url").inputs.encoders == {"ref": "text"}


def test_a_text_in_another_case_or_spacing_is_a_copy(load):
    random = np.random.default_rng(0)
    texts = [" ".join(words("é", random.integers(0, 99, 8))) for _ in range(100)]
    spellings = [it for text in texts for it in (text, text.upper(), text.replace(" ", "  "))]
    data = load({"review": spellings, "y": noise_labels(random, 100).repeat(3)})
    assert_together(data, np.arange(300) // 3)


def test_a_lone_input_has_copies_only_if_its_value_does_not_explain_the_target(load):
    random = np.random.default_rng(0)
    dose = random.uniform(0, 30, 900).round(1)
    for y in (dose > 15, dose > 29, dose**2, random.random(900) < 0.02):
        assert load({"dose": dose, "y": y}).spec.splitter.copy_count == 0
    original = np.arange(900) // 3
    assert_together(load(reordered({"x": random.random(300), "y": noise_labels(random, 300)}, original)), original)


def test_rows_that_share_a_fare_but_differ_in_much_else_are_no_copies(load):
    random = np.random.default_rng(0)
    route = random.integers(0, 300, 900)
    columns = reordered(measurements(random, 300, 2) | {"y": noise_labels(random, 300)}, route)
    assert not load(columns | {name: random.integers(0, 24, 900) for name in "abcd"}).spec.splitter.copies


def test_a_text_that_several_people_labelled_stays_together(load):
    random = np.random.default_rng(0)
    texts = np.array([" ".join(words("w", random.integers(0, 99, 6))) for _ in range(100)]).repeat(3)
    labels = np.where(random.random(300) < 0.9, noise_labels(random, 100).repeat(3), "no")
    columns = {"review": texts, "rater": ["ann", "bo", "cy"] * 100, "y": labels}
    assert_together(load(columns, column_types="review:text"), texts)


def test_copies_of_an_image_stay_together(load, tmp_path):
    random = np.random.default_rng(0)
    original = random.integers(0, 60, 200)
    np.savez(tmp_path / "d.npz", x=random.integers(0, 256, (60, 9, 9), np.uint8)[original], y=original % 2)
    assert_together(load(tmp_path / "d.npz", target=None), original)


def test_a_row_of_blanks_and_zeros_is_common_by_nature(load):
    random = np.random.default_rng(0)
    idle = np.arange(500) % 3 == 0
    columns = {name: values * ~idle for name, values in measurements(random, 500).items()}
    data = load(columns | {"y": noise_labels(random, 500)})
    assert all(idle[split.rows].any() for split in data.splits.values())


def test_a_coarse_table_keeps_the_random_draw_even_with_a_few_comments(load):
    random = np.random.default_rng(0)
    columns = {name: words(name, random.integers(0, 8, 900)) for name in ("plan", "region")}
    notes = [f"called on day {row} about the bill" * (row % 20 == 0) for row in range(900)]
    columns |= {"note": notes, "y": noise_labels(random, 900)}
    assert rows_of(load(columns)) == rows_of(load(columns, split="random"))


@pytest.mark.parametrize(
    "columns",
    [visits(), visits(lambda n: n + 1, "SubjectID"), visits(lambda n: n * 7919 % 10007, "mrn"), visits(name="who")],
)
def test_entities_that_share_their_target_stay_together_and_are_no_input(load, columns):
    name = next(iter(columns))
    data = load(columns)
    assert_together(data, columns[name])
    assert (data.split, data.inputs.left_out) == ("group", {name: "group"})
    assert data.spec.for_prediction().named("identifier") == [name]


@pytest.mark.parametrize("name", ["patient_id", "subject", "PID"])
def test_named_entities_stay_together_although_some_labels_slip(load, name):
    columns = visits(name=name)
    columns["y"] = (columns["y"] == "yes") ^ (np.arange(600) % 10 == 0)
    assert load(columns).inputs.left_out == {name: "group"}


@pytest.mark.parametrize(("name", "count"), [("who", 150), ("speaker", 12)])
@pytest.mark.parametrize("numeric", [False, True])
def test_entities_whose_rows_can_be_recognized_need_only_like_targets(load, name, count, numeric):
    random = np.random.default_rng(0)
    entity = np.arange(900) % count
    own = reordered(measurements(random, count) | {"y": random.normal(size=count)}, entity)
    columns = {key: values + random.normal(0, 0.7 if key == "y" else 0.1, 900) for key, values in own.items()}
    columns |= {name: entity + 1, "y": columns["y"] if numeric else columns["y"] > 0}
    assert_together(load(columns), entity)
    # Attributes that never vary, as a user's age does in a table of ratings, are no such sign.
    assert load(columns | {key: own[key] for key in ("m0", "m1", "m2")}).split == "random"


def test_a_second_name_for_the_entities_is_no_input_but_their_attributes_are(load):
    columns = visits()
    patient = np.char.lstrip(columns["patient_id"], "P").astype(int)
    data = load({"income": patient * 7919 % 10007, "surname": words("N", patient)} | columns)
    assert data.inputs.left_out == {"surname": "identifier", "patient_id": "group"}


@pytest.mark.parametrize("kind", ["shop", "quantity"])
def test_a_column_that_decides_the_target_is_not_an_entity(load, kind):
    random = np.random.default_rng(0)
    values = random.integers(0, 30 if kind == "shop" else 200, 900)
    columns = {"x": words("s", values), "y": values % 2} if kind == "shop" else {"x": values, "y": 3.5 * values}
    data = load(columns | measurements(random, 900, 2))
    assert (data.split, data.inputs.left_out) == ("random", {})


def test_an_ignored_column_chooses_nothing(load):
    assert load(visits(), ignore_columns="patient_id").split == "random"
    assert load(walk(), ignore_columns="date").split == "random"
    assert load(walk() | {"set": ["train", "test"] * 250}, ignore_columns="date,set").split == "random"


def as_parts(columns, names):
    dates = columns.pop("date").tolist()
    return {name: [getattr(date, part) for date in dates] for name, part in names.items()} | columns


def with_date_as(name, values):
    return {name: values} | {name: values for name, values in walk().items() if name != "date"}


@pytest.mark.parametrize("order", [np.arange(500), np.arange(500)[::-1], np.random.default_rng(0).permutation(500)])
@pytest.mark.parametrize(
    "columns",
    [
        walk(),
        as_parts(walk(), {"Day": "day", "Month": "month", "Year": "year"}),
        as_parts(walk(), {"Jahr": "year", "Monat": "month", "Tag": "day"}),
        with_date_as("created_at", 1_600_000_000 + np.random.default_rng(0).integers(1, 999, 500).cumsum()),
        with_date_as("step", np.arange(500)),
        with_date_as("Tag", np.char.replace(days(np.arange(500)).astype(str), "-", "")),
    ],
)
def test_a_log_is_split_by_time_in_any_order(load, columns, order):
    data = load(reordered(columns, order))
    found = {name: sorted(order[split.rows]) for name, split in data.splits.items()}
    assert data.split == "time"
    assert (found["validation"], found["test"]) == (list(range(400, 450)), list(range(450, 500)))


def test_a_date_in_parts_may_name_its_month(load):
    columns = as_parts(walk(), {"year": "year", "month": "month", "day": "day"})
    columns["month"] = [f"{date:%b}" for date in walk()["date"].tolist()]
    data = load(columns)
    assert rows_of(data)["test"] == rows_of(load(columns, data.spec))["test"] == list(range(450, 500))


@pytest.mark.parametrize(
    "clock",
    [
        {"created": 1_600_000_000_000 + np.random.default_rng(1).integers(1, 10**6, 500).cumsum()},
        {"iteration": np.arange(500) * 10},
        {"sim_time": np.random.default_rng(1).exponential(1, 500).cumsum()},
        {"epoch": np.arange(500) // 2, "phase": words("p", np.arange(500) // 100)},
        {"quarter": [f"{1880 + row // 4}Q{row % 4 + 1}" for row in range(500)]},
    ],
)
def test_a_random_walk_is_a_log_whatever_its_clock_is_called(load, clock):
    data = load(clock | measurements(np.random.default_rng(1), 500, 1) | {"y": walk()["y"]})
    assert (data.split, rows_of(data)["test"]) == ("time", list(range(450, 500)))


@pytest.mark.parametrize("drift", [0, 0.3])
def test_a_walk_of_whole_steps_is_a_log_with_or_without_a_drift(load, drift):
    steps = np.where(np.random.default_rng(0).random(1000) < 0.5 + drift, 1, -1)
    assert load({"n": np.arange(1000) / 2, "y": steps.cumsum()}, task="regression").split == "time"


def test_a_table_that_is_sorted_by_an_input_or_by_its_target_is_no_log(load):
    random = np.random.default_rng(0)
    area, grid, noise = np.sort(random.lognormal(4, 0.4, 600)), np.linspace(0, 60, 600), random.normal(size=600)
    for columns in [
        {"area": area, "y": 3000 * area + 100 * noise},
        {"x": grid, "y": np.sin(grid) + 0.1 * noise},
        {"x": grid, "y": np.sin(grid / 10).round(2)},
        {"m": noise, "y": area},
        {"m": noise, "y": words("class", np.arange(600) // 200)},
    ]:
        assert load({"id": np.arange(600)} | columns).split == "random"


@pytest.mark.parametrize("order", [np.arange(600), np.argsort(np.arange(600) % 12, kind="stable")])
@pytest.mark.parametrize("name", ["hour", "Month", "day_of_month", "week", "cure_time"])
def test_a_part_of_the_calendar_or_a_duration_is_not_the_time(load, name, order):
    level = np.arange(600) % 12 + 1
    columns = {name: level, "batch": np.arange(600) // 12, "y": level + np.random.default_rng(0).normal(size=600)}
    assert load(reordered(columns, order)).split == "random"


def test_a_step_that_repeats_needs_its_order_or_a_column_of_series(load):
    shop, step = np.divmod(np.arange(600), 40)
    columns = {"step": step, "y": step + np.random.default_rng(0).normal(size=600)}
    assert load(columns).split == "random"
    assert load(columns | {"shop": words("s", shop)}).split == "time"
    assert load(reordered(columns, np.argsort(step))).split == "time"


def test_a_steady_trend_is_a_log_but_a_date_of_birth_is_not_even_when_sorted(load):
    random = np.random.default_rng(0)
    offsets = np.sort(random.integers(0, 9000, 400))
    rest = measurements(random, 400, 1) | {"y": offsets + random.normal(0, 500, 400)}
    assert load({"sold": days(offsets)} | rest).split == "time"
    assert load({"date_of_birth": days(offsets)} | rest).split == "random"


@pytest.mark.parametrize("effect", [np.is_busday, lambda dates: dates.astype("M8[M]").astype(int) % 12 < 6])
def test_a_date_that_matters_by_its_weekday_or_season_is_an_attribute(load, effect):
    random = np.random.default_rng(0)
    joined = days(random.integers(0, 2000, 900))
    assert load({"joined": joined, "y": 3 * effect(joined) + random.normal(0, 0.3, 900)}).split == "random"


def test_shops_of_very_different_sizes_are_a_log_and_not_entities(load):
    shop, day = np.divmod(np.arange(2000), 50)
    sales = 500 * shop + np.random.default_rng(0).normal(size=(40, 50)).cumsum(axis=1).ravel()
    assert load({"shop_id": shop, "date": days(day), "y": sales}).split == "time"
    assert load({"shop_id": shop, "m": sales % 1, "y": sales}).split == "random"


def test_classes_that_were_collected_one_after_another_are_not_split_by_time(load):
    data = load(walk() | {"y": words("class", np.arange(500) // 50)})
    assert (data.split, len(set(data.train.values("y")))) == ("random", 10)


def test_the_flags_choose_the_split(load):
    columns = walk() | {"Site Name": words("s", np.arange(500) % 7), "n": np.arange(500)[::-1] * 1.5}
    by_site = load(columns, group_column="site_name")
    assert_together(by_site, columns["Site Name"])
    assert by_site.inputs.left_out == {"Site Name": "group"}
    assert rows_of(load(columns, time_column="N"))["test"] == list(range(50))
    both = load(columns, group_column="site name", time_column="date")
    assert (both.split, rows_of(both)["test"][0], "Site Name" in both.inputs.encoders) == ("time", 450, False)
    unrelated = columns | {"y": np.arange(500) * 7919 % 101 / 2}
    assert (load(unrelated).split, load(unrelated, split="time").split) == ("random", "time")


def test_asking_for_random_ignores_entities_and_keeps_their_id(load):
    columns = visits()
    data = load(columns, split="random")
    assert (data.split, data.inputs.left_out) == ("random", {})
    assert rows_of(data) == rows_of(load({name: values for name, values in columns.items() if name != "patient_id"}))


def test_copies_in_two_groups_stay_together_too(load):
    random = np.random.default_rng(0)
    original = np.append(np.arange(380), random.choice(380, 20, replace=False))
    columns = reordered(measurements(random, 380) | {"y": noise_labels(random, 380)}, original)
    data = load(columns | {"batch": np.arange(400) // 4}, group_column="batch")
    assert_together(data, original)
    assert_together(data, np.arange(400) // 4)


@pytest.mark.parametrize(
    "columns", [visits(lambda n: np.where(n % 9, words("", n), "NA")), with_date_as("step", np.arange(500))]
)
def test_a_stored_splitter_draws_the_same_rows_without_judging_again(load, columns):
    first = load(columns)
    stored = TableSpec.from_json(json.loads(json.dumps(first.spec.to_json())))
    assert stored == first.spec and first.split != "random"
    assert rows_of(load(columns, stored)) == rows_of(first)
    at_random = load(columns, split="random")
    assert load(columns, at_random.spec).fingerprints() == at_random.fingerprints()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (dict(split="group"), "--group_column"),
        (dict(split="time", ignore_columns="date"), "--time_column"),
        (dict(group_column="y"), "--target and --group_column both name 'y'"),
        (dict(group_column="sit"), "Did you mean site"),
        (dict(group_column="site"), "2 different value"),
        (dict(time_column="site"), "--column_types=site:date"),
        (dict(split_column="site"), "holds 's0', 's1'"),
        (dict(weight_column="site"), "number is needed"),
        (dict(weight_column="m0"), r"is -0\.132 in row 2"),
    ],
)
def test_a_flag_that_cannot_be_followed_is_refused(load, settings, message):
    with pytest.raises(InputError, match=message):
        load(walk() | {"site": words("s", np.arange(500) % 2)}, **settings)


def test_inspect_names_the_split_and_why(save, cli):
    path = save(visits())
    assert trainer.inspect(path, target="y")["split"] == "group"
    [line] = [
        line for line in cli("inspect", f"--data={path}", "--target=y").out.splitlines() if line.startswith("split")
    ]
    assert "patient_id" in line and "share" in line


def test_groups_do_not_cross_the_splits_in_silence(save, cli):
    path = save(walk() | {"site": words("s", np.arange(500) % 7), "run": np.arange(500) // 10})
    command = ("inspect", f"--data={path}", "--target=y")
    refused = cli(*command, "--group_column=site", "--split=random")
    assert refused.status and "would cross the splits" in refused.err
    assert "groups of site cross the splits" in cli(*command, "--group_column=site", "--time_column=date").out
    assert "cross the splits" not in cli(*command, "--group_column=run", "--time_column=date").out
