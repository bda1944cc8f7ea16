"""Every way to ask for a prediction gives the same answer to the same raw cells."""

import random

import numpy as np
import pytest
import tensorflow as tf

import trainer
from tests.support import write_csv
from tests.untidy import MISSING, PADS, WORDS, decomposed, respelt, untidy
from trainer.artifacts import cleaning, serving

pytestmark = pytest.mark.usefixtures("graphs_as_traced")

ROWS = 40
TRIMMED = PADS[:-2]
BOOLEANS = ["yes", "No", "TRUE", "f", "Y", "1", "1.0", "0.0", "off", *MISSING[:4]]
# A model that has hardly been trained changes its answer with every token.
BRIEF = dict(ensemble=1, max_steps=2, hidden_units=8, xla=False, summaries=False)


def sentence(draw):
    return " ".join(draw.choices(WORDS, k=draw.randint(3, 7)))


def tree(draw, depth=2):
    inside = f"{tree(draw, depth - 1)} {tree(draw, draw.randrange(depth))}" if depth else draw.choice(WORDS)
    return f"({draw.randrange(3)} {inside})"


def table(draw, rows):
    return {
        "text": [sentence(draw) for _ in range(rows)],
        "city": draw.choices([*WORDS[:7], "São Paulo"], k=rows),
        "region": draw.choices(["NA", "EU", "AS"], k=rows),
        "grade": draw.choices(["1", "2", "30"], k=rows),
        "member": draw.choices(["yes", "no"], k=rows),
        "size": [f"{draw.random():.3f}" for _ in range(rows)],
    }


def write_table(folder, draw):
    data = write_csv(folder / "table.csv", table(draw, 200) | {"label": draw.choices("ab", k=200)})
    return dict(data=data, target="label", column_types="grade:category")


def write_texts(folder, draw):
    columns = {"text": [sentence(draw) for _ in range(200)], "label": draw.choices("ab", k=200)}
    return dict(data=write_csv(folder / "texts.csv", columns), target="label", tokenizer="char")


def write_tags(folder, draw):
    rows = ("".join(f"{word}\t{draw.choice('ABCDEF')}\n" for word in sentence(draw).split()) for _ in range(100))
    (folder / "tags.conll").write_text("\n".join(rows), "utf-8")
    return dict(data=folder / "tags.conll")


def write_story(folder, draw):
    (folder / "story.txt").write_text("".join(sentence(draw) + "?\n" for _ in range(200)), "utf-8")
    return dict(data=folder / "story.txt", task="language_model", tokenizer="word", sequence_length=8, batch_size=4)


def write_trees(folder, draw):
    (folder / "trees.txt").write_text("\n".join(tree(draw) for _ in range(100)), "utf-8")
    return dict(data=folder / "trees.txt")


WRITERS = dict(table=write_table, text=write_texts, words=write_tags, prompt=write_story, tree=write_trees)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    runs = {}

    def get(name):
        if name not in runs:
            folder = tmp_path_factory.mktemp(name)
            trainer.train(logdir=folder / "run", **BRIEF, **WRITERS[name](folder, random.Random(0)))
            runs[name] = folder / "run"
        return runs[name]

    return get


def served(run, folder, columns):
    model = tf.saved_model.load(trainer.export(run, folder / "served")["path"])
    answer = model.signatures["serving_default"](**columns)
    found = {"prediction": [it.decode() if isinstance(it, bytes) else it for it in answer["prediction"].numpy()]}
    return found, answer.get("probabilities")


def assert_same(found, expected):
    assert found["prediction"] == expected["prediction"]
    if "probability" in found:
        assert found["probability"] == pytest.approx(expected["probability"], abs=2e-6)


def stacked(answers):
    return {name: [value for answer in answers for value in answer[name]] for name in answers[0]}


def test_a_file_single_rows_and_the_export_agree_on_an_untidy_table(trained, tmp_path):
    draw, run = random.Random(1), trained("table")
    cells = {name: [untidy(cell, draw) for cell in column] for name, column in table(draw, ROWS).items()}
    cells["member"] = [respelt(draw.choice(BOOLEANS), draw, TRIMMED) for _ in range(ROWS)]
    cells["city"] = [draw.choice([cell, cell.upper()]) for cell in cells["city"]]
    sizes = [draw.choice([draw.random(), np.nan]) for _ in range(ROWS)]
    cells["size"] = [respelt(draw.choice(MISSING) if np.isnan(x) else str(x), draw, TRIMMED) for x in sizes]
    expected = trainer.predict(run, write_csv(tmp_path / "new.csv", cells))
    assert len(set(expected["probability"])) > ROWS * 0.9

    model = trainer.load(run)
    rows = [dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]
    assert_same(stacked([model.predict([row]) for row in rows]), expected)
    raw = {name: tf.constant(column) for name, column in cells.items()} | {"size": tf.constant(sizes, tf.float64)}
    found, probabilities = served(run, tmp_path, raw)
    assert_same(found | {"probability": probabilities.numpy().max(1).tolist()}, expected)


