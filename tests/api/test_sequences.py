"""Each shape of sequence task, from file to export, on small problems whose answers are known."""

import shutil

import numpy as np
import pytest
import sacrebleu
import tensorflow as tf

import trainer
from tests.problems import NUMBERS, sentences, write_pairs, write_reviews, write_story, write_tags, write_trees
from tests.support import assert_same_bits, results, rows, shown, tensors, write_csv
from trainer.artifacts.board import values

SMALL = dict(hidden_units=24, embedding_size=16, batch_size=32, learning_rate=0.02)

# name: (the writer, texts to predict from)
PROBLEMS = {
    "classification": (write_reviews, ["two one", "", "qqq zzz", "five four one two three three three five"]),
    "tagging": (write_tags, ["one Zyxwv two", "", "Qq", "one two three four five one two"]),
    "seq2seq": (write_pairs, ["three one", "", "qqq", "five four three two one"]),
    "language_model": (write_story, ["a...a\nc...", "", "好", "a...a\n" * 30 + "b..."]),
    "trees": (write_trees, ["(_ (_ one) (_ two))", "(_ qqq)", "(0 (0 (0 two) (0 zero)) (0 (0 zero) (0 one)))"]),
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Trains each problem once, on first use. Returns its run and its settings."""
    runs = {}

    def get(name):
        if name not in runs:
            folder = tmp_path_factory.mktemp(name)
            settings = SMALL | dict(max_steps=100, eval_every=100, save_every=30) | PROBLEMS[name][0](folder)
            trainer.train(logdir=folder / "run", summaries=name != "classification", **settings)
            runs[name] = folder / "run", settings
        return runs[name]

    return get


@pytest.mark.parametrize("name", PROBLEMS)
def test_resume_evaluate_predict_and_export(trained, tmp_path, name):
    (run, _), texts = trained(name), PROBLEMS[name][1]
    resumed, last = shutil.copytree(run, tmp_path / "resumed"), results(run)["step"]
    (resumed / "checkpoints" / f"ckpt-{last}.json").unlink()
    assert trainer.train(logdir=resumed, summaries=False)["test"] == results(run)["test"]
    assert_same_bits(tensors(resumed), tensors(run))
    scores = trainer.evaluate(run)
    assert {key: scores[key] for key in results(run)["test"]} == results(run)["test"]

    expected = trainer.predict(run, texts)
    (argument,) = trainer.export(run, tmp_path / "served")["inputs"]
    loaded = tf.saved_model.load(str(tmp_path / "served" / "1"))
    for row, text in enumerate(texts):  # alone, with no padding
        answer = loaded.signatures["serving_default"](**{argument: tf.constant([text])})
        found = answer["prediction"].numpy()[0]
        assert (found.decode() if isinstance(found, bytes) else found) == expected["prediction"][row]
        if "probability" in expected:
            assert answer["probabilities"].numpy().max() == pytest.approx(expected["probability"][row], abs=1e-5)


@pytest.mark.parametrize("name", ["tagging", "seq2seq", "trees"])
def test_tensorboards_samples_are_what_predict_says(trained, name):
    run, settings = trained(name)
    samples = rows(shown(run, "validation")["samples/table"][settings["max_steps"]])
    texts = [list(row.values())[-1] for row in samples]
    assert [row["prediction"] for row in samples] == list(map(str, trainer.predict(run, texts)["prediction"]))
    tokens = (run / "validation" / "projector-0.tsv").read_text().splitlines()
    assert (run / "validation" / "projector-0.bytes").stat().st_size == 4 * SMALL["embedding_size"] * len(tokens)


def test_tensorboard_shows_what_a_language_model_writes(trained):
    run, settings = trained("language_model")
    written = shown(run, "validation")["generated"][settings["max_steps"]].item().decode()
    assert written == values.literal(trainer.generate(run, length=200, seed=0))


def test_a_classifier_reads_order_and_says_what_it_cuts(trained, tmp_path, capsys):
    run, _ = trained("classification")
    assert results(run)["test"]["accuracy"] > 0.95
    (tmp_path / "new.txt").write_text("four, one two\n\nfour two one " + "five " * 600 + "\n")
    predicted = trainer.predict(run, tmp_path / "new.txt")["prediction"]
    assert (len(predicted), predicted[0]) == (3, 1)
    assert "1 of 3 texts in 'text' are truncated to --max_length=512" in capsys.readouterr().err


@pytest.mark.parametrize(
    "settings",
    [
        dict(model="cnn", filters=8),
        dict(model="gru", hidden_units="8,8"),
        dict(model="mlp"),
        dict(layers=[dict(type="rnn", units=8, bidirectional=True), "layer_norm"]),
    ],
    ids=["cnn", "gru", "mlp", "layers"],
)
@pytest.mark.usefixtures("graphs_as_traced")
def test_padding_changes_nothing_beside_other_columns(train, tmp_path, settings):
    columns = {
        "text": [f"{' '.join(row)} and {n}" for n, row in enumerate(sentences(100))],
        "x": np.linspace(0.5, 9, 100),
    }
    data = write_csv(tmp_path / "t.csv", columns | {"y": columns["x"] ** 2})
    run = train(data=data, target="y", max_steps=3, shards=1, **settings)
    alone = trainer.predict(run, {"text": ["two one"], "x": [1.0]})["prediction"]
    padded = trainer.predict(run, {"text": ["five " * 40, "two one", "two one"], "x": [1.0, 1.0, 8.0]})["prediction"]
    assert padded[1] == pytest.approx(alone[0], abs=1e-4)
    assert len({round(value, 3) for value in padded}) == 3, "both columns count"


def test_a_tagger_knows_unknown_words_by_their_spelling(trained, tmp_path):
    run, settings = trained("tagging")
    assert results(run)["test"]["f1"] == 1
    assert trainer.predict(run, ["one Zyxwv two", ""]) == {
        "text": ["one Zyxwv two", ""],
        "prediction": ["O B-PER O", ""],
    }
    assert trainer.evaluate(run, settings["data"])["tokens"] == sum(map(len, sentences(400)))
    uneven = write_csv(tmp_path / "t.csv", {"text": ["one two", "one two three"], "2": ["O O", "O O"]})
    with pytest.raises(trainer.InputError, match="row 2 has 3 tokens but 2 tags"):
        trainer.evaluate(run, uneven, header=True)
    with pytest.raises(trainer.InputError, match="example 1 has more than --max_length=512"):
        trainer.predict(run, ["one " * 513])


def test_seq2seq_is_scored_on_free_decoding(trained, tmp_path):
    run, _ = trained("seq2seq")
    assert results(run)["test"]["exact_match"] > 0.85
    words, truth = ["three one four", "five two one zero", "two"], ["3, 1, 4!", "5, 2, 9, 0!", "2!"]
    answers = trainer.predict(run, words, beam_size=3)["prediction"]
    assert answers == ["3, 1, 4!", "5, 2, 1, 0!", "2!"]
    scores = trainer.evaluate(run, write_csv(tmp_path / "t.csv", {"words": words, "digits": truth}))
    assert (scores["exact_match"], scores["tokens"]) == (2 / 3, 7 + 9 + 3)
    assert scores["bleu"] == pytest.approx(sacrebleu.corpus_bleu(answers, [truth]).score)


def test_a_column_of_words_is_a_source_even_beside_others(tmp_path):
    words = [f"w{n % 80}x" for n in range(100)]
    data = write_csv(tmp_path / "t.csv", {"word_id": range(100), "lemma": words, "n": ["sg", "pl"] * 50, "form": words})
    assert trainer.inspect(data, target="form", task="seq2seq")["left_out"] == {"word_id": "identifier"}


@pytest.mark.parametrize("task", ["seq2seq", "language_model"])
@pytest.mark.usefixtures("graphs_as_traced")
def test_a_large_vocabulary_starts_out_knowing_its_common_words(train, tmp_path, task):
    shares = 1 / np.arange(1, 601)
    words = np.random.default_rng(0).choice(600, (1000, 12), p=shares / shares.sum())
    columns = {"kind": ["a", "b"] * 500, "text": [" ".join(f"w{n}" for n in row) for row in words]}
    own = {"tokenizer": "space"} if task == "language_model" else {}
    data = write_csv(tmp_path / "t.csv", columns)
    run = train(data=data, target="text", task=task, max_steps=1, hidden_units=4, shards=1, **own)
    assert results(run)["test"]["perplexity"] < 200, "guessing evenly gives about 600"


@pytest.mark.usefixtures("graphs_as_traced")
def test_one_to_many_from_a_category_and_from_an_image(train, tmp_path):
    kinds = np.arange(120) % 3
    names = np.array(NUMBERS)[kinds]
    np.savez(tmp_path / "images.npz", x=(np.eye(3, 4)[kinds, None] * np.full((4, 1), 255)).astype("u1"), y=names)
    table = write_csv(tmp_path / "t.csv", {"kind": np.array(list("abc"))[kinds], "name": names})
    for data in (dict(data=table, target="name", model="gru"), dict(data=tmp_path / "images.npz", model="rnn")):
        assert results(train(task="seq2seq", max_steps=60, shards=1, **SMALL, **data))["test"]["exact_match"] == 1


def test_a_language_model_carries_its_state_and_counts_every_token(trained, cli):
    run, settings = trained("language_model")
    test = results(run)["test"]
    assert test["examples"] == 150 * 6
    assert np.log(4) / 6 - 0.01 < test["loss"] < np.log(4) / 6 + 0.03, "only each line's first letter is in doubt"
    assert test["perplexity"] == pytest.approx(np.exp(test["loss"]))
    assert trainer.evaluate(run, settings["data"])["examples"] == 1500 * 6
    assert trainer.predict(run, PROBLEMS["language_model"][1])["prediction"][::3] == ["c", "b"]

    printed = cli(
        "generate", f"--logdir={run}", "--prompt=a...a\nd.", "--length=64", "--top_k=4", "--temperature=0.5"
    ).out
    assert printed == trainer.generate(run, "a...a\nd.", length=64, top_k=4, temperature=0.5) + "\n"
    assert [line for line in printed.split() if line != f"{line[0]}...{line[0]}"] == []
    assert trainer.generate(run, "a...a\nd.", length=64, top_k=4, temperature=0.5, seed=2) + "\n" != printed


@pytest.mark.usefixtures("graphs_as_traced")
def test_training_hands_each_lanes_state_to_its_next_batch(train, tmp_path):
    """With the weights held still, twelve batches of one token end in the state of one batch of twelve."""
    settings = SMALL | write_story(tmp_path) | dict(learning_rate=1e-20, precision="float32", batch_size=2)
    stepwise, at_once = (
        tensors(train(**settings | dict(sequence_length=length, max_steps=12 // length)))["carry"] for length in (1, 12)
    )
    np.testing.assert_allclose(stepwise, at_once, atol=1e-6)


def test_trees_are_labelled_from_their_words_alone(trained):
    run, _ = trained("trees")
    assert min(results(run)["test"][name] for name in ("accuracy", "node_accuracy")) > 0.95
    assert trainer.predict(run, PROBLEMS["trees"][1])["prediction"][::2] == [2, 1]
    with pytest.raises(trainer.InputError, match=r"row 2: .* more opening"):
        trainer.predict(run, ["(_ one)", "(_ (_ one)"])


@pytest.mark.usefixtures("graphs_as_traced")
def test_series_in_rows_and_in_arrays(train, tmp_path):
    random = np.random.default_rng(0)
    fast = np.arange(80) % 2
    series = np.sin(np.arange(40) * (0.15 + 0.2 * fast[:, None]) + random.uniform(0, 6, (80, 1)))
    np.savetxt(tmp_path / "rows.txt", np.c_[fast, series])
    np.savez(tmp_path / "arrays.npz", x=np.stack([series, series**2], axis=2), y=fast)
    lines = train(data=tmp_path / "rows.txt", target=1, max_steps=60)
    assert trainer.inspect(logdir=lines)["settings"]["model"] == "cnn"
    arrays = train(data=tmp_path / "arrays.npz", model="gru", max_steps=60, hidden_units=16, learning_rate=0.03)
    assert [results(run)["test"]["accuracy"] for run in (lines, arrays)] == [1, 1]


@pytest.mark.usefixtures("graphs_as_traced")
def test_pretrained_vectors_start_the_embedding(train, tmp_path):
    (tmp_path / "glove.txt").write_text("one 1 2 3\nabsent 4 5 6\n")
    settings = write_reviews(tmp_path) | dict(embeddings=tmp_path / "glove.txt", model="softmax", max_steps=1)
    table = tensors(train(**settings, learning_rate=1e-20))["text_embedding/embeddings"]
    assert table[np.abs(table).max(axis=1) > 1].tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("language_model", dict(bidirectional=True, model="lstm"), "see the token"),
        ("language_model", dict(model="mlp"), "recurrent model"),
        ("classification", dict(unroll=True, model="lstm"), "texts differ"),
        ("classification", dict(layers=["flatten"]), r"Layer 1 \(flatten_1\).*global_max_pool"),
        ("tagging", dict(layers=["global_max_pool"]), "an output at each step"),
        ("trees", dict(model="lstm"), "tree_lstm"),
    ],
)
def test_models_that_cannot_serve_a_task(train, tmp_path, name, settings, message):
    with pytest.raises(trainer.InputError, match=message):
        train(**PROBLEMS[name][0](tmp_path), **settings)
