"""A backdrop for a picture that has none, chosen so that its ink shows."""

import cv2
import numpy as np

from app.imaging import Raster
from app.imaging.marks import above


def flatten(colours: Raster, alpha: Raster) -> Raster:
    """Make grey or RGB pixels opaque."""
    least, most, _, _ = cv2.minMaxLoc(alpha)
    if least == most:  # opaque, or written by a program that leaves the channel at zero
        return colours
    if colours.ndim == 2 and not cv2.countNonZero(colours):  # black ink: any canvas's default
        return cv2.bitwise_not(alpha)
    shown = above(alpha, (least + most) / 2)
    mean, spread = cv2.meanStdDev(colours, mask=shown)
    _, _, width, height = cv2.boundingRect(shown)
    if spread.max() > 1 and cv2.countNonZero(shown) > 0.75 * width * height:
        # A solid shape with something on it is a sheet, whose own colour can fill the margins.
        backdrop = np.median(colours[shown > 0], axis=0).astype(np.uint8)
    else:
        backdrop = np.array(255 if mean.mean() < 160 else 0, np.uint8)
    if colours.ndim == 3:
        alpha = cv2.cvtColor(alpha, cv2.COLOR_GRAY2RGB)
    behind = cv2.multiply(np.full_like(colours, backdrop), cv2.bitwise_not(alpha), scale=1 / 255)
    return cv2.add(cv2.multiply(colours, alpha, scale=1 / 255), behind)
