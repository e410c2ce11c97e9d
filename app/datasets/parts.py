"""Telling the training part of a set from its test part, by the names of files and folders."""

import re
from collections.abc import Sequence
from typing import Literal, TypeVar

Part = Literal["train", "test"]

_T = TypeVar("_T")
_MARK = re.compile(
    r"(?<![a-z])(?:(?P<train>train(?:ing)?|data_batch)|(?P<test>test(?:ing)?|t10k)"
    r"|(?P<validation>val(?:id(?:ation)?)?))(?:set|data|images|labels)?(?![a-z])"
)
# A set with only one part is used as it is: whoever names it has made the choice.
_PREFERENCES = {
    "train": ("train", None, "validation", "test"),
    "test": ("test", "validation", None, "train"),
}


def part_named_by(names: Sequence[str]) -> str | None:
    """The part that a path speaks of. Its innermost name counts: test.zip may hold train.csv."""
    for name in reversed(names):
        marks = {match.lastgroup for match in _MARK.finditer(name.lower())}
        if len(marks) == 1:
            return marks.pop()
    return None


def choose_part(items: Sequence[_T], marks: Sequence[str | None], part: Part) -> list[_T]:
    """The items of that part, given the part that each one is marked as."""
    chosen = min(set(marks), key=_PREFERENCES[part].index)
    return [item for item, mark in zip(items, marks, strict=True) if mark == chosen]
