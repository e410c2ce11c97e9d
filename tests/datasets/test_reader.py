import bz2
import gzip
import lzma
import os
import pickle

import numpy as np
import pytest

from app.datasets.reader import read_dataset
from app.errors import DatasetError
from app.imaging.preprocessing import DIGIT, Preprocessing
from tests.datasets.layouts import (
    DIGITS,
    cifar_binary,
    cifar_python,
    contents,
    csv_rows,
    csv_text,
    expected,
    idx,
    idx_pair,
    mnist,
    noise,
    npy,
    npz,
    picture,
    tarred,
    upload,
    written,
    zipped,
)

TRAIN, TEST = mnist(30, 70), mnist(0, 30)
IMAGES, LABELS = TEST
IDX = idx_pair(*TRAIN, "train") | idx_pair(*TEST)
GZIPPED = {f"{name}.gz": gzip.compress(content) for name, content in IDX.items()}
DOTTED = {name.replace("-idx", ".idx"): content for name, content in IDX.items()}
KERAS = {"x_train": TRAIN[0], "y_train": TRAIN[1], "x_test": IMAGES, "y_test": LABELS}
TABLES = {"train.csv": csv_text(csv_rows(*TRAIN)), "test.csv": csv_text(csv_rows(*TEST))}
CIFAR = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")

BOTH_PARTS = {
    "idx": IDX,
    "idx gzipped": GZIPPED,
    "idx dotted": DOTTED,
    "idx inflated by a browser": {f"{name}.gz": content for name, content in IDX.items()},
    "idx as torchvision keeps it": {f"MNIST/raw/{n}": c for n, c in (IDX | GZIPPED).items()},
    "idx as Kaggle keeps it": DOTTED | {f"{name}/{name}": c for name, c in IDX.items()},
    "idx among previews": IDX | {"a/7.png": picture(IMAGES[0]), "b/2.png": picture(IMAGES[1])},
    "idx in a zip": {"archive.zip": zipped({f"mnist/{n}": c for n, c in GZIPPED.items()})},
    "idx in a tar.gz": {"mnist.tar.gz": gzip.compress(tarred(IDX))},
    "idx in a tar.xz": {"mnist.tar.xz": lzma.compress(tarred(IDX), preset=0)},
    "idx in a nameless zip": {"blob": zipped(IDX)},
    "npz": {"mnist.npz": npz(**KERAS)},
    "npz with more in it": {"m.npz": npz(**KERAS, mean=np.zeros(784), label_names=DIGITS)},
    "npz in a zip": {"mnist.zip": zipped({"mnist.npz": npz(**KERAS)})},
    "npz for each part": {
        "train.npz": npz(images=TRAIN[0], labels=TRAIN[1]),
        "test.npz": npz(data=IMAGES, target=LABELS),
    },
    "npz for each array": {f"{name}.npz": npz(arr_0=array) for name, array in KERAS.items()},
    "npy": {f"{name}.npy": npy(array) for name, array in KERAS.items()},
    "csv": TABLES | {"sample_submission.csv": b"ImageId,Label\n1,0\n"},
    "csv compressed": {f"mnist_{name}.bz2": bz2.compress(c) for name, c in TABLES.items()},
    "csv in zips in a zip": {
        "all.zip": zipped({f"{name}.zip": zipped({name: c}) for name, c in TABLES.items()})
    },
}


@pytest.mark.parametrize("layout", BOTH_PARTS)
def test_each_part_is_read_alike_from_a_disk_and_an_upload(layout, tmp_path):
    files = BOTH_PARTS[layout]
    folder = written(tmp_path, files)
    for part, (images, labels) in {"train": TRAIN, "test": TEST}.items():
        for dataset in (read_dataset(folder, part=part), upload(files, part)):
            assert dataset.preprocessing == DIGIT
            assert (dataset.pixels.dtype, dataset.labels.dtype) == (np.uint8, np.int64)
            assert np.array_equal(dataset.pixels, images.reshape(-1, 784))
            assert [dataset.classes[label] for label in dataset.labels] == list(map(str, labels))


def test_naming_one_file_of_a_pair_means_the_pair(tmp_path):
    folder = written(tmp_path, GZIPPED)
    dataset = read_dataset(folder / "train-images-idx3-ubyte.gz", part="test")
    assert contents(dataset) == expected(*TRAIN)


def test_idx_files_are_recognised_whatever_they_are_called():
    assert contents(upload({"b": idx(IMAGES), "a.bin": idx(LABELS)})) == expected(*TEST)


