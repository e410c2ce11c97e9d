"""What a form or a cheque prints under a line of writing: patterns, underlines, boxes and combs.

The feet and bars of neighbouring digits often line up, and a one may be as tall as the picture, so
a line needs more proof that something is printed than a single digit does.
"""

from dataclasses import replace

import cv2
import numpy as np

from app.imaging import Raster
from app.imaging.line.boxes import box_walls, comb_teeth
from app.imaging.line.layout import typical_height
from app.imaging.marks import Box, Marks, above, quantiles, scalar, square
from app.imaging.rules import SHORTEST, Rule, erase_rules, trace_rules
from app.imaging.ruling import remove_ruling


def remove_printing(contrast: Raster, floor: float) -> Raster:
    """Take everything but the handwriting out of a contrast map."""
    (pen,) = quantiles(contrast, 0.8, mask=cv2.threshold(contrast, 0, 255, cv2.THRESH_OTSU)[1])
    if not pen:
        return contrast
    floor = max(0.7 * floor, 0.2 * pen)
    contrast = erase_rules(contrast, box_walls(contrast, floor))
    rules = _level_rules(contrast, floor)
    if len(rules) > 2:  # a ruled or squared page
        contrast = remove_ruling(contrast, floor)
        rules = _level_rules(contrast, floor)
    teeth = [tooth for rule in rules for tooth in comb_teeth(rule, contrast)]
    return _without_pattern(erase_rules(erase_rules(contrast, teeth), rules), pen, floor)


def _without_pattern(contrast: Raster, pen: int, floor: float) -> Raster:
    """A security pattern is fainter than the pen, and shows wherever the pen has not been."""
    paper = cv2.bitwise_not(cv2.dilate(above(contrast, 0.6 * pen), square(7)))
    (pattern,) = quantiles(contrast, 0.95, mask=paper)
    if pattern < 0.12 * pen:
        return contrast
    contrast = cv2.GaussianBlur(contrast, (0, 0), 0.6)
    (pattern,) = quantiles(contrast, 0.95, mask=paper)
    (bold,) = quantiles(contrast, 0.8, mask=above(contrast, 0.6 * pen))
    level = 0.8 * pattern
    if bold > 2 * pattern and cv2.countNonZero(paper) > paper.size / 4:
        pen = min(max(pen, round(3 * floor)), 255)  # clear of the floor that the pattern had raised
    contrast = cv2.convertScaleAbs(
        cv2.subtract(contrast, scalar(level)), alpha=pen / max(bold - level, pen / 3)
    )
    count, found = cv2.connectedComponents(above(contrast, 0.15 * pen))
    labels = np.asarray(found, np.int32)
    written = np.zeros(count, np.uint8)
    written[labels[contrast > 0.55 * pen]] = 255
    return cv2.bitwise_and(contrast, cv2.dilate(written[labels], square(3)))


def _level_rules(contrast: Raster, floor: float) -> list[Rule]:
    """Thin, unbroken lines that are longer than any digit's stroke."""
    marks = Marks(above(contrast, floor)).all
    longest = max(
        (mark.box.width for mark in marks if _could_hold_rule(mark.box, contrast)), default=0
    )
    if longest < SHORTEST:
        return []
    traced = trace_rules(contrast, floor, longest, upright=False)
    rules = [
        _at_its_faintest(rule, contrast)
        for rule in traced
        if rule.is_thin and _is_even(rule, contrast)
    ]
    if not rules:
        return []
    rest = Marks(above(erase_rules(contrast, rules), floor)).all
    height = typical_height(rest) if rest else 0
    width = contrast.shape[1]
    return [rule for rule in rules if rule.length > min(2 * height, max(0.9 * width, 1.2 * height))]


def _could_hold_rule(box: Box, contrast: Raster) -> bool:
    return box.width > 1.2 * box.height or box.width > 0.9 * contrast.shape[1]


def _is_even(rule: Rule, contrast: Raster) -> bool:
    """Whether a line is inked all along, and mostly has paper on one side at least."""
    reach = rule.thickness // 2 + 3
    strip = _beside(rule, contrast, reach)
    inked = strip > rule.strength / 2
    unbroken = inked[reach - 1 : reach + 2].any(axis=0).mean()
    return bool(
        unbroken > 0.93 and min(inked[:2].any(axis=0).mean(), inked[-2:].any(axis=0).mean()) < 0.25
    )


def _at_its_faintest(rule: Rule, contrast: Raster) -> Rule:
    """Digits may stand on most of a line, and their ink is not the line's."""
    crest = _beside(rule, contrast, 1).max(axis=0)
    return replace(rule, strength=float(np.quantile(crest, 0.25)))


def _beside(rule: Rule, contrast: Raster, reach: int) -> Raster:
    """The rows within reach of a level line, straightened: [2 * reach + 1, length]."""
    x, y = rule.path.T
    rows = y + np.arange(-reach, reach + 1)[:, None]
    inside = rows.clip(0, len(contrast) - 1)
    return np.asarray(contrast[inside, x] * (rows == inside), np.uint8)
