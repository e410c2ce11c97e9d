"""CSV in Kaggle's layout: a row for each image, with its label and then its pixels."""

import codecs
import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, dropwhile
from typing import NamedTuple

import numpy as np

from app.arrays import Floats, Pixels
from app.datasets.files import DataFile, natural_order
from app.datasets.parts import Part, choose_part, part_named_by
from app.datasets.raw import (
    RawLabels,
    RawSet,
    check_class_count,
    image_shape,
    is_fraction,
    is_square,
    label_text,
    to_pixels,
)
from app.errors import DatasetError

TABLE_SUFFIXES = (".csv", ".tsv")

_DELIMITERS = ",;\t|"
_LABEL_HEADING = re.compile(r"labels?|class|target|digit|category|y")
_INDEX_HEADING = re.compile(r"|unnamed: \d+|index|#|(image|row)?[ _]?id")
_DECIMAL_COMMA = re.compile(r"(?<=\d),(?=\d)")
_PIXEL_RUN = re.compile(rb'(?:[,;\t| ][" ]{0,3}[0-9][0-9.eE+-]{0,30}"?){15}')
_LONGEST_LINE = 2**20  # characters
_LINE_BYTES = 64  # what a line costs, however short it is


class _Line(NamedTuple):
    number: int
    text: str


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    width: int
    label_column: int
    pixel_columns: Sequence[int]
    first_line: int  # the header, or else the first image
    header: str | None


def is_pixel_table(file: DataFile) -> bool:
    """Tell a table of images from a list of file names, or Kaggle's sample submission."""
    try:
        return _PIXEL_RUN.search(file.head()) is not None
    except DatasetError:  # reading it will say why, unless there is a better set beside it
        return False


def read_table(files: Sequence[DataFile], part: Part) -> RawSet:
    file, *others = choose_part(files, [part_named_by(file.parts) for file in files], part)
    if others:
        raise DatasetError(f"{file.name} and {others[0].name} could both be the set. Give one.")
    blocks = _blocks_of_lines(file)
    first_block = next(filter(None, blocks), [])
    layout = _find_layout(file, first_block)
    shape = image_shape(file, (len(layout.pixel_columns),))
    rows = _Rows(file, layout)
    for lines in chain([first_block], blocks):
        rows.add(lines)
    return RawSet(rows.pixels().reshape(-1, *shape), rows.labels(), file.name)


def _blocks_of_lines(file: DataFile) -> Iterator[list[_Line]]:
    """The lines that hold anything, a megabyte at a time: text is far larger than its pixels."""
    text = codecs.getincrementaldecoder("utf-8-sig")("replace")
    decoder = io.IncrementalNewlineDecoder(text, translate=True)
    number, unfinished = 1, ""
    for chunk in chain(file.chunks(), [b"\n"]):
        if b"\0" in chunk:
            raise file.fault("is not UTF-8 text. Save it as CSV UTF-8.")
        *lines, unfinished = (unfinished + decoder.decode(chunk)).split("\n")
        if len(unfinished) > _LONGEST_LINE:
            raise file.fault(f"has a line of over {_LONGEST_LINE:,} characters.")
        file.allowance.spend(_LINE_BYTES * len(lines), file.name)
        # Spreadsheets pad short rows, and blank ones, with delimiters.
        trimmed = (line.rstrip(f"{_DELIMITERS} \x1a").lstrip(" \ufeff") for line in lines)
        yield [_Line(*line) for line in enumerate(trimmed, start=number) if line[1]]
        number += len(lines)


def _find_layout(file: DataFile, lines: Sequence[_Line]) -> _Layout:
    opening = [_Line(number, text.removeprefix("# ")) for number, text in lines[:20]]  # np.savetxt
    counts = {
        mark: max((line.text.count(mark) for line in opening), default=0) for mark in _DELIMITERS
    }
    # Where a comma is the decimal mark, a row has as many of them as it has delimiters.
    delimiter = max(counts, key=lambda mark: counts[mark] / (2 if mark == "," else 1))
    if counts[delimiter] < 4:
        delimiter = " "
    rows = [(line, _cells(file, line, delimiter)) for line in opening]
    widest = max((len(cells) for _, cells in rows), default=0)
    for line, cells in rows:
        if 2 * len(cells) > widest >= 5 or (len(cells) >= 5 and all(map(_is_number, cells))):
            return _layout_from(file, line, cells, delimiter)  # anything above it is a title
    raise file.fault("is not a table of images: each row should be a label and then pixels.")


def _layout_from(file: DataFile, line: _Line, cells: list[str], delimiter: str) -> _Layout:
    headings = [cell.casefold() for cell in cells]
    named = [column for column, text in enumerate(headings) if _LABEL_HEADING.fullmatch(text)]
    is_header = _is_header(headings)
    if is_header:
        columns = [n for n, text in enumerate(headings) if not _INDEX_HEADING.fullmatch(text)]
    else:  # a sheet may start a few columns in
        columns = list(dropwhile(lambda column: not cells[column], range(len(cells))))
    if is_header and named:
        label_column = named[0]
        columns.remove(label_column)
        if not is_square(len(columns)):  # then there are notes beside the numbered pixels
            columns = [column for column in columns if re.search("[0-9]", headings[column])]
    elif is_square(len(columns)):
        raise file.fault(
            f"has {len(columns):,} columns of pixels and no labels, as Kaggle's test.csv has. "
            "Give a table with a label column, such as train.csv."
        )
    else:
        label_column, *columns = columns or [0]
    if not is_square(len(columns)):
        raise file.fault(
            f"has {len(cells):,} columns on line {line.number:,}, which are not a label and the "
            "pixels of a square image. MNIST's rows have 785."
        )
    # Sorting a table's columns by name leaves pixel10 before pixel2.
    if is_header and len({re.sub("[0-9]+", "0", headings[column]) for column in columns}) == 1:
        columns.sort(key=lambda column: natural_order(headings[column]))
    header = line.text if is_header else None
    return _Layout(delimiter, len(cells), label_column, columns, line.number, header)