@pytest.mark.parametrize(
    "images",
    [
        IMAGES / 255,
        (IMAGES / 255).astype(np.float16),
        IMAGES.astype(">f4"),
        IMAGES.astype(np.int64),
        IMAGES.reshape(-1, 784),
        IMAGES[..., None],
        IMAGES[:, None],
        np.asfortranarray(IMAGES),
    ],
    ids=["fractions", "half", "big-endian", "int64", "flat", "NHW1", "N1HW", "fortran"],
)
def test_arrays_of_pixels_as_people_save_them(images):
    assert contents(upload({"s.npz": npz(x_test=images, y_test=LABELS)})) == expected(*TEST)


@pytest.mark.parametrize(
    "labels",
    [LABELS[:, None], np.eye(10)[LABELS], LABELS * 1.0, LABELS.astype(str), LABELS.astype("S")],
    ids=["column", "one-hot", "floats", "text", "bytes"],
)
def test_arrays_of_labels_as_people_save_them(labels):
    assert contents(upload({"s.npz": npz(x_test=IMAGES, y_test=labels)})) == expected(*TEST)


def test_emnists_images_are_set_upright():
    files = idx_pair(IMAGES.swapaxes(1, 2), LABELS, "gzip/emnist-digits-test")
    assert contents(upload(files)) == expected(*TEST)


def test_binarised_pixels_are_black_and_white():
    dataset = upload(idx_pair(IMAGES > 127, LABELS))
    assert np.array_equal(dataset.pixels, np.where(IMAGES > 127, 255, 0).reshape(-1, 784))


@pytest.mark.parametrize(
    "images", [255 - IMAGES, IMAGES.repeat(2, 1).repeat(2, 2)], ids=["dark on light", "larger"]
)
def test_arrays_of_unframed_digits_are_framed_for_a_digit_model(images):
    dataset = upload(idx_pair(images, LABELS), preprocessing=DIGIT, classes=DIGITS)
    framed = [DIGIT.prepare_pixels(image).pixels.ravel() for image in images]
    assert np.array_equal(dataset.pixels, framed)
    assert np.median(dataset.pixels) == 0


def test_a_set_that_fills_its_frame_is_not_taken_for_digits():
    dataset = upload(idx_pair(noise(30, 28, 28), LABELS))
    assert dataset.preprocessing == Preprocessing("resize", (28, 28))


def test_kaggles_fashion_mnist_gets_its_class_names():
    dataset = upload({"fashion-mnist_test.csv": csv_text(csv_rows(noise(2, 28, 28), [7, 0]))})
    assert [dataset.classes[label] for label in dataset.labels] == ["Sneaker", "T-shirt/top"]
    assert len(dataset.classes) == 10


def test_numbers_are_positions_among_a_models_named_classes():
    images, model = noise(3, 32, 32, 3), Preprocessing("resize", (32, 32, 3))
    files = {"c.npz": npz(x_test=images.transpose(0, 3, 1, 2), y_test=[[9], [0], [3]])}
    dataset = upload(files, preprocessing=model, classes=CIFAR)
    assert contents(dataset) == expected(images, ["truck", "airplane", "cat"])
    with pytest.raises(DatasetError, match="unknown label '0'"):
        upload(IDX, preprocessing=model, classes=CIFAR)


@pytest.mark.parametrize(("suffix", "write"), [(".bin", cifar_binary), ("", cifar_python)])
def test_cifar_batches(suffix, write):
    images, labels = noise(6, 32, 32, 3), np.array([3, 8, 8, 0, 6, 1])
    names = np.array(CIFAR)[labels]
    batches = {
        f"cifar/{name}{suffix}": write(images[start : start + 2], labels[start : start + 2])
        for name, start in {"data_batch_1": 0, "data_batch_2": 2, "test_batch": 4}.items()
    }
    files = {"cifar.tar.gz": gzip.compress(tarred(batches | {"cifar/readme.html": b"<html>"}))}
    training = upload(files, "train")
    assert contents(training) == expected(images[:4], names[:4])
    assert (training.classes, training.preprocessing) == (
        CIFAR,
        Preprocessing("resize", (32, 32, 3)),
    )
    assert contents(upload(files, classes=CIFAR[::-1])) == expected(images[4:], names[4:])
    assert contents(upload(files, classes=DIGITS)) == expected(images[4:], labels[4:])


@pytest.mark.parametrize(
    "meta",
    [
        {"batches.meta.txt": b"hen\r\nfox\r\n\r\n"},
        {"batches.meta": pickle.dumps({b"label_names": [b"hen", b"fox"]})},
    ],
)
def test_cifar_batches_take_the_class_names_beside_them(meta):
    images = noise(2, 32, 32, 3)
    dataset = upload({"test_batch.bin": cifar_binary(images, [1, 0])} | meta)
    assert contents(dataset) == expected(images, ["fox", "hen"])


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_pickled_code_is_never_run(tmp_path):
    payload = MakesFolder(tmp_path / "ran")
    with pytest.raises(DatasetError, match=r"test_batch cannot be read.*mkdir"):
        upload({"test_batch": pickle.dumps({"data": payload})})
    with pytest.raises(DatasetError, match=r"s\.npz/x_test\.npy holds Python objects"):
        upload({"s.npz": npz(x_test=np.array([payload]), y_test=[1])})
    assert not (tmp_path / "ran").exists()


