"""The card behind both simulated libraries. It lives in a folder, so that processes share it."""

import os
from pathlib import Path

VARIABLE = "SIMULATED_CARD"


class Card:
    def __init__(self, folder=None):
        self.folder = Path(folder or os.environ[VARIABLE])

    @property
    def environment(self):
        """For a process that is to find the simulated libraries and this card."""
        paths = [str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
        return os.environ | {VARIABLE: str(self.folder), "PYTHONPATH": os.pathsep.join(paths)}

    def set(self, condition, value="yes"):
        (self.folder / "next").write_text(str(value))
        (self.folder / "next").replace(self.folder / condition)

    def clear(self, condition):
        (self.folder / condition).unlink()

    def get(self, condition):
        try:
            return (self.folder / condition).read_text()
        except FileNotFoundError:
            return None

    def take(self, condition):
        """A condition that strikes once."""
        if value := self.get(condition):
            self.clear(condition)
        return value

    def record(self, event, value=0):
        with (self.folder / "events").open("a") as events:
            events.write(f"{event} {os.getpid()} {value}\n")

    def events(self, event):
        """Each (process id, value) recorded under that name."""
        rows = map(str.split, (self.get("events") or "").splitlines())
        return [(int(pid), int(value)) for name, pid, value in rows if name == event]
