"""Printed lines taken off the page: ruling, squares, underlines, boxes and the page's own edge.

A digit's strokes can be as straight as any of these. What gives a printed line away is that it
has many like it, closes a box, is too long, or crosses the picture and is not of the same pen.
"""

from functools import reduce

import cv2
import numpy as np

from app.imaging import Raster
from app.imaging.marks import Box, Marks, above, quantiles, square, stroke_width
from app.imaging.outlines import Outline, trace
from app.imaging.paper import border_of
from app.imaging.rules import SHORTEST, Rule, erase_rules, trace_rules


def remove_ruling(contrast: Raster, floor: float) -> Raster:
    """Erase printed lines from a contrast map, keeping the strokes that cross or follow them."""
    if min(contrast.shape) < 30:
        return contrast
    floor = max(0.7 * floor, 0.12 * cv2.minMaxLoc(contrast)[1])
    if (extent := _suspect_extent(above(contrast, floor))) is None:
        return contrast
    rules = [
        *trace_rules(contrast, floor, extent.width, upright=False),
        *trace_rules(cv2.transpose(contrast), floor, extent.height, upright=True),
    ]
    printed = _ruled(rules, contrast)
    printed += _boxes([rule for rule in rules if rule.is_thin and rule not in printed])
    contrast = erase_rules(contrast, printed)
    rules = [rule for rule in rules if rule not in printed]
    underlines = _underlines(rules, contrast, floor)
    contrast = erase_rules(contrast, underlines)
    lone = _crossing_the_picture([rule for rule in rules if rule not in underlines], contrast)
    return erase_rules(contrast, _not_of_the_pen(lone, contrast, floor, bool(printed)))


def _suspect_extent(mask: Raster) -> Box | None:
    """The box around the marks that could hold a printed line. Most pictures have none."""
    outlines = trace(mask, holes=False)
    boxes = [Box(*cv2.boundingRect(outline)) for outline in outlines]
    tallest = max((box.height for box in boxes), default=0)
    height, width = mask.shape
    suspects = [
        box
        for outline, box in zip(outlines, boxes, strict=True)
        if box.size >= SHORTEST
        and (
            box.width > min(0.9 * width, 2 * tallest, max(0.5 * width, 1.3 * box.height))
            or box.height > 0.9 * height
            or _is_boxlike(outline, box, mask)
        )
    ]
    return reduce(Box.union, suspects) if suspects else None


def _is_boxlike(outline: Outline, box: Box, mask: Raster) -> bool:
    """Whether a mark's outline is a rectangle, or has the straight sides of one."""
    enclosed, inked = cv2.contourArea(outline), cv2.countNonZero(mask[box.slices])
    if enclosed < max(0.5 * box.width * box.height, 1.5 * inked):
        return False
    width, height = cv2.minAreaRect(outline)[1]
    if enclosed > 0.88 * width * height:
        return True
    corners = cv2.approxPolyDP(outline, 1.5, True)[:, 0]
    edges = np.abs(corners - np.roll(corners, 1, axis=0))
    along, aside = edges.max(axis=1), edges.min(axis=1)
    return bool(along[(along > box.size / 4) & (along > 5 * aside)].sum() > 1.6 * box.size)


def _at_border(rule: Rule, contrast: Raster) -> list[bool]:
    """For each end of a line, whether it leaves the picture."""
    height, width = rule.view(contrast).shape
    at_a_side = [min(y, height - 1 - y) <= 1 for _, y in rule.ends]
    return [
        min(x, width - 1 - x) <= 1 + width // 25 or (slips_out and not all(at_a_side))
        for (x, _), slips_out in zip(rule.ends, at_a_side, strict=True)
    ]


