"""Measures the split rules on simulated tables: python -m scripts.split_simulations [--tables=200].

For each kind of table it prints how often the right split is chosen, and compares the test error of a
nearest-neighbour model, which memorizes its training rows, with the same model's error on fresh rows.
"""

import argparse
import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trainer.config.request import settings_from
from trainer.data import dataset
from trainer.data.readers.columns import coded
from trainer.data.table import Array, Column, Source, Table

Columns = dict[str, Array]
Generator = np.random.Generator
UNIT = "unit"  # not in the table: rows with one value of it are not independent, which the standard error allows for
FRESH_ROWS = 1000


def measurements(random: Generator, rows: int, count: int = 4) -> Columns:
    return {f"m{index}": random.normal(size=rows).round(3) for index in range(count)}


def words(prefix: str, codes: Array) -> Array:
    return np.char.add(prefix, codes.astype(str))


def labels(random: Generator, odds: Array) -> Array:
    return np.where(odds + random.logistic(size=len(odds)) > 0, "yes", "no")


def days(offsets: Array) -> Array:
    return np.datetime64("1990-01-01") + offsets


# Each function gives `rows` rows of the file, then FRESH_ROWS or more that arrive later.


def plain(random: Generator, rows: int) -> Columns:
    columns = measurements(random, rows + FRESH_ROWS)
    whole = {"age": random.integers(18, 90, rows + FRESH_ROWS), "row": np.arange(rows + FRESH_ROWS)}
    return columns | whole | {"y": labels(random, 2 * columns["m0"] - random.choice([0, 5]))}


def coarse(random: Generator, rows: int) -> Columns:
    """From a few possible rows to a million, with uneven levels."""
    sizes = random.integers(2, 11, random.integers(2, 7))
    codes = [random.choice(size, rows + FRESH_ROWS, p=random.dirichlet(np.full(size, 2))) for size in sizes]
    odds = sum(random.normal(size=size)[code] for size, code in zip(sizes, codes, strict=True))
    return {f"c{index}": words("v", code) for index, code in enumerate(codes)} | {"y": labels(random, 3 * odds)}


def coarse_one_hot(random: Generator, rows: int) -> Columns:
    columns = coarse(random, rows)
    y = columns.pop("y")
    return {f"{name}_{level}": 1 * (it == level) for name, it in columns.items() for level in np.unique(it)} | {"y": y}


def coarse_dependent(random: Generator, rows: int) -> Columns:
    """A city decides its region and position, and a plan its price."""
    cities = random.integers(5, 100)
    city, plan, age = (random.integers(0, most, rows + FRESH_ROWS) for most in (cities, 3, random.integers(2, 40)))
    position = {name: values[city] for name, values in measurements(random, cities, 2).items()}
    place = {"city": words("city", city), "region": words("region", city % 4), **position}
    terms = {"plan": words("plan", plan), "price": 9.5 * plan, "age": 18 + age}
    return place | terms | {"y": labels(random, position["m0"] + plan - 1)}


def counts(random: Generator, rows: int) -> Columns:
    """Correlated counts, mostly small, so that rows of zeros and ones are common."""
    activity = random.lognormal(-1, 1, rows + FRESH_ROWS)
    columns = {f"n{index}": random.poisson(activity) for index in range(random.integers(3, 9))}
    return columns | {"y": labels(random, np.log(activity))}


def ratings(random: Generator, rows: int) -> Columns:
    users, items = random.integers(20, 200, 2)
    user, item = (random.integers(0, most, rows + FRESH_ROWS) for most in (users, items))
    taste = random.normal(size=users)[user] + random.normal(size=items)[item] + random.normal(0, 0.3, len(user))
    return {"user_id": words("u", user), "item_id": item, "y": taste}


def informative_category(random: Generator, rows: int) -> Columns:
    """A city explains most of a price."""
    cities = random.integers(5, 200)
    city, columns = random.integers(0, cities, rows + FRESH_ROWS), measurements(random, rows + FRESH_ROWS, 2)
    return columns | {"city": words("city", city), "y": 5 * random.normal(size=cities)[city] + columns["m0"]}


def lookup_id(random: Generator, rows: int) -> Columns:
    """A shop's id nearly decides its sales, and new rows come from the same shops."""
    shops = random.integers(8, 1 + rows**0.5 * 1.5)
    shop, columns = random.integers(0, shops, rows + FRESH_ROWS), measurements(random, rows + FRESH_ROWS, 2)
    sales = random.lognormal(8, 1.5, shops)[shop] * (1 + 0.03 * columns["m0"])
    return columns | {"shop_id": words("s", shop), "y": sales}


