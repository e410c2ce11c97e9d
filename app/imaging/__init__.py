"""Bytes to pixels to ink to a framed digit."""

from typing import Any, TypeAlias

import cv2
from numpy.typing import NDArray

# Pixels on their way through OpenCV, whose annotations forget that uint8 in gives uint8 out.
Raster: TypeAlias = NDArray[Any]

# Images are worked on side by side, so a pool of threads within each would only compete.
cv2.setNumThreads(0)
# A damaged upload is for its sender to hear about, not our log. OpenCV 5 moved the function.
getattr(cv2.utils, "logging", cv2).setLogLevel(0)
