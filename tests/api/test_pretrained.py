"""Runs with --pretrained, on tiny models."""

import hashlib
import http.server
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image
from safetensors.numpy import load_file

import trainer
from tests.pretrained import write_model
from tests.support import assert_same_bits, results, shown, tensors, write_csv
from trainer.api import pretrained
from trainer.config.errors import InputError
from trainer.data.pretrained import cache, suitability
from trainer.encoders import frozen
from trainer.engine import accumulation

pytestmark = pytest.mark.usefixtures("graphs_as_traced")
QUICK = dict(xla=False, hidden_units=16, learning_rate=0.03, dropout=0.0, max_steps=40)
COMMIT = "5" * 40


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRAINER_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Reddish and bluish noise, of several sizes."""
    folder, random = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for name, tint in (("red", [150, 0, 0]), ("blue", [0, 0, 150])):
        (folder / name).mkdir()
        for number in range(30):
            pixels = random.integers(0, 100, (20 + number, 30, 3)) + tint
            Image.fromarray(pixels.astype(np.uint8)).save(folder / name / f"{number}.png")
    return folder


@pytest.fixture(scope="module")
def reviews(tmp_path_factory):
    random, rows = np.random.default_rng(0), 200
    good, price = random.random(rows) < 0.5, random.normal(20, 5, rows).round(2)
    texts = [f"the food was {'great good ' * 3 if it else 'awful bad ' * 3}{row}" for row, it in enumerate(good)]
    columns = {"text": texts, "price": price, "stars": (3 * good + price / 10).round(2)}
    columns |= {"tags": np.where(good, "tasty|warm", "cold|late"), "label": np.where(good, "good", "bad")}
    return write_csv(tmp_path_factory.mktemp("reviews") / "reviews.csv", columns)


@pytest.fixture
def on_texts(reviews, tmp_path):
    model = write_model(tmp_path / "bert", "bert")
    return dict(data=reviews, target="label", ignore_columns="price,stars,tags", pretrained=model, **QUICK)


def test_a_run_on_photos_predicts_and_exports_from_its_folder_alone(train, photos, tmp_path):
    model = write_model(tmp_path / "dinov2", "dinov2")
    run = train(data=photos, pretrained=model, summaries=True, **QUICK)
    assert results(run)["test"]["accuracy"] == 1
    assert "pretrained " + f"{model}; licence cc0-1.0" in (run / "train.log").read_text()
    assert {name.split("/")[0] for name in tensors(run) if name.endswith("kernel")} <= {"dense", "dense_1", "output"}
    assert "samples/images" in shown(run, "validation")
    shutil.rmtree(model)
    run = run.rename(tmp_path / "moved")
    assert trainer.predict(run, photos / "red")["prediction"] == ["red"] * 30
    for name in ("served", "model.onnx", "model.tflite"):
        exported = trainer.export(run, tmp_path / name)
        assert exported["inputs"]["image"]["shape"] == [None, 16, 16, 3]

    weights = run / "pretrained" / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    with pytest.raises(InputError, match=r"model\.safetensors is damaged or missing"):
        trainer.predict(run, photos)


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta"])
def test_a_run_on_texts_exports_a_model_of_raw_text(train, on_texts, tmp_path, kind):
    run = train(**on_texts | {"pretrained": write_model(tmp_path / "model", kind)})
    texts = ["the food was great good great good great good 7", "the food was awful bad awful bad awful bad 7"]
    (tmp_path / "new.txt").write_text("\n".join(texts))
    assert trainer.predict(run, tmp_path / "new.txt")["prediction"] == ["good", "bad"]
    loaded = tf.saved_model.load(trainer.export(run, tmp_path / "served")["path"])
    assert loaded.signatures["serving_default"](text=tf.constant(texts))["prediction"].numpy().tolist() == [
        b"good",
        b"bad",
    ]


def test_several_targets_of_each_task_from_a_text_beside_a_number(train, on_texts):
    run = train(
        **on_texts | dict(target="label,stars,tags", ignore_columns=None, column_types="tags:labels", max_steps=100)
    )
    scores = results(run)["test"]["targets"]
    assert (scores["label"]["accuracy"], scores["tags"]["micro_f1"]) == (1, 1)
    assert scores["stars"]["r2"] > 0.95, "which takes both the text and the price"


def test_features_beside_columns_vary_as_much_as_a_few_columns(train, on_texts):
    runs = [train(**on_texts | dict(ignore_columns=it, max_steps=1)) for it in ("price,stars,tags", "stars,tags")]
    alone, beside = (
        json.loads((run / "fitted.json").read_text())["encoders"][0]["fitted"]["deviation"] for run in runs
    )
    assert np.square(np.divide(alone, beside)).sum() == pytest.approx(4)


def test_a_resume_is_bit_for_bit_without_the_model_or_the_cache(train, on_texts, tmp_path, monkeypatch):
    monkeypatch.setattr(frozen, "SHARD_TOKENS", 600)
    settings = on_texts | dict(lr_schedule="constant", dropout=0.2)
    straight, run = train(**settings), train(**settings | {"max_steps": 15})
    shutil.rmtree(tmp_path / "cache" / "features")
    shutil.rmtree(on_texts["pretrained"])
    trainer.train(logdir=run, max_steps=40)
    assert_same_bits(tensors(run), tensors(straight))


def test_a_sweep_computes_the_features_once_and_stores_the_weights_once(on_texts, tmp_path, monkeypatch):
    monkeypatch.setattr(frozen, "SHARD_TOKENS", 600)
    real, computed = cache.cached, []
    monkeypatch.setattr(cache, "cached", lambda key, compute: real(key, lambda: computed.append(key) or compute()))
    settings = on_texts | dict(max_steps=2, summaries=False)
    trainer.sweep(search={"seed": "1,2"}, trials=2, logdir=tmp_path / "sweep", **settings)
    assert len(computed) == len(set(computed)) > 1
    first, second = (tmp_path / "sweep").glob("trial-*/pretrained/model.safetensors")
    assert first.samefile(second)
    assert not first.samefile(on_texts["pretrained"] / "model.safetensors")


def test_a_mirrored_refit_shares_the_weights_and_starts_another_run(train, on_texts):
    run = train(**on_texts, refit=True, virtual_devices=2, device="cpu:0,cpu:1")
    assert results(run)["test"]["accuracy"] == 1
    assert (run / "pretrained" / "model.safetensors").samefile(run / "selection" / "pretrained" / "model.safetensors")
    shutil.rmtree(on_texts.pop("pretrained"))
    later = train(**on_texts | dict(max_steps=1, learning_rate=1e-9), init_from=run)
    assert results(later)["test"]["accuracy"] == 1
    for change in (dict(pretrained="none"), dict(finetune_layers=1)):
        with pytest.raises(InputError, match="cannot change"):
            train(**on_texts | change, init_from=run)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (dict(augment=True), "--augment applies to --pretrained=none"),
        (dict(max_length=50), "--max_length has no effect"),
        (dict(model="lstm"), "one vector for each example"),
        (dict(finetune_layers=3), "the model has 2 blocks"),
        (dict(finetune_layers="top"), "number of blocks"),
        (dict(finetune_layers=1, pretrained="none"), "applies to a pretrained model"),
        (dict(finetune_layers=1, xla=True), "--xla needs"),
        (dict(finetune_learning_rate=1e-4), "this run has --finetune_layers=0"),
        (dict(task="seq2seq"), "does not serve seq2seq"),
        (dict(ignore_columns="text"), "reads texts, and no input"),
        (dict(pretrained="./absent"), "is not a folder"),
        (dict(pretrained="not a name"), "neither a folder nor a model"),
    ],
)
def test_what_is_not_served_is_refused(train, on_texts, settings, message):
    with pytest.raises(InputError, match=message):
        train(**on_texts | settings)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config.json", lambda text: text.replace(b'"bert"', b'"gpt2"'), "architecture gpt2, which is not supported"),
        ("config.json", lambda text: text.replace(b"{", b'{"hidden_act": "relu",'), "hidden_act=relu"),
        ("config.json", lambda text: text.replace(b'layers": 2', b'layers": 3'), "no weight encoder.layer.2"),
        ("config.json", lambda text: text[:20], "damaged or incomplete config.json"),
        ("tokenizer.json", lambda text: text.replace(b"BertPreTokenizer", b"Metaspace"), "another tokenizer"),
        ("model.safetensors", lambda content: content[:-100], "damaged or incomplete model.safetensors"),
        ("model.safetensors", None, "has no model.safetensors"),
    ],
)
def test_a_model_that_cannot_be_used_is_refused(train, on_texts, tmp_path, file, change, message):
    path = on_texts["pretrained"] / file
    path.write_bytes(change(path.read_bytes())) if change else path.unlink()
    with pytest.raises(InputError, match=message):
        train(**on_texts)
    assert not (tmp_path / "run0").exists()


def test_a_language_that_the_model_cannot_spell_is_named(train, on_texts, tmp_path, capsys):
    train(**on_texts)
    assert "cannot read" not in capsys.readouterr().err
    columns = {"text": [f"the очень вкусно {'а' * (1 + row)}" for row in range(60)], "label": ["good", "bad"] * 30}
    data = write_csv(tmp_path / "russian.csv", columns)
    train(**on_texts | dict(data=data, ignore_columns=None, column_types="text:text"))
    assert "cannot read 75% of the tokens in 'text'" in capsys.readouterr().err


def test_an_image_size_is_rounded_to_whole_patches(train, photos, tmp_path):
    run = train(data=photos, pretrained=write_model(tmp_path / "vit", "vit"), image_size=21, **QUICK)
    (encoder,) = json.loads((run / "fitted.json").read_text())["encoders"]
    assert (encoder["fitted"]["shape"], encoder["fitted"]["size"]) == ([21, 21, 3], [20, 20])
    trainer.export(run, tmp_path / "model.onnx")


def test_fine_tuning_trains_the_top_blocks_and_resumes_bit_for_bit(train, on_texts, tmp_path):
    settings = on_texts | dict(finetune_layers=1, finetune_learning_rate=1e-3, lr_schedule="constant", summaries=True)
    straight, run = train(**settings | {"max_steps": 30}), train(**settings | {"max_steps": 1})
    before = load_file(on_texts["pretrained"] / "model.safetensors")["encoder.layer.1.output.dense.weight"]
    first = tensors(run)
    assert {name.split("/")[1][:7] for name in first if name.startswith("pretrained")} == {"block_2"}
    moved = np.abs(first["pretrained_text/block_2_down"] - before)
    assert np.median(moved) == pytest.approx(1e-3, rel=0.01), "Adam's first step is the blocks' own rate"
    shutil.rmtree(on_texts["pretrained"])
    trainer.train(logdir=run, max_steps=30)
    assert_same_bits(tensors(run), tensors(straight))
    assert results(run)["test"]["accuracy"] >= 0.9
    trainer.export(run, tmp_path / "served")
    later = train(
        data=on_texts["data"],
        target="label",
        ignore_columns="price,stars,tags",
        init_from=run,
        max_steps=1,
        learning_rate=1e-9,
    )
    assert results(later)["test"]["loss"] == pytest.approx(results(run)["test"]["loss"], abs=1e-3)


def test_accumulated_and_mirrored_gradients_are_those_of_the_whole_batch(train, on_texts, monkeypatch):
    settings = on_texts | dict(finetune_layers="all", optimizer="sgd", max_steps=2, precision="float32", shards=1)
    settings |= dict(finetune_learning_rate=0.03, ignore_columns="stars,tags", batch_size=21)
    whole = tensors(train(**settings))
    monkeypatch.setitem(accumulation.MOST_BYTES, True, 3000)  # three texts at a time
    for name, value in tensors(train(**settings, virtual_devices=2, device="cpu:0,cpu:1")).items():
        np.testing.assert_allclose(value, whole[name], atol=1e-6, err_msg=name)


@pytest.mark.parametrize(("kind", "export"), [("dinov2", "model.onnx"), ("resnet", "model.tflite")])
def test_a_fine_tuned_model_of_photos_exports(train, photos, tmp_path, kind, export):
    run = train(data=photos, pretrained=write_model(tmp_path / kind, kind), finetune_layers=1, **QUICK)
    assert results(run)["test"]["accuracy"] == 1
    trainer.export(run, tmp_path / export)


def test_a_tagger_answers_by_word(train, tmp_path):
    tags = {"cafeing": "VERB", "food": "NOUN", "Food": "NAME", "12.50": "NUMBER"}
    sentences = [np.random.default_rng(row).choice(list(tags), 2 + row % 12) for row in range(200)]
    columns = {"text": list(map(" ".join, sentences)), "tags": [" ".join(map(tags.get, it)) for it in sentences]}
    data, model = write_csv(tmp_path / "tagged.csv", columns), write_model(tmp_path / "bert", "bert")
    run = train(data=data, target="tags", task="tagging", pretrained=model, **QUICK | dict(max_steps=80))
    assert results(run)["test"]["accuracy"] > 0.9
    assert trainer.predict(run, [{"text": "Food 12.50 food"}])["prediction"] == ["NAME NUMBER NOUN"]
    trainer.export(run, tmp_path / "served")


@pytest.fixture
def defaults(tmp_path, monkeypatch):
    """Tiny models in place of those that `auto` takes."""
    monkeypatch.setattr(suitability, "LEAST_COLOUR_SIDE", 16)
    models = {"PHOTO_MODEL": "dinov2", "ENGLISH_MODEL": "bert", "MULTILINGUAL_MODEL": "xlm-roberta"}
    for name, kind in models.items():
        monkeypatch.setattr(pretrained, name, str(write_model(tmp_path / "hub" / kind, kind)))


def chosen(run):
    return Path(json.loads((run / "run.json").read_text())["settings"]["pretrained"]).name


def test_auto_takes_a_model_for_photos_and_for_english(train, defaults, photos, reviews, tmp_path, capsys):
    assert chosen(train(data=photos, max_steps=1, xla=False)) == "dinov2"
    assert "frozen; under a minute, and --pretrained=none is the quick way" in capsys.readouterr().err
    texts = dict(data=reviews, target="label", ignore_columns="price,stars,tags", max_steps=1, xla=False)
    records = trainer.convert(photos, tmp_path / "records")
    assert trainer.inspect(data=records[0])["columns"]["image"]["shape"] == [16, 16, 3]
    run, scratch = train(**texts), train(**texts, model="mlp")
    assert (chosen(run), chosen(scratch)) == ("bert", "none")
    trainer.train(logdir=run, max_steps=2)
    assert "pretrained none, as --model was given" in capsys.readouterr().err
    assert chosen(train(**texts, init_from=scratch)) == "none"


def test_without_the_hub_auto_trains_from_scratch_and_a_name_is_an_error(train, photos, capsys):
    run = train(data=photos, max_steps=1, batch_size=2)
    assert chosen(run) == "none"
    assert "Training from scratch, which costs accuracy" in capsys.readouterr().err
    assert json.loads((run / "fitted.json").read_text())["spec"]["columns"]["image"]["shape"] == [64, 64, 3]
    for settings in (dict(pretrained="facebook/dinov2-small"), dict(finetune_layers=2)):
        with pytest.raises(InputError, match="HF_HUB_OFFLINE is set"):
            train(data=photos, **settings)


@pytest.fixture
def hub(tmp_path):
    """A stand-in for the Hub, which has tiny/whole, and tiny/cut, whose weights arrive only in part."""
    files = {path.name: path.read_bytes() for path in write_model(tmp_path / "hosted", "bert").iterdir()}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            listing = [{"type": "file", "path": name, "size": len(it), "oid": COMMIT} for name, it in files.items()]
            about = {"id": "tiny/whole", "sha": COMMIT, "siblings": [{"rfilename": name} for name in files]}
            content = files.get(path.rpartition("/")[2], json.dumps(listing if "/tree/" in path else about).encode())
            self.send_response(200 if "/tiny/" in path else 404)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            is_cut = self.command == "GET" and "/cut/" in path and path.endswith("safetensors")
            content = content[:1000] if is_cut else content
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content if self.command == "GET" else b"")

        do_HEAD = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def fetched(names, tmp_path, **variables):
    """What is said of each name, in a new process, since the Hub's client reads its variables once."""
    code = f"""if True:
        import contextlib, sys, trainer.terminal
        from trainer.config.errors import TrainerError
        from trainer.data.pretrained import hub
        for name in {names}:
            try:
                with trainer.terminal.reporting():
                    model = hub.find(name)
                    print(name, model.revision[:7], model.licence, model.to_download > 0, file=sys.stderr)
                    hub.fetch_weights(model)
                    model.read(model.architecture.outer)
            except TrainerError as error:
                print(error, file=sys.stderr)"""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    environment |= {"HF_HOME": str(tmp_path / "home"), "NO_PROXY": "127.0.0.1", **variables}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=100)
    assert done.returncode == 0, done.stderr
    return done.stderr


