"""Made-up data that a model can learn from. Texts have the lengths and vocabularies of well-known sets."""

import csv
import io

import numpy as np

from scripts.measuring import apart


def made(folder, name, count):
    """The path of `count` examples of a kind in MAKERS. They are written once."""
    path = folder / f"{count}-{name}"
    if not path.exists():
        apart(MAKERS[name], path, count)
    return path


def table(path, count):
    """20 columns, one of them with 100,000 categories."""
    import duckdb

    def uniform(salt):
        return f"(hash(i, {salt}) % 1000000) / 1e6"

    numbers = [f"round({uniform(n)} * 100, 3) AS x{n}" for n in range(14)]
    categories = [f"'v' || hash(i, {20 + n}) % {size} AS c{n}" for n, size in enumerate((3, 8, 20, 50, 100_000))]
    target = f"CASE WHEN x0 + x1 + 30 * (c0 = 'v1')::INT + 40 * {uniform(99)} > 130 THEN 'high' ELSE 'low' END AS y"
    duckdb.sql("SET enable_progress_bar = false")
    duckdb.sql(f"SELECT {', '.join([*numbers, *categories, target])} FROM range({count}) t(i)").write_csv(str(path))


def _sentences(count, mean, deviation, longest, words):
    """Each as its words' ranks, which follow Zipf's law. Lengths follow a gamma distribution."""
    random, shares = np.random.default_rng(0), 1 / np.arange(1, words + 1)
    lengths = random.gamma((mean / deviation) ** 2, deviation**2 / mean, count).round().clip(1, longest).astype(int)
    return np.split(random.choice(words, lengths.sum(), p=shares / shares.sum()), lengths.cumsum()[:-1])


def _spell(ranks):
    return [np.base_repr(rank, 26).translate(_LETTERS) for rank in ranks]


_LETTERS = str.maketrans("0123456789ABCDEFGHIJKLMNOP", "etaoinshrdlcumwfgypbvkjxqz")


def _write(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def texts(path, count):
    """As SST-2."""
    sentences = _sentences(count, 19, 9, 52, 9000)
    _write(path, ("text", "y"), ((" ".join(_spell(ranks)), "high" if 1 in ranks else "low") for ranks in sentences))


def tagged(path, count):
    """As UD English EWT, with its 17 tags."""
    with path.open("w") as file:
        for ranks in _sentences(count, 16, 12, 90, 12_000):
            file.writelines(f"{word}\tT{rank % 17}\n" for word, rank in zip(_spell(ranks), ranks, strict=True))
            file.write("\n")


def pairs(path, count):
    """As Multi30k."""
    random, sentences = np.random.default_rng(1), _sentences(count, 13, 4, 40, 5500)
    answers = (np.resize(ranks[::-1], max(1, len(ranks) + random.integers(-2, 3))) for ranks in sentences)
    rows = ([" ".join(_spell(side)) for side in both] for both in zip(sentences, answers, strict=True))
    _write(path, ("text", "y"), rows)


def running_text(path, count):
    """Lines of about 35 characters, 65 of them different, as in tiny Shakespeare."""
    lines = (" ".join(_spell(ranks)) for ranks in _sentences(count, 11, 4, 20, 9000))
    path.write_text("".join(f"{line.title()}{'.,;:!?-&$3'[len(line) % 10]}\n" for line in lines))


def colour_images(path, count):
    random = np.random.default_rng(0)
    y = random.integers(0, 10, count)
    np.savez(
        path,
        x=random.integers(0, 160, (count, 64, 64, 3), np.uint8) + 10 * y.astype(np.uint8)[:, None, None, None],
        y=y,
    )


def series(path, count):
    """500 steps of 8 channels."""
    random = np.random.default_rng(0)
    y = random.integers(0, 10, count)
    np.savez(path, x=(random.normal(size=(count, 500, 8)) + y[:, None, None] / 3).astype(np.float32), y=y)


def jpegs(path, count):
    """256x192, in ten class folders. A hundred pictures repeat."""
    from PIL import Image

    random, files = np.random.default_rng(0), [io.BytesIO() for _ in range(100)]
    for file in files:
        Image.fromarray(random.integers(0, 256, (24, 32, 3), np.uint8)).resize((256, 192)).save(file, "JPEG")
    for number in range(count):
        (path / f"class{number % 10}").mkdir(parents=True, exist_ok=True)
        (path / f"class{number % 10}" / f"{number}.jpg").write_bytes(files[number % len(files)].getvalue())


MAKERS = {
    "table.csv": table,
    "texts.csv": texts,
    "tagged.conll": tagged,
    "pairs.csv": pairs,
    "running.txt": running_text,
    "colour.npz": colour_images,
    "series.npz": series,
    "jpegs": jpegs,
}
