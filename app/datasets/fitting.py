"""From a set as its files have it to a model's inputs."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np

from app.arrays import Floats, Labels, Pixels
from app.cores import usable_cores
from app.datasets.classes import class_positions, own_classes
from app.datasets.files import Allowance, DataFile
from app.datasets.labelled import DIGIT_CLASSES, LabelledImages, Refusal
from app.datasets.raw import RawSet
from app.errors import DigitsError, NoDigitError, SeveralDigitsError, TooLargeError
from app.imaging.decoding import EncodedImage, decode, open_image
from app.imaging.preprocessing import DIGIT, Preprocessing

# EMNIST is published in MNIST's format, but with each image stored column by column.
_EMNIST_FILE = re.compile(r"(^|/)emnist-[a-z]+-(train|test)(-images[^/]*|\.csv[^/]*)$")
_SAMPLE_IMAGES = 32  # looked at to tell what kind of set this is
_LARGEST_KEPT_SIDE = 64  # larger image files are shrunk: a first layer grows with their area
_SHRUNK_SIDE = 32
# An image's mean distance from its median shade, as a share of its greatest. The median over a
# set is under 0.16 for small pictures of digits, and 0.28 for Fashion-MNIST and CIFAR-10.
_MOST_INK = 0.22
_PREPARING_BYTES = 1024  # charged for each image that is prepared singly, however small it is
_PIXELS_PER_BYTE = 16  # a limit in bytes bounds the decoding too, at this rate
_THREADED_PIXELS = 100_000  # on smaller images, threads would only queue for the interpreter
_MAX_THREADS = 8  # each may hold a whole photo


def fit(
    raw: RawSet,
    preprocessing: Preprocessing | None,
    classes: Sequence[str] | None,
    allowance: Allowance,
    max_pixels: int,
    before_image: Callable[[], None],
) -> LabelledImages:
    """Conform a set to a model's preprocessing and classes, working out those that are None."""
    if isinstance(raw.images, np.ndarray) and _EMNIST_FILE.search(raw.name):
        raw = raw._replace(images=raw.images.swapaxes(1, 2))
    images, classes = raw.images, tuple(classes or own_classes(raw))
    digits = set(classes) <= set(DIGIT_CLASSES)
    if isinstance(images, np.ndarray):
        chosen = preprocessing or _preprocessing_for_array(images, digits=digits)
        labels = class_positions(raw, classes, by_number=images.shape[1:] == chosen.shape)
        if _is_prepared(images, chosen):
            pixels = np.ascontiguousarray(images).reshape(len(labels), -1)
            return LabelledImages(pixels, labels, classes, chosen)
        names, threads = None, 1

        def prepare(index: int) -> Pixels:
            before_image()
            return chosen.prepare_pixels(np.ascontiguousarray(images[index])).pixels

    else:
        labels = class_positions(raw, classes, by_number=False)
        opener = _Opener(allowance, max_pixels)
        chosen = preprocessing or _preprocessing_for_files(images, opener, digits=digits)
        names = [file.name for file in images]
        # A set with a limit is an upload, and a server shares its cores and memory.
        threaded = allowance.limit is None and opener.has_photos(images)
        threads = min(usable_cores(), _MAX_THREADS) if threaded else 1

        def prepare(index: int) -> Pixels:
            before_image()
            with opener.opened(images[index]) as image:
                return chosen.prepare(image).pixels

    allowance.spend(len(labels) * (math.prod(chosen.shape) + _PREPARING_BYTES), raw.name)
    return _prepare_each(prepare, threads, labels, classes, chosen, names)


class _Opener:
    """Opens a set's image files within its limits, and names the file in any error."""

    def __init__(self, allowance: Allowance, max_pixels: int) -> None:
        self._max_pixels = max_pixels
        self._pixel_limit = allowance.limit and allowance.limit * _PIXELS_PER_BYTE
        self._pixels = 0

    @contextmanager
    def opened(self, file: DataFile) -> Iterator[EncodedImage]:
        content = file.read()
        try:
            image = open_image(content, max_pixels=self._max_pixels)
            self._pixels += image.pixel_count
            if self._pixel_limit and self._pixels > self._pixel_limit:
                raise TooLargeError(
                    f"With it the set has over {self._pixel_limit:,} pixels. Send a smaller set."
                )
            yield image
        except (NoDigitError, SeveralDigitsError):
            raise
        except TooLargeError as error:
            raise TooLargeError(f"{file.name} is too large. {error}") from error
        except DigitsError as error:
            raise file.fault(f"cannot be read. {error}") from error

    def has_photos(self, files: Sequence[DataFile]) -> bool:
        for file in files[_spread(len(files))]:
            with self.opened(file) as image:
                if image.pixel_count > _THREADED_PIXELS:
                    return True
        return False


