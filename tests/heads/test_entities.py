import pytest

from trainer.heads import entities


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ("B-A I-A O B-A", {(0, 2, "A"), (3, 4, "A")}),
        ("B-A B-A I-A", {(0, 1, "A"), (1, 3, "A")}),
        ("O I-A I-A", {(1, 3, "A")}),
        ("B-A I-B", {(0, 1, "A"), (1, 2, "B")}),
        ("S-A B-A E-A I-A", {(0, 1, "A"), (1, 3, "A"), (3, 4, "A")}),
        ("B-creative-work I-creative-work", {(0, 2, "creative-work")}),
        ("O O", set()),
    ],
)
def test_spans(tags, expected):
    assert entities.spans(tags.split()) == expected


def test_only_whole_entities_count():
    scores = entities.scores(entities.count([["B-A", "I-A", "B-B"], ["O"]], [["B-A", "O", "B-B"], ["B-A"]]))
    assert scores == {"precision": 1 / 3, "recall": 1 / 2, "f1": 2 / 5}
