"""Small sequence problems whose answers are known. Each writer returns the settings that read its file."""

import numpy as np

from tests.support import write_csv

NUMBERS = ["zero", "one", "two", "three", "four", "five"]


def sentences(count, words=NUMBERS):
    random = np.random.default_rng(0)
    return [random.choice(words, random.integers(1, 7)).tolist() for _ in range(count)]


def write_reviews(folder):
    """Whether `one` comes before `two`, which no bag of words can tell."""
    texts = [
        [*row[:2], *(["one", "two"] if n % 2 else ["two", "one"]), *row[2:]]
        for n, row in enumerate(sentences(500, NUMBERS[3:]))
    ]
    columns = {
        "text": [" ".join(text) + f" #{n}" for n, text in enumerate(texts)],
        "label": [n % 2 for n in range(500)],
    }
    return dict(data=write_csv(folder / "reviews.csv", columns), target="label")


def write_tags(folder):
    """A capitalized word is a name, and no name occurs twice."""
    random = np.random.default_rng(1)

    def token(word):
        name = "".join(random.choice(list("bcdfgh"), 6)).title()
        return f"{name}\tB-PER\n" if word == "zero" else f"{word}\tO\n"

    (folder / "names.conll").write_text("\n".join("".join(map(token, row)) for row in sentences(400)))
    return dict(data=folder / "names.conll")


def write_pairs(folder):
    rows = sentences(1500)
    digits = [", ".join(str(NUMBERS.index(word)) for word in row) + "!" for row in rows]
    data = write_csv(folder / "pairs.csv", {"words": map(" ".join, rows), "digits": digits})
    model = dict(hidden_units=48, bidirectional=False, max_steps=300)
    return dict(data=data, target="digits", task="seq2seq", column_types="words:text", **model)


def write_story(folder):
    """Each line ends in the letter that it starts with."""
    letters = np.random.default_rng(0).choice(list("abcd"), 1500)
    (folder / "story.txt").write_text("".join(f"{letter}...{letter}\n" for letter in letters))
    return dict(data=folder / "story.txt", task="language_model", sequence_length=16, dropout=0, max_steps=300)


def write_trees(folder):
    """Each node takes the label of its last child."""
    random = np.random.default_rng(0)

    def grow(depth):
        if depth == 0 or (depth < 3 and random.random() < 0.4):
            label = random.integers(3)
            return label, f"({label} {NUMBERS[label]})"
        (_, left), (label, right) = grow(depth - 1), grow(depth - 1)
        return label, f"({label} {left} {right})"

    (folder / "trees.txt").write_text("\n".join(grow(3)[1] for _ in range(400)))
    return dict(data=folder / "trees.txt", dropout=0.1)
