import numpy as np
import pytest

import trainer
from tests.support import results, tensors, write_csv

pytestmark = pytest.mark.usefixtures("graphs_as_traced")


def flat(scores, prefix=""):
    items = scores.items() if isinstance(scores, dict) else enumerate(scores)
    found = {}
    for name, value in items:
        found |= flat(value, f"{prefix}{name}.") if isinstance(value, dict | list) else {f"{prefix}{name}": value}
    return found


def table(rows=240):
    random = np.random.default_rng(0)
    x = random.integers(0, 30, rows) / 10  # with ties
    noisy = x + random.normal(0, 0.7, rows)
    words = [random.choice(["ann", "rome", "ran", "to"], random.integers(1, 6)) for _ in range(rows)]
    tags = {"ann": ["B-PER", "B-PER", "O"], "rome": ["B-LOC", "B-LOC", "I-LOC"], "ran": ["O"], "to": ["O"]}
    return {
        "x": x,
        "two": np.where(noisy > 2, "yes", "no"),
        "three": np.array(["low", "middle", "high"])[np.digitize(noisy, [1, 2])],
        "words": np.array([" ".join(row) for row in words]),
        "tags": np.array([" ".join(random.choice(tags[word]) for word in row) for row in words]),
        "set": np.array(["a", "a|b", "b|c", "c|a", "c", ""])[np.digitize(noisy, [0.5, 1, 1.5, 2, 2.5])],
        "tree": np.array([f"(no (yes {row[0]}) ({'yes' if len(row) > 2 else 'no'} {row[-1]}))" for row in words]),
        "w": random.integers(0, 4, rows),
    }


@pytest.mark.parametrize(
    ("names", "settings"),
    [
        (("x", "two"), {}),
        (("x", "three"), {}),
        (("tree", "two"), {"model": "tree_lstm"}),
        (("x", "set"), {"task": "multilabel"}),
        (("x", "two", "three"), {}),
        (("words", "tags"), {"task": "tagging", "model": "rnn"}),
    ],
)
def test_a_whole_weight_scores_as_that_many_copies(train, tmp_path, names, settings):
    columns = {name: values for name, values in table().items() if name in (*names, "w")}
    data = write_csv(tmp_path / "weighted.csv", columns)
    copies = write_csv(tmp_path / "copies.csv", {name: np.repeat(columns[name], columns["w"]) for name in names})
    run = train(data=data, target=",".join(names[1:]), weight_column="w", hidden_units=8, split="random", **settings)
    model = trainer.load(run)
    weighted, copied = (flat(model.evaluate(path)) for path in (data, copies))
    assert weighted["examples"] == 240
    counts_rows = [name for name in copied if name.endswith(("examples", "tokens")) and "per_" not in name]
    scores = [name for name in copied if name not in counts_rows and "overlap" not in name and "interval" not in name]
    scores = [name for name in scores if not isinstance(copied[name], str)]  # such as the positive class
    assert {name: weighted[name] for name in scores} == pytest.approx({name: copied[name] for name in scores}, 1e-5)


def test_the_model_learns_the_weighted_odds_whatever_the_unit_of_the_weights(train, tmp_path):
    random = np.random.default_rng(0)
    x, yes = random.random(2000), random.random(2000) < 0.25
    runs = []
    for unit in (1, 1e6):
        columns = {"x": x, "y": np.where(yes, "yes", "no"), "w": np.where(yes, 9, 1) * unit}
        data = write_csv(tmp_path / f"{unit}.csv", columns)
        settings = {"model": "softmax", "optimizer": "sgd", "learning_rate": 0.3, "max_steps": 100}
        runs.append(train(data=data, target="y", weight_column="w", **settings))
    answers = trainer.predict(runs[0], {"x": x})
    assert np.mean(answers["probability_yes"]) == pytest.approx(0.75, abs=0.05)
    assert results(runs[0])["test"]["baseline"]["accuracy"] == pytest.approx(0.75, abs=0.05)
    first, second = map(tensors, runs)
    for name in first:
        np.testing.assert_allclose(first[name], second[name], atol=1e-5)


def test_a_task_that_writes_text_refuses_weights(cli, tmp_path):
    data = write_csv(tmp_path / "pairs.csv", {name: table()[name] for name in ("words", "tags", "w")})
    done = cli(f"--data={data}", "--target=tags", "--task=seq2seq", "--weight_column=w")
    assert done.status != 0
    assert "cannot weigh rows" in done.err


def test_two_classes_end_with_the_probability_of_the_positive_one(train, tmp_path):
    data = write_csv(tmp_path / "two.csv", {name: table()[name] for name in ("x", "two")})
    model = trainer.load(train(data=data, target="two", model="softmax"))
    plain, full = model.predict(data), model.predict(data, probabilities=True)
    assert list(plain) == ["prediction", "probability", "probability_yes"]
    assert list(full) == ["prediction", "probability", "probability_no", "probability_yes"]
    assert plain["probability_yes"] == full["probability_yes"]
