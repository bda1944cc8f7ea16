import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from trainer.config.errors import InputError
from trainer.data import storage
from trainer.data.readers import read, read_arrays
from trainer.data.spec import ColumnSpec, TableSpec
from trainer.data.table import ReadOptions

PLAIN = ReadOptions()
X = np.random.default_rng(0).integers(0, 256, (5, 28, 28), np.uint8)
Y = np.array([2, 0, 1, 1, 0])
MATRIX = np.arange(15.0).reshape(5, 3)
DIGITS = ReadOptions(
    spec=TableSpec({"image": ColumnSpec("image", shape=(28, 28, 1)), "label": ColumnSpec("category", "target")})
)


def npz(folder, **arrays):
    np.savez(folder / "实验 [1].npz", **arrays)
    return read(str(folder / "实验 [1].npz"), PLAIN)


def cells(table, name):
    column = table.columns[name]
    if column.levels is None:
        return column.values.tolist()
    return [column.levels[code] if code >= 0 else None for code in column.values]


def like(source, target=None):
    return ReadOptions(spec=source.train.spec(target or source.target))


@pytest.mark.parametrize("keys", ["x y", "X Y", "images labels", "features targets", "arr_0 arr_1", "data target"])
def test_usual_keys(tmp_path, keys):
    source = npz(tmp_path, **dict(zip(keys.split(), (X, Y), strict=True)))
    np.testing.assert_array_equal(source.train.columns["image"].values, X[..., None])
    assert (source.target, source.train.columns["label"].kind) == ("label", "number")
    assert cells(source.train, "label") == Y.tolist()


@pytest.mark.parametrize("pattern", ["{role}_{split}", "{split}_{role}", "{split}{role}"])
@pytest.mark.parametrize("as_folder", [False, True])
def test_splits(tmp_path, pattern, as_folder):
    arrays = {
        pattern.format(role=role, split=split): values[:rows]
        for split, rows in [("train", 5), ("valid", 2), ("test", 1)]
        for role, values in [("X", X), ("y", Y)]
    }
    for name, values in arrays.items():
        np.save(tmp_path / name, values)
    source = read(str(tmp_path), PLAIN) if as_folder else npz(tmp_path, **arrays)
    assert [cells(table, "label") for table in (source.validation, source.test)] == [[2, 0], [2]]


def test_a_folder_with_an_archive_per_split(tmp_path):
    np.savez(tmp_path / "train.npz", x=X, y=Y)
    np.savez(tmp_path / "test.npz", x=X[:1], y=Y[:1])
    source = read(str(tmp_path), PLAIN)
    assert (len(source.train), cells(source.test, "label")) == (5, [2])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": X, "b": Y}, r"a \(5, 28, 28\), b \(5,\)"),
        ({"x": X, "images": X}, "Cannot tell"),
        ({"arr_0": X, "arr_1": X, "arr_2": Y, "arr_3": Y}, "Cannot tell"),
        ({"x": X, "y": Y[:4]}, "5 examples but 4 labels"),
        ({"x": X, "y": MATRIX}, "not one-hot"),
        ({"x": X[:0], "y": Y[:0]}, "no examples"),
        ({"x": X * 1j}, "complex"),
        ({"x": np.array([{}, {}])}, "never loaded"),
        ({"x": np.where(MATRIX == 7, np.inf, MATRIX)}, "row 3 of column 2 is infinite"),
        ({"x": X, "y": np.array([0, 1, 2, -np.inf, 4])}, "row 4 of column label is infinite"),
        ({"x": np.where(MATRIX == 7, np.nan, MATRIX)[..., None]}, r"value at \[2, 1, 0\] is nan"),
        ({"x": np.full((2, 2, 2), 1e300)}, "fits in float32"),
        ({"x_train": MATRIX, "x_test": MATRIX[:, :2]}, "x_test.*3 columns"),
    ],
)
def test_refusals(tmp_path, arrays, message):
    with pytest.raises(InputError, match=message):
        npz(tmp_path, **arrays)


@pytest.mark.parametrize("name", ["cut.npy", "cut.npz"])
@pytest.mark.parametrize("keep", [0, 20, 500])
def test_a_truncated_file_is_named(tmp_path, name, keep):
    path = tmp_path / name
    (np.savez if name.endswith("z") else np.save)(path, X)
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(InputError, match=f"{name} is cut short"):
        read(str(path), PLAIN)


def test_a_large_file_is_mapped(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "IN_MEMORY_BYTES", 100)
    np.save(tmp_path / "x.npy", X)
    images = read(str(tmp_path / "x.npy"), PLAIN).train.columns["image"].values
    np.load(tmp_path / "x.npy", "r+")[:] = 7
    assert (images == 7).all()


