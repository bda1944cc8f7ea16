"""The data sets that `--data` knows by name: one that ships in the package, and those downloaded once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from trainer.data.readers import cifar, idx
from trainer.data.table import ReadOptions, Source


@dataclass(frozen=True)
class NamedSet:
    read: Callable[[Path, list[Path], ReadOptions], Source]
    url: str | None = None  # where its files are; None if they are in the package
    sha256: Mapping[str, str] = field(default_factory=dict)  # by file name


NAMED = {
    "mnist": NamedSet(idx.read),
    "fashion_mnist": NamedSet(
        idx.read,
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        {
            "train-images-idx3-ubyte.gz": "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
            "train-labels-idx1-ubyte.gz": "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
            "t10k-images-idx3-ubyte.gz": "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
            "t10k-labels-idx1-ubyte.gz": "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
        },
    ),
    "cifar10": NamedSet(
        cifar.read,
        "https://www.cs.toronto.edu/~kriz/",
        {cifar.ARCHIVE: "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"},
    ),
}


def read(name: str, options: ReadOptions) -> Source:
    known = NAMED[name]
    if known.url is None:
        folder = Path(__file__).parents[1] / name
    else:
        from trainer.data.readers.download import fetch

        folder = fetch(name, known.url, known.sha256)
    source = known.read(folder, sorted(folder.glob("*.gz")), options)
    test = None if source.test is None else replace(source.test, source=f"{name} (test)")
    return replace(source, train=replace(source.train, source=name), test=test)
