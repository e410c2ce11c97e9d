import json
import shutil
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest

from app.errors import BadModelError, BadValueError, ModelNotFoundError, StoreError
from app.store.versions import Store
from tests.api.samples import constant_model, damage, store_with


def test_a_version_is_plain_arrays_and_is_not_activated(tmp_path):
    store = store_with(tmp_path, 3)
    assert np.load(tmp_path / "always-3" / "b2.npy", allow_pickle=False).argmax() == 3
    assert (store.versions(), store.active()) == (["mnist-v1", "always-3"], "mnist-v1")


def test_a_store_of_format_1_still_opens():
    """The folder was written by the first release, and must never be changed."""
    store = Store(Path(__file__).parent / "format-1")
    model = store.load()
    assert (model.version, model.manifest.classes) == ("tiny", ("dark", "light"))
    logits = model.network.logits(np.array([[10, 20, 30, 40]], np.float32))
    np.testing.assert_allclose(logits, [[-10, 101]])


@pytest.mark.parametrize("name", ["always-3", "mnist-v1", "../up", "a/b", ".hidden", "", "a\n"])
def test_a_name_that_is_taken_or_unsafe_is_refused(tmp_path, name):
    with pytest.raises(BadValueError):
        store_with(tmp_path, 3).check_new_name(name)


def edit_manifest(**changes):
    def edit(folder):
        path = folder / "manifest.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return edit


FAULTS = {
    "w1.npy does not match": lambda folder: damage(folder / "w1.npy"),
    "b2.npy cannot be read": lambda folder: (folder / "b2.npy").unlink(),
    "manifest.json cannot be read": lambda folder: (folder / "manifest.json").unlink(),
    "not a JSON manifest": lambda folder: (folder / "manifest.json").write_text("[]"),
    "where the manifest calls for": edit_manifest(layer_sizes=[784, 9, 10]),
    "2 classes do not fit 10": edit_manifest(classes=["a", "b"]),
    "Upgrade digit-server": edit_manifest(format=2),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_damaged_version_is_named_and_cannot_be_activated(tmp_path, words):
    store = store_with(tmp_path, 3)
    FAULTS[words](tmp_path / "always-3")
    with pytest.raises(BadModelError, match=words):
        store.activate("always-3")
    assert store.active() == "mnist-v1"


def test_weights_that_are_not_finite_are_not_stored(tmp_path):
    model = constant_model(3)
    model.network.layers[0].weights[0, 0] = np.nan
    with pytest.raises(BadModelError, match="NaN"):
        Store(tmp_path).add(model)
    assert Store(tmp_path).versions() == ["mnist-v1"]


def test_rollback_walks_back_past_removed_versions(tmp_path):
    store = store_with(tmp_path, 1, 2, 3)
    for version in ("always-1", "always-2", "always-3", "always-3"):
        store.activate(version)
    store.remove("always-2")
    assert [store.rollback(), store.rollback()] == ["always-1", "mnist-v1"]
    with pytest.raises(BadValueError, match="before"):
        store.rollback()


def test_the_active_and_shipped_versions_cannot_be_removed(tmp_path):
    store = store_with(tmp_path, 1)
    store.activate("always-1")
    for version in ("always-1", "mnist-v1"):
        with pytest.raises(BadValueError, match=version):
            store.remove(version)
    with pytest.raises(ModelNotFoundError):
        store.remove("..")


def test_activating_mends_a_damaged_pointer(tmp_path):
    store = store_with(tmp_path, 1)
    (tmp_path / "_active.json").write_text("{")
    with pytest.raises(StoreError, match="activate"):
        store.load()
    store.activate("always-1")
    assert store.load().version == "always-1"


def test_a_versions_folder_is_not_taken_for_an_empty_store(tmp_path):
    store_with(tmp_path, 1)
    with pytest.raises(StoreError, match="--model always-1"):
        Store(f"{tmp_path}/always-1").load()


def test_reading_writes_nothing(tmp_path):
    """Which is why a store on a read-only volume serves."""
    shutil.copytree(Path(__file__).parent / "format-1", tmp_path, dirs_exist_ok=True)
    before = {path: path.stat().st_mtime_ns for path in [tmp_path, *tmp_path.rglob("*")]}
    store = Store(tmp_path)
    assert [store.load(version).version for version in store.versions()] == ["mnist-v1", "tiny"]
    assert {path: path.stat().st_mtime_ns for path in [tmp_path, *tmp_path.rglob("*")]} == before


def test_of_two_writers_of_one_name_exactly_one_wins(tmp_path):
    store = Store(tmp_path)
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        writes = [pool.submit(store.add, constant_model(digit // 2, 256)) for digit in range(20)]
    assert sum(isinstance(write.exception(), BadValueError) for write in writes) == 10
    assert len([store.load(version) for version in store.versions()]) == 11


# Forks a writer that meets its fault at the Nth operation on a file, for each N that it is sent.
FAULTY_WRITER = """
import errno, os, signal, sys
from pathlib import Path

from app.store.versions import Store
from tests.api.samples import constant_model

def audit(event, _):
    global countdown
    if event == "open" or event.startswith(("os.", "shutil.")):
        countdown -= 1
        if countdown == 0 and sys.argv[1] == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        if countdown == 0:
            raise OSError(errno.ENOSPC, "No space left on device")

for line in sys.stdin:
    step, folder = line.strip().split(" ", 1)
    if not os.fork():
        countdown, store, model = int(step), Store(Path(folder)), constant_model(2)
        sys.addaudithook(audit)
        try:
            store.add(model)
            store.activate("always-2")
            store.remove("always-1")
        finally:
            os._exit(countdown <= 0)
    print("whole" if os.wait()[1] == 0 else "interrupted", flush=True)
"""


@pytest.mark.parametrize("fault", ["kill", "full disk"])
def test_a_fault_at_any_point_of_a_write_leaves_the_store_whole(tmp_path, fault):
    states = set()
    with subprocess.Popen(
        [sys.executable, "-c", FAULTY_WRITER, fault],
        cwd=Path(__file__).parents[2],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as writer:
        for step in count(1):
            store = store_with(tmp_path / str(step), 1)
            store.activate("always-1")
            print(step, store.folder, file=writer.stdin, flush=True)
            outcome = writer.stdout.readline().strip()
            stored = [store.load(version).version for version in store.versions()[1:]]
            states.add((store.load().version, *stored))
            store.add(constant_model(3))
            if outcome != "interrupted":
                break
    assert states == {
        ("always-1", "always-1"),
        ("always-1", "always-1", "always-2"),
        ("always-2", "always-1", "always-2"),
        ("always-2", "always-2"),
    }


def test_the_commands_list_show_and_remove(tmp_path, digits):
    store_with(tmp_path / "model_store", 1, 2, 3).activate("always-1")
    (tmp_path / "model_store" / "always-3" / "manifest.json").write_text("")
    digits("models", "remove", "always-2")
    listing = json.loads(digits("models", "list", "--json").stdout)
    found = [(model["version"], model["active"], model["shipped"]) for model in listing["models"]]
    assert found == [("mnist-v1", False, True), ("always-1", True, False)]
    assert listing["damaged"][0]["version"] == "always-3"
    assert "*  always-1  784-8-10" in digits("models", "list").stdout
    assert "784, 8, 10" in digits("models", "show", "always-1").stdout
