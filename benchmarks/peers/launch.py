"""What the harness tells a peer, through one variable, which reaches its child processes too."""

import json
import os
from typing import NamedTuple

VARIABLE = "PEER_LAUNCH"
HOST = "127.0.0.1"


class Tuning(NamedTuple):
    batch: int = 1
    wait_ms: int = 0  # for a batch to fill
    workers: int = 1
    full_size: bool = False  # decode a JPEG whole, rather than at an eighth of its size

    def __str__(self) -> str:
        batching = (
            f"batch {self.batch}, wait {self.wait_ms} ms" if self.batch > 1 else "no batching"
        )
        return batching + (f", {self.workers} workers" if self.workers > 1 else "")


class Launch(NamedTuple):
    port: int
    model_file: str
    model_name: str
    tuning: Tuning


def read_launch() -> Launch:
    port, model_file, model_name, tuning = json.loads(os.environ[VARIABLE])
    return Launch(port, model_file, model_name, Tuning(*tuning))
