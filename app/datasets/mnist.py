"""MNIST: the test set travels in the package, and the training set is fetched once."""

import gzip
import hashlib
import io
import logging
import os
import zlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from app.datasets.idx import parse_idx
from app.datasets.labelled import DIGIT_CLASSES, LabelledImages
from app.errors import DatasetError
from app.imaging.preprocessing import DIGIT

MIRRORS = (
    "https://ossci-datasets.s3.amazonaws.com/mnist",
    "https://storage.googleapis.com/cvdf-datasets/mnist",
)

# SHA-256 of the inflated files, so that a mirror may compress them as it likes.
_TEST_FILES = {
    "t10k-images-idx3-ubyte": "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
    "t10k-labels-idx1-ubyte": "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
}
_TRAINING_FILES = {
    "train-images-idx3-ubyte": "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
    "train-labels-idx1-ubyte": "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
}
_LARGEST_FILE_BYTES = 16 + 60_000 * 28 * 28
_TIMEOUT_SECONDS = 20

_log = logging.getLogger(__name__)


@cache
def load_test_set() -> LabelledImages:
    """The 10,000 test images. Every caller shares the same read-only arrays."""
    contents = []
    for name, checksum in _TEST_FILES.items():
        path = Path(__file__).parent / "mnist_test" / f"{name}.gz"
        try:
            contents.append(_verified(path.read_bytes(), checksum))
        except (OSError, ValueError) as error:
            raise DatasetError(f"{path} is missing or damaged. Reinstall digit-server.") from error
    return _labelled(*contents)


def load_training_set(
    *, mirrors: Sequence[str] | None = None, folder: Path | None = None
) -> LabelledImages:
    """The 60,000 training images, from the cache `folder` or else the first mirror that has them.

    The defaults are DIGITS_MNIST_MIRRORS and DIGITS_CACHE, where those are set.
    """
    if mirrors is None:
        mirrors = os.environ.get("DIGITS_MNIST_MIRRORS", "").replace(",", " ").split() or MIRRORS
    folder = folder or _cache_folder()
    contents = []
    for name, checksum in _TRAINING_FILES.items():
        path = folder / f"{name}.gz"
        try:
            contents.append(_verified(path.read_bytes(), checksum))
        except (OSError, ValueError):  # not there yet, or damaged since
            contents.append(_fetch(path, checksum, mirrors))
    return _labelled(*contents)


def _cache_folder() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))  # noqa: PTH111
    return Path(os.environ.get("DIGITS_CACHE") or caches / "digit-server") / "mnist"


def _fetch(path: Path, checksum: str, mirrors: Sequence[str]) -> bytes:
    import httpx  # a server never downloads, and need not wait for this import

    faults = []
    for mirror in mirrors:
        url = f"{mirror.rstrip('/')}/{path.name}"
        _log.info("Downloading %s", url)
        try:
            with httpx.stream("GET", url, follow_redirects=True, timeout=_TIMEOUT_SECONDS) as reply:
                if not reply.is_success:
                    raise ValueError(f"HTTP {reply.status_code}")
                packed = bytearray()
                for chunk in reply.iter_raw():  # raw: some servers call a .gz file gzip-encoded
                    packed += chunk
                    if len(packed) > _LARGEST_FILE_BYTES:
                        raise ValueError("larger than any file of MNIST")
            content = _verified(bytes(packed), checksum)
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            faults.append(f"\n  {url}: {error}")
        else:
            _keep(path, bytes(packed))
            return content
    raise DatasetError(
        f"MNIST's training set could not be downloaded.{''.join(faults)}\n"
        "Pass a folder of its files with --data, or name a mirror in DIGITS_MNIST_MIRRORS."
    )


def _keep(path: Path, packed: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as staging:
            staged = Path(staging, path.name)
            staged.write_bytes(packed)
            staged.replace(path)
    except OSError as error:  # a read-only home is no reason not to train
        _log.warning("%s cannot be cached (%s). Set DIGITS_CACHE.", path, error.strerror)


def _verified(packed: bytes, checksum: str) -> bytes:
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(packed)).read(_LARGEST_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError("not a whole gzip file") from error
    if hashlib.sha256(content).hexdigest() != checksum:
        raise ValueError("does not match MNIST's checksum")
    return content


def _labelled(images: bytes, labels: bytes) -> LabelledImages:
    pixels = parse_idx("MNIST's images", images).reshape(-1, 28 * 28)
    digits = parse_idx("MNIST's labels", labels).astype(np.int64)
    digits.flags.writeable = False
    return LabelledImages(pixels, digits, DIGIT_CLASSES, DIGIT)
