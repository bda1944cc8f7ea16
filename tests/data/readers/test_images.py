import logging
import struct

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps

from trainer.config.errors import InputError
from trainer.data.readers import decoding, read, read_arrays
from trainer.data.spec import ColumnSpec, TableSpec
from trainer.data.table import ReadOptions

NOISE = np.random.default_rng(0).integers(0, 256, (6, 4, 3), np.uint8)


def save(path, image=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (image or Image.fromarray(NOISE)).save(path, **options)
    return path


def tree(folder, *names, options=None):
    for name in names:
        save(folder / name)
    return read(str(folder), options or ReadOptions())


def strings(table, name="label"):
    column = table.columns[name]
    return [column.levels[code] if code >= 0 else None for code in column.values]


def pixels(path, options=None):
    return read(str(path), options or ReadOptions()).train.columns["image"].values


def like(source):
    return ReadOptions(spec=source.train.spec(source.target))


def test_a_folder_per_class(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    folder = tmp_path / "run [1]*"
    save(folder / "猫/.thumbnail.png")
    for stray in ("notes.doc", "Thumbs.db", "._a.png"):
        (folder / "猫" / stray).touch()
    source = tree(folder, "猫/a.png", "NA/b.PNG", "NA/more/c.bmp")
    assert strings(source.train) == ["NA", "NA", "猫"]
    assert strings(source.train, "file") == ["NA/b.PNG", "NA/more/c.bmp", "猫/a.png"]
    np.testing.assert_array_equal(source.train.columns["image"].values, [NOISE] * 3)
    assert "skipping 1 other file (猫/notes.doc)" in caplog.text


@pytest.mark.parametrize("validation", ["val", "Valid", "validation"])
@pytest.mark.parametrize("wrapper", ["", "archive/"])
def test_splits(tmp_path, validation, wrapper):
    names = ["train/a/1.png", "train/b/1.png", f"{validation}/b/1.png", "test/a/1.png"]
    source = tree(tmp_path, *(wrapper + name for name in names))
    assert [strings(table) for table in (source.train, source.validation, source.test)] == [
        ["a", "b"],
        ["b"],
        ["a"],
    ]
    assert strings(source.test, "file") == [f"{wrapper}test/a/1.png"]


@pytest.mark.parametrize("name", ["test/1.png", "test/unknown/1.png"])
def test_an_unlabelled_test_folder_is_kept(tmp_path, name):
    source = tree(tmp_path, "train/a/1.png", "train/b/1.png", name)
    assert (list(source.test.columns), source.target) == (["image", "file"], "label")


@pytest.mark.parametrize("classes", [["car", "test", "train"], ["freight train", "steam train"]])
def test_train_can_be_a_class(tmp_path, classes):
    assert strings(tree(tmp_path, *(f"{name}/1.png" for name in classes)).train) == classes


def test_loose_images_have_no_label(tmp_path):
    assert tree(tmp_path, "1.png", "2.png").target is None
    assert strings(read(str(tmp_path / "2.png"), ReadOptions()).train, "file") == ["2.png"]
    assert strings(tree(tmp_path, "a/3.png", "b/4.png").train) == [None, None, "a", "b"]


def test_a_link_to_a_parent_folder_adds_nothing(tmp_path):
    save(tmp_path / "a/1.png")
    (tmp_path / "a/up").symlink_to(tmp_path)
    assert len(tree(tmp_path, "b/1.png").train) == 2


def paletted(colours, **info):
    image = Image.new("P", (2, 2), 1)
    image.putpalette(colours)
    image.info.update(info)
    return image


@pytest.mark.parametrize(
    ("name", "image", "expected"),
    [
        ("grey.png", Image.new("L", (2, 2), 70), [70]),
        ("bits.png", Image.new("1", (2, 2), 1), [255]),
        ("deep.png", Image.fromarray(np.array([[70 * 257, 0]], "u2")), [70]),
        ("deep.pgm", Image.fromarray(np.array([[70 * 257, 0]], "u2")), [70]),
        ("deep.tif", Image.fromarray(np.array([[70 * 257, 0]], ">u2")), [70]),
        ("float.tif", Image.fromarray(np.array([[0.203, 1]], "f4")), [52]),
        ("grey-alpha.png", Image.new("LA", (2, 2), (0, 0)), [255]),
        ("alpha.png", Image.new("RGBA", (2, 2), (255, 0, 0, 51)), [255, 204, 204]),
        ("palette.gif", paletted([0, 0, 0, 10, 20, 30]), [10, 20, 30]),
        ("grey-palette.png", paletted([0, 0, 0, 9, 9, 9]), [9]),
        ("clear-palette.png", paletted([0, 0, 0, 10, 20, 30], transparency=1), [255, 255, 255]),
        ("cmyk.jpg", Image.new("CMYK", (2, 2), (255, 0, 0, 0)), [0, 255, 255]),
    ],
)
def test_pixel_formats(tmp_path, name, image, expected):
    assert pixels(save(tmp_path / name, image))[0, 0, 0].tolist() == expected


def scans(folder, low, high, suffix=".png", channels=1):
    """Twenty images of noise, each with a hot pixel, and their values."""
    values = np.random.default_rng(0).integers(low, high, (20, 8, 8, channels), np.uint16)
    values[:, 0, 0], values[..., 3:] = 65535, 65535
    for row, scan in enumerate(values):
        path = folder / f"{row:02}{suffix}"
        if channels > 1:
            path.write_bytes(tf.io.encode_png(scan).numpy())
        else:
            save(path, Image.fromarray(scan[..., 0] / np.float32(65535) if suffix == ".tiff" else scan[..., 0]))
    return values[..., :3]


@pytest.mark.parametrize(("suffix", "channels"), [(".png", 1), (".tif", 1), (".tiff", 1), (".png", 3), (".png", 4)])
@pytest.mark.parametrize(("low", "high"), [(20, 200), (0, 4096), (32768, 33000)])
def test_dim_scans_keep_their_detail(tmp_path, low, high, suffix, channels):
    values = scans(tmp_path, low, high, suffix, channels)
    source = read(str(tmp_path), ReadOptions())
    images = source.train.columns["image"].values
    assert np.corrcoef(images[:, 1:].ravel(), values[:, 1:].ravel())[0, 1] > 0.999
    assert np.ptp(images[:, 1:]) > 128
    np.testing.assert_array_equal(pixels(tmp_path / f"07{suffix}", like(source))[0], images[7])


def test_a_later_scan_is_not_stretched(tmp_path):
    scans(tmp_path, 0, 4096)
    source = read(str(tmp_path), ReadOptions())
    dark = save(tmp_path / "dark.png", Image.fromarray(np.eye(8, dtype=np.uint16) * 100))
    assert np.ptp(pixels(dark, like(source))) in (4, 5)  # 100 of about 6,100, in 256 steps


def drawing(path, ink):
    alpha = np.eye(4, dtype=np.uint8) * 255
    return save(path, Image.fromarray(np.dstack([np.full_like(alpha, ink)] * 3 + [alpha])))


@pytest.mark.parametrize(("inks", "background"), [([0, 90], 255), ([255, 240], 0), ([255, 0], 128)])
def test_the_background_shows_the_drawings(tmp_path, inks, background):
    for ink in inks:
        drawing(tmp_path / f"train/a/{ink}.png", ink)
    drawing(tmp_path / "test/a/1.png", 7)
    source = read(str(tmp_path), ReadOptions())
    assert {tuple(image[0, :2, 0]) for image in source.train.columns["image"].values} == {
        (ink, background) for ink in inks
    }
    assert source.test.columns["image"].values[0, 0, :2, 0].tolist() == [7, background]


def test_a_spec_without_tones_takes_white_and_the_top_8_bits(tmp_path):
    options = ReadOptions(spec=TableSpec({"image": ColumnSpec("image", "input", shape=(8, 8, 1))}))
    values = scans(tmp_path, 0, 4096)
    np.testing.assert_array_equal(pixels(tmp_path, options), values >> 8)
    assert (pixels(drawing(tmp_path / "white.png", 255), options) == 255).all()


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.jpg"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(tmp_path, name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = save(tmp_path / name, exif=exif)
    with path.open("rb") as file:
        np.testing.assert_array_equal(pixels(path)[0], ImageOps.exif_transpose(Image.open(file)))


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("values", [NOISE[..., 0].astype(np.uint16) << 8, np.dstack([NOISE, NOISE[..., 0]])])
def test_deep_and_transparent_images_are_turned_upright(tmp_path, name, values):
    exif = Image.Exif()
    exif[0x0112] = 6
    plain = pixels(save(tmp_path / f"plain-{name}", Image.fromarray(values)))[0]
    turned = pixels(save(tmp_path / name, Image.fromarray(values), exif=exif))[0]
    np.testing.assert_array_equal(turned, np.rot90(plain, -1))


def test_a_mistyped_exif_tag_is_passed_over(tmp_path):
    tags = struct.pack("<HHII", 0x0112, 3, 1, 6) + struct.pack("<HHI4s", 0x0128, 2, 3, b"in")  # a number as text
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    plain = pixels(save(tmp_path / "plain.jpg"))[0]
    np.testing.assert_array_equal(pixels(save(tmp_path / "a.jpg", exif=exif))[0], np.rot90(plain, -1))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sampled_from(["jpg", "png", "tif", "gif", "webp", "bmp"]), st.integers(0, 150), st.integers(1, 255))
def test_a_damaged_image_is_read_or_named(tmp_path_factory, suffix, place, change):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = save(tmp_path_factory.mktemp("damage") / f"a.{suffix}", exif=exif)
    content = bytearray(path.read_bytes())
    content[place % len(content)] ^= change
    path.write_bytes(content)
    try:
        assert len(pixels(path)) == 1
    except InputError as error:
        assert path.name in str(error)


@pytest.mark.parametrize(
    ("sizes", "asked", "expected"),
    [
        ([(128, 20), (128, 20)], None, (20, 128)),
        ([(129, 20), (129, 20)], None, (64, 64)),
        ([(10, 20), (20, 10)], None, (64, 64)),
        ([(10, 20), (10, 20)], (5, 7), (5, 7)),
    ],
)
def test_size(tmp_path, sizes, asked, expected):
    save(tmp_path / "0.png", Image.new("L", sizes[0], 9))
    save(tmp_path / "1.png", Image.new("RGB", sizes[1], (1, 2, 3)))
    images = pixels(tmp_path, ReadOptions(image_size=asked))
    assert images.shape == (2, *expected, 3)
    assert images[:, 0, 0].tolist() == [[9, 9, 9], [1, 2, 3]]


def test_a_file_gives_the_same_pixels_in_prediction(tmp_path):
    noise = Image.fromarray(NOISE)
    paths = [
        save(tmp_path / "a/large.jpg", noise.resize((700, 300))),
        save(tmp_path / "b/grey.png", noise.convert("L")),
    ]
    source = read(str(tmp_path), ReadOptions())
    for path, trained in zip(paths, source.train.columns["image"].values, strict=True):
        np.testing.assert_array_equal(pixels(path, like(source))[0], trained)


def test_pictures_for_a_model_of_floats(tmp_path):
    path = save(tmp_path / "a.png", Image.new("L", (9, 9), 51))
    unit = np.linspace(0, 1, 32).reshape(2, 4, 4)
    table = read(str(path), like(read_arrays(unit, ReadOptions()))).train
    np.testing.assert_allclose(table.columns["features"].values, np.full((1, 4, 4), 0.2))
    with pytest.raises(InputError, match=r"values from -0\.5 to 0\.5"):
        read(str(path), like(read_arrays(unit - 0.5, ReadOptions())))
    with pytest.raises(InputError, match="trained on a table"):
        read(str(path), like(read_arrays(unit[0], ReadOptions())))


@pytest.mark.parametrize("keep", [0, 20, 900])
def test_an_unreadable_image_is_named(tmp_path, keep):
    path = save(tmp_path / "b/broken.jpg", Image.fromarray(NOISE).resize((200, 200)))
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(InputError, match=r"broken\.jpg is not a readable image"):
        tree(tmp_path, "a/1.png")


@pytest.mark.filterwarnings("ignore:Image size")
def test_the_pixel_limit(tmp_path):
    (tmp_path / "huge.pgm").write_bytes(b"P5 13000 12000 255 ")
    with pytest.raises(InputError, match=rf"huge\.pgm.*{decoding.MAX_PIXELS:,} pixels"):
        read(str(tmp_path), ReadOptions())
