"""A table whose cells name image files."""

import json

import numpy as np
import pytest
from PIL import Image

import trainer
from trainer.data.readers import read
from trainer.data.table import ReadOptions

ROWS = 120
BRIGHT = np.random.default_rng(0).random(ROWS) < 0.5
PIXELS = (np.random.default_rng(1).integers(0, 100, (ROWS, 8, 8)) + 150 * BRIGHT[:, None, None]).astype(np.uint8)
PATHS = [f"scans/{row}.png" for row in range(ROWS)]
LABELS = np.where(BRIGHT, "day", "night").tolist()


@pytest.fixture
def listing(tmp_path):
    (tmp_path / "scans").mkdir()
    for path, pixels in zip(PATHS, PIXELS, strict=True):
        Image.fromarray(pixels).save(tmp_path / path)
    rows = "".join(f"{path},{row % 7},{label}\n" for row, (path, label) in enumerate(zip(PATHS, LABELS, strict=True)))
    (tmp_path / "labels.csv").write_text(f"photo,age,label\n{rows}")
    return tmp_path / "labels.csv"


def test_paths_start_from_the_table_or_the_current_folder(listing, monkeypatch):
    frame = {"photo": [path.replace("/", "\\") for path in PATHS], "label": LABELS}
    np.testing.assert_array_equal(read(listing, ReadOptions()).train.columns["photo"].values, PIXELS[..., None])
    assert read(frame, ReadOptions()).train.columns["photo"].kind == "category"
    monkeypatch.chdir(listing.parent)
    np.testing.assert_array_equal(read(frame, ReadOptions()).train.columns["photo"].values, PIXELS[..., None])


@pytest.mark.parametrize(
    ("cell", "message"), [("scans/lost.png", ": 'scans/lost.png' is not a file"), ("", " names no")]
)
def test_a_missing_image_is_named_by_its_row(listing, cell, message):
    listing.write_text(listing.read_text().replace("scans/3.png", cell))
    with pytest.raises(trainer.InputError, match=f"line 5, column 'photo'{message}"):
        read(listing, ReadOptions())
    assert read(listing, ReadOptions(ignore_columns=("photo",))).train.columns["photo"].kind == "category"


def test_bare_names_are_found_in_the_only_subfolder_that_has_them(listing):
    listing.write_text(listing.read_text().replace("scans/", ""))
    (listing.parent / "scans/more").mkdir()
    (listing.parent / "scans/5.png").rename(listing.parent / "scans/more/5.png")
    np.testing.assert_array_equal(read(listing, ReadOptions()).train.columns["photo"].values, PIXELS[..., None])
    Image.fromarray(PIXELS[0]).save(listing.parent / "scans/more/3.png")
    with pytest.raises(trainer.InputError, match=r"'3\.png' is not a file"):
        read(listing, ReadOptions())


def test_the_names_of_lost_images_are_not_trained_on(listing, cli):
    listing.write_text(listing.read_text().replace("scans/", "lost"))
    assert "not read as images" in cli("inspect", f"--data={listing}", "--target=label").err
    with pytest.raises(trainer.InputError, match="'photo' names images"):
        trainer.inspect(data=listing, target="label", ignore_columns="age")
    assert trainer.inspect(data=listing, target="label", ignore_columns="age", column_types="photo:text")


def test_train_predict_and_export(train, listing, tmp_path):
    import tensorflow as tf

    run = train(data=listing, target="label", max_steps=40, xla=False)
    assert json.loads((run / "results.json").read_text())["test"]["accuracy"] == 1
    assert trainer.evaluate(run)["accuracy"] == 1
    answers = trainer.predict(run, listing)
    assert (answers["photo"], answers["prediction"]) == (PATHS, LABELS)
    trainer.export(run, tmp_path / "model")
    serve = tf.saved_model.load(str(tmp_path / "model/1")).signatures["serving_default"]
    age = tf.constant(np.arange(ROWS) % 7, serve.structured_input_signature[1]["age"].dtype)
    served = serve(photo=tf.constant(PIXELS[..., None]), age=age)
    np.testing.assert_allclose(served["probabilities"].numpy().max(1), answers["probability"], atol=1e-4)
