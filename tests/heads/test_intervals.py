"""Score intervals, against published values, a literal jackknife, and simulations with a known truth."""

import math

import numpy as np
import pytest
import sacrebleu

from scripts import interval_coverage as simulated
from scripts.interval_coverage import Rows
from trainer.api.differences import Evidence, from_first
from trainer.config import student
from trainer.config.settings import Config
from trainer.data.batches import Examples
from trainer.heads import bleu
from trainer.heads.intervals import Estimate
from trainer.heads.multilabel import LabelSet, Multilabel


@pytest.mark.parametrize(("degrees", "expected"), [(1, 12.706), (2, 4.303), (5, 2.571), (30, 2.042), (1e9, 1.962)])
def test_multipliers_are_those_of_the_tables(degrees, expected):
    assert student.multiplier(degrees) == pytest.approx(expected, abs=1e-3)


def accuracy(right, units=None, weights=None):
    return Estimate.ratio(np.array(right), None, weights).interval(units)


def test_accuracy_has_wilsons_interval():
    assert accuracy([1] * 81 + [0] * 182) == pytest.approx([0.2553, 0.3662], abs=5e-4)  # Newcombe 1998
    assert accuracy([1] * 15) == pytest.approx([0.796, 1], abs=1e-3)
    assert accuracy([0] * 20) == pytest.approx([0, 0.161], abs=1e-3)


@pytest.mark.parametrize("right", [[1] * 30 + [0] * 10, [1] * 40])
def test_copies_add_no_evidence(right):
    assert accuracy(np.repeat(right, 7), units=np.repeat(np.arange(40), 7)) == pytest.approx(accuracy(right))


def test_weights_count_by_their_proportions():
    right, weights = [1, 1, 0, 1] * 10, np.array([1.0, 2, 3, 4] * 10)
    assert accuracy(right, weights=weights * 1e9) == pytest.approx(accuracy(right, weights=weights))
    assert accuracy([*right, 0, 0], weights=np.append(weights, [0, 0])) == pytest.approx(
        accuracy(right, weights=weights)
    )


def test_one_group_rules_nothing_out():
    one = np.zeros(50, int)
    assert accuracy([1] * 40 + [0] * 10, units=one) == [0, 1]
    assert Estimate.ratio(np.arange(50.0), None, None, is_share=False).interval(one) == [0, math.inf]


def test_a_faultless_few_leave_room_for_mistakes():
    head, _, _ = simulated.two_classes(lambda: np.zeros(1))
    target = np.array([1] + [0] * 14)
    outputs = {"output": 20 * np.eye(2, dtype=np.float32)[target]}
    intervals = head.report(outputs, Examples({"target": target}, np.arange(15)), [], intervals=True)["intervals"]
    assert intervals["auc"][0] < 0.55
    assert intervals["f1"][0] < 0.25
    assert intervals["loss"][1] > (1 - intervals["accuracy"][0]) * math.log(2)


def label_sets(noise):
    signal = np.stack([noise() for _ in range(3)], axis=1)
    target = (signal + noise()[:, None] > 0.5).astype(np.int8)
    head = Multilabel(Config(), None, LabelSet("y", list("abc"), [1] * 3, offsets=[0.0] * 3))
    return head, signal, {"target": target, "unseen": (noise() > 1).astype(int)}


@pytest.mark.parametrize("target", [*map(simulated.TARGETS.get, ["two classes", "5 classes", "a number"]), label_sets])
def test_influence_is_the_derivative_of_each_score(target):
    random = np.random.default_rng(0)
    head, output, arrays = target(lambda: random.normal(size=60))
    outputs, weights = {"output": output.round(1).astype(np.float32)}, random.uniform(0.5, 2, 60)  # with ties
    examples, nudge = Examples(arrays, np.arange(60)), 1e-5 * random.normal(size=60)
    measured = head.measure(outputs, examples.weighted(weights), [], detail=False)
    after = head.score(outputs, examples.weighted(weights * np.exp(nudge)), [])
    assert measured.estimates().keys() == after.keys() - {"examples", "baseline", "unseen_labels"}
    for name, estimate in measured.estimates().items():
        assert estimate.score == pytest.approx(measured.scores[name])
        change = estimate.shown(estimate.value + estimate.influence @ nudge) - estimate.score
        assert change == pytest.approx(after[name] - measured.scores[name], rel=1e-3), name


@pytest.mark.parametrize("kept", [9, 12])
def test_bleu_is_sacrebleus_and_moves_as_it_does_without_a_sentence(kept):
    random = np.random.default_rng(0)
    words = random.integers(0, 30, (80, 12))
    references = [" ".join(map(str, row[: 9 + number % 3])) for number, row in enumerate(words)]
    answers = [" ".join(map(str, row[:kept])) for row in np.where(random.random(words.shape) < 0.2, 99, words)]
    estimate, whole = bleu.estimate(answers, references), sacrebleu.corpus_bleu(answers, [references]).score
    assert estimate.score == pytest.approx(whole)
    rests = [(answers[:n] + answers[n + 1 :], [references[:n] + references[n + 1 :]]) for n in range(8)]
    without = [sacrebleu.corpus_bleu(*rest).score for rest in rests]
    assert -100 * estimate.influence[:8] == pytest.approx(np.array(without) - whole, abs=0.02)


@pytest.mark.parametrize("target", ["two classes", "a number"])
def test_intervals_hold_the_true_score_about_95_times_in_100(target):
    true = simulated.truth(target, 300_000)
    for rows in (Rows(40), Rows(300, weighted=True), Rows(600, group=15), Rows(600, memory=0.8)):
        for name, share in simulated.coverage(target, rows, true, tables=300).items():
            assert 0.91 <= share <= 0.99, (str(rows), name)


@pytest.mark.parametrize("rows", [Rows(300), Rows(600, group=15)], ids=str)
def test_pairing_rarely_parts_equal_models_and_parts_unequal_ones_whose_intervals_overlap(rows):
    def compared(random, errors):
        split, noise = rows.draw(random)
        head, output, arrays = simulated.number(noise)
        examples, evidence, ends = Examples(arrays, split.rows), [], []
        for error in errors:
            measured = head.measure({"output": output + error * noise()[:, None]}, examples, [], detail=False)
            evidence.append(Evidence("test", (), [measured.scores["rmse"]], measured.replicates(split.units)["rmse"]))
            ends.append(measured.with_intervals(split.units)["intervals"]["rmse"])
        return from_first(evidence, "rmse")[0]["verdict"], ends[0][1] < ends[1][0]

    random = np.random.default_rng(0)
    assert 0.92 <= np.mean([compared(random, (0.1, 0.1))[0] == "tied" for _ in range(200)]) <= 0.995
    verdicts, apart = zip(*(compared(random, (0, 0.3)) for _ in range(50)), strict=True)
    assert verdicts.count("worse") > max(30, sum(apart) + 15)
