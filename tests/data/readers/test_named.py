import functools
import gzip
import hashlib
import http.server
import io
import struct
import tarfile
import threading
from dataclasses import replace

import numpy as np
import pytest

from trainer.config.errors import InputError
from trainer.data.readers import NAMED, read
from trainer.data.table import ReadOptions


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Points a named data set at a local server of the given files, and returns a way to stop it."""
    monkeypatch.setenv("TRAINER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = http.server.HTTPServer(("127.0.0.1", 0), functools.partial(QuietHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()

    def stop():
        server.shutdown()
        server.server_close()

    def publish(name, files):
        assert files.keys() == NAMED[name].sha256.keys()
        for file, content in files.items():
            (tmp_path / file).write_bytes(content)
        sha256 = {file: hashlib.sha256(content).hexdigest() for file, content in files.items()}
        url = f"http://127.0.0.1:{server.server_port}/"
        monkeypatch.setitem(NAMED, name, replace(NAMED[name], url=url, sha256=sha256))
        return stop

    yield publish
    stop()


FASHION = {
    f"{split}-{name}-ubyte.gz": gzip.compress(content)
    for split in ("train", "t10k")
    for name, content in [
        ("images-idx3", struct.pack(">4I", 0x803, 2, 2, 2) + bytes(range(8))),
        ("labels-idx1", struct.pack(">2I", 0x801, 2) + b"\x09\x00"),
    ]
}


def test_downloads_once(publish, caplog):
    caplog.set_level("INFO")
    stop = publish("fashion_mnist", FASHION)
    read("fashion_mnist", ReadOptions())
    assert caplog.text.count("Downloading") == 4
    stop()
    source = read("fashion_mnist", ReadOptions())
    assert source.test.columns["image"].values.ravel().tolist() == list(range(8))
    assert source.train.columns["label"].levels.tolist() == ["0", "9"]
    assert caplog.text.count("Downloading") == 4


def test_a_damaged_cache_is_fetched_again(publish, tmp_path):
    publish("fashion_mnist", FASHION)
    read("fashion_mnist", ReadOptions())
    (tmp_path / "cache/fashion_mnist/train-labels-idx1-ubyte.gz").write_bytes(b"junk")
    assert len(read("fashion_mnist", ReadOptions()).train) == 2


def test_a_wrong_checksum_keeps_nothing(publish, tmp_path):
    publish("fashion_mnist", FASHION)
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(b"a login page")
    with pytest.raises(InputError, match="does not match its checksum"):
        read("fashion_mnist", ReadOptions())
    assert not list((tmp_path / "cache/fashion_mnist").iterdir())


def test_offline_says_where_to_put_the_files(publish, tmp_path):
    publish("fashion_mnist", FASHION)()
    with pytest.raises(InputError, match=r"offline, put train-images.*cache.fashion_mnist.*--data=mnist"):
        read("fashion_mnist", ReadOptions())


def test_cifar10_planes_become_pixels(publish):
    planes = np.random.default_rng(0).integers(0, 256, (6, 3, 32, 32), np.uint8)
    names = [f"data_batch_{number}.bin" for number in range(1, 6)] + ["test_batch.bin"]
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for label in (3, 5, 0, 2, 1, 4):
            member = tarfile.TarInfo(f"cifar-10-batches-bin/{names[label]}")
            member.size = 3073
            archive.addfile(member, io.BytesIO(bytes([label]) + planes[label].tobytes()))
    publish("cifar10", {"cifar-10-binary.tar.gz": packed.getvalue()})
    source = read("cifar10", ReadOptions())
    np.testing.assert_array_equal(source.train.columns["image"].values, planes[:5].transpose(0, 2, 3, 1))
    train, test = source.train.columns["label"], source.test.columns["label"]
    assert train.levels[train.values].tolist() == ["airplane", "automobile", "bird", "cat", "deer"]
    assert test.levels[test.values].tolist() == ["dog"]
