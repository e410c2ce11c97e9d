"""Pixels back to a picture that a person can look at."""

import base64

import cv2

from app.arrays import Pixels


def png_bytes(pixels: Pixels) -> bytes:
    """Encode grey [H, W] or RGB [H, W, 3] pixels."""
    if pixels.ndim == 3:
        pixels = pixels[..., ::-1]  # OpenCV keeps blue first
    return cv2.imencode(".png", pixels)[1].tobytes()


def png_data_url(pixels: Pixels) -> str:
    return f"data:image/png;base64,{base64.b64encode(png_bytes(pixels)).decode()}"