def _is_header(headings: Sequence[str]) -> bool:
    """An image's row has one word at most, its class. pandas heads columns 0, 1, 2 by default."""
    numbers = [heading for heading in headings if _is_number(heading)]
    words = sum(map(bool, headings)) - len(numbers)
    counting = ([str(n) for n in range(start, start + len(numbers))] for start in (0, 1))
    return words > len(numbers) or numbers in counting


class _Rows:
    """Gathers the table's images as bytes, block by block."""

    def __init__(self, file: DataFile, layout: _Layout) -> None:
        self._file, self._layout = file, layout
        self._pixels = io.BytesIO()
        self._fractional: list[slice] = []  # the blocks in which no pixel is above 1
        self._codes: list[int] = []
        self._positions: dict[str, int] = {}  # by label, as it is spelt
        self._origins: list[str] = []

    def add(self, lines: Sequence[_Line]) -> None:
        layout = self._layout
        first_image = layout.first_line + (layout.header is not None)
        lines = [
            line for line in lines if line.number >= first_image and line.text != layout.header
        ]
        if not lines:
            return
        labels, values = self._parse(lines)
        for line, label in zip(lines, labels, strict=True):
            if label not in self._positions:
                self._positions[label] = len(self._origins)
                self._origins.append(f"{self._file.name}, line {line.number:,}")
                check_class_count(self._file, len(self._origins))
        start = len(self._codes)
        self._codes += [self._positions[label] for label in labels]
        if fractions := is_fraction(values.max()):
            self._fractional.append(slice(start, len(self._codes)))
        self._pixels.write(to_pixels(values, fractions=fractions).tobytes())

    def pixels(self) -> Pixels:
        if not self._codes:
            raise self._file.fault("has a header and no images.")
        pixels = np.frombuffer(self._pixels.getbuffer(), np.uint8).reshape(len(self._codes), -1)
        if sum(block.stop - block.start for block in self._fractional) < len(pixels):
            for block in self._fractional:  # these were merely very dark
                pixels[block] = pixels[block] > 127
        # With the label last, a corner that is always blank would be read as the label 0.
        all_zero = self._layout.header is None and set(map(label_text, self._positions)) == {"0"}
        if all_zero and pixels[:, -1].any() and not pixels[:, 0].any():
            raise self._file.fault(
                "seems to have its labels in the last column. Move them to the first, or add "
                "a header that calls their column `label`."
            )
        return pixels

    def labels(self) -> RawLabels:
        texts = [label_text(label) for label in self._positions]
        return RawLabels(np.array(self._codes, np.int64), texts, self._origins)

    def _parse(self, lines: Sequence[_Line]) -> tuple[list[str], Floats]:
        layout = self._layout
        texts = [line.text for line in lines]
        if layout.delimiter != ",":
            texts = [_DECIMAL_COMMA.sub(".", text) if "," in text else text for text in texts]
        labels: list[str] = []

        def keep_label(cell: str) -> int:
            labels.append(cell)
            return 0

        others = set(range(layout.width)).difference(layout.pixel_columns)
        converters: dict[int | str, Callable[[str], int]] = dict.fromkeys(others, len)
        converters[layout.label_column] = keep_label
        try:
            table = np.loadtxt(
                texts,
                np.float32,
                comments=None,
                delimiter=layout.delimiter.strip(" ") or None,
                quotechar='"',
                converters=converters,
                ndmin=2,
                encoding=None,
            )
            if table.shape == (len(lines), layout.width):
                values = table.take(layout.pixel_columns, axis=1)
                if 0 <= values.min() <= values.max() <= 255:
                    return labels, values
        except ValueError:
            pass
        raise self._first_fault(lines)

    def _first_fault(self, lines: Sequence[_Line]) -> DatasetError:
        file, layout = self._file, self._layout
        for line in lines:
            cells = _cells(file, line, layout.delimiter)
            if len(cells) != layout.width:
                return file.fault(
                    f"has {len(cells):,} columns on line {line.number:,}, and {layout.width:,} on "
                    f"line {layout.first_line:,}. Is it truncated, or is that line not an image?"
                )
            for column in layout.pixel_columns:
                if not (_is_number(cells[column]) and 0 <= float(cells[column]) <= 255):
                    return file.fault(
                        f"has {cells[column][:40]!r} on line {line.number:,}, column "
                        f"{column + 1:,}. A pixel is a number from 0 to 255, or from 0 to 1."
                    )
        return file.fault(f"has a stray quote or sign on line {lines[0].number:,} or soon after.")


def _cells(file: DataFile, line: _Line, delimiter: str) -> list[str]:
    text = line.text if delimiter == "," else _DECIMAL_COMMA.sub(".", line.text)
    try:
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise file.fault(f"is not CSV: see line {line.number:,}.") from error
    return [cell.strip() for cell in cells]


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True