IMAGES_FILE, LABELS_FILE = idx_pair(*TEST)
GOOD = idx_pair(*TEST)
COLOURS = noise(2, 32, 32, 3)
FAULTS = {
    "images-idx3-ubyte.gz is an HTML": {
        f"{IMAGES_FILE}.gz": b"\n<!DOCTYPE html><title>403</title>",
        LABELS_FILE: idx(LABELS),
    },
    "mnist.gz is an HTML": {"mnist.gz": gzip.compress(b"<html>")},
    "mnist.zip is an HTML": {"mnist.zip": b"<html>"},
    "train.csv is a Git LFS pointer": {"train.csv": b"version https://git-lfs.github.com/spec/v1"},
    "labels-idx1-ubyte is empty": GOOD | {LABELS_FILE: b""},
    "images-idx3-ubyte is truncated.* 30 x 28 x 28": GOOD | {IMAGES_FILE: idx(IMAGES)[:-1]},
    "images-idx3-ubyte is truncated within": GOOD | {IMAGES_FILE: idx(IMAGES)[:9]},
    "images-idx3-ubyte is truncated. Down": GOOD | {IMAGES_FILE: gzip.compress(idx(IMAGES))[:900]},
    "images-idx3-ubyte is damaged": GOOD
    | {IMAGES_FILE: gzip.compress(idx(IMAGES))[:-8] + bytes(8)},
    "images-idx3-ubyte disagrees with itself": GOOD | {IMAGES_FILE: idx(IMAGES) + b"\0"},
    "images-idx3-ubyte is not an IDX": GOOD | {IMAGES_FILE: b"Not Found"},
    "images-idx3-ubyte holds no images": idx_pair(IMAGES[:0], LABELS[:0]),
    "has 30 images, but t10k-labels-idx1-ubyte has 29": idx_pair(IMAGES, LABELS[1:]),
    "images-idx3-ubyte comes without its labels": {IMAGES_FILE: idx(IMAGES)},
    "labels-idx1-ubyte, image 30 has the unknown label '42'": idx_pair(
        IMAGES, np.append(LABELS[1:], 42)
    ),
    "could both be the set's images": GOOD | {f"b/{n}": c for n, c in idx_pair(*TRAIN).items()},
    "y.npy, image 1 has the label '-1'": {"s.npz": npz(x=IMAGES, y=LABELS * 0 - 1)},
    "y.npy, image 1 has the label '0.5'": {"s.npz": npz(x=IMAGES, y=LABELS * 0 + 0.5)},
    "x.npy has pixels from -1 to 1": {"s.npz": npz(x=IMAGES / 127.5 - 1, y=LABELS)},
    "x.npy has pixels from nan": {"s.npz": npz(x=IMAGES * np.nan, y=LABELS)},
    r"x.npy holds images of shape \(3072,\)": {"s.npz": npz(x=COLOURS.reshape(2, -1), y=[0, 1])},
    "s.npz is truncated or damaged": {"s.npz": npz(**KERAS)[:-30]},
    "s.tar is truncated or damaged": {"s.tar": tarred(GOOD)[: 512 + 46 * 512]},
    "test_batch.bin is truncated": {"test_batch.bin": cifar_binary(COLOURS, [0, 1])[:-1]},
    "test_batch.bin gives image 2 the unknown label 10": {
        "test_batch.bin": cifar_binary(COLOURS, [0, 10])
    },
    "test_batch cannot be read.* truncated": {"test_batch": cifar_python(COLOURS, [0, 1])[:-9]},
    "test_batch has 2 images but 1 labels": {"test_batch": cifar_python(COLOURS, [0])},
    "no labelled set in notes.txt": {"notes.txt": b"Nothing here."},
    "no labelled set in an empty upload": {},
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_told_with_its_file_and_cause(message):
    with pytest.raises(DatasetError, match=message):
        upload(FAULTS[message])


def test_a_missing_path_is_named(tmp_path):
    with pytest.raises(DatasetError, match=r"absent cannot be read \(No such file"):
        read_dataset(tmp_path / "absent", part="test")


def test_a_path_may_be_a_string(tmp_path):
    written(tmp_path, IDX)
    assert len(read_dataset(str(tmp_path), part="test")) == len(LABELS)
