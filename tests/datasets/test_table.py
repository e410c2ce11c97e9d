import io

import numpy as np
import pytest

from app.errors import DatasetError
from tests.datasets.layouts import DIGITS, contents, csv_rows, csv_text, expected, mnist, upload

IMAGES, LABELS = mnist(0, 12)
ROWS = csv_rows(IMAGES, LABELS)
HEADER, *BODY = ROWS
FRACTIONS = csv_rows((IMAGES / 255).round(4), LABELS, header=False)
BY_NAME = np.argsort(HEADER)


def saved_by_numpy():
    buffer = io.BytesIO()
    np.savetxt(buffer, BODY, header=" ".join(HEADER))
    return buffer.getvalue()


SPELLINGS = {
    "Kaggle's": csv_text(ROWS),
    "no header": csv_text(BODY),
    "no last newline": csv_text(BODY).rstrip(),
    "Excel's": b"\xef\xbb\xbf" + csv_text(ROWS, ";", "\r\n"),
    "Excel's with no header": b"\xef\xbb\xbf" + csv_text(BODY, ";", "\r\n"),
    "Excel's hint": b"sep=;\n" + csv_text(ROWS, ";"),
    "old Mac": csv_text(ROWS, ",", "\r"),
    "tabs": csv_text(ROWS, "\t"),
    "spaced": csv_text(ROWS, ", "),
    "quoted": csv_text([[f'"{cell}"' for cell in row] for row in ROWS]),
    "padded": b"Digits, spring,,,\n,,,\n" + csv_text(ROWS, ",", ",,\n\n"),
    "indented": csv_text([["", *row] for row in BODY]),
    "fractions": csv_text(FRACTIONS),
    "decimal commas": csv_text(FRACTIONS, ";").replace(b".", b","),
    "pandas' index": csv_text([[n or "", *row] for n, row in enumerate(ROWS)]),
    "pandas' numbered columns": csv_text([range(785), *BODY]),
    "label last": csv_text([[*row[1:], row[0]] for row in ROWS]),
    "notes": csv_text([[*HEADER, "writer"], *([*row, '"Ann, B."'] for row in BODY)]),
    "columns sorted by name": csv_text(np.array(ROWS)[:, BY_NAME]),
    "two files joined": csv_text(ROWS[:5]) + csv_text([HEADER, *ROWS[5:]]),
    "np.savetxt": saved_by_numpy(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_as_people_save_it(spelling):
    assert contents(upload({"digits.csv": SPELLINGS[spelling]})) == expected(IMAGES, LABELS)


@pytest.mark.parametrize("header", [True, False])
def test_classes_may_have_names(header):
    names = ["odd" if label % 2 else "even" for label in LABELS]
    dataset = upload({"digits.csv": csv_text(csv_rows(IMAGES, names, header=header))})
    assert contents(dataset) == expected(IMAGES, names)


def test_the_scale_of_pixels_is_judged_over_the_whole_of_a_long_table():
    images, labels = mnist(0, 1500)
    images = np.concatenate([images[:1400] > 127, images[1400:]])
    dataset = upload({"digits.csv": csv_text(csv_rows(images, labels), newline="\r\n")})
    assert np.array_equal(dataset.pixels, images.reshape(-1, 784))
    assert np.array_equal(dataset.labels, labels)


def test_kaggles_download_trains_and_says_why_it_cannot_be_evaluated():
    files = {"train.csv": csv_text(ROWS), "test.csv": csv_text([row[1:] for row in ROWS])}
    assert contents(upload(files, "train")) == expected(IMAGES, LABELS)
    with pytest.raises(DatasetError, match=r"^test\.csv has 784 columns of pixels and no labels"):
        upload(files)


def with_cell(line, column, value):
    rows = [list(row) for row in ROWS]
    rows[line - 1][column - 1] = value
    return csv_text(rows)


FAULTS = {
    "has 'n/a' on line 3, column 9": with_cell(3, 9, "n/a"),
    "has '' on line 3, column 9": with_cell(3, 9, ""),
    "has 'nan' on line 3, column 9": with_cell(3, 9, "nan"),
    "has '256' on line 13, column 2": with_cell(13, 2, 256),
    "has '-1' on line 2, column 785": with_cell(2, 785, -1),
    "line 4 has the unknown label '12'": with_cell(4, 1, 12),
    "line 4 has the label ''": with_cell(4, 1, ""),
    "has 786 columns on line 5, and 785 on line 1": with_cell(5, 9, "0,0"),
    "has 735 columns on line 13.* truncated": csv_text(ROWS)[:-101],
    "has 700 columns on line 1": csv_text([row[:700] for row in BODY]),
    "labels in the last column": csv_text([[*row[1:], row[0]] for row in BODY]),
    "has a header and no images": csv_text([HEADER]),
    "is not UTF-8": csv_text(ROWS).decode().encode("utf-16"),
    "is not a table of images": b"file,label\na.png,7\n",
    "has a line of over": b"0," * 2**20,
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_told_with_its_place(message):
    with pytest.raises(DatasetError, match=rf"^digits\.csv.*{message}"):
        upload({"digits.csv": FAULTS[message]}, classes=DIGITS)
