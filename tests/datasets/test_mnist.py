import gzip
import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

from app.datasets import mnist
from app.errors import DatasetError
from tests.datasets import layouts

IMAGES, LABELS = layouts.mnist(0, 50)
FILES = layouts.idx_pair(IMAGES, LABELS, "train")
IMAGES_FILE = "train-images-idx3-ubyte.gz"


def test_the_test_set_is_mnists():
    dataset = mnist.load_test_set()
    assert dataset.pixels.shape == (10_000, 784)
    assert dataset.labels[:5].tolist() == [7, 2, 1, 0, 4]
    published = [980, 1135, 1032, 1010, 982, 892, 958, 1028, 974, 1009]
    assert np.bincount(dataset.labels).tolist() == published
    assert not dataset.pixels.flags.writeable
    assert not dataset.labels.flags.writeable


@pytest.fixture
def mirrors(tmp_path, monkeypatch):
    """Local mirrors, good and bad, of a small stand-in for the training set."""
    packed = {f"{name}.gz": gzip.compress(content) for name, content in FILES.items()}
    served = {f"{mirror}/{n}": c for n, c in packed.items() for mirror in ("good", "encoded")} | {
        f"page/{IMAGES_FILE}": b"<html>Forbidden</html>",
        f"cut/{IMAGES_FILE}": packed[IMAGES_FILE][:500],
        f"other/{IMAGES_FILE}": gzip.compress(layouts.idx(IMAGES[::-1])),
    }
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def end_headers(self):
            if self.path.startswith("/encoded"):
                self.send_header("Content-Encoding", "gzip")
            super().end_headers()

        def log_request(self, *_):
            requests.append(self.path)

    handler = partial(Handler, directory=layouts.written(tmp_path / "served", served))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()

        def use(*names):
            urls = [f"http://127.0.0.1:{server.server_port}/{name}/" for name in names]
            monkeypatch.setenv("DIGITS_MNIST_MIRRORS", ",".join(urls))

        checksums = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}
        monkeypatch.setattr(mnist, "_TRAINING_FILES", checksums)
        monkeypatch.setattr(mnist, "MIRRORS", ())
        monkeypatch.setenv("DIGITS_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "*")
        yield SimpleNamespace(use=use, requests=requests, cache=tmp_path / "cache" / "mnist")
        server.shutdown()


def assert_loads():
    assert layouts.contents(mnist.load_training_set()) == layouts.expected(IMAGES, LABELS)


@pytest.mark.parametrize("mirror", ["good", "encoded"])
def test_the_training_set_is_downloaded_once(mirrors, mirror):
    mirrors.use(mirror)
    assert_loads()
    assert_loads()
    assert len(mirrors.requests) == 2


def test_bad_mirrors_are_passed_over(mirrors):
    mirrors.use("absent", "page", "cut", "other", "good")
    assert_loads()


def test_each_mirrors_fault_is_told_and_nothing_is_cached(mirrors):
    mirrors.use("absent", "page", "other")
    with pytest.raises(DatasetError, match=r"(?s)HTTP 404.*not a whole gzip.*checksum.*--data"):
        mnist.load_training_set()
    assert not mirrors.cache.exists()


def test_a_damaged_cache_is_fetched_again(mirrors):
    mirrors.use("good")
    assert_loads()
    (mirrors.cache / IMAGES_FILE).write_bytes(b"\x1f\x8b")
    assert_loads()
    assert mirrors.requests[2:] == [f"/good/{IMAGES_FILE}"]


def test_a_cache_that_cannot_be_written_does_not_stop_training(mirrors, caplog):
    mirrors.use("good")
    mirrors.cache.parent.write_text("a file, where a folder is needed")
    assert_loads()
    assert "cannot be cached" in caplog.text
