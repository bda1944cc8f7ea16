"""A run that starts from another learns what is new in its data."""

import numpy as np
import pytest

import trainer
from tests.support import results, write_csv

pytestmark = pytest.mark.usefixtures("graphs_as_traced")
STILL = dict(max_steps=1, learning_rate=1e-12)


def shops(path, numbers, rows=600):
    """The odd shops are late."""
    random = np.random.default_rng(numbers[0])
    shop = random.choice(numbers, rows)
    columns = {"shop": [f"shop_{n}" for n in shop], "x": random.normal(size=rows).round(3)}
    return write_csv(path, columns | {"late": np.where(shop % 2, "yes", "no")})


def test_new_levels_are_learnt_run_after_run(train, tmp_path, capsys):
    run, settings = None, dict(target="late", max_steps=100, xla=False)
    for first in (0, 6, 12):
        data = shops(tmp_path / f"{first}.csv", range(first, first + 6))
        run = train(data=data, init_from=run, **settings)
        assert results(run)["test"]["accuracy"] == 1
    assert capsys.readouterr().err.count("added      6 levels of shop\n") == 2
    trainer.predict(run, shops(tmp_path / "all.csv", range(18)))
    assert "rarely or never" not in capsys.readouterr().err
    assert trainer.export(run, tmp_path / "served")["difference"] < 1e-4


def test_a_column_that_is_now_constant_stays_an_input(train, tmp_path):
    x = np.random.default_rng(0).normal(size=400).round(3)
    old = {"shop": ["a", "b"] * 200, "year": [2020.5, 2020.5, 2021.5, 2021.5] * 100, "x": x, "y": x > 0}
    new = {"shop": ["c"] * 400, "year": [2030.5] * 400, "x": x, "y": x < 0}
    settings = dict(target="y", max_steps=100, xla=False)
    first = train(data=write_csv(tmp_path / "old.csv", old), **settings)
    second = train(data=write_csv(tmp_path / "new.csv", new), init_from=first, **settings)
    assert results(second)["test"]["accuracy"] > 0.9


@pytest.mark.parametrize("change", ["range", "gaps"])
def test_a_new_range_and_new_gaps_are_learnt(train, tmp_path, change):
    x = np.random.default_rng(0).random(1000).round(4)
    y = np.where(abs(x - 0.5) < 0.2, "in", "out")
    new = x + 500 if change == "range" else np.where(y == "in", "", np.random.default_rng(1).random(1000).round(4))
    settings = dict(target="y", max_steps=150, xla=False)
    first = train(data=write_csv(tmp_path / "old.csv", {"x": x, "y": y}), **settings)
    second = train(data=write_csv(tmp_path / "new.csv", {"x": new, "y": y}), init_from=first, **settings)
    assert results(second)["test"]["accuracy"] > 0.95


def orders(path, seed, shops, words, scale):
    random, rows = np.random.default_rng(seed), 900
    columns = {
        "note": [" ".join(random.choice(words, 6)) for _ in range(rows)],
        "shop": [f"shop_{n}" for n in random.integers(0, shops, rows)],
        "city": [f"city_{n}" for n in random.integers(0, 150 * scale, rows)],
        "size": [f"{scale * size:.3f}" if size > 0.1 * (scale - 1) else "" for size in random.random(rows)],
        "y": random.choice(["a", "b"], rows),
    }
    return write_csv(path, columns)


@pytest.mark.parametrize("model", ["mlp", "softmax", "cnn"])
def test_additions_change_no_answer_before_the_first_step(train, tmp_path, capsys, model):
    """`shop` outgrows one-hot encoding, and `city` is embedded from the start."""
    words = [f"w{letter}{other}" for letter in "abcdef" for other in "abcdef"]
    old, new = orders(tmp_path / "old.csv", 0, 5, words[:20], 1), orders(tmp_path / "new.csv", 1, 200, words, 2)
    settings = dict(target="y", model=model, calibrate=False, column_types="note:text,shop:category,city:category")
    first = train(data=old, **settings)
    second = train(data=new, init_from=first, **settings, **STILL)
    added = [line for line in capsys.readouterr().err.splitlines() if line.startswith("added")]
    assert all(any(name in line for line in added) for name in ("16 tokens of note", "shop", "city", "size"))
    for data in (old, new):
        before, after = (trainer.predict(run, data)["probability"] for run in (first, second))
        assert after == pytest.approx(before, abs=1e-5)


def test_a_wider_layer_is_not_taken_for_an_addition(train, tmp_path):
    first = train(data=shops(tmp_path / "old.csv", range(6)), target="late", hidden_units=8, xla=False)
    with pytest.raises(trainer.InputError, match="dense_1/kernel"):
        train(data=shops(tmp_path / "new.csv", range(8)), target="late", hidden_units=11, init_from=first)


@pytest.mark.parametrize("task", ["tagging", "seq2seq"])
def test_new_words_are_read_and_written(train, tmp_path, task):
    def pairs(name, words):
        lines = [np.random.default_rng(row).choice(words, 4) for row in range(300)]
        answers = {"tagging": lambda word: "XY"[words.index(word) % 2], "seq2seq": str.upper}[task]
        columns = {"text": map(" ".join, lines), "y": [" ".join(map(answers, line)) for line in lines]}
        return write_csv(tmp_path / name, columns)

    old, new = pairs("old.csv", ["ab", "cd", "ef", "gh", "ij"]), pairs("new.csv", ["kl", "mn", "op", "qr", "st"])
    settings = dict(task=task, target="y", column_types="text:text", max_steps=60, learning_rate=0.02, batch_size=32)
    first = train(data=old, hidden_units=24, embedding_size=16, **settings)
    still = train(data=new, init_from=first, **settings | STILL)
    assert trainer.predict(still, old)["prediction"] == trainer.predict(first, old)["prediction"]
    scores = results(train(data=new, init_from=first, **settings | {"max_steps": 200}))["test"]
    assert scores["accuracy" if task == "tagging" else "exact_match"] > 0.8


def test_a_language_model_learns_new_characters(train, tmp_path):
    (old := tmp_path / "old.txt").write_text("abc abc\n" * 300)
    (new := tmp_path / "new.txt").write_text("xyz xyz\n" * 300)
    settings = dict(task="language_model", max_steps=80, learning_rate=0.03, batch_size=4, sequence_length=16)
    first = train(data=old, hidden_units=16, **settings)
    still = train(data=new, init_from=first, **settings | STILL)
    assert trainer.generate(still, "a", length=2, temperature=0) == "abc"
    assert trainer.generate(train(data=new, init_from=first, **settings), "x", length=2, temperature=0) == "xyz"