def test_kinds_of_input():
    assert cells(read_arrays(MATRIX, PLAIN).train, "2") == [1, 4, 7, 10, 13]
    assert cells(read_arrays(MATRIX, ReadOptions(column_types={"1": "category"})).train, "1")[:2] == [
        "0",
        "3",
    ]
    assert read_arrays(X / 255, PLAIN).train.columns["features"].kind == "array"
    planes = X[:3][None]
    np.testing.assert_array_equal(read_arrays(planes, PLAIN).train.columns["image"].values[0, ..., 2], X[2])


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (np.eye(3)[Y], ["2", "0", "1", "1", "0"]),
        (Y[:, None], [2, 0, 1, 1, 0]),
        (np.array([b"b", b"a", b"NA", b"a", b""]), ["b", "a", "NA", "a", None]),
        (["b", "a", "c", "a", None], ["b", "a", "c", "a", None]),
    ],
)
def test_labels(labels, expected):
    assert cells(read_arrays({"x": X, "y": labels}, PLAIN).train, "label") == expected


@pytest.mark.parametrize(("name", "message"), [("lable", "Did you mean label"), ("image", "cannot be read as")])
def test_column_types_are_never_ignored(name, message):
    with pytest.raises(InputError, match=message):
        read_arrays({"x": X, "y": Y}, ReadOptions(column_types={name: "category"}))


def test_labels_are_spelt_as_in_training():
    assert cells(read_arrays({"x": X, "y": Y * 1.0}, DIGITS).train, "label") == ["2", "0", "1", "1", "0"]


@pytest.mark.parametrize(
    "given",
    [
        *(X, X[..., None], X[:, None], X.reshape(5, 784), X[0], X[0].ravel(), X[0, ..., None], X[:1]),
        *(X / 255, (X / 255).astype("f2"), X.astype("f4"), X.astype(">i8"), X.tolist(), np.stack([X] * 3, 3)),
    ],
)
def test_forms_of_the_same_digits(given):
    images = read_arrays(given, DIGITS).train.columns["image"].values
    assert images.dtype == np.uint8 and len(images) == (5 if np.size(given) > 784 else 1)
    np.testing.assert_array_equal(images[..., 0], X[: len(images)])


@pytest.mark.parametrize("given", [X / 127.5 - 1, X / 100, X * 257.0, X * np.nan, MATRIX, X[0, :20]])
def test_what_cannot_be_digits_is_refused(given):
    with pytest.raises(InputError, match="the model was trained on images"):
        read_arrays(given, DIGITS)


def test_an_image_is_scaled_whatever_its_neighbours():
    images = read_arrays(np.stack([X[0] / 255, X[1] * 1.0]), DIGITS).train.columns["image"].values
    np.testing.assert_array_equal(images[..., 0], X[:2])
    options, mask = like(read_arrays(X / 255, PLAIN)), X[0] // 128
    for batch in (mask[None], np.stack([mask, X[1]])):
        np.testing.assert_array_equal(read_arrays(batch, options).train.columns["features"].values[0], mask)


def test_a_model_of_unit_floats_is_not_misled(caplog):
    options = like(read_arrays(X / 255, PLAIN))
    np.testing.assert_allclose(read_arrays(X, options).train.columns["features"].values, X / 255, atol=1e-7)
    read_arrays(X * 1.0, options)
    assert "Is it scaled the same way?" in caplog.text


def test_a_matrix_may_lack_its_target_column():
    options = like(read_arrays(MATRIX, PLAIN), target="1")
    assert list(read_arrays(MATRIX, options).train.columns) == ["1", "2", "3"]
    assert cells(read_arrays(MATRIX[:, 1:], options).train, "3") == MATRIX[:, 2].tolist()
    assert cells(read_arrays(MATRIX[1, 1:], options).train, "2") == [4]


def test_columns_by_name():
    data = {"x": [1.5, 2.5, np.nan], "town": ["Ely", np.nan, "Rye"], "y": np.array([3, 4, 5])}
    source = read_arrays(data, PLAIN)
    assert (source.target, list(source.train.columns)) == (None, ["x", "town", "y"])
    assert cells(source.train, "town") == ["Ely", None, "Rye"]
    assert cells(read_arrays({"town": "Rye", "x": 2}, like(source, "y")).train, "x") == [2]
    with pytest.raises(InputError, match="x has 3 values, but town has 1"):
        read_arrays({**data, "town": ["Ely"]}, PLAIN)
    with pytest.raises(InputError, match="no column names"):
        read_arrays(MATRIX, like(source, "y"))


def test_a_structured_array_is_a_table():
    table = read_arrays(np.array([(1.5, b"a"), (2.5, b"b")], [("size", "f4"), ("sort", "S1")]), PLAIN).train
    assert (cells(table, "size"), cells(table, "sort")) == ([1.5, 2.5], ["a", "b"])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(hnp.arrays(st.sampled_from(["u1", "i2"]), hnp.array_shapes(min_dims=1, max_dims=5, max_side=4)))
def test_training_data_reads_the_same_in_prediction(values):
    trained = read_arrays(values, PLAIN)
    again = read_arrays(values, like(trained)).train
    assert again.spec() == trained.train.spec()
    for name, column in trained.train.columns.items():
        np.testing.assert_array_equal(again.columns[name].values, column.values)
