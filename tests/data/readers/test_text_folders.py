import pytest

import trainer
from trainer.data.labels import spell_rows
from trainer.data.readers import read
from trainer.data.table import ReadOptions

REVIEWS = {"neg": "An awful film, sadly.\nI left at minute {}", "pos": "What a lovely film!\nI saw it {} times in all"}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return str(root)


def reviews(above="", count=2):
    return {f"{above}{label}/{n}.txt": text.format(n) + "\n" for label, text in REVIEWS.items() for n in range(count)}


@pytest.mark.parametrize("above", ["", "unpacked/"])
@pytest.mark.parametrize("options", [{}, {"task": "classification", "target": "label"}])
def test_a_folder_for_each_class(tmp_path, above, options):
    source = read(write(tmp_path, reviews(above)), ReadOptions(**options))
    found = {name: spell_rows(column) for name, column in source.train.columns.items()}
    assert (source.target, found["label"]) == ("label", ["neg", "neg", "pos", "pos"])
    assert (found["text"][3], found["file"][3]) == (REVIEWS["pos"].format(1), f"{above}pos/1.txt")


def test_classes_under_splits(tmp_path):
    source = read(write(tmp_path, reviews("train/", 3) | reviews("test/", 1)), ReadOptions())
    assert (len(source.train), spell_rows(source.test.columns["label"])) == (6, ["neg", "pos"])


def test_other_folders_of_text_files_are_not_classes(tmp_path):
    assert read(write(tmp_path / "a", reviews()), ReadOptions(task="language_model")).train.file.running
    book = {f"{split}/book.txt": REVIEWS["neg"] for split in ("train", "test")}
    assert read(write(tmp_path / "b", book), ReadOptions()).test.file.running
    tables = {f"{year}/sales.txt": f"city\tshop\nRome\tshop{year}\n" for year in (2020, 2021)}
    assert list(read(write(tmp_path / "c", tables), ReadOptions()).train.columns) == ["city", "shop"]


def test_predictions_repeat_the_file_names(tmp_path):
    trainer.train(data=write(tmp_path / "old", reviews(count=20)), logdir=tmp_path / "run", max_steps=60, model="mlp")
    new = write(tmp_path / "new", {"a.txt": REVIEWS["pos"].format(3), "b.txt": REVIEWS["neg"].format(4)})
    found = trainer.predict(tmp_path / "run", new)
    assert (found["file"], found["prediction"]) == (["a.txt", "b.txt"], ["pos", "neg"])


def test_a_treebanks_raw_text_is_skipped(tmp_path):
    annotated = "".join(f"1\t{word}\t_\tNOUN" + "\t_" * 6 + "\n\n" for word in ("Cats", "Dogs"))
    contents = {"conllu": annotated, "txt": "Cats Dogs\n"}
    files = {f"x-ud-{split}.{suffix}": text for split in ("train", "dev", "test") for suffix, text in contents.items()}
    source = read(write(tmp_path, files), ReadOptions())
    for table in (source.train, source.validation, source.test):
        assert spell_rows(table.columns["text"]) == ["Cats", "Dogs"]
