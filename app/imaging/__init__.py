"""Bytes to pixels to ink to a framed digit."""

import cv2

# Images are worked on side by side, so a pool of threads within each would only compete.
cv2.setNumThreads(0)
