"""Random numbers. Each use has a stream of its own, so none disturbs another, and a resumed
run needs no generator's state."""

from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    SPLIT = 1
    DRAWN_DIGITS = 2
    NON_DIGITS = 3
    SAMPLE = 4
    WEIGHTS = 5
    EPOCH = 6
    CALIBRATION = 7

    def open(self, seed: int, epoch: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.value, epoch, seed])
