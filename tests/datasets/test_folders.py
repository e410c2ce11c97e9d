import unicodedata

import numpy as np
import pytest

from app.datasets.reader import read_dataset
from app.errors import DatasetError
from app.imaging.decoding import open_image
from app.imaging.preprocessing import DIGIT, Preprocessing
from tests.datasets.layouts import (
    DIGITS,
    class_folders,
    contents,
    expected,
    mnist,
    noise,
    photo,
    picture,
    upload,
    written,
    zipped,
)

COLOURS, NAMES = noise(6, 8, 8, 3), ["cat", "train", "dog", "cat", "train", "dog"]
PLAIN = class_folders(COLOURS, NAMES)
CLUTTER = {
    ".DS_Store": b"\0\0\0\1Bud1",
    "cat/._0.png": b"\0\5\26\7",
    "__MACOSX/cat/0.png": b"\0\5\26\7",
    "dog/Thumbs.db": b"\xd0\xcf",
    "dog/.ipynb_checkpoints/2.png": picture(COLOURS[0]),
    "labels.csv": b"file,label\n0.png,cat\n",
    "mean.npy": b"\x93NUMPY",
    "preview.png": picture(COLOURS[0]),
}
ONE_PART = {
    "plain": PLAIN,
    "cluttered": PLAIN | CLUTTER,
    "nested": class_folders(COLOURS, NAMES, "export/pets/"),
    "upper case": {name.replace(".png", ".PNG"): c for name, c in PLAIN.items()},
    "Finder's zip": {"pets.zip": zipped({f"pets/{n}": c for n, c in (PLAIN | CLUTTER).items()})},
    "Windows' zip": {"p.ZIP": zipped({n.replace("/", "\\"): c for n, c in PLAIN.items()})},
    "escaping zip": {"p.zip": zipped(class_folders(COLOURS, NAMES, "/../../"))},
    "a zip a class": {
        f"{label}.zip": zipped({n[-5:]: c for n, c in PLAIN.items() if n.startswith(label)})
        for label in NAMES
    },
}


@pytest.mark.parametrize("layout", ONE_PART)
def test_class_folders_as_people_keep_them(layout, tmp_path):
    files = ONE_PART[layout]
    folder = written(tmp_path, files)
    before = sorted(tmp_path.rglob("*"))
    for dataset in (read_dataset(folder, part="train"), upload(files)):
        assert contents(dataset) == expected(COLOURS, NAMES)
        assert dataset.classes == ("cat", "dog", "train")
        assert dataset.preprocessing == Preprocessing("resize", (8, 8, 3))
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("train", "test"),
    [("train", "test"), ("set/Training", "set/Testing"), ("trainingSet/trainingSet", "val")],
)
def test_a_test_part_lacking_classes_is_matched_to_the_model_by_name(train, test):
    files = class_folders(COLOURS[:4], NAMES[:4], f"{train}/")
    files |= class_folders(COLOURS[4:], ["Train", "dog"], f"{test}/")
    training = upload(files, "train")
    assert contents(training) == expected(COLOURS[:4], NAMES[:4])
    testing = upload(files, classes=training.classes)
    assert testing.classes == training.classes
    assert contents(testing) == expected(COLOURS[4:], NAMES[4:])


def test_photos_of_digits_are_framed_as_predict_frames_them():
    images, labels = mnist(0, 12)
    files = class_folders(images, labels, encode=photo)
    dataset = upload(files, "train")
    assert dataset.preprocessing == DIGIT
    frames = [DIGIT.prepare(open_image(c, max_pixels=10**6)).pixels for c in files.values()]
    assert contents(dataset) == expected(frames, labels)


def test_large_photos_come_back_in_order_from_every_core(tmp_path):
    shades = range(0, 240, 20)
    images = [np.full((400, 300), shade, np.uint8) for shade in shades]
    dataset = read_dataset(written(tmp_path, class_folders(images, "aaaaaabbbbbb")), part="train")
    assert dataset.preprocessing == Preprocessing("resize", (32, 32))
    assert dataset.pixels[:, 0].tolist() == list(shades)


