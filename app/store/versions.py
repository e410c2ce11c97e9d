"""A folder of immutable model versions, and the pointer to the active one.

Writers hold a lock, build what they write under a staging name, and rename it into place.
Readers need no lock and no write access, and never see half of anything.
"""

import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from app.errors import BadValueError, ModelNotFoundError, StoreError
from app.store.manifest import Manifest
from app.store.model import MANIFEST_FILE, Model, model_files, read_manifest, read_model

SHIPPED_VERSION = "mnist-v1"
DEFAULT_FOLDER = Path("model_store")

_VERSION_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_POINTER_FILE = "_active.json"  # no version can have this name
_LOCK_SECONDS = 30
_ROLLBACK_DEPTH = 100


class _Pointer(BaseModel, frozen=True):
    active: str = SHIPPED_VERSION
    previous: tuple[str, ...] = ()  # oldest first


class Store:
    def __init__(self, folder: Path | str | None = None) -> None:
        self.folder = Path(folder or DEFAULT_FOLDER)
        self._named = folder is not None

    def versions(self) -> list[str]:
        """The shipped version, then the stored ones by name."""
        self._require_folder()
        stored = {path.parent.name for path in self.folder.glob(f"*/{MANIFEST_FILE}")}
        return [SHIPPED_VERSION, *sorted(filter(_is_version_name, stored - {SHIPPED_VERSION}))]

    def active(self) -> str:
        return self._pointer().active

    def manifest(self, version: str) -> Manifest:
        return read_manifest(self.path(version))

    def load(self, version: str | None = None) -> Model:
        """Read and verify a version, by default the active one."""
        return read_model(self.path(self.active() if version is None else version))

    def path(self, version: str) -> Path:
        self._require_folder()
        if version == SHIPPED_VERSION:
            return _shipped_folder()
        if not (_is_version_name(version) and (self.folder / version).is_dir()):
            raise ModelNotFoundError(
                f"There is no model {version[:80]!r}. The store has: {', '.join(self.versions())}."
            )
        return self.folder / version

    def check_new_name(self, version: str) -> None:
        """Worth calling before a long run, as well as when it ends."""
        if not _is_version_name(version):
            raise BadValueError(
                f"{version!r} cannot name a version. Use up to 64 letters, digits, dots, dashes "
                "and underscores, starting with a letter or digit."
            )
        if version == SHIPPED_VERSION or (self.folder / version).exists():
            raise BadValueError(
                f"Model {version!r} exists, and versions are never overwritten. Choose a new name."
            )

    def add(self, model: Model, *, attachments: Mapping[str, bytes] | None = None) -> None:
        """Store a new version, with any files that describe it. This does not activate it."""
        with self._writing() as staging:
            self.check_new_name(model.version)
            staged = staging / model.version
            staged.mkdir()
            for name, content in (dict(attachments or {}) | model_files(model)).items():
                _write_durably(staged / name, content)
            _sync_folder(staged)
            read_model(staged)  # what could not be loaded is not stored
            staged.rename(self.folder / model.version)

    def activate(self, version: str) -> None:
        self._require_folder()
        with self._writing() as staging:
            self.load(version)
            try:
                pointer = self._pointer()
            except StoreError:  # activating is how a damaged pointer is mended
                self._point(staging, version, ())
                return
            if version != pointer.active:
                self._point(staging, version, (*pointer.previous, pointer.active))

    def rollback(self) -> str:
        """Go back to the version that was active before this one, and return its name."""
        self._require_folder()
        with self._writing() as staging:
            pointer = self._pointer()
            usable = set(self.versions()) - {pointer.active}
            previous = list(pointer.previous)
            while previous and previous[-1] not in usable:
                previous.pop()
            if not previous:
                raise BadValueError(f"No stored version was active before {pointer.active!r}.")
            version = previous.pop()
            self.load(version)
            self._point(staging, version, tuple(previous))
            return version

    def remove(self, version: str) -> None:
        if version == SHIPPED_VERSION:
            raise BadValueError(f"{version!r} ships with digit-server and cannot be removed.")
        self._require_folder()
        with self._writing() as staging:
            path, pointer = self.path(version), self._pointer()
            if version == pointer.active:
                raise BadValueError(f"{version!r} is active. Activate another version first.")
            path.rename(staging / version)
            if version in pointer.previous:  # or a later model of this name could be rolled back to
                kept = tuple(name for name in pointer.previous if name != version)
                self._point(staging, pointer.active, kept)

    def _require_folder(self) -> None:
        # A mistyped path or a missing volume must not quietly serve the shipped model.
        if self._named and not self.folder.is_dir():
            raise StoreError(f"The store {self.folder} is not a folder. Create it or name another.")
        if (self.folder / MANIFEST_FILE).is_file():
            raise StoreError(
                f"{self.folder} is one version, not a store. "
                f"Use --store {self.folder.parent} --model {self.folder.name}."
            )

    def _pointer(self) -> _Pointer:
        try:
            return _Pointer.model_validate_json((self.folder / _POINTER_FILE).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            self._require_folder()
            return _Pointer()
        except (OSError, ValidationError) as error:
            raise StoreError(
                f"The store's {_POINTER_FILE} cannot be read. Check its permissions, or write it "
                "anew with `digits models activate VERSION`."
            ) from error

    def _point(self, staging: Path, active: str, previous: tuple[str, ...]) -> None:
        pointer = _Pointer(active=active, previous=previous[-_ROLLBACK_DEPTH:])
        _write_durably(staging / _POINTER_FILE, pointer.model_dump_json().encode())
        (staging / _POINTER_FILE).replace(self.folder / _POINTER_FILE)

    @contextmanager
    def _writing(self) -> Iterator[Path]:
        """Hold the writers' lock, and give an empty staging folder on the store's file system."""
        staging = self.folder / ".staging"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / ".lock", timeout=_LOCK_SECONDS):
                shutil.rmtree(staging, ignore_errors=True)  # left by a writer that was killed
                staging.mkdir()
                try:
                    yield staging
                    _sync_folder(self.folder)
                finally:
                    shutil.rmtree(staging, ignore_errors=True)
        except Timeout as error:
            raise StoreError("Another process is writing to the store. Try again.") from error
        except OSError as error:
            raise StoreError(
                f"The store {self.folder} cannot be written ({error.strerror})."
            ) from error


def _is_version_name(name: str) -> bool:
    return _VERSION_NAME.fullmatch(name) is not None


def _shipped_folder() -> Path:
    """Inside the package when installed from a wheel, and beside it in a checkout."""
    here = Path(__file__).parent
    packaged = here / "shipped" / SHIPPED_VERSION
    return packaged if packaged.is_dir() else here.parents[1] / DEFAULT_FOLDER / SHIPPED_VERSION


def _write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _sync_folder(folder: Path) -> None:
    """Make a rename survive a power cut. Windows cannot open a folder."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
