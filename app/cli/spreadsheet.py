"""CSV whose cells stay what they are when a spreadsheet opens it."""

import csv
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from app.datasets.files import IMAGE_SUFFIXES, printable
from app.errors import BadValueError

STANDARD_OUTPUT = Path("-")

# A cell also starts after a semicolon, where that is the local list separator.
_FORMULA = re.compile(r'(^|(?<=;))(?=[\s"]*[=+@-])')
_NUMBER_OR_DATE = re.compile(r"[0-9.,][0-9.,:/ eE+-]*")
_SAFE_NUMBER = re.compile(r"0|[1-9][0-9]{0,10}")  # a longer one is shown as 1.23E+11


def as_text(value: str) -> str:
    """Put an apostrophe before a formula, and before 00501 or 12-5, which would be altered."""
    text = _FORMULA.sub("'", printable(value))
    return (
        f"'{text}" if _NUMBER_OR_DATE.fullmatch(text) and not _SAFE_NUMBER.fullmatch(text) else text
    )


@contextmanager
def open_sheet(
    path: Path, columns: Sequence[str]
) -> Iterator[Callable[[Mapping[str, object]], None]]:
    """Give a function that writes those columns of a mapping as a row."""
    if path.name.lower().endswith(IMAGE_SUFFIXES):  # as in `--csv *.png`, which would lose one
        raise BadValueError(f"--csv takes the file to write, and {path} is an image's name.")
    # Without the byte order mark, Excel garbles every letter beyond ASCII.
    with (
        nullcontext(sys.stdout)
        if path == STANDARD_OUTPUT
        else path.open("w", encoding="utf-8-sig", newline="")
    ) as file:
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        writer.writerow(columns)

        def write(row: Mapping[str, object]) -> None:
            cells = (row.get(column, "") for column in columns)
            writer.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in cells)

        yield write