def test_folders_numbered_like_digits_are_told_apart_by_what_they_show():
    images, labels = mnist()
    assert upload(class_folders(images, labels)).preprocessing == DIGIT
    filled = upload(class_folders(noise(30, 28, 28), labels))
    assert filled.preprocessing == Preprocessing("resize", (28, 28))


def test_digit_folders_may_be_under_or_over_each_writers():
    images, labels = mnist(0, 6)
    writers = ["ann", "bo"] * 3
    for pattern in ("{writer}/{label}", "{label}/{writer}", "0{label}"):
        folders = [pattern.format(writer=w, label=n) for w, n in zip(writers, labels, strict=True)]
        dataset = upload(class_folders(images, folders))
        assert [dataset.classes[label] for label in dataset.labels] == list(map(str, labels))


def test_a_named_class_may_have_folders_of_its_own():
    dataset = upload(class_folders(COLOURS[:3], ["cat/tabby", "cat/manx", "dog/pug"]))
    assert contents(dataset) == expected(COLOURS[:3], ["cat", "cat", "dog"])


def test_one_class_folder_can_be_evaluated_alone(tmp_path):
    folder = written(tmp_path, {"7/a.png": picture(mnist()[0][0])})
    dataset = read_dataset(folder / "7", part="test", preprocessing=DIGIT, classes=DIGITS)
    assert (dataset.labels.tolist(), dataset.names) == ([7], ("7/a.png",))


def test_an_image_without_a_digit_is_set_aside():
    images, _ = mnist()
    blank = picture(np.full((50, 50), 255, np.uint8))
    dataset = upload({"7/a.png": photo(images[0]), "7/b.png": blank, "2/c.png": photo(images[1])})
    assert dataset.names == ("7/a.png", "2/c.png")
    [refusal] = dataset.refusals
    assert refusal[:4] == (1, "7/b.png", dataset.classes.index("7"), "no_digit")
    with pytest.raises(DatasetError, match=r"No image of the set could be framed\. 1/a\.png"):
        upload({"1/a.png": blank, "2/a.png": blank}, "train", preprocessing=DIGIT)


def test_finders_accents_match_a_models():
    split = unicodedata.normalize("NFD", "café").encode()
    archive = zipped(class_folders(COLOURS[:2], ["x" * len(split), "tea"]))
    dataset = upload({"s.zip": archive.replace(b"x" * len(split), split)}, classes=["tea", "café"])
    assert contents(dataset) == expected(COLOURS[:2], ["café", "tea"])


def test_links_are_followed_but_not_in_circles(tmp_path):
    written(tmp_path / "elsewhere", PLAIN)
    (tmp_path / "set").mkdir()
    for name in set(NAMES):
        (tmp_path / "set" / name).symlink_to(tmp_path / "elsewhere" / name)
    (tmp_path / "set" / "cat" / "again").symlink_to(tmp_path / "set")
    assert contents(read_dataset(tmp_path / "set", part="test")) == expected(COLOURS, NAMES)


PNG = picture(COLOURS[0])
FAULTS = {
    r"cat/9\.png cannot be read": PLAIN | {"cat/9.png": PNG[:-40]},
    r"cat/9\.png is an HTML": PLAIN | {"cat/9.png": b"<html>"},
    r"fox/9\.png has the unknown label 'fox'. The classes are: cat": PLAIN | {"fox/9.png": PNG},
    r"\\x1b\[2J/9\.png has the unknown label": PLAIN | {"\x1b[2J/9.png": PNG},
    r"a\.png has no known label": {"a.png": PNG, "b.png": PNG},
    r"test/a\.png has no known label": class_folders(COLOURS, NAMES, "train/")
    | {"test/a.png": PNG},
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_told_with_its_file_and_cause(message):
    with pytest.raises(DatasetError, match=message):
        upload(FAULTS[message], classes=["cat", "dog", "train"])