def test_an_untidy_table_gets_the_answers_of_the_tidy_one(trained):
    draw, model = random.Random(2), trainer.load(trained("table"))
    tidy = table(draw, ROWS)
    cells = {name: [respelt(cell, draw, TRIMMED) for cell in column] for name, column in tidy.items()}
    cells["grade"] = [draw.choice([cell + ".00", "0" + cell]) for cell in tidy["grade"]]
    cells["city"] = [cell.upper() for cell in cells["city"]]
    cells["member"] = [{"yes": "1.0", "no": "FALSE"}[cell] for cell in tidy["member"]]
    assert_same(model.predict(cells), model.predict(tidy))


@pytest.mark.parametrize("name", ["text", "words", "prompt", "tree"])
def test_a_table_lines_a_list_single_texts_and_the_export_agree(trained, tmp_path, name):
    draw, run, column = random.Random(3), trained(name), "tree" if name == "tree" else "text"
    if name == "tree":
        texts = [respelt(tree(draw), draw, TRIMMED) for _ in range(ROWS)]
    else:
        texts = [untidy(sentence(draw), draw) for _ in range(ROWS)]
    expected = trainer.predict(run, write_csv(tmp_path / "new.csv", {column: texts, "note": ["x"] * ROWS}))

    model = trainer.load(run)
    assert_same(model.predict(texts), expected)
    assert_same(stacked([model.predict([text]) for text in texts]), expected)
    (tmp_path / "new.txt").write_text("".join(text + "\n" for text in texts), "utf-8")
    assert_same(model.predict(tmp_path / "new.txt"), expected)
    found, probabilities = served(run, tmp_path, {column: tf.constant(texts)})
    if probabilities is not None:  # a language model never answers with padding or the unknown token
        found["probability"] = probabilities.numpy()[:, 2 * (name == "prompt") :].max(1).tolist()
    assert_same(found, expected)


def test_generate_goes_on_as_predict_says_however_the_prompt_is_spelt(trained):
    draw, model = random.Random(4), trainer.load(trained("prompt"))
    for prompt in ("café tệ", "서울 ", "?", "Việt\n"):
        odd = decomposed(prompt, draw).replace(" ", "\xa0")
        (token,) = model.predict([odd])["prediction"]
        assert model.generate(odd, length=1, temperature=0) == prompt.rstrip(" ") + token
        assert model.generate(odd, length=20) == model.generate(prompt, length=20)
    assert len(set(model.predict(["Việt\n", "Việt", "?", ""])["probability"])) == 4


@pytest.mark.parametrize(
    ("name", "step", "broken"),
    [
        ("table", "composed", lambda texts: texts),
        ("table", "PADDING", " "),
        ("table", "ZERO_FRACTION", {"point": "(x)"}),
        ("tree", "composed", lambda texts: texts),
    ],
)
def test_the_check_refuses_an_export_that_cleans_differently(trained, tmp_path, monkeypatch, name, step, broken):
    monkeypatch.setattr(cleaning, step, broken)
    with pytest.raises(trainer.RunError, match="differs from the checkpoint"):
        trainer.export(trained(name), tmp_path / "served")
    assert not (tmp_path / "served").exists()


def test_a_wide_table_needs_no_more_operations_than_a_narrow_one(tmp_path):
    def operations(width):
        draw = random.Random(0)
        columns = {f"c{n}": draw.choices(["a", "b"] if n % 2 else [0.5, 1.5, 2.5], k=40) for n in range(width)}
        trainer.train(data=columns, target="c1", logdir=tmp_path / str(width), **BRIEF)
        model = trainer.load(tmp_path / str(width))
        with model.computing():
            module = serving.Servable(model.head, model.network, model.calibration, model.run.spec).module()
            return sum(op.type != "Placeholder" for op in module.serve.get_concrete_function().graph.get_operations())

    assert operations(60) == operations(6)