def _prepare_each(
    prepare: Callable[[int], Pixels],
    threads: int,
    labels: Labels,
    classes: tuple[str, ...],
    preprocessing: Preprocessing,
    names: Sequence[str] | None,
) -> LabelledImages:
    pixels = np.empty((len(labels), math.prod(preprocessing.shape)), np.uint8)

    def attempt(index: int) -> Pixels | Refusal:
        try:
            return prepare(index)
        except (NoDigitError, SeveralDigitsError) as error:
            name = names[index] if names else None
            return Refusal(index, name, int(labels[index]), error.code, str(error))

    kept: list[int] = []
    refusals: list[Refusal] = []
    with ThreadPoolExecutor(threads) as pool:
        indices = range(len(labels))
        results = pool.map(attempt, indices) if threads > 1 else map(attempt, indices)
        try:
            for index, result in enumerate(results):
                if isinstance(result, Refusal):
                    refusals.append(result)
                else:
                    pixels[len(kept)] = result.reshape(-1)
                    kept.append(index)
        finally:
            pool.shutdown(cancel_futures=True)  # or Ctrl-C would wait for every image
    kept_names = tuple(names[index] for index in kept) if names else None
    return LabelledImages(
        pixels[: len(kept)], labels[kept], classes, preprocessing, kept_names, tuple(refusals)
    )


def _is_prepared(images: Pixels, preprocessing: Preprocessing) -> bool:
    """An array of 28x28 digits is taken as framed, unless they are dark ink on light paper."""
    if images.shape[1:] != preprocessing.shape:
        return False
    return preprocessing.kind == "resize" or bool(np.median(_rims(images)) < 128)


def _preprocessing_for_array(images: Pixels, *, digits: bool) -> Preprocessing:
    """A framed digit leaves its rim blank. Fashion-MNIST and Kuzushiji-MNIST reach the edges."""
    if digits and images.shape[1:] == DIGIT.shape and np.median(np.ptp(_rims(images), axis=1)) < 32:
        return DIGIT
    return Preprocessing("resize", images.shape[1:])


def _rims(images: Pixels) -> Pixels:
    """The outermost pixels of a sample of grey images, [n, 2H + 2W]."""
    sample = images[_spread(len(images))]
    return np.concatenate([sample[:, 0], sample[:, -1], sample[:, :, 0], sample[:, :, -1]], axis=1)


def _preprocessing_for_files(
    files: Sequence[DataFile], opener: _Opener, *, digits: bool
) -> Preprocessing:
    thumbnail = Preprocessing("resize", (_SHRUNK_SIDE, _SHRUNK_SIDE, 3))
    sizes, thumbnails = set(), []
    for file in files[_spread(len(files))]:
        with opener.opened(file) as image:
            picture = decode(image)
            sizes.add((picture.height, picture.width))
            thumbnails.append(thumbnail.prepare_pixels(picture.pixels).pixels)
    colours = np.stack(thumbnails).reshape(len(thumbnails), -1, 3)
    size = sizes.pop()
    uniform = not sizes and max(size) <= _LARGEST_KEPT_SIDE
    # Benchmark sets are often unpacked into folders named 0 to 9, whatever they show.
    if digits and (not uniform or _ink_share(colours.mean(axis=2, dtype=np.float32)) < _MOST_INK):
        return DIGIT
    channels = (3,) if np.ptp(colours, axis=2).any() else ()
    return Preprocessing("resize", (*(size if uniform else thumbnail.shape[:2]), *channels))


def _ink_share(shades: Floats) -> float:
    distances = np.abs(shades - np.median(shades, axis=1, keepdims=True))  # [n, pixels]
    return float(np.median(distances.mean(axis=1) / distances.max(axis=1).clip(1)))


def _spread(count: int) -> slice:
    """A sample from all over a set, which is often sorted by class."""
    return slice(None, None, math.ceil(count / _SAMPLE_IMAGES))