def rounded_dose(random: Generator, rows: int) -> Columns:
    """One rounded measurement decides the target, alone or beside a category."""
    dose = random.uniform(0, random.choice([5, 30, 100]), rows + FRESH_ROWS).round(1)
    site = {"site": words("s", random.integers(0, 3, len(dose)))} if random.random() < 0.5 else {}
    y = [np.where(dose > np.median(dose), "high", "low"), np.sqrt(dose)][random.integers(2)]
    return site | {"dose": dose, "y": y}


def visits_without_shared_target(random: Generator, rows: int) -> Columns:
    return plain(random, rows) | {"patient_id": words("P", random.integers(0, rows // 4, rows + FRESH_ROWS))}


def date_as_attribute(random: Generator, rows: int) -> Columns:
    """The target follows the day on which a house was built: in a line, a curve or steps."""
    age = random.random(rows + FRESH_ROWS)
    shape = [age, (age - 0.5) ** 2 * 4, np.floor(age * 5) / 5][random.integers(3)]
    y = shape + random.normal(0, random.choice([0.01, 0.1, 0.3]), len(age))
    y = y if random.random() < 0.6 else np.where(y > 0.5, "high", "low")
    return measurements(random, len(age), 1) | {"built": days((age * 20_000).astype(int)), "y": y}


def unrelated_dates_in_order(random: Generator, rows: int) -> Columns:
    return plain(random, rows) | {"date": days(np.arange(rows + FRESH_ROWS))}


def balanced_grid(random: Generator, rows: int) -> Columns:
    """The hours of many days, the months of many years, or the levels of an experiment, each equally often."""
    name, levels = [("hour", 24), ("month", 12), ("week", 52), ("cure_time", 30), ("time", 20)][random.integers(5)]
    level = np.arange(rows + FRESH_ROWS) % levels
    y = np.sin(level / levels * random.uniform(2, 7)) + random.normal(0, 0.2, len(level))
    y = y if random.random() < 0.6 else np.where(y > 0.5, "high", "low")
    return measurements(random, len(level), 1) | {name: 1 + level, "y": y}


def sorted_table(random: Generator, rows: int) -> Columns:
    """The target follows an input in a line, a curve, waves or steps, or follows a city. The file is sorted by the
    input, the city or the target, and then numbered."""
    size = rows + FRESH_ROWS
    x = [random.random(size), random.beta(2, 5, size), np.append(np.arange(rows) / rows, random.random(FRESH_ROWS))]
    x = x[random.integers(3)].round(random.choice([2, 6]))
    city = (x * random.integers(5, 100)).astype(int)
    shapes = [x, np.sqrt(x), np.sin(x * random.uniform(3, 100)), np.floor(x * 5) / 5, random.normal(size=101)[city]]
    y = shapes[shape := random.integers(5)] + random.normal(0, random.choice([0.001, 0.03, 0.1, 0.5]), size)
    cause = {"city": words("city", city)} if shape == 4 else {"x": x}
    order = np.append(np.argsort((x if random.random() < 0.8 else y)[:rows]), np.arange(rows, size))
    y = y if shape == 4 or random.random() < 0.7 else np.where(y > 0.5, "high", "low")
    columns = measurements(random, size, 1) | cause | {"y": y}
    return {"row": np.arange(size)} | {name: values[order] for name, values in columns.items()}


def copied_rare_rows(random: Generator, rows: int) -> Columns:
    """Labels are noise. The rare rows are copied, and then all are numbered."""
    times, parts = random.integers(3, 12), []
    for size in (rows, FRESH_ROWS):
        rare = size // 2 // times
        unit = random.permutation(np.append(np.repeat(np.arange(rare), times), rare + np.arange(size - rare * times)))
        columns = {name: values[unit] for name, values in measurements(random, size).items()}
        parts.append(columns | {"y": np.where(unit < rare, "yes", "no"), UNIT: unit})
    return {name: np.append(parts[0][name], parts[1][name]) for name in parts[0]} | {
        "row": np.arange(rows + FRESH_ROWS)
    }


def copies_in_batches(random: Generator, rows: int) -> Columns:
    """Copies differ in a batch, in the day on which they were loaded, or in an index that starts again."""
    size = rows + FRESH_ROWS
    extra = [words("b", random.integers(0, 3, size)), days(random.integers(0, 99, size)), np.arange(size) % (rows // 2)]
    return copied_rare_rows(random, rows) | {"extra": extra[random.integers(3)]}


def doubled_categories(random: Generator, rows: int) -> Columns:
    """A table of categories that was appended to itself."""
    unit = np.concatenate([np.arange(rows) % (rows // 2), rows + np.arange(FRESH_ROWS)])
    columns = {f"c{index}": words("v", random.integers(0, 5, len(unit)))[unit] for index in range(9)}
    return columns | {"y": labels(random, np.zeros(len(unit)))[unit], UNIT: unit}


def visits(random: Generator, rows: int) -> Columns:
    """A patient's rows are alike, and share a label that is noise. The id has one of several names and forms."""
    each = random.integers(2, 9)
    unit = np.append(random.permutation(rows) // each, rows + np.arange(FRESH_ROWS) // each)
    own = measurements(random, unit.max() + 1)
    columns = {name: values[unit] + random.normal(0, 0.1, len(unit)).round(3) for name, values in own.items()}
    codes = random.permutation(10**5)[unit]
    name, ids = random.choice(["patient_id", "subject", "mrn"]), [codes, words("P", codes)][random.integers(2)]
    return columns | {str(name): ids, "y": labels(random, np.zeros(unit.max() + 1))[unit], UNIT: unit}


def visits_with_slips(random: Generator, rows: int) -> Columns:
    """As above, but up to 15% of the labels differ from the patient's."""
    columns = visits(random, rows)
    slips = random.random(len(columns["y"])) < random.uniform(0.05, 0.15)
    return columns | {"y": np.where((columns["y"] == "yes") ^ slips, "yes", "no")}


def wandering(random: Generator, steps: int, memory: float = 0.9) -> Array:
    return np.convolve(random.normal(size=steps + 100), memory ** np.arange(101), "valid")


def daily_log(random: Generator, rows: int) -> Columns:
    """The inputs and the target all wander, and have nothing to do with one another."""
    steps = np.arange(rows + FRESH_ROWS)
    columns = {name: wandering(random, len(steps)) for name in ("m0", "m1", "m2", "m3", "y")}
    return columns | {"date": days(steps), UNIT: steps // max(10, rows // 80)}


def shuffled_events(random: Generator, rows: int) -> Columns:
    """A log at uneven times, whose rows are in no order."""
    columns = daily_log(random, rows)
    columns["date"] = days(np.cumsum(random.geometric(0.3, rows + FRESH_ROWS)))
    order = np.append(random.permutation(rows), rows + np.arange(FRESH_ROWS))
    return {name: values[order] for name, values in columns.items()}


def log_with_any_clock(random: Generator, rows: int) -> Columns:
    """The time is a number that rises, evenly or not, and whose name says nothing."""
    columns = daily_log(random, rows)
    size = len(columns.pop("date"))
    return columns | {"n": np.cumsum([np.full(size, 10), random.exponential(1, size)][random.integers(2)])}


def several_series(random: Generator, rows: int) -> Columns:
    """Shops of very different sizes, with the date as year, month and day."""
    shops = random.integers(2, 6)
    step, shop = np.divmod(np.arange(rows + FRESH_ROWS), shops)
    columns = {
        name: np.stack([wandering(random, step[-1] + 1) for _ in range(shops)])[shop, step]
        for name in ("m0", "m1", "y")
    }
    months = days(step).astype("M8[M]")
    date = {"year": 1970 + months.astype(int) // 12, "month": months.astype(int) % 12 + 1}
    date["day"] = (days(step) - months).astype(int) + 1
    return date | columns | {"shop": words("s", shop), "y": columns["y"] + 30 * shop, UNIT: step // 10 * shops + shop}


# The right split of each. Independent rows come first.
SCENARIOS: dict[Callable[[Generator, int], Columns], str] = {
    plain: "random",
    coarse: "random",
    coarse_one_hot: "random",
    coarse_dependent: "random",
    counts: "random",
    ratings: "random",
    informative_category: "random",
    lookup_id: "random",
    rounded_dose: "random",
    visits_without_shared_target: "random",
    date_as_attribute: "random",
    unrelated_dates_in_order: "random",
    balanced_grid: "random",
    sorted_table: "random",
    copied_rare_rows: "copies",
    copies_in_batches: "copies",
    doubled_categories: "copies",
    visits: "group",
    visits_with_slips: "group",
    daily_log: "time",
    shuffled_events: "time",
    log_with_any_clock: "time",
    several_series: "time",
}


def as_table(columns: Columns) -> Table:
    def column(values: Array) -> Column:
        if values.dtype.kind == "M":
            return Column("date", values.astype("M8[s]").astype(float))
        if values.dtype.kind == "U":
            return coded(np.arange(len(values)), values.tolist())
        return Column("number", values.astype(float))

    return Table("simulated", {name: column(values) for name, values in columns.items() if name != UNIT})


def nearest_errors(everything: Table, inputs: list[str], train: Array, scored: Array) -> Array:
    """Per scored row, the error of the nearest training row's target: 0 or 1, or in standard deviations."""
    distances = np.zeros((len(scored), len(train)), np.float32)
    for name in inputs:
        column = everything.columns[name]
        if column.levels is None:
            values = ((column.values - column.values[train].mean()) / column.values[train].std()).astype(np.float32)
            distances += (values[scored, None] - values[train]) ** 2
        else:
            distances += np.float32(2) * (column.values[scored, None] != column.values[train])
    y = everything.columns["y"]
    truth, answers = y.values[scored], y.values[train[distances.argmin(axis=1)]]
    return np.abs(truth - answers) / y.values[train].std() if y.levels is None else 1.0 * (truth != answers)


def variance_of_mean(errors: Array, units: Array) -> float:
    sums = np.bincount(np.unique(units, return_inverse=True)[1], errors - errors.mean())
    return float((sums**2).sum() / len(errors) ** 2 * len(sums) / max(1, len(sums) - 1))


@dataclass(frozen=True)
class Trial:
    chosen: str  # random, copies, group or time
    reported: float = np.nan
    fresh: float = np.nan
    standard_error: float = np.nan  # of their difference


def trial(scenario: Callable[[Generator, int], Columns], seed: int, split: str = "auto", score: bool = True) -> Trial:
    random = np.random.default_rng(seed)
    rows = int(np.exp(random.uniform(np.log(300), np.log(3000))))
    columns = scenario(random, rows)
    table = as_table({name: values[:rows] for name, values in columns.items()})
    data = dataset.load(settings_from({"target": "y", "split": split}), Source(table))
    chosen = "copies" if data.split == "random" and data.spec.splitter.copies else data.split
    if not score:
        return Trial(chosen)
    everything, units = as_table(columns), columns.get(UNIT, np.arange(len(columns["y"])))
    test = data.splits["test"].rows
    fresh = rows + np.arange(len(test) if SCENARIOS[scenario] == "time" else FRESH_ROWS)
    errors = [nearest_errors(everything, list(data.inputs.encoders), data.train.rows, part) for part in (test, fresh)]
    variance = sum(variance_of_mean(each, units[part]) for each, part in zip(errors, (test, fresh), strict=True))
    return Trial(chosen, errors[0].mean(), errors[1].mean(), np.sqrt(variance))


def summary(trials: list[Trial]) -> list[str]:
    reported, fresh, error = np.array([[it.reported, it.fresh, it.standard_error] for it in trials]).T
    return [f"{reported.mean():.3f}", f"{fresh.mean():.3f}", f"{np.mean(np.abs(reported - fresh) <= 2 * error):.0%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=200, help="how many of each kind")
    seeds = range(parser.parse_args().tables)
    logging.disable(logging.WARNING)
    print("| table | right split | chosen | other choices | test error | fresh error | within error | at random |")
    print("|---" * 8 + "|")
    for scenario, right in SCENARIOS.items():
        trials = [trial(scenario, seed) for seed in seeds]
        shares = {kind: np.mean([it.chosen == kind for it in trials]) for kind in ("random", "copies", "group", "time")}
        others = ", ".join(f"{kind} {share:.1%}" for kind, share in shares.items() if share and kind != right)
        at_random = summary([trial(scenario, seed, "random") for seed in seeds]) if right != "random" else None
        cells = [scenario.__name__.replace("_", " "), right, f"{shares[right]:.1%}", others, *summary(trials)]
        print("|", " | ".join([*cells, f"{at_random[0]} against {at_random[1]}" if at_random else ""]), "|", flush=True)


if __name__ == "__main__":
    main()
