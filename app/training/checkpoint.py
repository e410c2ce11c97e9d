"""A run's state after its latest epoch, kept in the store until the run ends."""

import contextlib
import hashlib
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from app.errors import StoreError
from app.training.trainer import Epoch, Trainer


class Checkpoint:
    """Named after all that decides the run, so that only the very same run takes it up."""

    def __init__(self, store: Path, version: str, identity: str) -> None:
        self._folder = store / ".checkpoints" / version
        self._file = self._folder / f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}.npz"
        with self._writing():  # a store that cannot be written should be found before training
            self._folder.mkdir(parents=True, exist_ok=True)

    def save(self, trainer: Trainer) -> None:
        partial = self._file.with_suffix(f".{os.getpid()}.partial")
        with self._writing():
            self._folder.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                np.savez(
                    file,
                    parameters=trainer.optimizer.parameters.values,
                    state=trainer.optimizer.state,
                    kept=trainer.kept.values,
                    history=np.array(trainer.history),
                )
                file.flush()
                os.fsync(file.fileno())
            partial.replace(self._file)

    def restore(self, trainer: Trainer) -> None:
        """Bring a new trainer up to date, if this run has been started before."""
        try:
            with self._file.open("rb") as file:
                saved = dict(np.load(file, allow_pickle=False))
        except FileNotFoundError:
            return
        except (zipfile.BadZipFile, ValueError, EOFError) as error:
            raise StoreError(
                f"The checkpoint {self._file} is damaged. Delete it to train from the start."
            ) from error
        trainer.optimizer.parameters.values[:] = saved["parameters"]
        trainer.optimizer.state[:] = saved["state"]
        trainer.kept.values[:] = saved["kept"]
        trainer.history = [Epoch(int(number), *rest) for number, *rest in saved["history"].tolist()]
        trainer.optimizer.steps = len(trainer.history) * trainer.examples.batches_per_epoch

    def discard(self, *, others_too: bool = False) -> None:
        """Others are those of abandoned runs, which had this name and different settings."""
        with contextlib.suppress(OSError):  # a folder that is still in use stays
            for path in self._folder.glob("*" if others_too else f"{self._file.stem}.*"):
                path.unlink()
            self._folder.rmdir()
            self._folder.parent.rmdir()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(
                f"A checkpoint cannot be written to {self._folder} ({error.strerror})."
            ) from error
