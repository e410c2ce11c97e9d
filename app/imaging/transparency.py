"""A backdrop for a picture that has none, chosen so that its ink shows."""

import cv2
import numpy as np

from app.arrays import Pixels


def flatten(pixels: Pixels) -> Pixels:
    """Make RGBA [H, W, 4] opaque: grey if its ink is of one colour, otherwise RGB."""
    alpha = cv2.extractChannel(pixels, 3)
    least, most, _, _ = cv2.minMaxLoc(alpha)
    if least == most:  # opaque, or written by a program that leaves the channel at zero
        return cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
    shown = cv2.compare(alpha, (least + most) / 2, cv2.CMP_GT)
    colours = cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
    mean, spread = cv2.meanStdDev(colours, mask=shown)
    _, _, width, height = cv2.boundingRect(shown)
    if spread.max() > 1 and cv2.countNonZero(shown) > 0.75 * width * height:
        # A solid shape with something on it is a sheet, whose own colour can fill the margins.
        backdrop = np.median(colours[shown > 0], axis=0)
    else:
        backdrop = np.full(3, 255 if mean.mean() < 160 else 0)
    weights = alpha.astype(np.float32)
    behind = np.full_like(colours, backdrop.astype(np.uint8))
    return cv2.blendLinear(colours, behind, weights, 255 - weights)
