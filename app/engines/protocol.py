"""What every engine offers."""

from typing import Protocol

from app.arrays import Floats, Pixels


class Engine(Protocol):
    """Runs one network. It is safe to call from several threads."""

    name: str
    on_device: bool  # its calls wait for hardware, so they must stay off the event loop

    def probabilities(self, pixels: Pixels) -> Floats:
        """Raw pixels [N, in] to probabilities [N, C], for any N from 0 up.

        `pixels` may be read-only, and the result is the caller's to keep. A failing device raises
        `EngineError`, and the engine mends itself on a later call.
        """

    def close(self) -> None:
        """Give back the device's memory and any worker process."""
