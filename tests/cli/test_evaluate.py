import json

import numpy as np
from PIL import Image

from tests.datasets.layouts import class_folders, mnist, photo, picture, written, zipped


def without_time(report):
    return {key: value for key, value in report.items() if key != "seconds"}


def test_mnists_report_is_the_body_of_the_route(digits, server):
    report = json.loads(digits("evaluate", "--json").stdout)
    assert report["total"] == np.sum(report["confusion_matrix"]) == 10_000
    assert report["accuracy"] > 0.984
    assert without_time(report) == without_time(server.client.get("/evaluate").json())


def test_a_zip_of_photos_is_scored_as_it_is_when_uploaded(digits, server, tmp_path):
    images, labels = mnist(0, 4)
    files = class_folders(images, labels, encode=photo) | {
        "3/really-7.png": photo(images[0]),
        "3/blank.png": picture(np.full((40, 40), 255, np.uint8)),
    }
    written(tmp_path, {"set.zip": zipped(files)})
    report = json.loads(digits("evaluate", "--data", "set.zip", "--json").stdout)
    assert (report["correct"], report["refused"], report["total"]) == (4, 1, 6)
    reply = server.client.post("/evaluate", files={"files": ("set.zip", zipped(files))})
    assert without_time(report) == without_time(reply.json())

    pictures = ["--confusion-matrix", "out/matrix.png", "--mistakes", "out/mistakes.png"]
    printed = digits("evaluate", "--data", "set.zip", *pictures).stdout
    assert "66.67% correct (4 of 6)" in printed
    assert "set.zip/3/really-7.png: 3 read as 7" in printed
    assert "set.zip/3/blank.png" in printed
    for name in pictures[1::2]:
        with Image.open(tmp_path / name) as saved:
            assert np.ptp(saved.convert("L")) > 100


def test_a_mistake_gets_one_message(digits, tmp_path):
    written(tmp_path, {"t10k-images-idx3-ubyte.gz": b"<html>Forbidden</html>"})
    result = digits("evaluate", "--data", ".", "--json", succeeds=False)
    assert "t10k-images-idx3-ubyte.gz is an HTML" in result.stderr
    assert not result.stdout
    assert "sheet.txt" in digits("evaluate", "--mistakes", "sheet.txt", succeeds=False).stderr