def _ruled(rules: list[Rule], contrast: Raster) -> list[Rule]:
    """Lines that are more of a kind than any digit has."""
    printed = []
    for upright in (False, True):
        parallel = [rule for rule in rules if rule.upright == upright and rule.is_thin]
        family = [rule for rule in parallel if all(_at_border(rule, contrast))]
        if (
            sum(not _hugs_border(rule, contrast, 0.04) for rule in family) < 3
            or min(contrast.shape) < 64
        ):
            family = parallel if len(parallel) >= 6 else []
        if not family:
            continue
        typical = sorted(family, key=lambda rule: rule.strength)[len(family) // 2]
        is_faint = typical.strength < 0.6 * contrast.max()
        printed += [
            rule
            for rule in parallel
            if (all(_at_border(rule, contrast)) and rule.thickness <= 2 * typical.thickness)
            or (
                rule.is_no_bolder_than(typical) and (is_faint or rule.length > 0.8 * typical.length)
            )
        ]
    return printed


def _boxes(rules: list[Rule]) -> list[Rule]:
    """Lines that meet at the four corners of a box, and those that divide it into cells."""

    def meet(point: list[int], rule: Rule, other: Rule) -> bool:
        slack = 5 + max(rule.thickness, other.thickness)
        return any(abs(x - point[1]) <= slack and abs(y - point[0]) <= slack for x, y in other.ends)

    def across(rule: Rule, others: list[Rule]) -> list[Rule]:
        return [other for other in others if other.upright != rule.upright]

    sides = [
        rule
        for rule in rules
        if all(any(meet(end, rule, other) for other in across(rule, rules)) for end in rule.ends)
    ]
    if not 2 <= sum(side.upright for side in sides) <= len(sides) - 2:
        return []
    return [
        rule
        for rule in rules
        if rule in sides
        or all(
            any(s.crosses(end, 3) and rule.is_no_bolder_than(s) for s in across(rule, sides))
            for end in rule.ends
        )
    ]


def _underlines(rules: list[Rule], contrast: Raster, floor: float) -> list[Rule]:
    """Level lines much longer than the writing is tall."""
    level = [rule for rule in rules if rule.is_thin and not rule.upright]
    if not level:
        return []
    tallest = max((mark.box.height for mark in Marks(above(contrast, floor)).all), default=0)
    return [rule for rule in level if rule.length > 2 * tallest]


def _crossing_the_picture(rules: list[Rule], contrast: Raster) -> list[Rule]:
    """Lines from border to border, or from the border to another that reaches it."""
    leaving = [
        rule
        for rule in rules
        if any(_at_border(rule, contrast))
        and (rule.length > 8 * rule.thickness or _hugs_border(rule, contrast))
    ]
    return [
        rule
        for rule in leaving
        if all(
            leaves
            or any(
                other.upright != rule.upright
                and _hugs_border(other, contrast)
                and other.crosses(end, 4)
                for other in leaving
            )
            for end, leaves in zip(rule.ends, _at_border(rule, contrast), strict=True)
        )
    ]


def _not_of_the_pen(
    suspects: list[Rule], contrast: Raster, floor: float, is_ruled: bool
) -> list[Rule]:
    """Judge lone lines by the writing that is left without them."""
    if not suspects or _are_strokes_of_a_tight_crop(suspects, contrast):
        return []
    rest = erase_rules(contrast, suspects)
    marks = Marks(above(rest, max(floor, 0.35 * float(rest.max()))))
    longest = max(rule.length for rule in suspects)
    thickest = max(rule.thickness for rule in suspects)
    pen = marks.most_like_writing(rest) if marks.all else None
    if pen is None or pen.box.size < max(8, min(0.2 * longest, 5 * thickest)):
        # The lines are all there is: a one or a seven, if they stand clear of the border.
        is_digit = any(rule.upright and not _hugs_border(rule, rest) for rule in suspects)
        return [] if is_digit and not is_ruled else suspects
    writing = [mark for mark in marks.all[:6] if mark.area > pen.area / 4]
    box = reduce(Box.union, [mark.box for mark in writing], pen.box)
    whole = Box(0, 0, *rest.shape[::-1])
    mask = marks.mask_of([pen, *writing])
    width = stroke_width(mask)
    (strength,) = quantiles(rest, 0.75, mask=mask)
    joined = Marks(cv2.dilate(above(contrast, max(floor, strength / 3)), square(5))).labels
    joined_to_pen = np.unique(joined[mask > 0])
    # A digit's own stroke crosses the picture only if the crop is close round the digit.
    close_sides = box.grown(1 + whole.size // 40, rest.shape).sides_touched(rest.shape)
    printed = []
    for rule in suspects:
        if rule.upright and not _hugs_border(rule, rest):  # the stem of a four can stand out far
            is_cropped_close = min(box.top, whole.height - box.bottom) < 0.3 * whole.height
        else:
            is_cropped_close = close_sides > (0 if box.height > whole.height / 2 else 1)
        leeway = 0.6 if close_sides > 1 else 1  # the crop may have cut the stroke lengthwise
        is_alike = rule.strength > 0.7 * leeway * strength
        is_alike &= 0.55 * leeway * width < rule.thickness < 3 * width
        is_joined = np.isin(rule.under(joined), joined_to_pen[joined_to_pen > 0]).any()
        if not (is_cropped_close and is_alike and is_joined):
            printed.append(rule)
    return printed


def _are_strokes_of_a_tight_crop(lines: list[Rule], contrast: Raster) -> bool:
    """Whether one mark, all of one pen, just reaches each side: a four or a seven, cut out."""
    peak = float(contrast.max())
    mask = above(contrast, peak / 3)
    marks = Marks(mask).all
    if len(marks) != 1 or marks[0].box.sides_touched(mask.shape) < 4 or len(lines) > 3:
        return False
    pen = stroke_width(mask)
    return border_of(mask).mean() < 0.3 * 255 and all(
        line.strength > 0.8 * peak and 0.7 * pen < line.thickness < 1.6 * pen for line in lines
    )


def _hugs_border(rule: Rule, contrast: Raster, within: float = 0.15) -> bool:
    height = rule.view(contrast).shape[0]
    middle = int(rule.path[rule.length // 2, 1])
    return bool(min(middle, height - middle) < within * height)
