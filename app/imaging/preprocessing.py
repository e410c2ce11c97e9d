"""How an image becomes a model's input: one definition, for training and serving alike."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import cv2

from app.arrays import Pixels
from app.imaging.decoding import EncodedImage, decode
from app.imaging.framing import frame_ink, is_framed
from app.imaging.ink import find_ink


class Frame(NamedTuple):
    pixels: Pixels  # of the model's input shape
    doubtful: bool = False  # framing saw something other than one clean digit


@dataclass(frozen=True)
class Preprocessing:
    kind: Literal["digit", "resize"]
    shape: tuple[int, ...]  # (height, width) or (height, width, 3)

    def prepare(self, image: EncodedImage) -> Frame:
        return self.prepare_pixels(decode(image).pixels)

    def prepare_pixels(self, pixels: Pixels) -> Frame:
        """Prepare grey [H, W] or RGB [H, W, 3] pixels."""
        if self.kind == "resize":
            if pixels.ndim != len(self.shape):
                code = cv2.COLOR_RGB2GRAY if pixels.ndim == 3 else cv2.COLOR_GRAY2RGB
                pixels = cv2.cvtColor(pixels, code)
            return Frame(cv2.resize(pixels, self.shape[1::-1], interpolation=cv2.INTER_AREA))
        return Frame(pixels if is_framed(pixels) else frame_ink(find_ink(pixels)))


DIGIT = Preprocessing("digit", (28, 28))