def test_downloads_and_their_failures(hub, tmp_path):
    said = fetched(["tiny/whole", "tiny/cut", "other/name"], tmp_path, HF_ENDPOINT=hub)
    assert "tiny/whole 5555555 cc0-1.0 True" in said
    assert "--pretrained=tiny/whole" not in said
    assert "Cannot download --pretrained=tiny/cut" in said
    assert "--pretrained=other/name: it is neither a folder nor a model" in said

    said = fetched(["tiny/whole", "tiny/cut", "tiny/new"], tmp_path, HF_ENDPOINT=hub, HF_HUB_OFFLINE="1")
    assert "tiny/whole 5555555 cc0-1.0 False" in said
    assert said.count("HF_HUB_OFFLINE is set") == 2

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        said = fetched(["tiny/whole", "tiny/new"], tmp_path, HF_ENDPOINT=f"http://127.0.0.1:{deaf.getsockname()[1]}")
    assert "tiny/whole 5555555 cc0-1.0 False" in said
    assert "Cannot download --pretrained=tiny/new: the Hugging Face Hub is out of reach" in said


def test_only_a_run_with_pretrained_imports_its_libraries(reviews, tmp_path):
    flags = [f"--data={reviews}", "--target=label", "--max_steps=1", "--model=softmax", "--nosummaries"]
    code = f"import sys; from trainer.cli.main import main; assert not main({flags}); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    # Keras imports `huggingface_hub` itself, which is an empty shell until one of its modules is used.
    libraries = ("huggingface_hub.", "safetensors", "tensorflow_text")
    assert [name for name in done.stdout.split() if name.startswith(libraries)] == []
